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

// MaxEntry bounds a game's entries and a reading, so that the product of two is finite.
const MaxEntry = 1e150

const (
	// asymmetry is how far two mirrored entries may differ, relative to their scale.
	asymmetry = 1e-10
	// residue is the most that cancellation leaves of its terms.
	residue = 1e-14
	// singleRounding is the error of a sum of products in float32, relative to its
	// scale. It allows for terms that cancel to a fortieth of their size.
	singleRounding = 40 * 0x1p-24
)

// SingleRounding returns how far rounding may have moved m's eigenvalues, on a unit
// diagonal, if m could have been formed in float32; and otherwise zero. The
// entries tell, so the verdict is the same once m has been converted or saved.
func SingleRounding(m *mat.Dense) float64 {
	raw := m.RawMatrix()
	for i := range raw.Rows {
		for _, v := range raw.Data[i*raw.Stride:][:raw.Cols] {
			if float64(float32(v)) != v {
				return 0
			}
		}
	}
	return singleRounding * math.Sqrt(float64(raw.Rows))
}

// Size refuses a count of states or inputs past MaxSize.
func Size(name string, count int, of string) error {
	if count > MaxSize {
		return fault.Key(name, "has %d %s, but the limit is %d", count, of, MaxSize)
	}
	return nil
}

// IsFinite reports whether v is neither NaN nor infinite. For those, v − v is NaN.
func IsFinite(v float64) bool { return v-v == 0 }

// AllFinite reports whether every value [IsFinite].
func AllFinite(values ...float64) bool { return within(values, math.MaxFloat64) }

// Bounded reports whether every value is finite, and at most MaxEntry in magnitude.
func Bounded(values []float64) bool { return within(values, MaxEntry) }

// magnitude returns the bits of |v|. They order as it does, with NaN last, and compare faster.
func magnitude(v float64) uint64 { return math.Float64bits(v) & math.MaxInt64 }

func within(values []float64, limit float64) bool {
	for _, v := range values {
		if magnitude(v) > magnitude(limit) {
			return false
		}
	}
	return true
}

// Finite names the first entry of m that is NaN or infinite.
func Finite(name string, m *mat.Dense) error { return Entries(name, m, math.MaxFloat64) }

// Entries refuses the first entry of m that is not finite, or is greater in magnitude than limit.
func Entries(name string, m *mat.Dense, limit float64) error {
	raw := m.RawMatrix()
	if raw.Stride == raw.Cols && within(raw.Data[:raw.Rows*raw.Cols], limit) {
		return nil
	}
	for i := range raw.Rows {
		for j, v := range raw.Data[i*raw.Stride:][:raw.Cols] {
			switch {
			case math.Abs(v) <= limit:
			case IsFinite(v):
				return fault.Key(name, "is too large: it has an entry of size %g, but the limit is %g", math.Abs(v), limit)
			default:
				return fault.Key(name, "is not finite: %v, %v is %v", fault.Nth("row", i), fault.Nth("column", j), v)
			}
		}
	}
	return nil
}

// Length refuses a list that has not one entry for each of size states or inputs.
func Length(name string, length, size int, of string) error {
	if length != size {
		return fault.Key(name, "has %d entries, but there are %d %s", length, size, of)
	}
	return nil
}

// Vector accepts nil, or a list of the right [Length] whose entries are finite or equal to unbounded.
func Vector(name string, entries []float64, size int, of string, unbounded float64) error {
	if entries == nil {
		return nil
	}
	for i, v := range entries {
		if !IsFinite(v) && v != unbounded {
			return fault.Key(name, "is not finite: %v is %v", fault.Entry(of, i), v)
		}
	}
	return Length(name, len(entries), size, of)
}

// Largest returns the greatest magnitude of an entry. A nil matrix counts as zero.
func Largest(matrices ...*mat.Dense) float64 {
	var bits uint64
	for _, m := range matrices {
		if m == nil {
			continue
		}
		raw := m.RawMatrix()
		for i := range raw.Rows {
			for _, v := range raw.Data[i*raw.Stride:][:raw.Cols] {
				bits = max(bits, magnitude(v))
			}
		}
	}
	return math.Float64frombits(bits)
}

// Symmetric refuses a square m whose asymmetry is more than round-off, in float32 if it may have been formed so.
func Symmetric(name string, m *mat.Dense) error {
	if _, _, found := Asymmetry(m, 0); !found {
		return nil
	}
	if i, j, found := Asymmetry(m, SingleRounding(m)); found {
		return fault.Key(name, "is not symmetric: %v, %v is %v, but %v, %v is %v; its symmetric part, (%s + %s')/2, has the same quadratic form",
			fault.Nth("row", j), fault.Nth("column", i), m.At(j, i), fault.Nth("row", i), fault.Nth("column", j), m.At(i, j), name, name)
	}
	return nil
}

// Asymmetry finds an entry below the diagonal that differs from its mirror image by more
// than float64's round-off, and more than rounding. Each pair is judged against its own row
// and column, so units do not matter, unless one of its diagonal entries is zero or all but.
func Asymmetry(m *mat.Dense, rounding float64) (row, col int, found bool) {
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
			if math.Abs(upper-lower) <= max(asymmetry, rounding)*max(size, math.Sqrt(first)*math.Sqrt(second)) {
				continue
			}
			// A state without weight has no scale of its own. Its entries are what
			// cancellation left of the others'.
			if largest < 0 {
				largest = Largest(m)
			}
			if size > residue*largest || min(first, second) > residue*size {
				return i, j, true
			}
		}
	}
	return 0, 0, false
}
