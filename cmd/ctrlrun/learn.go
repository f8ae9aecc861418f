package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

func init() { commands = append(commands, newLearnCommand) }

type learnCall struct {
	opts           train.LearnOptions
	positive       []string // the flags that must be
	agents         int
	output, fitted string
}

func newLearnCommand() *cobra.Command {
	var call learnCall
	cmd := &cobra.Command{
		Use:   "learn GAME [-o POLICY]",
		Short: "Learn a game's equilibrium from the steps of its plant",
		Long: `Play a game's plant as an environment, with its noise, sensors, delay and limits,
and learn the equilibrium from its steps alone. The learner is told the costs, and
nothing of the dynamics. This shows how many samples a plant like it would need:
the report sets the true error of the gains beside the learner's bound.

Learning that does not converge is an error and writes nothing. With --samples it
writes the policy that it reached, and says whether that has converged.`,
		Example: `  ctrlrun learn examples/mean-field-game.yaml -o policy.json
  ctrlrun learn examples/convoy/game.yaml --samples 2e4 --fitted fitted.yaml`,
		Args: operands("GAME"),
		RunE: func(cmd *cobra.Command, args []string) error { return call.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&call.output, "output", "o", "", "write the policy to this `file`, instead of printing its gains")
	flags.StringVar(&call.fitted, "fitted", "", "write the fitted game to this `file`")
	flags.IntVar(&call.agents, "agents", 10, "the number of agents")
	call.positive = append(optionFlags(cmd, &call.opts), "agents")
	return cmd
}

func (c *learnCall) run(cmd *cobra.Command, gamePath string) error {
	err := cmp.Or(requirePositive(cmd, c.positive...), checkOutput(cmd, "output", gamePath), checkOutput(cmd, "fitted", gamePath, c.output))
	if err != nil {
		return err
	}
	g, err := loadGame(gamePath)
	if err != nil {
		return err
	}
	learned, err := c.learn(cmd, g)
	if err != nil {
		return fmt.Errorf("%s: %w", gamePath, err)
	}
	if c.fitted != "" {
		if err := learned.Game.Save(c.fitted); err != nil {
			return err
		}
	}
	if err := savePolicy(cmd, learned.Policy, c.output); err != nil {
		return err
	}
	for _, warning := range learned.Fit.Warnings() {
		cmd.PrintErrln("ctrlrun: warning:", warning)
	}
	return c.report(cmd, g, learned)
}

// learn plays g's plant, behind a progress bar.
func (c *learnCall) learn(cmd *cobra.Command, g *game.Game) (*train.Learned, error) {
	env, err := sim.NewEnvironment(g, c.agents)
	if err != nil {
		return nil, err
	}
	if s := g.Discrete(); c.agents == 1 && check.Largest(s.ABar, s.B1Bar, s.B2Bar) > 0 {
		return nil, wrongCall(errors.New("--agents is 1, but barred dynamics show only with 2 or more"))
	}
	bar := newProgress(cmd, "learning", cmp.Or(c.opts.Samples, -1))
	defer bar.Clear()          //nolint:errcheck // the bar is only a courtesy
	const stepsPerUpdate = 256 // the bar costs more than a step
	c.opts.Progress = func(samples int64) {
		if samples/int64(c.agents)%stepsPerUpdate == 0 {
			_ = bar.Set64(samples)
		}
	}
	return train.Learn(cmd.Context(), env, train.WithoutDynamics(g), c.opts)
}

func (c *learnCall) report(cmd *cobra.Command, g *game.Game, l *train.Learned) error {
	summary := struct {
		Converged  bool            `json:"converged"`
		Reason     string          `json:"reason"`
		ErrorBound game.Real       `json:"error_bound"`
		Error      *float64        `json:"error"`
		Samples    int64           `json:"samples"`
		Policy     *control.Policy `json:"policy"`
	}{l.Converged, l.Reason, game.Real(l.ErrorBound), nil, l.Samples, l.Policy}
	if exact, err := game.Solve(g); err == nil {
		summary.Error = new(l.GainError(exact.Policy))
	}
	return report(cmd, summary, func(w io.Writer) {
		fmt.Fprintf(w, "converged\t%s: %s\n", yesNo(l.Converged), l.Reason)
		fmt.Fprintf(w, "samples\t%d\n", l.Samples)
		if summary.Error != nil {
			fmt.Fprintf(w, "true error\t%.2g%%\n", 100**summary.Error)
		}
		printPolicy(w, l.Policy, c.output)
	})
}
