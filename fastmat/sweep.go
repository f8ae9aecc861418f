package fastmat

import "math"

// A pivotRule says which diagonal entries a sweep accepts as they stand.
type pivotRule struct {
	// threshold is the least ratio of a pivot to the largest entry below it.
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

// allButLane has, for each lane, a vector of ones in the other three.
var allButLane = func() (masks [vectorLen * vectorLen]uint64) {
	for i := range masks {
		if i/vectorLen != i%vectorLen {
			masks[i] = math.MaxUint64
		}
	}
	return masks
}()

// pivotsPerCall bounds one call into assembly.
const pivotsPerCall = 32

// sweep runs Gauss-Jordan elimination in place on pivots from, from+1, ... and
// returns the first that the rule refuses, or to. Once every pivot is swept, m
// holds its inverse. A matrix of several problems takes its pivots as they come.
func (m *Matrix) sweep(from, to int, rule pivotRule) int {
	if !useAssembly {
		return sweepGo(m, from, to, rule)
	}
	vectors, stride, keep := vectorsFor(m.width), m.stride*entryBytes, math.Float64frombits(rule.keep)
	if m.problems > 1 {
		return sweepLanesAsm(m.first(), &allButLane[0], m.rows, from, to, vectors, stride, rule.threshold, keep)
	}
	for from < to {
		end := min(to, from+pivotsPerCall)
		if from = sweepAsm(m.first(), &allButLane[0], m.rows, from, end, vectors, stride, rule.threshold, keep); from < end {
			break
		}
	}
	return from
}

func sweepGo(m *Matrix, from, to int, rule pivotRule) int {
	for k := from; k < to; k++ {
		if m.problems == 1 {
			largest := 0.0
			for i := k + 1; i < m.rows; i++ {
				largest = max(largest, math.Abs(m.At(i, k)))
			}
			if !(math.Float64frombits(math.Float64bits(m.At(k, k))&rule.keep) > rule.threshold*largest) {
				return k
			}
		}
		for problem := range m.problems {
			pivotRow, column := m.Row(k), k*m.problems+problem
			scale := 1 / pivotRow[column]
			pivotRow[column] = 1
			for j := problem; j < len(pivotRow); j += m.problems {
				pivotRow[j] *= scale
			}
			for i := range m.rows {
				if i == k {
					continue
				}
				row := m.Row(i)
				factor := row[column]
				row[column] = 0
				for j := problem; j < len(row); j += m.problems {
					row[j] -= factor * pivotRow[j]
				}
			}
		}
	}
	return to
}

// invert replaces m by its inverse, with row pivoting, and reports whether it
// met no zero pivot. swaps is scratch space for one int a row.
func (m *Matrix) invert(swaps []int) bool {
	n := m.rows
	first := m.sweep(0, n, largePivots)
	for k := first; k < n; {
		best := k
		for i := k + 1; i < n; i++ {
			if math.Abs(m.data[i*m.stride+k]) > math.Abs(m.data[best*m.stride+k]) {
				best = i
			}
		}
		here, there := m.Row(k), m.Row(best)
		for j := range here {
			here[j], there[j] = there[j], here[j]
		}
		next := m.sweep(k, n, largePivots)
		if next == k {
			return false
		}
		for swaps[k], k = best, k+1; k < next; k++ {
			swaps[k] = k
		}
	}
	// Swapped rows of a matrix are swapped columns of its inverse.
	for k := n - 1; k >= first; k-- {
		if other := swaps[k]; other != k {
			for i := range n {
				row := m.data[i*m.stride:]
				row[k], row[other] = row[other], row[k]
			}
		}
	}
	return true
}
