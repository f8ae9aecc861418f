package fastmat

import "math"

// smallBeside reports whether each entry of a symmetric m is within
// tolerance·√|xᵢᵢxⱼⱼ|, a test that no change of units affects.
func (m *Matrix) smallBeside(x *Matrix, tolerance float64) bool {
	if least, _ := x.diagonalRange(); m.MaxAbs() <= tolerance*least {
		return true
	}
	for i := range m.rows {
		own := math.Abs(x.At(i, i))
		for j, v := range m.Row(i)[:i+1] {
			// Most entries pass without a root.
			other, size := math.Abs(x.data[j*(x.stride+1)]), math.Abs(v)
			if !(size <= tolerance*min(own, other) || size <= tolerance*math.Sqrt(own)*math.Sqrt(other)) {
				return false
			}
		}
	}
	return true
}
