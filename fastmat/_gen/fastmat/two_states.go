package fastmat

import "github.com/mflq/mflq/internal/trace"

// factorSpectrum takes the place of run for two states, where the closed loop F has a closed form. Its polynomial
// ψ(z) = z² − τz + δ, times some s, is the stable factor of P(z) = φ(z)φ(1/z) det(I + G (1/z − Aᵀ)⁻¹H (z − A)⁻¹), where φ is that of A.
// As F² = τF − δ, the equations X = H + AᵀY and F = A − G Y are then linear in Y = X F:
//
//	(H G + I − τAᵀ + δAᵀAᵀ) Y = H A − δAᵀH
//
// Everything is expanded about z = 1, so that a slow loop keeps its digits. A problem without such a factor gives NaN.
func (d *doubling) factorSpectrum() {
	a, both := d.a, trace.Times(d.g.determinant(), d.h.determinant())
	// The values of √P at 1 and at −1, and the sum of their parts that are linear in G.
	var roots [2]value
	linear := zero()
	for i, z := range []float64{1, -1} {
		d.w.AddScaled(a, -z, d.identity)
		phi := d.w.determinant()
		d.w.adjugate()
		d.ha.Mul(d.h, d.w)
		d.ga.Mul(d.w, d.g)
		part := Dot(d.ha, d.ga)
		roots[i] = trace.Do("FSQRT", trace.Add(trace.AddProduct(both, 1, phi, phi), part))
		linear = trace.Add(linear, part)
	}
	// With sum = s(1 + δ) and gap = s(1 − δ), gap² = sum² − 4 det A. These are its terms, of which none cancel near 1.
	loss, split := minus(trace.Number(1), a.determinant()), minus(a.At(0, 0), a.At(1, 1))
	twice := sumOfProducts(both, loss, loss, split, split, trace.Times(a.At(0, 1), 4), a.At(1, 0), linear, trace.Number(0.5), roots[0], roots[1])
	sum, gap := trace.Times(trace.Add(roots[0], roots[1]), 0.5), trace.Do("FSQRT", trace.Times(twice, 0.5))
	s, sDelta := trace.Times(trace.Add(sum, gap), 0.5), trace.Times(minus(sum, gap), 0.5)

	// With E = Aᵀ − I, the equation times s has on its left s H G + √P(1) I + (√P(1) − gap) E + sδ E².
	e, e2, hg, slope := New(2, 2), New(2, 2), New(2, 2), minus(roots[0], gap)
	e.Transpose(a)
	e.AddDiagonal(-1)
	e2.Mul(e, e)
	hg.Mul(d.h, d.g)
	d.ha.Mul(d.h, a)
	d.w.fill(func(i, j int) value {
		return sumOfProducts(zero(), roots[0], unit(i, j), slope, e.At(i, j), s, hg.At(i, j), sDelta, e2.At(i, j))
	})
	d.t1.fill(func(i, j int) value {
		return trace.AddProduct(trace.Times(s, d.ha.At(i, j)), -1, sDelta, d.ha.At(j, i))
	})
	scale := trace.Over(1, d.w.determinant())
	d.w.adjugate()
	d.wa.Mul(d.w, d.t1)
	d.t1.TMul(a, d.wa)
	d.t1.Symmetrize()
	d.h.fill(func(i, j int) value { return trace.AddProduct(d.h.At(i, j), 1, d.t1.At(i, j), scale) })
	d.h.mirror()
}

func minus(a, b value) value { return trace.AddProduct(a, -1, b, trace.Number(1)) }

// sumOfProducts adds to a first term the products of the factors, taken in pairs.
func sumOfProducts(sum value, factors ...value) value {
	for i := 0; i < len(factors); i += 2 {
		sum = trace.AddProduct(sum, 1, factors[i], factors[i+1])
	}
	return sum
}

// determinant and adjugate are for a 2×2 matrix with a vector for each entry.
func (m *Matrix) determinant() value {
	return trace.AddProduct(trace.Times(m.At(0, 0), m.At(1, 1)), -1, m.At(0, 1), m.At(1, 0))
}

func (m *Matrix) adjugate() {
	copy(m.values, []value{m.At(1, 1), minus(zero(), m.At(0, 1)), minus(zero(), m.At(1, 0)), m.At(0, 0)})
}

// spanOfPowers returns about the span in which doubling would end on a closed loop, and whether that is stable.
func (l *plainLyapunov) spanOfPowers(closed *Matrix) (span trace.Scalar, stable trace.Truth) {
	// The squared norm has at least halved in half of l.span steps. It takes 53 halvings to reach round-off,
	// and the later ones come faster than the first.
	const longer = 16
	stable = l.stableGiven(trace.AtMost(1, 0), closed)
	return trace.Times(l.span, longer), stable
}

// solveTwoStates takes the place of sum, for X = Q + F X Fᵀ with Fᵀ the power and Q in x.
// With P and M the adjugates of I − F and I + F, and p and m their determinants,
//
//	X = (m P Q Pᵀ + p M Q Mᵀ) / (2 p m (1 − det F))
//
// F is stable if and only if p, m and 1 − det F are positive (Jury). It reports whether they are so by far more than their rounding.
func (l *plainLyapunov) solveTwoStates(x *Matrix) trace.Truth {
	const leastMargin = 1.0 / 256
	x.Symmetrize()
	var determinants [2]value
	var carried [2]*Matrix
	for i, z := range []float64{1, -1} {
		l.next.Copy(l.power)
		l.next.AddDiagonal(-z)
		determinants[i], carried[i] = l.next.determinant(), New(2, 2)
		l.next.adjugate()
		l.carried.Mul(x, l.next)
		carried[i].symmetricProduct(nil, 1, l.next, l.carried, transposed)
	}
	ad, bc := trace.Times(l.power.At(0, 0), l.power.At(1, 1)), trace.Times(l.power.At(0, 1), l.power.At(1, 0))
	p, m, loss := determinants[0], determinants[1], minus(trace.Number(1), minus(ad, bc))
	scale, margin := trace.Over(0.5, trace.Times(trace.Times(p, m), loss)), trace.Min(trace.Min(p, m), loss)
	x.fill(func(i, j int) value {
		return trace.Times(sumOfProducts(zero(), m, carried[0].At(i, j), p, carried[1].At(i, j)), scale)
	})
	x.mirror()
	// No pole is within half the margin of the circle, which bounds the loop's life.
	l.span = trace.Over(livesPerSpan, margin)
	rounding := trace.Add(trace.Add(trace.Abs(ad), trace.Abs(bc)), trace.Number(1))
	return trace.Both(trace.AtMost(trace.Times(rounding, leastMargin), margin), trace.Finite(trace.Add(x.Trace(), x.At(1, 0))))
}
