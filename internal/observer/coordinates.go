package observer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/law"
)

// coordinates hold an estimate x as z = To·x: its expected reading, then the entries of x that no output
// replaces, and then any further outputs. The outputs then cost no product of their own. x = From·z.
type coordinates struct{ To, From *mat.Dense }

// leastPivot is the least share of an output that a state must have, to be replaced by it. It bounds the growth of round-off.
const leastPivot = 1e-3

// newCoordinates takes outputs that start with the sensors, and a typical size for each entry of x, so that units do not matter.
func newCoordinates(outputs *mat.Dense, sensors int, sizes []float64) coordinates {
	// Outputs that select a state replace it exactly. Others do only if that saves a vector, or admits the fused filter.
	exact, short := exchange(outputs, sensors, sizes, 1), exchange(outputs, sensors, sizes, leastPivot)
	if short.width() < exact.width() || short.filtered() && !exact.filtered() {
		return short
	}
	return exact
}

func (c coordinates) width() int { return law.Padded(c.To.RawMatrix().Rows) }

// filtered reports whether an estimate is short enough for the fused filter.
func (c coordinates) filtered() bool { return c.To.RawMatrix().Rows <= law.LongestFiltered }

// exchange is Gauss-Jordan elimination, from the first output to the last.
func exchange(outputs *mat.Dense, sensors int, sizes []float64, threshold float64) coordinates {
	_, n := outputs.Dims()
	// x = Σ columns[j]·slot j, where a slot is entry j of x until an output takes it.
	columns, slotSizes, owner := dense.Rows(dense.Identity(n)), slices.Clone(sizes), slices.Repeat([]int{-1}, n)
	shares := make([]float64, n)
	for i, output := range dense.Rows(outputs) {
		pivot, largest, total, size := 0, 0.0, 0.0, 0.0
		for j, column := range columns {
			shares[j] = floats.Dot(output, column)
			share := math.Abs(shares[j]) * slotSizes[j]
			total, size = total+share, size+math.Abs(output[j])*sizes[j]
			if owner[j] < 0 && share > largest {
				pivot, largest = j, share
			}
		}
		if !(largest > 0 && largest >= threshold*max(total, size)) {
			continue
		}
		floats.Scale(1/shares[pivot], columns[pivot])
		for j, column := range columns {
			if j != pivot {
				floats.AddScaled(column, -shares[j], columns[pivot])
			}
		}
		owner[pivot], slotSizes[pivot] = i, size
	}
	var kept [][]float64
	for j, state := range dense.Rows(dense.Identity(n)) {
		if owner[j] < 0 {
			kept = append(kept, state)
		}
	}
	to := slices.Insert(dense.Rows(outputs), sensors, kept...)
	c, nextKept := coordinates{dense.FromRows(to), mat.NewDense(n, len(to), nil)}, sensors
	for j, place := range owner {
		switch {
		case place < 0:
			place, nextKept = nextKept, nextKept+1
		case place >= sensors:
			place += len(kept)
		}
		c.From.SetCol(place, columns[j])
	}
	return c
}

// typicalSizes is how far a typical innovation moves each entry of an estimate. Without a filter, all are 1.
func typicalSizes(gain *mat.Dense, gate []float64, estimated int) []float64 {
	if gain == nil {
		return slices.Repeat([]float64{1}, estimated)
	}
	sizes := make([]float64, estimated)
	for i := range sizes {
		for j, bound := range gate {
			if bound > check.MaxEntry {
				bound = 1 // a sensor without noise has no size of its own
			}
			sizes[i] += math.Abs(gain.At(i, j)) * bound
		}
	}
	return sizes
}
