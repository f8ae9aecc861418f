package train

import (
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
)

// A slope is what an oracle knows of the cost around one player's gain. It has
// the gradient or E, and whatever else the rule and the projection need.
type slope struct {
	gradient  *fastmat.Matrix // 2EΣ
	e         *fastmat.Matrix
	sigma     *fastmat.Matrix
	curvature *fastmat.Matrix // O, or H for a follower
}

// A stepper applies an update rule, with its projection, to one block's gains.
type stepper struct {
	method    Method
	projector *projector // nil without projection
	// change is each player's last step, as taken.
	change, half block.Gains
	// pinned says that the last step of player 2 was all but undone by the projection.
	pinned bool

	curvatures [2]*fastmat.Cholesky
	moments    *fastmat.Cholesky
	// gradientT and solved are for dividing a sampled gradient by Σ.
	gradientT, solved [2]*fastmat.Matrix
}

func newStepper(r *run, blk int) *stepper {
	b := block.Of(r.game).Blocks[blk]
	n, m1, m2 := b.Sizes()
	s := &stepper{change: b.NewGains(), half: b.NewGains(), moments: fastmat.NewCholesky(n)}
	for p, m := range [2]int{m1, m2} {
		s.curvatures[p], s.gradientT[p], s.solved[p] = fastmat.NewCholesky(m), fastmat.New(n, m), fastmat.New(n, m)
	}
	s.use(r, blk)
	return s
}

// use turns the stepper to another run of the same sizes.
func (s *stepper) use(r *run, block int) {
	s.method, s.projector, s.pinned = r.opts.Method, r.projectors[block], false
}

// step sets dst, which may be k, to p's gain after a step of size eta from k.
// It returns the norm of the gradient mapping, ‖dst − k‖/η. If a matrix that the
// rule inverts is singular, or the step overflows, it reports false and leaves dst alone.
func (s *stepper) step(dst, k *fastmat.Matrix, p block.Player, eta float64, at slope) (mappingNorm float64, ok bool) {
	half, change := s.halfDirection(p, at), s.change[p]
	if half == nil {
		return 0, false
	}
	change.Scale(2*eta*p.Sign(), half)
	length := norm(change)
	if !(length <= math.MaxFloat64) {
		return 0, false
	}
	if s.projector != nil && p == block.Player2 {
		target := s.half[p]
		target.Add(k, change)
		moved, ok := s.projector.project(target, s.metric(at))
		if !ok {
			return 0, false
		}
		asked := length
		if moved {
			change.Sub(target, k)
			length = norm(change)
		}
		s.pinned = moved && length <= 1e-9*asked+1e-12*norm(k)
	}
	dst.Add(k, change)
	return length / eta, true
}

// halfDirection returns the rule's step for η = ½, or nil if it has none.
func (s *stepper) halfDirection(p block.Player, at slope) *fastmat.Matrix {
	half := s.half[p]
	switch {
	case s.method == Gradient && at.e != nil:
		half.Mul(at.e, at.sigma)
	case s.method == Gradient:
		half.Scale(0.5, at.gradient)
	case s.method == Natural && at.e != nil:
		return at.e
	case s.method == Natural:
		if !s.moments.Factor(at.sigma) {
			return nil
		}
		s.gradientT[p].Transpose(at.gradient)
		s.moments.Solve(s.solved[p], s.gradientT[p])
		half.Transpose(s.solved[p])
		half.Scale(0.5, half)
	case s.curvatures[p].Factor(at.curvature):
		s.curvatures[p].Solve(half, at.e)
	case !fastmat.NewSolver(half.Dims()).Solve(half, at.curvature, at.e):
		return nil
	}
	return half
}

// metric returns the norm in which the rule's step is the steepest.
func (s *stepper) metric(at slope) metric {
	switch s.method {
	case Gradient:
		return metric{}
	case Natural:
		return metric{states: at.sigma}
	}
	return metric{inputs: at.curvature, states: at.sigma}
}

// norm is the Frobenius norm.
func norm(m *fastmat.Matrix) float64 { return math.Sqrt(fastmat.Dot(m, m)) }

// An eigenBound finds the largest eigenvalue of positive definite matrices of one size.
type eigenBound struct{ power, next *fastmat.Matrix }

func newEigenBound(n int) eigenBound { return eigenBound{fastmat.New(n, n), fastmat.New(n, n)} }

// largest returns ‖M⁶⁴‖^(1/64), in the Frobenius norm. That is never below the
// eigenvalue, so a step made from it is safe, and is above it by at most 5%.
func (e eigenBound) largest(m *fastmat.Matrix) float64 {
	const squarings = 6
	// At unit norm the eigenvalue is at least 1/√n, so its power cannot underflow.
	size, power, next := m.MaxAbs(), e.power, e.next
	power.Scale(1/size, m)
	spread := norm(power)
	power.Scale(1/spread, power)
	for range squarings {
		next.Mul(power, power)
		power, next = next, power
	}
	root := norm(power)
	for range squarings {
		root = math.Sqrt(root)
	}
	return size * spread * root
}
