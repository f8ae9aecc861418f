package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/native"
	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/train/game"
)

func (f *flight) fleet(s game.Spec, effort control.Effort) solver {
	fleet := must(control.NewFleet(must(game.Solve(must(game.New(s)))).Policy, control.FleetOptions{Agents: f.agents, Effort: effort}))
	record, tick := f.newRecord(), 0
	return solver{record, func() { fleet.Reset(); tick = 0 }, func(ticks int) {
		for range ticks {
			x, u := f.at(record, tick)
			if err := fleet.Step(u, control.Reading{Y: x}); err != nil {
				log.Fatal(err)
			}
			tick++
			if tick == f.ticks {
				tick = 0
			}
		}
	}}
}

func build(library string) {
	command := exec.Command("make", "-s", "-C", "lookahead/peer", "../../../"+native.Folder+library)
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		log.Fatalf("building %s needs make, g++ and pip: %v", library, err)
	}
}

// settings are a peer's own, as its source file describes them.
type settings [3]float64

// peer loads a library of the peer folder. It holds one solver at a time: the last that was reset.
func (f *flight) peer(library string, s settings, matrices ...*mat.Dense) solver {
	header := append([]float64{float64(f.agents), float64(f.ticks), float64(f.Lookahead), low, high}, s[:]...)
	record := f.newRecord()
	ways := native.Ways(library, "lookahead", record, append([]*mat.Dense{mat.NewDense(1, len(header), header)}, matrices...)...)
	return solver{record, func() { ways[0](1) }, ways[1]}
}

func tinyLibrary(horizon int) string { return fmt.Sprintf("lookahead_tinympc_%d.so", horizon) }

func (f *flight) tinyMPC(s settings) solver {
	return f.peer(tinyLibrary(f.Lookahead), s, f.A, f.B1, f.Q, f.R1)
}

// tinySettings returns ρ, the tolerance and the most iterations.
func tinySettings() (all []settings) {
	for _, iterations := range []float64{2, 3, 5, 8, 12, 20, 40, 100} {
		for _, rho := range []float64{0.1, 0.3, 1, 2, 4, 8} {
			for _, tolerance := range []float64{0.3, 0.1, 0.01} {
				all = append(all, settings{rho, tolerance, iterations})
			}
		}
	}
	return all
}

func (f *flight) tunedFleet(s settings) solver {
	return f.fleet(f.Spec, control.Effort{Tolerance: s[0], Iterations: int(s[1])})
}

// fleetSettings returns the tolerance, where zero is the default, and the most iterations.
func fleetSettings() (all []settings) {
	for _, iterations := range []float64{1, 2, 3, 5, 8, 12, 20, 40, 100} {
		for _, tolerance := range []float64{1, 0.3, 0} {
			all = append(all, settings{tolerance, iterations})
		}
	}
	return all
}

const daqpLibrary = "lookahead_daqp.so"

var daqpSettings = []settings{{0, 0}, {0, 1}, {1, 0}, {1, 1}, {1, 0, 1}}

func (f *flight) daqp(s settings) solver {
	plan, t := f.condense()
	var h mat.Dense
	if err := h.Inverse(dense.Product(t, t.T())); err != nil {
		log.Fatal(err)
	}
	return f.peer(daqpLibrary, s, mat.DenseCopyOf(plan.T()), t, &h)
}

// saturation returns the share of a solver's recorded states from which the law's plan passes a limit.
func (f *flight) saturation(s solver) float64 {
	plan, _ := f.condense()
	passed := 0.0
	for tick := range f.ticks {
		x, _ := f.at(s.record, tick)
		for _, v := range dense.Rows(dense.Product(mat.NewDense(f.agents, states, x), plan.T())) {
			if slices.Min(v) < low || slices.Max(v) > high {
				passed++
			}
		}
	}
	return passed / float64(f.ticks*f.agents)
}

// condense returns P and T: about the LQ law the planned inputs are Px + Tc, at a further cost of |c|².
func (f *flight) condense() (plan, t *mat.Dense) {
	k, value, err := fastmat.DLQR(f.A, f.B1, f.Q, f.R1, nil)
	if err != nil {
		log.Fatal(err)
	}
	curvature := dense.Product(f.B1.T(), value, f.B1)
	curvature.Add(curvature, f.R1)
	factor, _ := dense.Cholesky(curvature)
	var unit mat.TriDense
	factor.UTo(&unit)
	closed, rows := dense.Clone(f.A), f.Lookahead*inputs
	dense.AddAt(closed, 0, 0, -1, dense.Product(f.B1, k))
	plan, t = mat.NewDense(rows, states, nil), mat.NewDense(rows, rows, nil)
	k.Scale(-1, k)
	_ = unit.InverseTri(&unit) // the curvature is at least R1
	effect := mat.DenseCopyOf(&unit)
	for lag := 0; lag < rows; lag += inputs {
		dense.AddAt(plan, lag, 0, 1, k)
		for first := 0; first+lag < rows; first += inputs {
			dense.AddAt(t, first+lag, first, 1, effect)
		}
		effect, k = dense.Product(k, f.B1, &unit), dense.Product(k, closed)
	}
	return plan, t
}
