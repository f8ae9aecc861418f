package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/train"
)

func init() { commands = append(commands, newIdentifyCommand) }

func newIdentifyCommand() *cobra.Command {
	var output string
	var columns train.Columns
	cmd := &cobra.Command{
		Use:   "identify GAME LOG -o GAME",
		Short: "Refit a game's dynamics and noise to a recorded run",
		Long: `Fit the dynamics and noise of both blocks to a recorded run, in spite of sensor
noise, delay and outliers. The new game is in discrete time. It has sensor_cov,
delay and a new u_ref where the data shows them, and keeps the weights, discount,
x_ref and limits of the given one.

LOG is CSV with the columns step, agent, x1, x2, ... and u1, u2, ..., as "run
--record" and "simulate -o" write it. Player 2's inputs, if known, are w1, w2, ...;
without them B2 is kept. A column of times, or the rows' order, may stand in for
step, and the flags name columns that are called something else.

Record with --dither: a plant that only follows its policy does not show what its
inputs do. A fit is refused if its policy could lose a plant that suits the data
as well.`,
		Example: `  ctrlrun identify model.yaml flight.csv -o fitted.yaml
  ctrlrun identify model.yaml rig.csv --states angle,rate --inputs torque -o fitted.yaml`,
		Args: operands("GAME", "LOG"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkOutput(cmd, "output", args[1]); err != nil {
				return err
			}
			g, err := loadGame(args[0])
			if err != nil {
				return err
			}
			log, err := os.Open(args[1])
			if err != nil {
				return err
			}
			defer log.Close()
			bar := newProgress(cmd, "bytes read", -1)
			fit, err := train.IdentifyColumns(cmd.Context(), g, args[1], io.TeeReader(log, bar), columns)
			_ = bar.Exit()
			if err != nil {
				return err
			}
			if err := fit.Game.Save(output); err != nil {
				return err
			}
			for _, warning := range fit.Warnings() {
				cmd.PrintErrln("ctrlrun: warning:", warning)
			}
			return report(cmd, fit, func(w io.Writer) {
				describeFit(w, fit)
				fmt.Fprintf(w, "\nwrote %s\n", output)
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the fitted game to this `file`")
	cmd.Flags().StringSliceVar(&columns.States, "states", nil, "the `columns` of the states, or of the sensors, in the game's order")
	cmd.Flags().StringSliceVar(&columns.Inputs, "inputs", nil, "the `columns` of player 1's inputs")
	cmd.Flags().StringSliceVar(&columns.AdversaryInputs, "adversary-inputs", nil, "the `columns` of player 2's inputs")
	cmd.Flags().StringVar(&columns.Step, "step", "", "the `column` that counts the steps")
	cmd.Flags().StringVar(&columns.Time, "time", "", "the `column` of times, in place of steps")
	cmd.Flags().StringVar(&columns.TimeUnit, "time-unit", "", "the times' `unit`: s, ms, us or ns")
	cmd.Flags().StringVar(&columns.Agent, "agent", "", "the `column` that tells the agents apart")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func describeFit(w io.Writer, fit *train.Fit) {
	fmt.Fprintf(w, "transitions\t%d, in %d steps\n", fit.Transitions, fit.Steps)
	fmt.Fprintf(w, "gaps skipped\t%d\n", fit.Gaps)
	fmt.Fprintf(w, "left out as outliers\t%d\n", fit.Outliers)
	fmt.Fprintf(w, "delay\t%.3g steps\n", fit.Delay)
	if fit.SensorNoise == nil {
		fmt.Fprintln(w, "sensor noise\tnone shown")
	} else {
		fmt.Fprintf(w, "sensor noise\t%.3g\n", fit.SensorNoise)
	}
	if fit.URef != nil {
		fmt.Fprintf(w, "new u_ref\t%.6g\n", fit.URef)
	}
	fmt.Fprintf(w, "largest standard error\t%.2g%% of a state's motion\n", 100*fit.Uncertainty)
	fmt.Fprintf(w, "verdict\taccepted: its policy holds %.4g%% of the plants that suit the data\n", 100*(1-fit.Lost))
}
