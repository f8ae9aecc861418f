package fastmat

import (
	"math"
	"slices"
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
	// swaps has the pairs of columns that have changed places.
	swaps [][2]int
	// pivotRows and multipliers are a panel's rows, and its columns in the other rows. They are nil unless the size takes panels.
	pivotRows, multipliers *Matrix
	// unpivoted takes the place of a sweep, while a residual will check the result.
	unpivoted func(m *Matrix)
	// definite, for matrices that are symmetric, has a kernel that is tried first. It may be nil.
	definite *Cholesky
}

// Once a row has so many vectors, a sweep spends its time on loads and stores, and panels of a few rows are faster.
const leastVectorsInPanels, panelRows = 12, 12

func newInverter(n int) inverter {
	v := inverter{scales: New(1, n), swaps: make([][2]int, 0, n)}
	if v.scales.across >= leastVectorsInPanels {
		v.pivotRows, v.multipliers = New(panelRows, n), New(n, panelRows)
	}
	return v
}

// pivotsPerCall bounds one call into assembly.
const pivotsPerCall = 32

// sweep runs Gauss-Jordan elimination on m, and reports whether the rule took every pivot. If so, m holds its inverse.
func (v *inverter) sweep(m *Matrix, rule pivotRule) bool {
	return v.sweepRows(m, 0, m.rows, 0, rule) == m.rows
}

// sweepRows is sweep for the rows from top up to bottom, from a given pivot on. It returns the first pivot that the rule refuses, or bottom.
func (v *inverter) sweepRows(m *Matrix, top, bottom, from int, rule pivotRule) int {
	step, stride, keep := unsafe.SliceData(m.step[m.stride:]), m.stride*simd.EntryBytes, math.Float64frombits(rule.keep)
	for to := from; from == to && to < bottom; {
		to = min(bottom, from+pivotsPerCall)
		from = kernel.Sweep(m.set, m.first(), v.scales.first(), step, m.rows, top, bottom, from, to, m.across, stride, rule.threshold, keep)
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
	v.swaps = v.swaps[:0]
	var regular bool
	if v.pivotRows == nil {
		regular = v.sweepWithSwaps(m, 0, m.rows)
	} else {
		regular = v.sweepInPanels(m)
	}
	// Swapped columns of a matrix are swapped rows of its inverse.
	for _, swap := range slices.Backward(v.swaps) {
		here, there := m.Row(swap[0]), m.Row(swap[1])
		for j := range here {
			here[j], there[j] = there[j], here[j]
		}
	}
	return regular
}

// sweepWithSwaps is sweepRows, with a better column in the place of each pivot that is refused. It reports whether there always was one.
func (v *inverter) sweepWithSwaps(m *Matrix, top, bottom int) bool {
	for k := v.sweepRows(m, top, bottom, top, largePivots); k < bottom; {
		best := k + dense.LargestEntry(m.Row(k)[k:])
		for i := 0; i < len(m.data); i += m.stride {
			m.data[i+k], m.data[i+best] = m.data[i+best], m.data[i+k]
		}
		next := v.sweepRows(m, top, bottom, k, largePivots)
		if next == k {
			return false
		}
		v.swaps, k = append(v.swaps, [2]int{k, best}), next
	}
	return true
}

// sweepInPanels sweeps a few rows at a time, and then clears their columns from all the other rows by one product.
func (v *inverter) sweepInPanels(m *Matrix) bool {
	for top := 0; top < m.rows; top += panelRows {
		bottom := min(m.rows, top+panelRows)
		for j := range m.cols {
			v.scales.data[j] = 1
		}
		regular := v.sweepWithSwaps(m, top, bottom)
		if !regular {
			return false
		}
		if bottom-top < panelRows {
			v.pivotRows.Zero()
		}
		copy(v.pivotRows.data, m.data[top*m.stride:bottom*m.stride])
		v.multipliers.Zero()
		for i := range m.rows {
			if i < top || i >= bottom {
				entries, multipliers := m.Row(i)[top:bottom], v.multipliers.Row(i)
				for j, entry := range entries {
					multipliers[j], entries[j] = entry, 0
				}
			}
		}
		m.MulAdd(m, -1, v.multipliers, v.pivotRows)
	}
	return true
}
