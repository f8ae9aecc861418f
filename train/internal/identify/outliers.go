package identify

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	// A reservoir holds this many rows, or rowsPerColumn for each column if that is more.
	reservoirRows, rowsPerColumn = 2048, 16
	// coreShare of the rows is taken to be sound. One bad sample spoils two rows.
	coreShare = 0.75
	// concentrations is how often the core is chosen again from its own covariance.
	concentrations = 4
	// outlierMedians is the residual, in medians of its size, past which a row is
	// an outlier: 5.4 standard deviations of normal noise.
	outlierMedians = 8
)

// A jump is a state's largest change in one step.
type jump struct {
	step          int64
	size, squares float64 // squares sums those of all changes
	count         int
	first         bool // it is the run's first change, which may be its start's
}

func (j *jump) add(step int64, change float64, first bool) {
	j.squares, j.count = j.squares+change*change, j.count+1
	if size := math.Abs(change); size > j.size {
		j.step, j.size, j.first = step, size, first
	}
}

// standsOut reports whether the jump is ten times the root mean square of the changes.
func (j jump) standsOut() bool {
	return !j.first && j.size > 0 && j.size*j.size >= 100*j.squares/float64(j.count)
}

// A reservoir is a uniform sample of a block's rows (x, u, x′ − x, 1), in fixed
// memory (Vitter's algorithm R). The same rows give the same sample.
type reservoir struct {
	width, seen int
	rows        []float64
	random      *rand.Rand
}

func newReservoir(width int) *reservoir {
	return &reservoir{width: width + 1, random: rand.New(rand.NewPCG(1, 1))}
}

// add offers the row values − origin.
func (s *reservoir) add(values, origin []float64) {
	place, most := s.seen, max(reservoirRows, rowsPerColumn*s.width)
	s.seen++
	if place < most {
		s.rows = append(append(s.rows, values...), 1)
	} else {
		place = s.random.IntN(s.seen)
	}
	if place < most {
		floats.SubTo(s.rows[place*s.width:][:len(values)], values, origin)
	}
}

// rivals returns the fit without outliers, if it suits the other rows better than fit does.
func (s *reservoir) rivals(fit *estimate, intercept bool, share float64) []*rival {
	n, p := fit.ab.Dims()
	rows := mat.NewDense(len(s.rows)/s.width, s.width, s.rows)
	kept := centralRows(rows)
	// The core has lost sound rows too, and they return by their residuals.
	for range 2 {
		g := gramOf(rows, kept)
		swept := sweepIndependent(g, s.width-1, p)
		weights := mat.NewDense(s.width, n, nil)
		for i := range n {
			weights.Set(p+i, i, 1)
			for _, j := range swept {
				weights.Set(j, i, -g.At(j, p+i))
			}
		}
		var residuals mat.Dense
		residuals.Mul(rows, weights)
		residuals.Apply(func(_, _ int, v float64) float64 { return math.Abs(v) }, &residuals)
		kept = slices.Repeat([]bool{true}, len(kept))
		for i := range n {
			sizes := mat.Col(nil, i, &residuals)
			// In a coarse log most rows may fit exactly, and the rest be a digit off.
			roundOff := math.Sqrt(fit.roundOff[i])
			limit := outlierMedians*(quantile(sizes, 0.5)+roundOff) + 2*resolution(mat.Col(nil, p+i, rows), roundOff)
			for row, size := range sizes {
				kept[row] = kept[row] && size <= limit
			}
		}
	}
	plain := newRefit(fit, gramOf(rows, kept), intercept, share)
	robust := plain.clone()
	robust.include(0, p)
	if !robust.improves(plain, rivalChance) {
		return nil
	}
	return []*rival{robust.rival(0, causeOutliers)}
}

// centralRows marks the coreShare of the rows that lie closest together, by the
// concentration steps of the minimum covariance determinant. Residuals would not
// do: a wild regressor pulls the fit to itself.
func centralRows(rows *mat.Dense) []bool {
	count, width := rows.Dims()
	kept, distances := slices.Repeat([]bool{true}, count), make([]float64, count)
	for range concentrations {
		g, inverse := gramOf(rows, kept), mat.NewDense(width, width, nil)
		swept := sweepIndependent(g, width-1, width-1)
		for _, j := range swept {
			for _, k := range swept {
				inverse.Set(j, k, -g.At(j, k))
			}
		}
		var weighted mat.Dense
		weighted.Mul(rows, inverse)
		for row := range distances {
			distances[row] = floats.Dot(weighted.RawRowView(row), rows.RawRowView(row))
		}
		limit := quantile(distances, coreShare)
		for row, distance := range distances {
			kept[row] = distance <= limit
		}
	}
	return kept
}

// sweepIndependent sweeps the constant's column, and each of the first count
// that those before it do not fix. It returns the columns swept.
func sweepIndependent(g *mat.Dense, constant, count int) []int {
	if !(g.At(constant, constant) > 0) {
		return nil
	}
	sweep(g, constant)
	swept, spread := []int{constant}, mat.DenseCopyOf(g)
	for j := range count {
		if spread.At(j, j) > 0 && g.At(j, j)*maxInflation > spread.At(j, j) {
			sweep(g, j)
			swept = append(swept, j)
		}
	}
	return swept
}

func gramOf(rows *mat.Dense, kept []bool) *mat.Dense {
	chosen := mat.DenseCopyOf(rows)
	for row, keep := range kept {
		if !keep {
			clear(chosen.RawRowView(row))
		}
	}
	var g mat.Dense
	g.Mul(chosen.T(), chosen)
	return &g
}

// resolution returns the least difference between values that is more than round-off, or zero. It sorts them.
func resolution(values []float64, roundOff float64) (least float64) {
	slices.Sort(values)
	for i, v := range values[1:] {
		if gap := v - values[i]; gap > roundOff && (least == 0 || gap < least) {
			least = gap
		}
	}
	return least
}

func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1))]
}
