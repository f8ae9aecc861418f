package observer

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// Noise is what a filter is designed for.
type Noise struct {
	State   *mat.Dense // of a step
	Sensors *mat.Dense // nil is none
	Bias    *mat.Dense // of its change in a step; nil settles in Settling steps
	// Settling is about the loop's own time constant.
	Settling float64
	// Units holds a size for each state, at which all matter alike.
	Units []float64
}

// DesignFilter sets each block's steady Kalman gain. It returns the bias's covariance, and
// each sensor's innovation's standard deviation, which is infinite for a sensor without noise.
func (m *Model) DesignFilter(noise Noise) (biasCov *mat.Dense, deviations []float64, err error) {
	s := m.Sizes()
	if noise.Sensors == nil {
		noise.Sensors = mat.NewDense(s.Sensors, s.Sensors, nil)
	}
	if s.Biases == 0 && mat.Norm(noise.State, 1) == 0 {
		return nil, nil, undriven(0)
	}
	noise.floorForExactSensors()
	if s.Biases > 0 && noise.Bias == nil {
		if noise.Bias, err = m.settlingBiasCov(noise); err != nil {
			return nil, nil, err
		}
	}
	deviations = make([]float64, s.Sensors)
	for block := range m.Blocks {
		innovation, err := m.solveFilter(block, noise)
		if err != nil {
			return nil, nil, err
		}
		for j := range deviations {
			deviations[j] = max(deviations[j], math.Sqrt(innovation.At(j, j)))
			if noise.Sensors.At(j, j) == 0 {
				deviations[j] = math.Inf(1)
			}
		}
	}
	return noise.Bias, deviations, nil
}

// floorForExactSensors gives every state a little noise if some sensor has none.
// The innovation could otherwise be certain in some direction, and have no inverse.
func (n *Noise) floorForExactSensors() {
	const share = 1e-8 // of the largest noise
	if _, definite := dense.Cholesky(n.Sensors); definite {
		return
	}
	level := 0.0
	for i, unit := range n.Units {
		level = max(level, n.State.At(i, i)/(unit*unit))
	}
	if level == 0 {
		level = share
	}
	n.State = dense.Clone(n.State)
	for i, unit := range n.Units {
		n.State.Set(i, i, n.State.At(i, i)+share*level*unit*unit)
	}
}

// solveFilter sets a block's gain M = PHᵀS⁻¹, and returns the innovation's covariance S = HPHᵀ + V.
func (m *Model) solveFilter(block int, noise Noise) (*mat.Dense, error) {
	s, f, h := m.Sizes(), m.Blocks[block].Transition(), m.Sensing()
	w := mat.NewDense(s.Estimated(), s.Estimated(), nil)
	w.Copy(noise.State)
	if s.Biases > 0 {
		dense.AddAt(w, s.States, s.States, 1, noise.Bias)
	}
	// The filter is the regulator of the transposed plant.
	fT, hT := mat.DenseCopyOf(f.T()), mat.DenseCopyOf(h.T())
	p, err := fastmat.DARE(fT, hT, w, noise.Sensors, nil)
	if err != nil {
		return nil, m.blindness(block, err)
	}
	innovation := dense.Plus(dense.Product(h, p, hT), 1, noise.Sensors)
	gainT := fastmat.New(s.Sensors, s.Estimated())
	if !fastmat.NewSolver(s.Sensors, s.Estimated()).Solve(gainT, fastmat.From(innovation), fastmat.From(dense.Product(h, p))) {
		return nil, errRepeatedSensors
	}
	m.Blocks[block].Gain = mat.DenseCopyOf(gainT.T())
	if dense.Radius(m.ErrorLoop(block)) < 1-dense.ModelError {
		return innovation, nil
	}
	if free, _ := fastmat.FreeModes(fT, hT, w, noise.Sensors, nil); free != nil && m.unseen(block) == nil {
		if state := free[0].State; state >= s.States {
			return nil, fault.NoSolution("the filter has no noise to drive %v, so its estimate would never move; give it some in bias_cov, or leave bias_cov out", fault.Unnamed("bias", state-s.States))
		}
		return nil, undriven(free[0].State)
	}
	return nil, m.blindness(block, errors.New("its error would take more than 1e7 steps to settle"))
}

var errRepeatedSensors = fault.NoSolution("the filter has no gain: some sensors without noise repeat each other; make sensor_cov positive definite")

func undriven(state int) error {
	return fault.NoSolution("the filter has no noise to drive %v, so it would come to ignore the sensors; give noise_cov, the covariance of what the model misses in a step", fault.State(state))
}

// blindness explains why a block has no filter.
func (m *Model) blindness(block int, cause error) error {
	if err := m.unseen(block); err != nil {
		return err
	}
	if mode, ok := errors.AsType[*fastmat.ModeError](cause); ok && mode.Unreached {
		return m.hidden(block, []int{mode.State})
	}
	return fault.NoSolution("no steady filter%s: %v; check C, sensor_cov and noise_cov", m.where(block), cause)
}

func (m *Model) where(block int) string {
	if block == 1 {
		return " in the mean block"
	}
	return ""
}

// unseen words the first mode on the unit circle that the sensors miss, the plant's own coming before the bias's.
func (m *Model) unseen(block int) error {
	s, b := m.Sizes(), m.Blocks[block]
	h := m.Sensing()
	const leastNorm = math.SmallestNonzeroFloat64 * 1e30 // has a finite reciprocal, so a zero row stays zero
	for _, row := range dense.Rows(h) {
		floats.Scale(1/max(floats.Norm(row, 2), leastNorm), row)
	}
	if own := dense.Unseen(b.A, dense.Part(h, 0, 0, s.Sensors, s.States), dense.ModelError); own.Directions != nil {
		return m.hidden(block, dense.LeadingStates(own.Directions)[:1])
	}
	if s.Biases == 0 {
		return nil
	}
	b.Bias = dense.Clone(b.Bias)
	for j := range s.Biases {
		column := b.Bias.ColView(j).(*mat.VecDense)
		if size := column.Norm(2); size > 0 {
			column.ScaleVec(1/size, column)
		}
	}
	found := dense.Unseen(b.Transition(), h, dense.ModelError)
	if found.Directions == nil {
		return nil
	}
	direction := found.Directions[0]
	var involved []int
	for _, part := range [][2]int{{s.States, s.Estimated()}, {0, s.States}} {
		entries := slices.Clone(direction[part[0]:part[1]])
		for range 2 {
			if at := dense.LargestEntry(entries); math.Abs(entries[at]) > 100*dense.ModelError {
				involved, entries[at] = append(involved, part[0]+at), 0
			}
		}
	}
	return m.hidden(block, involved)
}

// hidden words a mode that the sensors miss, given the places in [x; b] that it involves, the bias first.
func (m *Model) hidden(block int, places []int) error {
	states := m.Sizes().States
	name := func(place int) fault.Place {
		if place >= states {
			return fault.Unnamed("bias", place-states)
		}
		return fault.State(place)
	}
	switch {
	case places[0] < states:
		return fault.NoSolution("the sensors cannot see %s%s, and it does not settle by itself; add a row to C that measures it", name(places[0]), m.where(block))
	case len(places) == 1:
		return fault.NoSolution("the sensors cannot see %s%s; drop that column of bias, or add a sensor", name(places[0]), m.where(block))
	}
	return fault.NoSolution("the sensors cannot tell %s from %s%s; drop that column of bias, or add a sensor", name(places[0]), name(places[1]), m.where(block))
}

// settlingBiasCov finds a diagonal covariance under which each bias's estimate lags a step change
// by about noise.Settling steps, or by as few as the sensors allow. That lag is an entry of (I − Φ)⁻¹,
// the sum of the powers of the error loop, and falls at most as fast as the root of the variance rises.
func (m *Model) settlingBiasCov(noise Noise) (*mat.Dense, error) {
	const (
		rounds = 60
		// A lag within this ratio of the goal is near enough.
		near = 1.05
		// A variance changes by at most this factor in a round.
		stride = 1e3
		// A lag that falls more slowly than this power of the variance has met the sensors' own limit.
		// A chain of eight integrators gives 1/16.
		stalled = 1.0 / 50
	)
	s := m.Sizes()
	variances, lags, raised := m.firstBiasVariances(noise), make([]float64, s.Biases), make([]float64, s.Biases)
	for range rounds {
		noise.Bias = mat.DenseCopyOf(mat.NewDiagDense(s.Biases, variances))
		if _, err := m.solveFilter(0, noise); err != nil {
			return nil, err
		}
		loop, sums := dense.Plus(dense.Identity(s.Estimated()), -1, m.ErrorLoop(0)), fastmat.New(s.Estimated(), s.Estimated())
		fastmat.NewSolver(s.Estimated(), s.Estimated()).Solve(sums, fastmat.From(loop), fastmat.From(dense.Identity(s.Estimated())))
		settled := true
		for j := range variances {
			lag := sums.At(s.States+j, s.States+j)
			ratio := lag / noise.Settling
			if ratio > near && raised[j] > 1 && lag > lags[j]*math.Pow(raised[j], -stalled) {
				continue
			}
			lags[j], raised[j] = lag, 1
			if ratio > near || ratio < 1/near {
				raised[j] = min(max(ratio*ratio, 1/stride), stride)
				variances[j] *= raised[j]
				settled = false
			}
		}
		if settled {
			break
		}
	}
	return noise.Bias, nil
}

// firstBiasVariances guesses that over the settling time a bias moves the state as far as noise or the sensors' error does.
func (m *Model) firstBiasVariances(noise Noise) []float64 {
	s, h := m.Sizes(), m.Sensing()
	level := 0.0
	for i, unit := range noise.Units {
		level = max(level, noise.State.At(i, i)/(unit*unit))
	}
	for j := range s.Sensors {
		if size := floats.Norm(floats.MulTo(make([]float64, s.States), h.RawRowView(j)[:s.States], noise.Units), 2); size > 0 {
			level = max(level, noise.Sensors.At(j, j)/(size*size*noise.Settling*noise.Settling))
		}
	}
	variances := make([]float64, s.Biases)
	const leastPush = math.SmallestNonzeroFloat64 * 1e200 // keeps the variance of a bias without effect finite
	for j := range variances {
		push := mat.Col(nil, j, m.Blocks[0].Bias)
		floats.Div(push, noise.Units)
		variances[j] = level / (max(floats.Dot(push, push), leastPush) * noise.Settling * noise.Settling)
	}
	return variances
}
