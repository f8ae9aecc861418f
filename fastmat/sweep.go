package fastmat

import (
	"math"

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
}

// pivotsPerCall bounds one call into assembly.
const pivotsPerCall = 32

// sweep runs Gauss-Jordan elimination on m from the given pivot, and returns the
// first pivot that the rule refuses. If that is none, it returns the size, and m
// holds its inverse. A matrix of several problems takes its pivots as they come.
func (v *inverter) sweep(m *Matrix, from int, rule pivotRule) int {
	a, scales, stride, keep := m.first(), v.scales.first(), m.stride*simd.EntryBytes, math.Float64frombits(rule.keep)
	for to := from; from == to && to < m.rows; {
		to = min(m.rows, from+pivotsPerCall)
		switch step := &m.step[m.stride]; m.kernels {
		case asmKernels:
			from = sweepAsm(a, scales, step, m.rows, from, to, m.across, stride, rule.threshold, keep)
		case wideKernels:
			from = sweepWide(a, scales, step, m.rows, from, to, m.across, stride, rule.threshold, keep)
		case asmLaneKernels:
			from = sweepLanesAsm(a, scales, step, m.rows, from, to, m.across, stride, rule.threshold, keep)
		case wideLaneKernels:
			from = sweepLanesWide(a, scales, step, m.rows, from, to, m.across, stride, rule.threshold, keep)
		default:
			from = sweepGo(m, v.scales.Row(0), from, to, rule)
		}
		if from < to && m.clearPadding() {
			to = from // a NaN in the padding failed the pivot, so try again
		}
	}
	return from
}

// clearPadding zeroes the padding of each row, and reports whether it was not zero.
func (m *Matrix) clearPadding() (spoiled bool) {
	for i := 0; m.width < m.stride && i < m.length; i += m.stride {
		if padding := m.data[i+m.width : i+m.stride]; padding[0] != 0 {
			spoiled = true
			clear(padding)
		}
	}
	return spoiled
}

// sweepGo leaves each pivot's column as it is, and scales it at the end. So an
// elimination is one multiply-add along a whole row.
func sweepGo(m *Matrix, scales []float64, from, to int, rule pivotRule) int {
	for k := from; k < to; k++ {
		pivotRow := m.Row(k)
		if m.problems == 1 {
			largest := math.Abs(pivotRow[largestFrom(pivotRow, min(k+1, m.rows-1))])
			if k == m.rows-1 {
				largest = 0
			}
			if !(math.Float64frombits(math.Float64bits(pivotRow[k])&rule.keep) > rule.threshold*largest) {
				return k
			}
		}
		for problem := range m.problems {
			column := k*m.problems + problem
			scales[column], pivotRow[column] = -1/pivotRow[column], 0
			for j := problem; j < len(pivotRow); j += m.problems {
				pivotRow[j] *= -scales[column]
			}
			for i := range m.rows {
				row := m.Row(i)
				for j, factor := problem, row[column]; j < len(row); j += m.problems {
					row[j] -= factor * pivotRow[j]
				}
			}
			pivotRow[column] = -1
		}
	}
	if to == m.rows {
		for i := range m.rows {
			for j, row := 0, m.Row(i); j < len(row); j++ {
				row[j] *= scales[j]
			}
		}
	}
	return to
}

// largestFrom returns the place of the largest magnitude in row[from:].
func largestFrom(row []float64, from int) int {
	best := from
	for j := from + 1; j < len(row); j++ {
		if math.Abs(row[j]) > math.Abs(row[best]) {
			best = j
		}
	}
	return best
}

// invert replaces m by its inverse, with column pivoting, and reports whether it met no zero pivot.
func (v *inverter) invert(m *Matrix) bool {
	refused := v.sweep(m, 0, largePivots)
	return refused == m.rows || v.swapAndFinish(m, refused)
}

func (v *inverter) swapAndFinish(m *Matrix, refused int) bool {
	n := m.rows
	for k := refused; k < n; {
		best := largestFrom(m.Row(k), k)
		for i := 0; i < m.length; i += m.stride {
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
