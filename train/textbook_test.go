package train

import (
	"errors"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

// textbookStep takes one step of the movers in the deviation block, from the
// public gradient and gonum alone. With own set, the curvature is H rather than O.
func textbookStep(g *game.Game, policy *control.Policy, method Method, eta float64, own bool, movers ...int) *control.Policy {
	s, at := g.Discrete(), Must(game.Evaluate(g, policy))
	b, r := []*mat.Dense{s.B1, s.B2}, []*mat.Dense{s.R1, s.R2}
	through := func(i, j int, scale float64) *mat.Dense {
		m := dense.Product(b[i].T(), at.Py, b[j])
		m.Scale(scale*s.Gamma, m)
		return m
	}
	inverse := func(m mat.Matrix) *mat.Dense {
		var result mat.Dense
		return Must(&result, result.Inverse(m))
	}
	h := []*mat.Dense{through(0, 0, 1), through(1, 1, -1)}
	h[0].Add(h[0], r[0])
	h[1].Add(h[1], r[1])
	next := *policy
	for _, p := range movers {
		direction := []*mat.Dense{at.Gradient.K1, at.Gradient.K2}[p]
		if method != Gradient {
			direction = dense.Product(direction, inverse(at.Sy))
		}
		if method == GaussNewton {
			curvature := mat.DenseCopyOf(h[p])
			if !own {
				curvature.Add(curvature, dense.Product(through(p, 1-p, 1), inverse(h[1-p]), through(1-p, p, 1)))
			}
			direction = dense.Product(inverse(curvature), direction)
		}
		k := []**mat.Dense{&next.K1, &next.K2}[p]
		direction.Scale(eta*float64(2*p-1), direction)
		direction.Add(direction, *k)
		*k = direction
	}
	return &next
}

func TestAStepAndAStartGiveTheTextbookIteration(t *testing.T) {
	g, random := mild(1)
	start := Near(random, g, Must(game.Solve(g)).Policy, 0.02)
	for _, opts := range combinations() {
		if opts.Project || opts.Method == QuasiNewton {
			continue
		}
		opts.Step, opts.Start, opts.Iterations = map[Method]float64{Gradient: 1e-3, Natural: 2e-3, GaussNewton: 0.2}[opts.Method], start, 3
		leader, follower, want := opts.Leader-1, 2-opts.Leader, start
		for range opts.Iterations {
			switch opts.Scheme {
			case Nested:
				want = Must(game.BestResponse(g, want, follower+1))
				want = textbookStep(g, want, opts.Method, opts.Step, false, leader)
				want = Must(game.BestResponse(g, want, follower+1))
			case Alternating:
				opts.InnerSteps = 2
				want = textbookStep(g, want, opts.Method, opts.Step, true, follower)
				want = textbookStep(g, want, opts.Method, opts.Step, true, follower)
				want = textbookStep(g, want, opts.Method, opts.Step, false, leader)
			case Simultaneous:
				want = textbookStep(g, want, opts.Method, opts.Step, false, 0, 1)
			}
		}
		got := Must(Train(t.Context(), g, opts)).Policy
		if distance := max(Distance(got.K1, want.K1), Distance(got.K2, want.K2)); !(distance <= 1e-8) {
			t.Errorf("%s %s, leader %d: off by %g", opts.Scheme, opts.Method, opts.Leader, distance)
		}
	}
}

func scalarPolicy(k1, k2 float64) *control.Policy {
	return &control.Policy{K1: game.Diag(k1), L1: game.Diag(k1), K2: game.Diag(k2), L2: game.Diag(k2)}
}

func TestAFixedStepDiverges(t *testing.T) {
	g := Parse("{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 5}")
	for _, scheme := range []Scheme{Nested, Alternating, Simultaneous} {
		result, err := Train(t.Context(), g, Options{Method: Natural, Scheme: scheme, Step: 1, Start: scalarPolicy(0.5, 0)})
		if !errors.Is(err, ErrNotConverged) || !strings.Contains(err.Error(), "diverged") {
			t.Fatalf("%s: got %v", scheme, err)
		}
		if history := result.History(); result.Converged || len(history) < 2 || !math.IsInf(history[len(history)-1].Cost, 1) {
			t.Errorf("%s: the history is %v", scheme, history)
		}
	}
}

func TestSettlingOffASaddlePointIsNotConvergence(t *testing.T) {
	// Here the nested loop settles at a root of the Riccati equation with H₂ < 0.
	g := Parse("{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 1.5}")
	result := Must(Train(t.Context(), g, Options{Step: 0.5, Iterations: 50}))
	if last := result.History()[result.Iterations]; result.Converged || !(last.GradientNorm < 1e-10) || !strings.Contains(result.Reason, "no saddle point") {
		t.Errorf("the gradient is %g, converged is %v, and the reason is %q", last.GradientNorm, result.Converged, result.Reason)
	}
}
