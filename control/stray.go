package control

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/observer"
)

// A strayTest finds the agents that would drag the others off. With d an agent's error less the population's median,
// those are the ones whose own input −Kd, or whose pull on the others (K − L)d/N, both passes a limit
// and is factor times the median agent's. Sizes are shares of each input's range.
type strayTest struct {
	factor    float64
	own, pull *mat.Dense // −K, and K − L
	// below and above are the room from u_ref to each limit.
	below, above, ranges []float64
	strayScreen

	median, difference []float64
	sizes, scratch     []float64
	beyond             []bool
	tested             []int
}

// newStrayTest returns nil for an infinite factor.
func (f *Fleet) newStrayTest(w *observer.Law, agents int) *strayTest {
	k, l, s, factor := w.Gains[0], w.Gains[1], f.setpoint, w.Stray
	if math.IsInf(factor, 1) {
		return nil
	}
	inputs, fed := k.Dims()
	t := &strayTest{
		factor: factor, own: dense.Scaled(-1, k), pull: dense.Plus(k, -1, l),
		below: floats.SubTo(make([]float64, inputs), s.UMin, s.URef), above: floats.SubTo(make([]float64, inputs), s.UMax, s.URef),
		median: make([]float64, fed), difference: make([]float64, fed),
		sizes: make([]float64, agents), scratch: make([]float64, agents), beyond: make([]bool, agents), tested: make([]int, agents),
	}
	t.ranges = inputRanges(t.below, t.above)
	t.strayScreen = f.newStrayScreen(t, w.Aim(0), agents)
	return t
}

// inputRanges takes a one-sided input's range for twice its room. One without room has no size of its own, and gets 1.
func inputRanges(below, above []float64) []float64 {
	ranges := make([]float64, len(below))
	for j := range ranges {
		ranges[j] = above[j] - below[j]
		if math.IsInf(ranges[j], 1) {
			ranges[j] = 2 * math.Abs(min(above[j], -below[j]))
		}
		if ranges[j] == 0 {
			ranges[j] = 1
		}
	}
	return ranges
}

// mark gives the strays among the OK rows that status, and reports whether there were any.
// A row's first entries are its error, up to a term that is common to all.
func (t *strayTest) mark(status []Status, rows []float64) (found bool) {
	width, tested := len(rows)/len(status), t.tested[:0]
	for i, s := range status {
		if s == OK {
			tested = append(tested, i)
		}
	}
	if len(tested) < fewestWithStrays {
		return false
	}
	scratch, sizes := t.scratch[:len(tested)], t.sizes[:len(tested)]
	for j := range t.median {
		for k, i := range tested {
			scratch[k] = rows[i*width+j]
		}
		t.median[j] = median(scratch)
	}
	for which, gain := range [...]*mat.Dense{t.own, t.pull} {
		share := [...]float64{1, 1 / float64(len(tested))}[which]
		for k, i := range tested {
			floats.SubTo(t.difference, rows[i*width:][:len(t.median)], t.median)
			sizes[k], t.beyond[k] = 0, false
			for j, span := range t.ranges {
				input := share * floats.Dot(gain.RawRowView(j), t.difference)
				sizes[k], t.beyond[k] = max(sizes[k], math.Abs(input)/span), t.beyond[k] || input < t.below[j] || input > t.above[j]
			}
		}
		if !slices.Contains(t.beyond[:len(tested)], true) {
			continue
		}
		copy(scratch, sizes)
		threshold := t.factor * median(scratch)
		for k, i := range tested {
			if t.beyond[k] && sizes[k] > threshold {
				status[i], found = Stray, true
			}
		}
	}
	return found
}

// median reorders v, by Hoare's selection.
func median(v []float64) float64 {
	middle := len(v) / 2
	for low, high := 0, len(v)-1; low < high; {
		pivot, i, j := v[middle], low, high
		for i <= j {
			for v[i] < pivot {
				i++
			}
			for v[j] > pivot {
				j--
			}
			if i <= j {
				v[i], v[j] = v[j], v[i]
				i, j = i+1, j-1
			}
		}
		if j < middle {
			low = i
		}
		if middle < i {
			high = j
		}
	}
	if len(v)%2 == 1 {
		return v[middle]
	}
	return (slices.Max(v[:middle]) + v[middle]) / 2
}
