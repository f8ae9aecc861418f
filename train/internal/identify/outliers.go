package identify

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
)

const (
	// The robust fit takes this many rows, or rowsPerColumn for each column if that is more.
	robustRows, rowsPerColumn = 2048, 16
	// coreShare of the rows is taken to be sound. One bad sample spoils two rows.
	coreShare = 0.75
	// concentrations is how often the core is chosen again from its own covariance.
	concentrations = 4
	// trimmings is how often the rows are chosen again by their residuals.
	trimmings = 2
	// outlierMedians is the residual, in medians of its size, past which a row is
	// an outlier: 5.4 standard deviations of normal noise.
	outlierMedians = 8
	// faintShare of a sensor's own spread is an error too small to matter. The rounding of a log to four digits stays below it.
	faintShare = 1e-3
	// An input's usual range leaves out this share of its values at each end.
	rangeTail = 0.1
)

// A detector finds outliers by a robust regression of each change in y on the rows before it.
// It needs no model of the plant. Its rows are (1, y and u at each lag, the inputs' slope, y′ − y).
type detector struct {
	*series
	how    cutting
	delay  float64
	target int // the first column of y′ − y
	// weights map a row to its residuals, whose sizes may be up to limits.
	weights *mat.Dense
	limits  []float64
	// slack is what an input at the wrong step could add to each residual.
	slack []float64
}

func (d *detector) fill(row []float64, p piece, t int) {
	row[0] = 1
	for lag := range d.lags() {
		at := row[1+lag*d.width():]
		copy(at, d.row(p, t-lag)[:d.p])
		d.acting(at[d.p:], p, t-lag, d.delay)
	}
	if _, fraction := splitDelay(d.delay); fraction > 0 {
		d.slope(row[d.target-d.m1:], p, t, d.delay)
	}
	floats.SubTo(row[d.target:], d.row(p, t+1)[:d.p], d.row(p, t)[:d.p])
}

// newDetector fits the rows that are not yet marked. The first for a series also sets its floor.
func newDetector(s *series, how cutting, delay float64) *detector {
	d := &detector{series: s, how: how, delay: delay, target: 1 + s.lags()*s.width() + s.m1}
	width := d.target + s.p
	var values []float64
	for p, t := range s.sample(s.pieces(how), max(robustRows, rowsPerColumn*width)) {
		values = append(values, make([]float64, width)...)
		d.fill(values[len(values)-width:], p, t)
	}
	first := s.floor == nil
	if first {
		s.floor = make([]float64, s.p)
	}
	if len(values) == 0 {
		return d
	}
	rows := mat.NewDense(len(values)/width, width, values)
	kept := slices.Repeat([]bool{true}, len(values)/width)
	if first {
		kept = centralRows(rows)
		d.setFloor(rows, kept)
	}
	// In a coarse log most rows may fit exactly, and the rest be a digit off.
	least := make([]float64, s.p)
	for i, floor := range s.floor {
		least[i] = outlierMedians*math.Sqrt(floor) + 2*resolution(mat.Col(nil, d.target+i, rows), math.Sqrt(floor))
	}
	// The core has lost sound rows too, and they return by their residuals.
	for range trimmings {
		g, swept := regressRows(rows, kept, d.target)
		d.weights = mat.NewDense(width, s.p, nil)
		for i := range s.p {
			d.weights.Set(d.target+i, i, 1)
			for _, j := range swept {
				d.weights.Set(j, i, -g.At(j, d.target+i))
			}
		}
		kept = d.trim(rows, least)
	}
	d.slack = make([]float64, s.p)
	for j := 1 + s.p; j < 1+s.p+s.m1; j++ {
		inputs := mat.Col(nil, j, rows)
		usual := quantile(inputs, 1-rangeTail) - quantile(inputs, rangeTail)
		for i := range d.slack {
			d.slack[i] += 2 * usual * math.Abs(d.weights.At(j, i))
		}
	}
	return d
}

// setFloor takes a sensor's own spread to be the part that the other sensors and the inputs do not explain.
func (d *detector) setFloor(rows *mat.Dense, kept []bool) {
	g, swept := regressRows(columns(rows, 0, 1+d.width()), kept, 1+d.width())
	for i := range d.floor {
		own := 0.0
		if slices.Contains(swept, 1+i) {
			own = -1 / g.At(1+i, 1+i)
		} else {
			own = math.Pow(mat.Norm(rows.ColView(1+i), 2), 2) / maxInflation
		}
		d.floor[i] = faintShare * faintShare * own / float64(len(kept))
	}
}

// trim sets the limits, from their least, and returns which rows are within them.
func (d *detector) trim(rows *mat.Dense, least []float64) []bool {
	residuals := product(rows, d.weights)
	count, _ := rows.Dims()
	kept, sizes := slices.Repeat([]bool{true}, count), make([]float64, count)
	d.limits = make([]float64, d.p)
	for i := range d.limits {
		for row := range sizes {
			sizes[row] = math.Abs(residuals.At(row, i))
		}
		d.limits[i] = least[i] + outlierMedians*quantile(sizes, 0.5)
		for row := range kept {
			kept[row] = kept[row] && math.Abs(residuals.At(row, i)) <= d.limits[i]
		}
	}
	return kept
}

// mark cuts out both rows of each transition that is beyond the limits, in place of any earlier
// marks, and returns how many transitions that takes. Gross spares those that a delay could explain.
func (d *detector) mark(gross bool) (count int) {
	d.unmark()
	if d.weights == nil {
		return 0
	}
	limits, row, weights := slices.Clone(d.limits), make([]float64, d.target+d.p), mat.DenseCopyOf(d.weights.T())
	if gross {
		floats.Add(limits, d.slack)
	}
	for _, p := range d.pieces(d.how) {
		for t := p.first + d.lags() - 1; t < p.last; t++ {
			d.fill(row, p, t)
			for i, limit := range limits {
				if math.Abs(floats.Dot(weights.RawRowView(i), row)) > limit {
					count += p.cutOut(t)
				}
			}
		}
	}
	// Rare steps or pulses of the inputs can look like outliers, and yet be all the excitation there is.
	if count > 0 {
		if _, problem := d.regress().solve(mat.NewDense(1, 1, nil)); problem != nil && problem.regressor >= d.p {
			d.unmark()
			return 0
		}
	}
	return count
}

// cutOut marks the links of rows t and t + 1, and returns how many were sound.
func (t *track) cutOut(row int) (count int) {
	for at := row; at < min(row+3, len(t.links)); at++ {
		if t.links[at] == linked {
			t.links[at] = outlier
			count++
		}
	}
	return count
}

func (s *series) unmark() {
	for _, t := range s.tracks {
		for row, how := range t.links {
			if how == outlier {
				t.links[row] = linked
			}
		}
	}
}

// centralRows marks the coreShare of the rows that lie closest together, by the
// concentration steps of the minimum covariance determinant. Residuals would not
// do: a wild regressor pulls the fit to itself.
func centralRows(rows *mat.Dense) []bool {
	count, width := rows.Dims()
	kept, distances := slices.Repeat([]bool{true}, count), make([]float64, count)
	for range concentrations {
		g, swept := regressRows(rows, kept, width)
		precision := mat.NewDense(width, width, nil)
		for _, j := range swept {
			for _, k := range swept {
				precision.Set(j, k, -g.At(j, k))
			}
		}
		weighted := product(rows, precision)
		for row := range distances {
			distances[row] = floats.Dot(weighted.Row(row), rows.RawRowView(row))
		}
		limit := quantile(slices.Clone(distances), coreShare)
		for row, distance := range distances {
			kept[row] = distance <= limit
		}
	}
	return kept
}

// product multiplies on the vector kernels.
func product(a, b *mat.Dense) *fastmat.Matrix {
	rows, _ := a.Dims()
	_, cols := b.Dims()
	result := fastmat.New(rows, cols)
	result.Mul(fastmat.From(a), fastmat.From(b))
	return result
}

// regressRows returns the Gram matrix of the kept rows, whose first column is constant,
// with as many of its first count columns swept as are independent.
func regressRows(rows *mat.Dense, kept []bool, count int) (g *mat.Dense, swept []int) {
	_, width := rows.Dims()
	sums := newGram(width)
	for i, row := range dense.Rows(rows) {
		if kept[i] {
			copy(sums.next(), row)
		}
	}
	g = sums.total()
	swept = sweepIndependent(g, dense.Diagonal(g), 0, 1)
	return g, append(swept, sweepIndependent(g, dense.Diagonal(g), 1, count)...)
}

// resolution returns the least difference between values that is more than faint, or zero. It sorts them.
func resolution(values []float64, faint float64) (least float64) {
	slices.Sort(values)
	for i, v := range values[1:] {
		if step := v - values[i]; step > faint && (least == 0 || step < least) {
			least = step
		}
	}
	return least
}
