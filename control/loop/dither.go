package loop

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/mflq/mflq/control"
)

// A dither excites the plant for identification. Its common part moves the mean,
// and each agent's own part the deviations. Both are uniform, so that a machine
// never meets an outlier.
type dither struct {
	source, lastStart rand.PCG
	random            *rand.Rand
	deviation         []float64 // of each part, by input
	common            []float64
}

func newDither(deviation []float64, seed uint64) *dither {
	d := &dither{source: *rand.NewPCG(seed, 1), deviation: deviation, common: make([]float64, len(deviation))}
	d.random = rand.New(&d.source)
	return d
}

// add perturbs every row of u within the limits, and reports whether one was reached.
// Unless the state is fresh, it repeats the last perturbation.
func (d *dither) add(u []float64, limits *control.Setpoint, fresh bool) (clamped bool) {
	if !fresh {
		d.source = d.lastStart
	}
	d.lastStart = d.source
	for i := range d.common {
		d.common[i] = d.draw()
	}
	for row := range slices.Chunk(u, len(d.common)) {
		for i := range row {
			row[i] += d.deviation[i] * (d.common[i] + d.draw())
		}
		clamped = limits.Clamp(row) || clamped
	}
	return clamped
}

// draw has mean 0 and variance 1.
func (d *dither) draw() float64 { return (d.random.Float64() - 0.5) * math.Sqrt(12) }
