package fastmat

import (
	"math"

	"github.com/mflq/mflq/internal/check"
)

// solveTwoStates solves X = Q + F X Fᵀ in closed form, where F = [a b; c d] is the given matrix or its transpose,
// and reports whether it did. With P and M the adjugates of I − F and I + F, and p and m their determinants,
//
//	X = (m P Q Pᵀ + p M Q Mᵀ) / (2 p m (1 − det F))
//
// F is stable if and only if p, m and 1 − det F are positive (Jury). Unless they are so by far more than
// their rounding, x is left alone, for doubling to decide.
func (l *Lyapunov) solveTwoStates(x, given, q *Matrix, how productForm) bool {
	const leastMargin = 1.0 / 256
	l.power.mustMatch(x)
	l.power.mustMatch(given)
	l.power.mustMatch(q)
	a, b, c, d := given.data[0], given.data[1], given.data[given.stride], given.data[given.stride+1]
	if how == transposed {
		b, c = c, b
	}
	ad, bc := a*d, b*c
	p, m, loss := (1-a)*(1-d)-bc, (1+a)*(1+d)-bc, 1-(ad-bc)
	margin := min(p, m, loss)
	if !(margin > leastMargin*(1+math.Abs(ad)+math.Abs(bc))) {
		return false
	}
	q00, q01, q11 := q.data[0], (q.data[1]+q.data[q.stride])/2, q.data[q.stride+1]
	// carried returns N Q Nᵀ for N = [e b; c f]. M is such an N, negated.
	carried := func(e, f float64) (n00, n01, n11 float64) {
		left, right := e*q00+b*q01, e*q01+b*q11
		return left*e + right*b, left*c + right*f, (c*q00+f*q01)*c + (c*q01+f*q11)*f
	}
	p00, p01, p11 := carried(1-d, 1-a)
	m00, m01, m11 := carried(-1-d, -1-a)
	scale := 0.5 / (p * m * loss)
	x00, x01, x11 := (m*p00+p*m00)*scale, (m*p01+p*m01)*scale, (m*p11+p*m11)*scale
	if !check.IsFinite(x00 + x01 + x11) {
		return false
	}
	x.data[0], x.data[1], x.data[x.stride], x.data[x.stride+1] = x00, x01, x01, x11
	// No pole is within half the margin of the circle, which bounds the loop's life.
	l.span = livesPerSpan / margin
	return true
}
