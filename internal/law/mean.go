package law

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// blockRows is how many rows AddDeviations takes at once.
const blockRows = 4 * simd.NarrowLen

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
	var sums *float64
	rest := x
	if agents >= blockRows {
		sums, rest = first(a.sums), a.addBlocks(x)
	}
	kernel.FinishMean(simd.Active, first(a.mean), sums, first(rest), first(x), n, agents%blockRows, float64(agents))
	return a.mean
}

// addBlocks sums whole blocks of rows, and returns the others.
func (a *Averager) addBlocks(x []float64) (rest []float64) {
	n := len(a.mean)
	clear(a.sums)
	tile(a.origin, x[:n])
	for block := blockRows * n; len(x) >= block; {
		blocks := max(1, min(len(x), valuesPerCall)/block)
		kernel.AddDeviations(simd.Active, first(a.sums), first(x), first(a.origin), n, blocks)
		x = x[blocks*block:]
	}
	return x
}

// tile fills dst with copies of a row.
func tile(dst, row []float64) {
	for len(dst) > 0 {
		dst = dst[copy(dst, row):]
	}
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
