package sampled

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/block"
)

const (
	// leastGain is the share of its length scale against which a gain's error is judged, if that gain cannot be told from zero.
	leastGain = 0.05
	// A gain within zeroMargin times its bound cannot be told from zero. The excess over 1 is for the bounds that fall short.
	zeroMargin = 1.25
	// A longer burn-in must shrink the bound to this share, or it was picked by chance.
	burnInGain = 0.75
	// horizonMargin makes up for a difference of discounts falling short of the derivative, by a third
	// at ten correlation times, and for the reference's own bias taking a quarter off that difference.
	horizonMargin = 2
	// settingMargin allows for the error of the Hessian away from a stationary point.
	settingMargin = 1.1
)

// burnIns are the shares of the samples that an average may leave out.
var burnIns = []float64{0.08, 0.15, 0.3, 0.5, 0.7, 0.85}

var gainNames = [4]string{"K1", "L1", "K2", "L2"}

// A norm measures one gain. Each gain is judged in two: in the user's units, and with its inputs whitened.
type norm struct {
	gain    int       // its place in gainNames
	first   int       // of its entries, as [block.Flatten] has them
	factors []float64 // for each entry
	least   float64   // the size that stands in for zero
}

func (l *Learner) norms() (norms []norm) {
	for _, p := range l.players() {
		for _, b := range l.learned {
			t, size := &l.curvature[b][p], l.inputs[p]*l.n
			plain := norm{gain: 2*int(p) + b, first: 2*int(p)*l.inputs[block.Player1]*l.n + b*size, factors: slices.Repeat([]float64{1}, size)}
			white := plain
			white.factors, white.least = nil, leastGain*t.lengthScale
			for _, weight := range t.weights {
				white.factors = append(white.factors, slices.Repeat([]float64{math.Sqrt(weight)}, l.n)...)
				plain.least = math.Hypot(plain.least, white.least/math.Sqrt(weight*float64(l.inputs[p])))
			}
			norms = append(norms, plain)
			if len(t.weights) > 1 {
				norms = append(norms, white)
			}
		}
	}
	return norms
}

func (n norm) view(gains []float64) []float64 {
	return floats.MulTo(make([]float64, len(n.factors)), n.factors, gains[n.first:][:len(n.factors)])
}

// size is what a distance from the gains is relative to, and whether that is because they may be zero.
func (n norm) size(gains []float64, distance float64) (size float64, zero bool) {
	size = floats.Norm(n.view(gains), 2)
	if size <= zeroMargin*distance && size < n.least {
		return n.least, true
	}
	return size, false
}

// average is the mean of the iterates after a burn-in, and the evidence for it.
type average struct {
	gains     []float64
	distances []float64 // bounds on how far it is from where the iterates are heading, by norm
	bound     float64   // the largest, relative to its gain
	horizon   int       // the harmonic mean of those behind it
	settled   bool      // its parts look independent
}

// bestAverage tries several burn-ins, and prefers a short one.
func (l *Learner) bestAverage() (best average) {
	for _, burnIn := range burnIns {
		tail := l.iterates.tail(burnIn)
		if tail == nil {
			break
		}
		a := average{gains: tail.mean, settled: true, horizon: int(math.Round(tail.whole.weight / tail.whole.rollouts))}
		for _, n := range l.norms() {
			decay := tail.whole.decay[n.gain]
			distance, independent := tail.error(n.view, cmp.Or(max(decay, 0), tailGroups))
			if decay <= 0 && !independent {
				distance = math.Inf(1) // nothing says how far a drift will go
			}
			size, _ := n.size(a.gains, distance)
			a.distances, a.bound, a.settled = append(a.distances, distance), max(a.bound, distance/size), a.settled && independent
		}
		if best.gains == nil || a.bound < burnInGain*best.bound {
			best = a
		}
	}
	return best
}

// An errorBound is the largest of the bounds on the gains' relative errors.
type errorBound struct {
	total, bias float64
	gain        string
	zeros       []string // the gains that cannot be told from zero
}

// errorBound has two bounds on each gain. The Newton step of the validation gives one directly, but
// on few samples. The spread of the iterates, if their average is the result, draws on all
// samples and lacks only the bias. The smaller bound stands, unless the Newton step refutes it.
func (l *Learner) errorBound(a average, v *validation) (worst errorBound) {
	gains := block.Flatten(nil, l.Gains)
	for i, n := range l.norms() {
		measure := func(factor float64, part func(estimate) []float64) (length, margin float64) {
			value, margin := v.jackknife(func(e estimate) []float64 { return n.view(part(e)) })
			return factor * floats.Norm(value, 2), factor * margin
		}
		newton, newtonNoise := measure(settingMargin, func(e estimate) []float64 { return e.newton })
		setting, settingNoise := measure(settingMargin, func(e estimate) []float64 { return e.settingBias })
		horizon, horizonNoise := measure(horizonMargin, func(e estimate) []float64 { return e.horizonBias })
		trained, trainedNoise := measure(horizonMargin, func(e estimate) []float64 { return e.trainedBias })

		distance := newton + horizon + math.Hypot(newtonNoise, horizonNoise)
		if a.distances != nil {
			spread := floats.Norm([]float64{setting + trained, a.distances[i], settingNoise, trainedNoise}, 2)
			if newton-newtonNoise <= spread+horizon-trained {
				distance = min(distance, spread)
			}
		}
		size, zero := n.size(gains, distance)
		if zero && !slices.Contains(worst.zeros, gainNames[n.gain]) {
			worst.zeros = append(worst.zeros, gainNames[n.gain])
		}
		if total := relativeError(distance / size); total >= worst.total {
			worst.total, worst.bias, worst.gain = total, (setting+trained)/size, gainNames[n.gain]
		}
	}
	return worst
}

// relativeError turns a Newton step, as a share of the gain K, into an error relative to the equilibrium K*.
// The step falls shortest where the cost is K + K*²/K, as it is with small time steps: it is then (K² − K*²)/2K.
func relativeError(share float64) float64 {
	if !(share < 0.5) {
		return math.Inf(1)
	}
	return math.Expm1(-math.Log1p(-2*share) / 2)
}
