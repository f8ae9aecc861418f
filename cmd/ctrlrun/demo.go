package main

import (
	_ "embed"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
)

//go:embed swarm.yaml
var swarmFile []byte

func init() { commands = append(commands, newDemoCommand) }

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Learn, certify and fly the built-in swarm",
		Long: `Learn a policy for a swarm of quadrotors that carry one net through gusts,
compare it with the exact equilibrium, and fly 1,000 craft with it.`,
		Example: "  ctrlrun demo\n  ctrlrun demo --json",
		Args:    operands(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := demonstrate(cmd)
			if err != nil {
				return err
			}
			return report(cmd, result, result.print)
		},
	}
}

type demoResult struct {
	Kernels         string           `json:"kernels"`
	Iterations      int              `json:"iterations"`
	TrainingSeconds float64          `json:"training_seconds"`
	Cost            float64          `json:"cost"`
	Distance        float64          `json:"distance"`
	Certificate     game.Certificate `json:"certificate"`
	Flight          flight           `json:"flight"`
}

func demonstrate(cmd *cobra.Command) (*demoResult, error) {
	g, err := game.Parse("swarm.yaml", swarmFile)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	learned, err := train.Train(cmd.Context(), g, train.Options{})
	if err != nil {
		return nil, err
	}
	result := &demoResult{
		TrainingSeconds: time.Since(began).Seconds(), Kernels: fastmat.Kernels(),
		Iterations: learned.Iterations, Cost: learned.Cost, Certificate: *learned.Certificate(),
	}
	exact, err := game.Solve(g)
	if err != nil {
		return nil, err
	}
	result.Distance = distance(learned.Policy, exact.Policy)
	result.Flight, err = fly(g, learned.Policy)
	return result, err
}

// distance is the largest relative difference between like gains.
func distance(a, b *control.Policy) (worst float64) {
	for _, pair := range [][2]*mat.Dense{{a.K1, b.K1}, {a.L1, b.L1}, {a.K2, b.K2}, {a.L2, b.L2}} {
		worst = max(worst, dense.RelativeError(pair[0], pair[1]))
	}
	return worst
}

func (r *demoResult) print(w io.Writer) {
	f := r.Flight
	fmt.Fprint(w, "A swarm of quadrotors carries one net: 12 states and 4 inputs a craft, with gusts as player 2.\n\n")
	fmt.Fprintf(w, "learned\tin %d quasi-Newton steps and %.2g ms, from zero gains\n", r.Iterations, 1e3*r.TrainingSeconds)
	fmt.Fprintf(w, "distance\t%.1e from the exact equilibrium, relative\n", r.Distance)
	fmt.Fprintf(w, "cost\t%.7g\n", r.Cost)
	printCertificate(w, r.Certificate)
	fmt.Fprintf(w, "\nflew\t%d agents for %d ticks, against worst-case gusts and turbulence\n", f.Agents, f.Ticks)
	fmt.Fprintf(w, "formation error\t%.2f m, then %.3f m\n", f.Spread[0], f.Spread[1])
	fmt.Fprintf(w, "distance from goal\t%.2f m, then %.3f m\n", f.Offset[0], f.Offset[1])
	fmt.Fprintf(w, "a tick took\t%.1f µs for all agents' inputs (median)\n", 1e6*f.TickSeconds)
	fmt.Fprintf(w, "kernels\t%s\n", r.Kernels)
}
