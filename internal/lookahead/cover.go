package lookahead

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// cover chooses rows of a plan, each time the one that the others explain worst, and returns the greatest
// remainder in each column. The mixes are Frank–Wolfe steps towards the hull of ± the chosen rows.
func cover(plan *mat.Dense, count int) (chosen []int, slack []float64) {
	const stepsPerChoice = 4
	_, width := plan.Dims()
	sizes := columnPeaks(plan)
	var scaled mat.Dense
	scaled.Apply(func(_, l int, v float64) float64 { return v / max(sizes[l], math.SmallestNonzeroFloat64) }, plan)
	remainders := dense.Clone(&scaled)
	rows, rests, direction := dense.Rows(&scaled), dense.Rows(remainders), make([]float64, width)
	norms := make([]float64, len(rows))
	for range min(count, len(rows)) {
		for i, rest := range rests {
			norms[i] = floats.Dot(rest, rest)
		}
		chosen = append(chosen, floats.MaxIdx(norms))
		clear(rests[chosen[len(chosen)-1]])
		for i, rest := range rests {
			for range stepsPerChoice {
				best, slope := chosen[0], 0.0
				for _, c := range chosen {
					if dot := floats.Dot(rest, rows[c]); math.Abs(dot) > math.Abs(slope) {
						best, slope = c, dot
					}
				}
				// From the mix, which is the row less its remainder, to the best vertex.
				floats.AddScaled(floats.SubTo(direction, rest, rows[i]), math.Copysign(1, slope), rows[best])
				if share := floats.Dot(rest, direction) / floats.Dot(direction, direction); share > 0 {
					floats.AddScaled(rest, -min(share, 1), direction)
				}
			}
		}
	}
	slack = columnPeaks(remainders)
	floats.Mul(slack, sizes)
	return chosen, slack
}

func columnPeaks(m *mat.Dense) []float64 {
	peaks := make([]float64, m.RawMatrix().Cols)
	for l := range peaks {
		peaks[l] = mat.Norm(m.ColView(l), math.Inf(1))
	}
	return peaks
}
