package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/train"
)

func init() { commands = append(commands, newGradientCommand) }

func newGradientCommand() *cobra.Command {
	var opts train.GradientOptions
	cmd := &cobra.Command{
		Use:   "gradient GAME POLICY",
		Short: "Estimate the gradient of a policy's cost from rollouts",
		Long: `Estimate the gradient of a policy's cost in each gain, as a step of training on
samples does. Estimates with different seeds are independent, so their mean and
scatter show an estimator's bias and variance.`,
		Example: `  ctrlrun gradient examples/zhang-1.yaml policy.json
  ctrlrun gradient examples/zhang-1.yaml policy.json --estimator one-point --radius 0.01 --seed 7 --json`,
		Args: operands("GAME", "POLICY"),
	}
	cmd.Flags().SortFlags = false
	positive := optionFlags(cmd, &opts)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := requirePositive(cmd, positive...); err != nil {
			return err
		}
		if err := opts.Validate(); err != nil {
			return wrongCall(err)
		}
		g, policy, err := loadGameAndPolicy(args)
		if err != nil {
			return err
		}
		s, err := train.SampledGradient(cmd.Context(), g, policy, opts)
		if err != nil {
			return fmt.Errorf("%s: %w", args[1], err)
		}
		return reportGradient(cmd, s)
	}
	return cmd
}

func reportGradient(cmd *cobra.Command, s *train.GradientSample) error {
	d, rows := s.Gradient, map[string][][]float64{}
	for name, m := range map[string]*mat.Dense{"K1": d.K1, "L1": d.L1, "K2": d.K2, "L2": d.L2} {
		if m != nil {
			rows[name] = dense.Rows(m)
		}
	}
	summary := map[string]any{"gradient": rows, "cost": s.Cost, "diverged": s.Diverged, "horizon": s.Horizon, "samples": s.Samples}
	return report(cmd, summary, func(w io.Writer) {
		fmt.Fprintf(w, "cost\t%.6g\nhorizon\t%d\nsamples\t%d\n", s.Cost, s.Horizon, s.Samples)
		fmt.Fprintf(w, "diverged\t%.3g%% of the perturbations\n\nThe gradient in each gain:\n", 100*s.Diverged)
		printPolicy(w, &control.Policy{K1: d.K1, L1: d.L1, K2: d.K2, L2: d.L2}, "")
	})
}
