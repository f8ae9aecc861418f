package law

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// An Averager takes a population's mean, which is finite only if every row is.
type Averager struct {
	origin, sums []float64 // four rows end to end
	mean, pooled []float64
}

// NewAverager returns an Averager for rows of the given width.
func NewAverager(width int) *Averager {
	return &Averager{simd.Floats(simd.NarrowLen * width), simd.Floats(simd.NarrowLen * width), make([]float64, width), make([]float64, width)}
}

// Width is that of a row.
func (a *Averager) Width() int { return len(a.mean) }

// Mean returns the mean of the rows of x, of which there is at least one.
// The slice is a's own, and is overwritten by the next call.
func (a *Averager) Mean(x []float64) []float64 {
	n := len(a.mean)
	agents := len(x) / n
	if agents == 0 || len(x) != agents*n {
		panic(mat.ErrShape)
	}
	// Summing deviations from the first agent keeps the digits of a small spread about a large mean.
	origin, rest := x[:n], x
	clear(a.mean)
	if block := 4 * len(a.sums); len(x) >= block {
		clear(a.sums)
		for i := range simd.NarrowLen {
			copy(a.origin[i*n:], origin)
		}
		for len(rest) >= block {
			blocks := max(1, min(len(rest), valuesPerCall)/block)
			kernel.AddDeviations(simd.Active, first(a.sums), first(rest), first(a.origin), n, blocks)
			rest = rest[blocks*block:]
		}
		for j := range a.mean {
			a.mean[j] = a.sums[j] + a.sums[n+j] + a.sums[2*n+j] + a.sums[3*n+j]
		}
	}
	kernel.AddRows(a.mean, rest, origin)
	for j, sum := range a.mean {
		a.mean[j] = origin[j] + sum/float64(agents)
	}
	return a.mean
}

// MeanOf is Mean for the chosen among count rows, and nil if there are none.
func (a *Averager) MeanOf(x []float64, count int, chosen func(row int) bool) []float64 {
	n, taken := len(a.mean), 0
	for start, end := 0, 0; start < count; start = end + 1 {
		for end = start; end < count && chosen(end); {
			end++
		}
		if end == start {
			continue
		}
		if taken == 0 {
			clear(a.pooled)
		}
		taken += end - start
		share := float64(end-start) / float64(taken)
		for j, mean := range a.Mean(x[start*n : end*n]) {
			a.pooled[j] += share * (mean - a.pooled[j])
		}
	}
	if taken == 0 {
		return nil
	}
	return a.pooled
}
