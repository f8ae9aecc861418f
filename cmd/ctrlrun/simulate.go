package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/chart"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
	"github.com/mflq/mflq/train/sim/simplot"
)

func init() { commands = append(commands, newSimulateCommand) }

type simulateCall struct {
	sim.Scenario
	output, plot, signal string
}

func newSimulateCommand() *cobra.Command {
	var call simulateCall
	cmd := &cobra.Command{
		Use:   "simulate GAME POLICY",
		Short: "Run a policy on a game's dynamics, for trajectories and a cost",
		Long: `Run a policy, with its setpoint and limits, on a game's dynamics and noise.
One run is recorded for -o and --plot. The cost is the mean of many, and comes
with its standard error.`,
		Example: `  ctrlrun simulate game.yaml policy.json --plot run.svg
  ctrlrun simulate game.yaml policy.json --agents 0 --adversary worst-case
  ctrlrun simulate game.yaml policy.json --adversary silent --dither 0.5 -o run.csv`,
		Args: operands("GAME", "POLICY"),
		RunE: call.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&call.Agents, "agents", 100, "size of the population; 0 is the mean-field limit")
	flags.IntVar(&call.Steps, "steps", 0, "length of a run (default 500, or the signal's)")
	flags.IntVar(&call.Rollouts, "rollouts", 0, "runs behind the cost (default 16 to 4096, by their size)")
	flags.Uint64Var(&call.Seed, "seed", 0, "seed of the noise")
	flags.StringVar((*string)(&call.Adversary), "adversary", string(sim.AsPolicy), "player 2: policy, silent or worst-case")
	flags.StringVar(&call.signal, "signal", "", "take player 2's inputs from a CSV `file` with the columns step, w1, w2, ...")
	flags.StringVar((*string)(&call.Noise), "noise", string(sim.Gaussian), "distribution of the noise: gaussian or uniform")
	flags.StringVar((*string)(&call.Init), "init", "", "distribution of the initial state (default as --noise)")
	flags.Float64Var(&call.Dither, "dither", 0, "standard deviation of random inputs that excite the plant, for identify")
	flags.IntVar(&call.Workers, "workers", 0, "threads (default all cores)")
	flags.StringVarP(&call.output, "output", "o", "", "write the trajectory to this CSV `file`")
	flags.StringVar(&call.plot, "plot", "", "plot the trajectory in this .svg or .png `file`")
	cmd.MarkFlagsMutuallyExclusive("adversary", "signal")
	return cmd
}

func (call *simulateCall) run(cmd *cobra.Command, args []string) error {
	inputs := append([]string{call.signal}, args...)
	if err := cmp.Or(distinctOutput(call.output, inputs...), distinctOutput(call.plot, inputs...)); err != nil {
		return err
	}
	if err := call.Validate(); err != nil {
		return wrongCall(err)
	}
	if call.plot != "" {
		if call.plot == call.output {
			return wrongCall(errors.New("-o and --plot name the same file"))
		}
		if err := chart.CheckPath(call.plot); err != nil {
			return wrongCall(err)
		}
	}
	g, err := game.Load(args[0])
	if err != nil {
		return err
	}
	policy, err := control.LoadPolicy(args[1])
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
	run, err := sim.Simulate(cmd.Context(), g, policy, call.Scenario)
	_ = bar.Exit()
	if err != nil {
		return err
	}
	if call.plot != "" {
		if err := simplot.Save(call.plot, run); err != nil {
			return err
		}
	}
	if call.output != "" {
		var csv bytes.Buffer
		if err := cmp.Or(run.WriteCSV(&csv), cmd.Context().Err()); err != nil {
			return err
		}
		if err := document.WriteFile(call.output, csv.Bytes()); err != nil {
			return err
		}
	}
	return report(cmd, map[string]any{
		"cost": run.Cost, "std_err": run.StdErr, "per_step": run.PerStep,
		"rollouts": run.Rollouts, "steps": run.Steps, "agents": call.Agents,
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
	})
}
