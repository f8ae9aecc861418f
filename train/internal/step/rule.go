package step

import (
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
)

// The update rules, which package train documents.
const (
	Gradient    = "gradient"
	Natural     = "natural"
	GaussNewton = "gauss-newton"
	QuasiNewton = "quasi-newton"
)

// NewtonStep is the η at which a Gauss-Newton step is Newton's, O⁻¹E.
const NewtonStep = 0.5

// A projected step counts as undone if it is below these shares of the step
// asked for and of the gain, which is as near as the projection computes.
const undoneStep, undoneGain = 1e-9, 1e-12

// A Slope is what a learner knows of the cost around one player's gain. It has
// the gradient or E, and whatever else the rule and the projection need.
type Slope struct {
	Gradient  *fastmat.Matrix // 2EΣ
	E         *fastmat.Matrix
	Sigma     *fastmat.Matrix
	Curvature *fastmat.Matrix // O, or H for a follower
	Inputs    *fastmat.Matrix // a metric on the inputs that Gradient has been divided by, or nil
}

// A Stepper applies an update rule, with its projection, to one block's gains.
type Stepper struct {
	Method    string
	Projector *Projector // nil without projection
	// Change is each player's last step, as taken.
	Change, half block.Gains
	// AtBoundary says that the last step of player 2 was all but undone by the projection.
	AtBoundary bool

	curvatures [2]*fastmat.Cholesky
	moments    *fastmat.Cholesky
	// gradientT and solved are for dividing a sampled gradient by Σ.
	gradientT, solved [2]*fastmat.Matrix
	inputBounds       [2]eigenBound
	stateBound        eigenBound
}

// NewStepper returns the stepper of block i.
func NewStepper(r *Run, i int) *Stepper {
	b := r.Pair.Blocks[i]
	n, m1, m2 := b.Sizes()
	s := &Stepper{Change: b.NewGains(), half: b.NewGains(), moments: fastmat.NewCholesky(n), stateBound: newEigenBound(n)}
	for p, m := range [2]int{m1, m2} {
		s.curvatures[p], s.gradientT[p], s.solved[p] = fastmat.NewCholesky(m), fastmat.New(n, m), fastmat.New(n, m)
		s.inputBounds[p] = newEigenBound(m)
	}
	s.Use(r, i)
	return s
}

// Use turns the stepper to another run of the same sizes.
func (s *Stepper) Use(r *Run, i int) {
	s.Method, s.Projector, s.AtBoundary = r.Opts.Method, r.Projectors[i], false
}

// Step sets dst, which may be k, to p's gain after a step of size eta from k.
// It returns the norm of the gradient mapping, ‖dst − k‖/η. If a matrix that the
// rule inverts is singular, or the step overflows, it reports false and leaves dst alone.
func (s *Stepper) Step(dst, k *fastmat.Matrix, p block.Player, eta float64, at Slope) (mappingNorm float64, ok bool) {
	half, change := s.halfDirection(p, at), s.Change[p]
	if half == nil {
		return 0, false
	}
	change.Scale(2*eta*p.Sign(), half)
	length := Norm(change)
	if !check.IsFinite(length) {
		return 0, false
	}
	if s.Projector != nil && p == block.Player2 {
		target := s.half[p]
		target.Add(k, change)
		moved, ok := s.Projector.project(target, s.metric(at))
		if !ok {
			return 0, false
		}
		asked := length
		if moved {
			change.Sub(target, k)
			length = Norm(change)
		}
		s.AtBoundary = moved && length <= undoneStep*asked+undoneGain*Norm(k)
	}
	dst.Add(k, change)
	return length / eta, true
}

// SafeStep is the largest step that cannot overshoot the quadratic model of the cost.
func (s *Stepper) SafeStep(p block.Player, curvature, sigma *fastmat.Matrix) float64 {
	switch s.Method {
	case Gradient:
		return 1 / (2 * s.inputBounds[p].largest(curvature) * s.stateBound.largest(sigma))
	case Natural:
		return 1 / (2 * s.inputBounds[p].largest(curvature))
	}
	return NewtonStep
}

// halfDirection returns the rule's step for η = ½, or nil if it has none.
func (s *Stepper) halfDirection(p block.Player, at Slope) *fastmat.Matrix {
	half := s.half[p]
	switch {
	case s.Method == Gradient && at.E != nil:
		half.Mul(at.E, at.Sigma)
	case s.Method == Gradient:
		half.Scale(0.5, at.Gradient)
	case s.Method == Natural && at.E != nil:
		return at.E
	case s.Method == Natural:
		if !s.moments.Factor(at.Sigma) {
			return nil
		}
		s.gradientT[p].Transpose(at.Gradient)
		s.moments.Solve(s.solved[p], s.gradientT[p])
		half.Transpose(s.solved[p])
		half.Scale(0.5, half)
	case s.curvatures[p].Factor(at.Curvature):
		s.curvatures[p].Solve(half, at.E)
	case !fastmat.NewSolver(half.Dims()).Solve(half, at.Curvature, at.E):
		return nil
	}
	return half
}

// metric returns the norm in which the rule's step is the steepest.
func (s *Stepper) metric(at Slope) metric {
	switch s.Method {
	case Gradient:
		return metric{inputs: at.Inputs}
	case Natural:
		return metric{inputs: at.Inputs, states: at.Sigma}
	}
	return metric{inputs: at.Curvature, states: at.Sigma}
}

// Norm is the Frobenius norm.
func Norm(m *fastmat.Matrix) float64 { return math.Sqrt(fastmat.Dot(m, m)) }

// An eigenBound finds the largest eigenvalue of positive definite matrices of one size.
type eigenBound struct{ power, next *fastmat.Matrix }

func newEigenBound(n int) eigenBound { return eigenBound{fastmat.New(n, n), fastmat.New(n, n)} }

// largest returns ‖M⁶⁴‖^(1/64), in the Frobenius norm. That is never below the
// eigenvalue, so a step made from it is safe, and is above it by at most 5%.
func (e eigenBound) largest(m *fastmat.Matrix) float64 {
	const squarings = 6 // 2⁶ = 64
	// At unit norm the eigenvalue is at least 1/√n, so its power cannot underflow.
	size, power, next := m.MaxAbs(), e.power, e.next
	power.Scale(1/size, m)
	frobenius := Norm(power)
	power.Scale(1/frobenius, power)
	for range squarings {
		next.Mul(power, power)
		power, next = next, power
	}
	root := Norm(power)
	for range squarings {
		root = math.Sqrt(root)
	}
	return size * frobenius * root
}
