package loop

import (
	"math"
	"math/rand/v2"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/law"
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

// add perturbs the rows of u within the limits, and marks those that reach one. A safe output
// stays as it is. Unless the state is fresh, it repeats the last perturbation.
func (d *dither) add(u []float64, statuses []control.Status, limits *control.Setpoint, fresh bool) {
	if !fresh {
		d.source = d.lastStart
	}
	d.lastStart = d.source
	for i := range d.common {
		d.common[i] = d.draw()
	}
	for agent, status := range statuses {
		if status == control.Failsafe {
			continue
		}
		row := law.Row(u, agent, len(d.common))
		for i := range row {
			row[i] += d.deviation[i] * (d.common[i] + d.draw())
		}
		clamped := limits.Clamp(row)
		if clamped && status == control.OK {
			statuses[agent] = control.Clamped
		}
	}
}

// draw has mean 0 and variance 1.
func (d *dither) draw() float64 { return (d.random.Float64() - 0.5) * math.Sqrt(12) }
