package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/chart"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/train/sim"
	"github.com/mflq/mflq/train/sim/simplot"
)

func init() { commands = append(commands, newSimulateCommand) }

type simulateCall struct {
	sim.Scenario
	output, plot, signal, costs string
}

func newSimulateCommand() *cobra.Command {
	var call simulateCall
	cmd := &cobra.Command{
		Use:   "simulate GAME POLICY",
		Short: "Run a policy on a game's dynamics, for trajectories and a cost",
		Long: `Run a policy, with its setpoint and limits, on a game's dynamics, noise, sensors,
bias and delay, as the daemon would. The policy need not have been made for that game.
One run is recorded for -o and --plot. The cost is the mean of many, and comes
with its standard error. If one diverges, that is the one recorded, there is no
cost, and the exit status is 1.`,
		Example: `  ctrlrun simulate game.yaml policy.json --plot run.svg
  ctrlrun simulate game.yaml policy.json --agents 0 --adversary worst-case
  ctrlrun simulate game.yaml policy.json --adversary silent --dither 0.5 -o run.csv
  ctrlrun simulate game.yaml policy.json --agents 1 --start 2,0 --bias 0.3`,
		Args: operands("GAME", "POLICY"),
		RunE: call.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&call.Agents, "agents", 100, "size of the population; 0 is the mean-field limit")
	flags.IntVar(&call.Steps, "steps", 0, "length of a run (default 500, the signal's, or the game's horizon)")
	flags.IntVar(&call.Rollouts, "rollouts", 0, "runs behind the cost (default 16 to 4096, by their size)")
	flags.Uint64Var(&call.Seed, "seed", 0, "seed of the noise")
	choiceFlag(cmd, &call.Adversary, "adversary", "what player 2 does (default policy)", sim.AsPolicy, sim.Silent, sim.WorstCase)
	flags.StringVar(&call.signal, "signal", "", "take player 2's inputs from a CSV `file` with the columns step, w1, w2, ...")
	choiceFlag(cmd, &call.Noise, "noise", "the noise's distribution (default gaussian)", sim.Gaussian, sim.Uniform)
	choiceFlag(cmd, &call.Init, "init", "the initial state's distribution (default as --noise)", sim.Gaussian, sim.Uniform)
	flags.Float64SliceVar(&call.Start, "start", nil, "the initial `state`, as 1,0,... for all agents; or repeat the flag for each (default random)")
	flags.Float64SliceVar(&call.Bias, "bias", nil, "the true `load` along the game's bias columns, given as --start is (default 0)")
	flags.Float64Var(&call.Dither, "dither", 0, "standard deviation of random inputs that excite the plant, for identify")
	flags.IntVar(&call.Workers, "workers", 0, "threads (default all cores)")
	flags.StringVarP(&call.output, "output", "o", "", "write the trajectory to this CSV `file`")
	flags.StringVar(&call.plot, "plot", "", "plot the trajectory in this .svg or .png `file`")
	flags.StringVar(&call.costs, "costs", "", "write each rollout's cost to this CSV `file`")
	cmd.MarkFlagsMutuallyExclusive("adversary", "signal")
	return cmd
}

func (call *simulateCall) validate(cmd *cobra.Command, inputs ...string) error {
	err := call.Validate()
	if call.plot != "" {
		err = cmp.Or(err, chart.CheckPath(call.plot))
	}
	if err == nil && call.costs != "" && call.Rollouts > sim.MaxCosts {
		err = fmt.Errorf("--costs takes at most %d rollouts; use several seeds", sim.MaxCosts)
	}
	if err != nil {
		return wrongCall(err)
	}
	return cmp.Or(
		requirePositive(cmd, "steps", "rollouts", "workers"),
		checkOutput(cmd, "output", inputs...),
		checkOutput(cmd, "plot", append(inputs, call.output)...),
		checkOutput(cmd, "costs", append(inputs, call.output, call.plot)...))
}

func (call *simulateCall) run(cmd *cobra.Command, args []string) error {
	if err := call.validate(cmd, args[0], args[1], call.signal); err != nil {
		return err
	}
	g, policy, err := loadGameAndPolicy(args)
	if err != nil {
		return err
	}
	if call.signal != "" {
		file, err := os.Open(call.signal)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := call.ReadSignal(g, call.signal, file); err != nil {
			return err
		}
	}

	bar := newProgress(cmd, "simulating", 100)
	call.Progress = func(done, total int) { _ = bar.Set(100 * done / total) }
	run, failure := sim.Simulate(cmd.Context(), g, policy, call.Scenario)
	_ = bar.Exit()
	if run == nil {
		return failure
	}
	if call.plot != "" {
		if err := simplot.Save(call.plot, run); err != nil {
			return err
		}
	}
	if call.output != "" {
		err := document.StreamFile(call.output, func(w io.Writer) error { return run.WriteCSV(contextWriter{cmd.Context(), w}) })
		if err != nil {
			return cmp.Or(cmd.Context().Err(), err)
		}
	}
	if failure != nil && call.plot == "" && call.output == "" {
		return fmt.Errorf("%w; --plot or -o shows the trajectory", failure)
	} else if failure != nil {
		return failure
	}
	if call.costs != "" {
		if err := document.StreamFile(call.costs, run.WriteCosts); err != nil {
			return err
		}
	}
	warn(cmd, unserved(run.Status))
	return report(cmd, map[string]any{
		"cost": run.Cost, "std_err": run.StdErr, "per_step": run.PerStep,
		"rollouts": run.Rollouts, "steps": run.Steps, "agents": call.Agents, "clamped": run.Clamped,
	}, func(w io.Writer) {
		name, population := "cost", fmt.Sprint(call.Agents)
		if run.PerStep {
			name = "cost per step"
		}
		if call.Agents == 0 {
			population = "the mean-field limit"
		}
		fmt.Fprintf(w, "%s\t%.6g ± %.2g (standard error)\n", name, run.Cost, run.StdErr)
		fmt.Fprintf(w, "rollouts\t%d, of %d steps\n", run.Rollouts, run.Steps)
		fmt.Fprintf(w, "agents\t%s\n", population)
		fmt.Fprintf(w, "clamped\t%.3g%% of the agents' steps\n", 100*run.Clamped)
	})
}

// unserved tells of the steps at which an agent had no good reading, which the cost alone would hide.
func unserved(statuses []control.Status) error {
	var counts [control.Failsafe + 1]int
	for _, status := range statuses {
		counts[status]++
	}
	if counts[control.Coasting]+counts[control.Failsafe] == 0 {
		return nil
	}
	return fmt.Errorf("of the agents' %d steps in the recorded run, %d coasted and %d got the safe output, as readings passed sensor_limit or were far from what the filter expects",
		len(statuses), counts[control.Coasting], counts[control.Failsafe])
}

// A contextWriter fails once its context has ended, so that Ctrl-C stops a long write.
type contextWriter struct {
	ctx context.Context
	out io.Writer
}

func (w contextWriter) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.out.Write(data)
}
