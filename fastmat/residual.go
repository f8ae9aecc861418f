package fastmat

import "math"

// residualTolerance aims at an error of 1e-12 in X. That error is the residual
// summed over the closed loop's life, which is some 2^doublings/16 stages.
func residualTolerance(doublings int) float64 {
	return 1e-12 * 16 / float64(max(64, int(1)<<doublings))
}

// largeBeside returns the lanes for which the symmetric part of m is not
// within tolerance·√|xᵢᵢxⱼⱼ|, a test that no change of units affects. scales is scratch space.
func (m *Matrix) largeBeside(x *Matrix, tolerance float64, scales []float64) (large laneSet) {
	if least, _ := x.diagonalRange(); m.MaxAbs() <= tolerance*least {
		return 0
	}
	stride, step := m.stride, m.lanes
	for lane := range m.lanes {
		data := m.data[lane:]
		for i := range scales {
			scales[i] = math.Sqrt(math.Abs(x.data[lane+i*(stride+step)]))
			allowed := 2 * tolerance * scales[i]
			for j, scale := range scales[:i+1] {
				if !(math.Abs(data[i*stride+j*step]+data[j*stride+i*step]) <= allowed*scale) {
					large |= 1 << lane
				}
			}
		}
	}
	return large
}
