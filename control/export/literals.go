package export

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// A formatter writes C literals of one type, and keeps the first value that does not fit it.
type formatter struct {
	suffix  string
	bits    int
	largest float64
	bound   float64 // of a reading or a reference
	// accuracy is the share of its terms by which the self-test lets an input be off.
	accuracy float64
	err      error
}

// floatBound is to a float what check.MaxEntry is to a double: the product of two is finite.
const floatBound = 1e18

func floatFormat(suffix string) *formatter {
	return &formatter{suffix: suffix, bits: 32, largest: math.MaxFloat32, bound: floatBound, accuracy: 3e-5}
}

func doubleFormat() *formatter {
	return &formatter{bits: 64, largest: math.MaxFloat64, bound: check.MaxEntry, accuracy: 1e-9}
}

func (f *formatter) number(name string, v float64) string {
	if math.Abs(v) > f.largest && f.err == nil {
		f.err = fault.Input("%s holds %v, which is too large for a float", name, v)
	}
	text := strconv.FormatFloat(v, 'g', -1, f.bits)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text + f.suffix
}

func (f *formatter) vector(name string, v []float64) string {
	entries := make([]string, len(v))
	for i := range v {
		entries[i] = f.number(name, v[i])
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// matrix puts each row on a line, which starts after newline.
func (f *formatter) matrix(name string, m *mat.Dense, newline string) string {
	var rows strings.Builder
	for _, row := range dense.Rows(m) {
		rows.WriteString(newline + "    " + f.vector(name, row) + ",")
	}
	return "{" + rows.String() + newline + "}"
}

// limits gives the upper (side 1) or lower (side −1) bounds, with the type's largest
// value for none. They are rounded inwards, so that no input exceeds the policy's.
func (f *formatter) limits(given []float64, side float64) []float64 {
	limits := slices.Repeat([]float64{side * f.largest}, len(given))
	for i, v := range given {
		if side*v >= f.largest {
			continue
		}
		limits[i] = v
		if rounded := float32(v); f.bits == 32 && side*(float64(rounded)-v) > 0 {
			limits[i] = float64(math.Nextafter32(rounded, float32(-side*f.largest)))
		}
	}
	return limits
}
