// Package check validates users' matrices, and words what is wrong with them.
// Rows and columns in its messages count from 1.
package check

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/fault"
)

// MaxSize is the most states, and the most inputs of one player, that mflq takes.
const MaxSize = 512

const (
	// asymmetry is how far two mirrored entries may differ, relative to their scale.
	asymmetry = 1e-10
	// residue is the most that cancellation leaves of its terms.
	residue = 1e-14
)

// Size refuses a count of states or inputs past MaxSize.
func Size(name string, count int, of string) error {
	if count > MaxSize {
		return fault.Input("%s has %d %s, but the limit is %d", name, count, of, MaxSize)
	}
	return nil
}

// Finite names the first entry of m that is NaN or infinite.
func Finite(name string, m *mat.Dense) error {
	raw := m.RawMatrix()
	for i := range raw.Rows {
		for j, v := range raw.Data[i*raw.Stride:][:raw.Cols] {
			if math.IsNaN(v) || math.IsInf(v, 0) {
				return fault.Input("%s is not finite: row %d, column %d is %v", name, i+1, j+1, v)
			}
		}
	}
	return nil
}

// Largest returns the greatest magnitude of an entry. A nil matrix counts as zero.
func Largest(matrices ...*mat.Dense) (size float64) {
	for _, m := range matrices {
		if m == nil {
			continue
		}
		raw := m.RawMatrix()
		for i := range raw.Rows {
			for _, v := range raw.Data[i*raw.Stride:][:raw.Cols] {
				size = max(size, math.Abs(v))
			}
		}
	}
	return size
}

// Symmetric refuses a square m whose asymmetry is more than round-off. Each
// pair is judged against its own row and column, so units do not matter,
// unless one of its diagonal entries is zero or all but.
func Symmetric(name string, m *mat.Dense) error {
	raw := m.RawMatrix()
	at := func(i, j int) float64 { return raw.Data[i*raw.Stride+j] }
	largest := -1.0 // entry, found when first needed
	for i := range raw.Rows {
		for j := range i {
			upper, lower := at(j, i), at(i, j)
			if upper == lower {
				continue
			}
			size, first, second := max(math.Abs(upper), math.Abs(lower)), math.Abs(at(i, i)), math.Abs(at(j, j))
			if math.Abs(upper-lower) <= asymmetry*max(size, math.Sqrt(first)*math.Sqrt(second)) {
				continue
			}
			// A state without weight has no scale of its own. Its entries are what
			// cancellation left of the others'.
			if largest < 0 {
				largest = Largest(m)
			}
			if size > residue*largest || min(first, second) > residue*size {
				return fault.Input("%s is not symmetric: row %d, column %d is %v, but row %d, column %d is %v; its symmetric part, (%[1]s + %[1]s')/2, has the same quadratic form",
					name, j+1, i+1, upper, i+1, j+1, lower)
			}
		}
	}
	return nil
}
