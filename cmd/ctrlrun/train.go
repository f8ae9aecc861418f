package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/chart"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
)

func init() { commands = append(commands, newTrainCommand) }

type trainCall struct {
	opts                         train.Options
	positive                     []string // the flags that must be
	start, output, history, plot string
}

func newTrainCommand() *cobra.Command {
	var call trainCall
	cmd := &cobra.Command{
		Use:   "train GAME [-o POLICY]",
		Short: "Learn a game's equilibrium by policy steps",
		Long: `Learn a game's equilibrium by policy steps, from the model or from samples.
Every flag has a default that works, even for an unstable plant.

Training that does not converge is an error and writes no policy, though it does
write --history and --plot. With a budget (--iterations or --samples) it writes
the policy that it reached, and says whether that has converged.`,
		Example: `  ctrlrun train examples/zhang-1.yaml -o policy.json
  ctrlrun train examples/zhang-1.yaml --method natural --project --plot curve.svg
  ctrlrun train examples/mean-field-game.yaml --method gradient --scheme simultaneous --step 0.1
  ctrlrun train examples/mean-field-game.yaml --oracle mkv --samples 2e6`,
		Args: operands("GAME"),
		RunE: func(cmd *cobra.Command, args []string) error { return call.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&call.output, "output", "o", "", "write the policy to this `file`, instead of printing its gains")
	flags.StringVar(&call.history, "history", "", "write every iterate to this CSV `file`")
	flags.StringVar(&call.plot, "plot", "", "plot the history in this .svg or .png `file`")
	flags.StringVar(&call.start, "start", "", "start from the policy in this `file`")
	call.positive = optionFlags(cmd, &call.opts)
	return cmd
}

func (c *trainCall) validate(cmd *cobra.Command, gamePath string) error {
	if err := requirePositive(cmd, c.positive...); err != nil {
		return err
	}
	err := c.opts.Validate()
	if c.plot != "" {
		err = cmp.Or(err, chart.CheckPath(c.plot))
	}
	if err != nil {
		return wrongCall(err)
	}
	return cmp.Or(
		checkOutput(cmd, "output", gamePath),
		checkOutput(cmd, "history", gamePath, c.start, c.output),
		checkOutput(cmd, "plot", gamePath, c.start, c.output, c.history))
}

func (c *trainCall) run(cmd *cobra.Command, gamePath string) error {
	if err := c.validate(cmd, gamePath); err != nil {
		return err
	}
	g, err := loadGame(gamePath)
	if err != nil {
		return err
	}
	if c.start != "" {
		c.opts.Start, err = loadPolicy(c.start)
		if err != nil {
			return err
		}
	}
	result, err := c.learn(cmd, g)
	if err == nil && math.IsInf(result.Cost, 0) {
		err = errors.New(result.Reason) // a diverged policy is of no use, whatever the budget
	}
	if result != nil && cmd.Context().Err() == nil {
		err = errors.Join(err, c.saveHistory(result))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", gamePath, err)
	}
	if err := savePolicy(cmd, result.Policy, c.output); err != nil {
		return err
	}
	return c.report(cmd, g, result)
}

// learn trains behind a progress bar.
func (c *trainCall) learn(cmd *cobra.Command, g *game.Game) (*train.Result, error) {
	bar := newProgress(cmd, "training", cmp.Or(int64(c.opts.Iterations), c.opts.Samples, -1))
	defer bar.Clear() //nolint:errcheck // the bar is only a courtesy
	c.opts.Progress = func(record train.Record) {
		done := record.Samples
		if c.opts.Iterations > 0 || done == 0 {
			done = int64(record.Iteration)
		}
		_ = bar.Set64(done)
	}
	return train.Train(cmd.Context(), g, c.opts)
}

func (c *trainCall) saveHistory(result *train.Result) error {
	if c.history != "" {
		var table bytes.Buffer
		if err := result.WriteCSV(&table); err != nil {
			return err
		}
		if err := document.WriteFile(c.history, table.Bytes()); err != nil {
			return err
		}
	}
	if c.plot == "" {
		return nil
	}
	return chart.Save(c.plot, historyFigure(result))
}

func (c *trainCall) report(cmd *cobra.Command, g *game.Game, r *train.Result) error {
	summary := struct {
		Converged   bool              `json:"converged"`
		Reason      string            `json:"reason"`
		ErrorBound  game.Real         `json:"error_bound"`
		Method      train.Method      `json:"method"`
		Scheme      train.Scheme      `json:"scheme"`
		Iterations  int               `json:"iterations"`
		Samples     int64             `json:"samples"`
		Cost        game.Real         `json:"cost"`
		Certificate *game.Certificate `json:"certificate"`
		Policy      *control.Policy   `json:"policy"`
	}{r.Converged, r.Reason, game.Real(r.ErrorBound), r.Method, r.Scheme, r.Iterations, r.Samples, game.Real(r.Cost), r.Certificate(), r.Policy}
	return report(cmd, summary, func(w io.Writer) {
		fmt.Fprintf(w, "converged\t%s: %s\n", yesNo(r.Converged), r.Reason)
		fmt.Fprintf(w, "iterations\t%d, %s %s\n", r.Iterations, r.Scheme, r.Method)
		if r.Samples > 0 {
			fmt.Fprintf(w, "samples\t%d\n", r.Samples)
		}
		printCost(w, g, r.Cost)
		printCertificate(w, *summary.Certificate)
		printPolicy(w, r.Policy, c.output)
	})
}
