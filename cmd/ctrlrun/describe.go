package main

import (
	"fmt"
	"io"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/recording"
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
	case c.Saddle && c.Plain && c.AdmissibleOnly:
		fmt.Fprintln(w, "certificate\toptimal among admissible gains only, as the cost is indefinite")
	case c.Saddle && c.AdmissibleOnly:
		fmt.Fprintln(w, "certificate\ta saddle point among admissible pairs only, as the cost is indefinite")
	case c.Saddle:
		fmt.Fprintf(w, "certificate\t%s\n", optimum(c))
	default:
		fmt.Fprintf(w, "certificate\tnot %s: %s\n", optimum(c), c.Reason)
	}
	y, z := c.Deviation, c.Mean
	t := blockTable{w, c.Plain}
	if c.Plain {
		fmt.Fprintln(w)
		z.Residual = max(y.Residual, z.Residual)
	} else {
		fmt.Fprintln(w, "\nblock\tdeviation\tmean")
	}
	t.figures("residual", "%.2g", y.Residual, z.Residual)
	t.figures("least eigenvalue of H1", "%.6g", y.H1, z.H1)
	t.figures("least eigenvalue of H2", "%.6g", y.H2, z.H2)
	t.figures("least eigenvalue of P", "%.6g", y.P, z.P)
	t.figures("spectral radius", "%.6g", y.SpectralRadius, z.SpectralRadius)
	if math.IsNaN(float64(y.SpectralRadius)) && y.Admissible {
		return // within a horizon there is no stability to speak of
	}
	if y.SilentRadius != y.SpectralRadius || z.SilentRadius != z.SpectralRadius {
		t.figures("with player 2 silent", "%.6g", y.SilentRadius, z.SilentRadius)
	}
	t.row("admissible", "%s", yesNo(y.Admissible), yesNo(z.Admissible))
	t.row("stable", "%s", yesNo(y.Stable), yesNo(z.Stable))
	if len(y.FreeStates)+len(z.FreeStates) > 0 {
		t.row("free modes", "%d", len(y.FreeStates), len(z.FreeStates))
	}
}

// optimum is what the certificate is of.
func optimum(c game.Certificate) string {
	if c.Plain {
		return "the optimum"
	}
	return "a saddle point"
}

// A blockTable has a column for each block, or one for a plain problem.
type blockTable struct {
	w     io.Writer
	plain bool
}

func (t blockTable) row(name, format string, deviation, mean any) {
	if t.plain {
		fmt.Fprintf(t.w, "%s\t"+format+"\n", name, mean)
	} else {
		fmt.Fprintf(t.w, "%s\t"+format+"\t"+format+"\n", name, deviation, mean)
	}
}

// figures prints a figure for each block, unless it applies to neither.
func (t blockTable) figures(name, format string, deviation, mean game.Real) {
	if !math.IsNaN(float64(deviation)) || !math.IsNaN(float64(mean)) {
		t.row(name, format, deviation, mean)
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
		switch name := []string{"K1", "L1", "K2", "L2"}[i]; {
		case k == nil, name == "L1" && policy.Plain():
		case i < 2 && (policy.StateNames != nil || policy.InputNames != nil):
			printNamed(w, name, k, policy.InputNames, recording.Input, policy.StateNames)
		case policy.StateNames != nil:
			printNamed(w, name, k, nil, recording.Adversary, policy.StateNames)
		default:
			fmt.Fprintf(w, "\n%s = %.6g\n", name, mat.Formatted(k, mat.Prefix("     "), mat.Squeeze()))
		}
	}
	for i, offset := range [][]float64{policy.Offset1, policy.Offset2} {
		if offset != nil {
			fmt.Fprintf(w, "\noffset%d = %.6g\n", i+1, offset)
		}
	}
}

// printNamed prints a gain as a table. Inputs without names are numbered after their stem.
func printNamed(w io.Writer, title string, k *mat.Dense, inputs []string, stem string, states []string) {
	label := func(names []string, stem string, i int) string {
		if names == nil {
			return recording.Column(stem, i)
		}
		return names[i]
	}
	rows, cols := k.Dims()
	fmt.Fprint(w, "\n", title)
	for j := range cols {
		fmt.Fprint(w, "\t", label(states, recording.State, j))
	}
	for i := range rows {
		fmt.Fprint(w, "\n", label(inputs, stem, i))
		for _, entry := range k.RawRowView(i) {
			fmt.Fprintf(w, "\t%.6g", entry)
		}
	}
	fmt.Fprintln(w)
}
