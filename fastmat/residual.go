package fastmat

import "math"

// A problemSet has a bit for each problem that a matrix holds.
type problemSet uint8

const allProblems = ^problemSet(0)

func (s problemSet) has(problem int) bool { return s>>problem&1 == 1 }

// residualTolerance aims at an error of 1e-12 in X. That error is the residual
// summed over the closed loop's life, which is some 2^doublings/16 stages.
func residualTolerance(doublings int) float64 {
	return 1e-12 * 16 / float64(max(64, int(1)<<doublings))
}

// largeBeside returns the problems for which the symmetric part of m is not
// within tolerance·√|xᵢᵢxⱼⱼ|, a test that no change of units affects. scales is scratch space.
func (m *Matrix) largeBeside(x *Matrix, tolerance float64, scales []float64) (large problemSet) {
	if least, _ := x.diagonalRange(); m.MaxAbs() <= tolerance*least {
		return 0
	}
	stride, step := m.stride, m.problems
	for problem := range m.problems {
		data := m.data[problem:]
		for i := range scales {
			scales[i] = math.Sqrt(math.Abs(x.data[problem+i*(stride+step)]))
			allowed := 2 * tolerance * scales[i]
			for j, scale := range scales[:i+1] {
				if !(math.Abs(data[i*stride+j*step]+data[j*stride+i*step]) <= allowed*scale) {
					large |= 1 << problem
				}
			}
		}
	}
	return large
}
