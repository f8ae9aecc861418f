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
	samples                      float64 // so that 2e7 parses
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
	flags, o := cmd.Flags(), &call.opts
	flags.SortFlags = false
	flags.StringVarP(&call.output, "output", "o", "", "write the policy to this `file`, instead of printing its gains")
	flags.StringVar(&call.history, "history", "", "write every iterate to this CSV `file`")
	flags.StringVar(&call.plot, "plot", "", "plot the history in this .svg or .png `file`")
	choiceFlag(cmd, &o.Method, "method", "the update rule (default: the fastest that applies)", train.Gradient, train.Natural, train.GaussNewton, train.QuasiNewton)
	choiceFlag(cmd, &o.Scheme, "scheme", "who moves when (default nested)", train.Nested, train.Alternating, train.Simultaneous)
	flags.IntVar(&o.Leader, "leader", 2, "the `player` that leads, 1 or 2")
	flags.BoolVar(&o.Project, "project", false, "keep Q - K2'R2 K2 at least zeta")
	flags.Float64Var(&o.Zeta, "zeta", 0, "the projection's margin (default 1e-6 of Q's least eigenvalue)")
	flags.Float64Var(&o.Step, "step", 0, "fix the step size, and turn backtracking off")
	flags.StringVar(&call.start, "start", "", "start from the policy in this `file`")
	flags.IntVar(&o.Iterations, "iterations", 0, "stop after this many steps of the leader")
	flags.IntVar(&o.InnerSteps, "inner-steps", 0, "the follower's steps to each of the leader's")
	flags.Float64Var(&o.Tolerance, "tolerance", 0, "the residual at which training on the model stops (default 1e-10)")
	choiceFlag(cmd, &o.Oracle, "oracle", "where gradients come from (default model)", train.Model, train.MKV, train.Population)
	choiceFlag(cmd, &o.Estimator, "estimator", "the sampled gradient (default two-point)", train.TwoPoint, train.OnePoint)
	flags.Uint64Var(&o.Seed, "seed", 0, "the seed of the samples")
	flags.Float64Var(&call.samples, "samples", 0, "the budget of simulated steps (default 2e7)")
	flags.Float64Var(&o.Radius, "radius", 0, "the radius of the perturbations")
	flags.IntVar(&o.Horizon, "horizon", 0, "the steps of a rollout")
	flags.IntVar(&o.Batch, "batch", 0, "the perturbations behind each gradient")
	flags.IntVar(&o.Agents, "agents", 0, "the number of agents, for the population oracle")
	flags.IntVar(&o.Workers, "workers", 0, "the threads that sample (default all cores)")
	return cmd
}

func (c *trainCall) validate(cmd *cobra.Command, gamePath string) error {
	if err := requirePositive(cmd, "leader", "zeta", "step", "iterations", "inner-steps", "tolerance", "samples", "radius", "horizon", "batch", "agents", "workers"); err != nil {
		return err
	}
	c.opts.Samples = int64(math.Ceil(min(c.samples, 1e18)))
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
		if c.opts.Start, err = loadPolicy(c.start); err != nil {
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
		Method      train.Method      `json:"method"`
		Scheme      train.Scheme      `json:"scheme"`
		Iterations  int               `json:"iterations"`
		Samples     int64             `json:"samples"`
		Cost        game.Real         `json:"cost"`
		Certificate *game.Certificate `json:"certificate"`
		Policy      *control.Policy   `json:"policy"`
	}{r.Converged, r.Reason, r.Method, r.Scheme, r.Iterations, r.Samples, game.Real(r.Cost), r.Certificate(), r.Policy}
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
