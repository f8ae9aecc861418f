package main

import (
	"fmt"
	"io"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/train/game"
)

func printCost(w io.Writer, g *game.Game, cost float64) {
	unit := ""
	if g.PerStep() {
		unit = " a step, on average"
	}
	fmt.Fprintf(w, "cost\t%.10g%s\n", cost, unit)
}

func printCertificate(w io.Writer, c game.Certificate) {
	switch {
	case c.Saddle && c.AdmissibleOnly:
		fmt.Fprintln(w, "certificate\ta saddle point among admissible pairs only, as the cost is indefinite")
	case c.Saddle:
		fmt.Fprintln(w, "certificate\ta saddle point")
	default:
		fmt.Fprintf(w, "certificate\tnot a saddle point: %s\n", c.Reason)
	}
	y, z := c.Deviation, c.Mean
	fmt.Fprintln(w, "\nblock\tdeviation\tmean")
	printRow(w, "residual", "%.2g", y.Residual, z.Residual)
	printRow(w, "least eigenvalue of H1", "%.6g", y.H1, z.H1)
	printRow(w, "least eigenvalue of H2", "%.6g", y.H2, z.H2)
	printRow(w, "least eigenvalue of P", "%.6g", y.P, z.P)
	printRow(w, "spectral radius", "%.6g", y.SpectralRadius, z.SpectralRadius)
	if math.IsNaN(float64(y.SpectralRadius)) && y.Admissible {
		return // within a horizon there is no stability to speak of
	}
	if y.SilentRadius != y.SpectralRadius || z.SilentRadius != z.SpectralRadius {
		printRow(w, "with player 2 silent", "%.6g", y.SilentRadius, z.SilentRadius)
	}
	fmt.Fprintf(w, "admissible\t%s\t%s\n", yesNo(y.Admissible), yesNo(z.Admissible))
	fmt.Fprintf(w, "stable\t%s\t%s\n", yesNo(y.Stable), yesNo(z.Stable))
	if len(y.FreeStates)+len(z.FreeStates) > 0 {
		fmt.Fprintf(w, "free modes\t%d\t%d\n", len(y.FreeStates), len(z.FreeStates))
	}
}

// printRow prints a figure for each block, unless it applies to neither.
func printRow(w io.Writer, name, format string, deviation, mean game.Real) {
	if !math.IsNaN(float64(deviation)) || !math.IsNaN(float64(mean)) {
		fmt.Fprintf(w, "%s\t"+format+"\t"+format+"\n", name, deviation, mean)
	}
}

func yesNo(fact bool) string {
	if fact {
		return "yes"
	}
	return "no"
}

// printPolicy says where the policy went, or else shows its gains and offsets.
func printPolicy(w io.Writer, policy *control.Policy, savedTo string) {
	if savedTo != "" {
		fmt.Fprintf(w, "\nwrote %s\n", savedTo)
		return
	}
	if policy.Horizon > 0 {
		fmt.Fprintf(w, "\nat step 0 of %d; -o or --json gives them all:\n", policy.Horizon)
		policy = policy.At(0)
	}
	for i, k := range []*mat.Dense{policy.K1, policy.L1, policy.K2, policy.L2} {
		if k != nil {
			fmt.Fprintf(w, "\n%s = %.6g\n", []string{"K1", "L1", "K2", "L2"}[i], mat.Formatted(k, mat.Prefix("     "), mat.Squeeze()))
		}
	}
	for i, offset := range [][]float64{policy.Offset1, policy.Offset2} {
		if offset != nil {
			fmt.Fprintf(w, "\noffset%d = %.6g\n", i+1, offset)
		}
	}
}
