package game

import (
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// discretise replaces continuous dynamics by their zero-order hold. Each block
// is held on its own, and the barred matrices are the difference, since the
// exponential of a sum is not a sum.
func (s *Spec) discretise() error {
	given := []*mat.Dense{s.A, s.B1, s.B2, s.Bias, column(s.Drift)}
	held, err := zeroOrderHold(given, s.Dt)
	if err != nil {
		return err
	}
	s.A, s.B1, s.B2, s.Bias, s.Continuous = held[0], held[1], held[2], held[3], false
	s.Drift = entries(held[4])
	barred := []*mat.Dense{s.ABar, s.B1Bar, s.B2Bar, s.BiasBar, nil}
	if check.Largest(barred...) == 0 {
		return nil
	}
	for i, m := range given {
		if m != nil {
			rows, cols := m.Dims()
			barred[i] = sum(rows, cols, m, barred[i]).Dense()
		}
	}
	barred, err = zeroOrderHold(barred, s.Dt)
	if err != nil {
		return err
	}
	s.Drift = entries(barred[4]) // it moves the mean alone
	for i, m := range held[:4] {
		if m != nil {
			barred[i].Sub(barred[i], m)
		}
	}
	s.ABar, s.B1Bar, s.B2Bar, s.BiasBar = barred[0], barred[1], barred[2], barred[3]
	return nil
}

// entries undoes [column].
func entries(m *mat.Dense) []float64 {
	if m == nil {
		return nil
	}
	return m.RawMatrix().Data
}

// zeroOrderHold maps (A, B₁, B₂) to (e^{A·dt}, ΦB₁, ΦB₂), with Φ = ∫₀^dt e^{As} ds.
func zeroOrderHold(dynamics []*mat.Dense, dt float64) ([]*mat.Dense, error) {
	overflow := func() error {
		return fault.Key("dt", "is too long for these dynamics: the state overflows within a step of %v", dt)
	}
	n, _ := dynamics[0].Dims()
	var a mat.Dense
	a.Scale(dt, dynamics[0])
	if !check.IsFinite(mat.Norm(&a, 1)) {
		return nil, overflow()
	}
	// Balancing keeps mixed units from costing the exponential its digits.
	scale := make([]float64, n)
	gonum.Implementation{}.Dgebal(lapack.Scale, n, a.RawMatrix().Data, a.RawMatrix().Stride, scale)

	// exp [A I; 0 0] = [e^A Φ; 0 I]
	augmented := mat.NewDense(2*n, 2*n, nil)
	augmented.Copy(&a)
	for i := range n {
		augmented.Set(i, n+i, 1)
	}
	var exp, step, integral mat.Dense
	exp.Exp(augmented)
	step.Apply(func(i, j int, v float64) float64 { return v * scale[i] / scale[j] }, exp.Slice(0, n, 0, n))
	integral.Apply(func(i, j int, v float64) float64 { return dt * v * scale[i] / scale[j] }, exp.Slice(0, n, n, 2*n))

	held := append([]*mat.Dense{&step}, make([]*mat.Dense, len(dynamics)-1)...)
	for i, m := range dynamics {
		if m == nil {
			continue
		}
		if i > 0 {
			held[i] = new(mat.Dense)
			held[i].Mul(&integral, m)
		}
		if check.Entries("", held[i], check.MaxEntry) != nil {
			return nil, overflow()
		}
	}
	return held, nil
}
