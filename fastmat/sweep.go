package fastmat

import (
	"math"
	"unsafe"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/simd"
)

// A pivotRule says which diagonal entries a sweep accepts as they stand.
type pivotRule struct {
	// threshold is the least ratio of a pivot to the largest entry on its right.
	threshold float64
	// keep masks the pivot's bits before the comparison: all of them, or all but the sign.
	keep uint64
}

var (
	positivePivots = pivotRule{0, math.MaxUint64}
	// Swapping only when a pivot is well below the best keeps the search off the
	// critical path, and still bounds the multipliers.
	largePivots = pivotRule{1.0 / 8, math.MaxInt64}
)

// An inverter is the scratch space for inverting matrices of one size in place.
type inverter struct {
	// scales has, for each swept column, the factor −1/pivot that it still lacks.
	scales *Matrix
	swaps  []int
	// unpivoted takes the place of a sweep, while a residual will check the result.
	unpivoted func(m *Matrix)
	// definite, for matrices that are symmetric, has a kernel that is tried first. It may be nil.
	definite *Cholesky
}

func newInverter(n int) inverter { return inverter{scales: New(1, n), swaps: make([]int, n)} }

// pivotsPerCall bounds one call into assembly.
const pivotsPerCall = 32

// sweep runs Gauss-Jordan elimination on m from the given pivot, and returns the
// first pivot that the rule refuses. If that is none, it returns the size, and m
// holds its inverse.
func (v *inverter) sweep(m *Matrix, from int, rule pivotRule) int {
	step, stride, keep := unsafe.SliceData(m.step[m.stride:]), m.stride*simd.EntryBytes, math.Float64frombits(rule.keep)
	for to := from; from == to && to < m.rows; {
		to = min(m.rows, from+pivotsPerCall)
		from = kernel.Sweep(m.set, m.first(), v.scales.first(), step, m.rows, from, to, m.across, stride, rule.threshold, keep)
		if from == to {
			continue
		}
		spoiled := m.clearPadding()
		if spoiled {
			to = from // a NaN in the padding failed the pivot, so try again
		}
	}
	return from
}

// clearPadding zeroes the padding of each row, and reports whether it was not zero.
func (m *Matrix) clearPadding() (spoiled bool) {
	for i := 0; m.cols < m.stride && i < len(m.data); i += m.stride {
		if padding := m.data[i+m.cols : i+m.stride]; padding[0] != 0 {
			spoiled = true
			clear(padding)
		}
	}
	return spoiled
}

// invert replaces m by its inverse, with column pivoting, and reports whether it met no zero pivot.
func (v *inverter) invert(m *Matrix) bool {
	if v.unpivoted != nil {
		v.unpivoted(m)
		return true
	}
	if v.definite != nil && v.definite.factorFirmly(m) {
		m.Copy(v.definite.inverse)
		return true
	}
	if m.cols == 1 {
		pivot := m.data[0]
		m.data[0] = 1 / pivot
		return math.Abs(pivot) > 0
	}
	refused := v.sweep(m, 0, largePivots)
	return refused == m.rows || v.swapAndFinish(m, refused)
}

func (v *inverter) swapAndFinish(m *Matrix, refused int) bool {
	n := m.rows
	for k := refused; k < n; {
		best := k + dense.LargestEntry(m.Row(k)[k:])
		for i := 0; i < len(m.data); i += m.stride {
			m.data[i+k], m.data[i+best] = m.data[i+best], m.data[i+k]
		}
		next := v.sweep(m, k, largePivots)
		if next == k {
			return false
		}
		for v.swaps[k], k = best, k+1; k < next; k++ {
			v.swaps[k] = k
		}
	}
	// Swapped columns of a matrix are swapped rows of its inverse.
	for k := n - 1; k >= refused; k-- {
		if v.swaps[k] != k {
			here, there := m.Row(k), m.Row(v.swaps[k])
			for j := range here {
				here[j], there[j] = there[j], here[j]
			}
		}
	}
	return true
}
