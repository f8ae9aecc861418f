package identify

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
)

const (
	// A sensor counts as exact if its noise is under this share of its innovation's variance, which the filter all but ignores.
	exactShare = 0.02
	// errorDraws is how many models show the error that a fit's uncertainty brings to a step.
	errorDraws = 32
)

// A noise holds a game's covariances: an agent's own, the common one, and the sensors', which is nil if they are exact.
type noise struct{ own, common, sensor *mat.Dense }

// noiseOf returns the noise that models show.
func (id *identifier) noiseOf(ms models) noise {
	var found [2]noises
	// Averaging hides the sensors' noise, so the deviations say whether there is any.
	noisy := id.given.SensorCov != nil
	for i, s := range id.shown() {
		m := ms[s.block]
		if !id.hidden {
			found[s.block].process = unfiltered(m, m.innovation)
		}
		if m.gain == nil || i > 0 && !noisy {
			continue
		}
		explained, shown := id.sensorNoise(s, m)
		noisy = noisy || shown
		if noisy {
			found[s.block] = explained
		}
	}

	spec, share := id.given, id.shares/float64(id.Steps)
	own, mean := found[block.Deviation], found[block.Mean]
	if id.single() {
		own.sensor, own.process = mean.sensor, spec.NoiseCov
		if !id.barred && mat.Norm(spec.NoiseCovCommon, 1) == 0 {
			own.process = mean.process
		}
	}
	// The mean of N agents carries 1/N of their own noise.
	return noise{nearestCovariance(own.process, own.process), nearestCovariance(dense.Plus(mean.process, -share, own.process), mean.process), own.sensor}
}

// unfiltered returns the covariance of y′ − Ay − Bu, which is e′ − Fe where no state is hidden.
func unfiltered(m *model, innovation *mat.Dense) *mat.Dense {
	return dense.Plus(innovation, 1, congruent(dense.Plus(m.a(), -1, m.k()), innovation))
}

// sensorNoise parts a model's noise between the plant and the sensors, and reports whether the data shows the latter.
func (id *identifier) sensorNoise(s *series, m *model) (found noises, shown bool) {
	innovation := s.floored(m.innovation)
	start := noises{dense.Scaled(0.5, innovation), dense.Scaled(0.5, innovation)}
	if id.hidden {
		// The data cannot tell all directions of noise apart, so the given one has its say.
		start.process = dense.Plus(id.given.NoiseCov, 1, mat.NewDiagDense(id.n, dense.Diagonal(congruent(m.gain, innovation))))
	}
	found, cost := s.explain(m, start)
	if id.given.SensorCov != nil {
		found.sensor = plusDiagonal(found.sensor, s.floor)
		return found, true
	}
	keep := mat.NewDiagDense(id.p, nil)
	for i, variance := range dense.Diagonal(found.sensor) {
		if variance > max(2*s.floor[i], exactShare*innovation.At(i, i)) {
			keep.SetDiag(i, 1)
			shown = true
		}
	}
	found.sensor = congruent(keep, found.sensor)
	rows := float64(transitions(s.pieces(cutting{})))
	return found, shown && exceedsChance(rows*(logDet(unfiltered(m, innovation))-cost), id.p*(id.p+1)/2, rows, chance)
}

// inflated returns an estimate's noise. If there is a filter, it adds the error that the estimate's uncertainty brings
// to each state in a step, for a filter that expects none would come to trust the model over the sensors.
func (id *identifier) inflated(e *estimate) noise {
	inflated, b, random := e.noise, id.shown()[0].block, rand.New(rand.NewPCG(1, 1))
	for draw := 0; draw < errorDraws && inflated.sensor != nil; draw++ {
		apart := columns(dense.Plus(e.draw(random, 1)[b].ab, -1, e.models[b].ab), 0, id.n+id.m)
		inflated.own = plusDiagonal(inflated.own, dense.Diagonal(dense.Scaled(1.0/errorDraws, congruent(apart, e.models[b].moments))))
	}
	return inflated
}
