package identify

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

const (
	// maxIterations bounds a descent. Most take under ten.
	maxIterations = 40
	// A descent ends when its next step, in standard errors and squared, is under this much for each parameter.
	stepTolerance = 2e-3
	// The curvature is most of a pass's work, so it is kept until the steps since add up to this much.
	staleCurvature = 0.25
	// Marquardt's damping starts at firstDamping when a step fails, changes by dampingFactor, and gives up at maxDamping.
	firstDamping, dampingFactor, maxDamping = 1e-3, 6, 1e4
)

// A root is the Cholesky factor U of a curvature H = UᵀU.
type root blas64.Triangular

// newRoot factors h, with what ridge round-off calls for, or reports false.
func newRoot(h *mat.Dense) (root, bool) {
	for share := ridge; share < 1; share *= dampingFactor {
		extra := dense.Diagonal(h)
		for i, v := range extra {
			extra[i] = max(share*math.Abs(v), 1/maxValue)
		}
		if u, ok := lapack64.Potrf(dense.Symmetric(plusDiagonal(h, extra)).RawSymmetric()); ok {
			return root(u), true
		}
	}
	return root{}, false
}

// damped returns h with Marquardt's damping of the delay and of F = A − KC. The innovation is linear in all else.
func (l *likelihood) damped(h *mat.Dense, damping float64) *mat.Dense {
	sum := mat.DenseCopyOf(h)
	add := func(i, j int, v float64) { sum.Set(i, j, sum.At(i, j)+v) }
	if l.mostDelay > 0 {
		add(0, 0, damping*h.At(0, 0))
	}
	for b, f := range l.filters {
		for entry := 0; f != nil && !l.exact && entry < f.n*f.p; entry++ {
			row := l.places[b][entry/f.p*f.q:]
			k, a := row[f.e+entry%f.p], row[entry%f.p]
			weight := damping * h.At(k, k)
			add(k, k, weight)
			if a >= 0 {
				add(a, a, weight)
				add(a, k, -weight)
				add(k, a, -weight)
			}
		}
	}
	return sum
}

// reflected returns models whose predictors are stable. A pole of F outside the unit circle
// moves to its mirror image, which leaves the noise's spectrum as it is.
func (l *likelihood) reflected(ms models) models {
	for b, f := range l.filters {
		if f == nil || l.exact {
			continue
		}
		loop := ms[b].errorLoop(f.c)
		if dense.Radius(loop) <= 1 {
			continue
		}
		if change, _ := (noises{mat.NewDense(f.n, f.n, nil), f.floored(ms[b].innovation)}).kalman(loop, f.c); change != nil {
			ms[b].gain = dense.Plus(ms[b].gain, 1, change)
		}
	}
	return ms
}

// over returns U⁻¹v, or U⁻ᵀv.
func (u root) over(transpose blas.Transpose, v []float64) []float64 {
	v = slices.Clone(v)
	blas64.Trsv(transpose, blas64.Triangular(u), blas64.Vector{N: len(v), Inc: 1, Data: v})
	return v
}

// newton returns the step H⁻¹·descent, and its squared length in standard errors.
func (u root) newton(descent []float64) (step []float64, length float64) {
	half := u.over(blas.Trans, descent)
	return u.over(blas.NoTrans, half), floats.Dot(half, half)
}

// newton returns the Newton step from p, and its squared length. At the optimum of a narrower structure, that is Rao's score test.
func (l *likelihood) newton(p *point) (step []float64, length float64) {
	descent, h := l.quadratic(p)
	u, ok := newRoot(h)
	if !ok {
		return make([]float64, l.count), math.Inf(1)
	}
	return u.newton(descent)
}

// maximise climbs the likelihood by the method of Levenberg and Marquardt. It returns nil if it cannot start.
func (l *likelihood) maximise(ctx context.Context, start models) *point {
	here := l.at(ctx, start, costOnly)
	if here != nil {
		here = l.at(ctx, here.revised(), withCurvature)
	}
	var damping, travelled float64
	for iteration := 0; here != nil && iteration < maxIterations && ctx.Err() == nil; iteration++ {
		descent, h := l.quadratic(here)
		var better *point
		for better == nil {
			u, ok := newRoot(l.damped(h, damping))
			if !ok || damping > maxDamping {
				return here
			}
			step, length := u.newton(descent)
			if !(length > stepTolerance*float64(l.count)) {
				return here
			}
			better = l.at(ctx, l.reflected(l.moved(here.models, step)), costOnly)
			if better == nil || better.cost >= here.cost {
				better, damping = nil, max(damping*dampingFactor, firstDamping)
			} else {
				travelled += length
			}
		}
		damping /= dampingFactor
		derivatives := withDescent
		if travelled > staleCurvature*float64(l.count) {
			derivatives, travelled = withCurvature, 0
		}
		next := l.at(ctx, better.revised(), derivatives)
		if next == nil {
			break
		}
		for b, e := range next.evaluations {
			if e != nil {
				e.curvature = cmp.Or(e.curvature, here.evaluations[b].curvature)
			}
		}
		here = next
	}
	return here
}
