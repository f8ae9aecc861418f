// Package trace has the numbers, tests and loops of a routine that is compiled twice.
//
// Here they are plain Go, and the routine serves any size. In fastmat/_gen a package of the same name
// records them, and the routine becomes a kernel for each small size. Go's operators and
// branches cannot be recorded, hence these functions. See "Traced kernels" in docs/architecture.md.
package trace

import "math"

type (
	// A Scalar is a number that depends on the data.
	Scalar = float64
	// A Truth is the result of a test on the data.
	Truth = bool
)

// Number returns a constant as a Scalar. The other functions take constants as they are.
func Number(v float64) Scalar { return v }

// Times returns a·b.
func Times(a, b Scalar) Scalar { return a * b }

// Over returns a/b.
func Over(a, b Scalar) Scalar { return a / b }

// Abs returns |a|.
func Abs(a Scalar) Scalar { return math.Abs(a) }

// Max returns the greater. A kernel may return either if one is NaN.
func Max(a, b Scalar) Scalar { return max(a, b) }

// Min returns the lesser, as Max does.
func Min(a, b Scalar) Scalar { return min(a, b) }

// Choose returns a if the test holds, and otherwise b.
func Choose(test Truth, a, b Scalar) Scalar {
	if test {
		return a
	}
	return b
}

// AtMost reports whether a ≤ b, which is false if either is NaN.
func AtMost(a, b Scalar) Truth { return a <= b }

// Finite reports whether a is neither infinite nor NaN.
func Finite(a Scalar) Truth { return math.Abs(a) <= math.MaxFloat64 }

// Both reports whether a and b hold.
func Both(a, b Truth) Truth { return a && b }

// Either reports whether a or b holds.
func Either(a, b Truth) Truth { return a || b }

// Not reports whether a fails.
func Not(a Truth) Truth { return !a }

// Surely guards a shortcut. It is false in a kernel, which takes the long way.
func Surely(a Truth) bool { return a }

// A Loop has one way out, which may lie anywhere in its body:
//
//	loop := trace.Repeat(limit, x, &size)
//	for loop.Next() {
//		...
//		if loop.Leave(done) {
//			break
//		}
//		...
//	}
type Loop struct{ passes, limit int }

// Repeat starts a loop of at most limit passes. The other arguments must be all the matrices,
// and pointers to the Scalars, that one pass changes for the next.
func Repeat(limit int, _ ...any) Loop { return Loop{limit: limit} }

// Next starts a pass.
func (l *Loop) Next() bool {
	l.passes++
	return true
}

// Leave reports whether the work is done or the limit is reached. With a
// problem a lane, a kernel goes on until every lane is done.
func (l *Loop) Leave(done Truth) bool { return done || l.passes >= l.limit }

// Span returns 2 to the power of the passes: the stages that a doubling has covered.
func (l *Loop) Span() Scalar { return float64(uint64(1) << l.passes) }

// Share runs a part of a routine. If that is worthwhile, its code is kept once for all the kernels
// in which it has the same sizes, at the price of copying the operands. Those are all that it reads.
func Share(_ bool, part func(), _ ...any) { part() }
