package control

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/observer"
)

// Sensing is what stands between a real plant and its law: sensors, steady loads, delay and
// faults. A game passes it to its policies, and a [Fleet] honours it.
type Sensing struct {
	// An agent measures y = Cx + noise. A nil C is the identity, and any other needs SensorCov.
	C         *mat.Dense `key:"C" shape:"sensors,states"`
	SensorCov *mat.Dense `key:"sensor_cov,symmetric" shape:"sensors|states,sensors|states"`
	// SensorLimit is the greatest magnitude of a reading that counts as finite.
	SensorLimit []float64 `key:"sensor_limit,upper" shape:"sensors|states"`

	// Bias has the columns along which an unknown, slowly changing load pushes the state, as B1's
	// do. BiasBar adds to them for the mean load. BiasCov is the covariance of the load's
	// change in a step; under nil, its estimate settles about as fast as the loop.
	Bias    *mat.Dense `key:"bias" shape:"states,biases"`
	BiasBar *mat.Dense `key:"bias_bar" shape:"states,biases" needs:"bias"`
	BiasCov *mat.Dense `key:"bias_cov,symmetric" shape:"biases,biases" needs:"bias"`

	// Delay is the steps from sending an input until it acts. With 0.6, the old input acts for 0.6 of the step.
	Delay float64 `key:"delay,zero"`
	// Coast is how long an agent runs on prediction alone, in seconds, or in steps without a dt.
	// Nil is five steps and at least 0.1 s for a policy with memory, and none for any other.
	Coast *float64 `key:"coast,zero,inf"`
	// Stray is how many times the median agent's demand marks a stray, and +Inf means never. Zero is 10
	// where the inputs have limits and the dynamics have no barred terms, and otherwise +Inf.
	Stray float64 `key:"stray,inf"`
}

// A Filter holds the steady Kalman gains, which take the innovation to a change in the state and then the bias.
type Filter struct {
	Deviation *mat.Dense `key:"deviation,required" shape:"estimates,sensors|states"`
	Mean      *mat.Dense `key:"mean,required" shape:"estimates,sensors|states"`
	// InnovationSD is each sensor's innovation's standard deviation, and +Inf for one without noise.
	InnovationSD []float64 `key:"innovation_sd,upper,required" shape:"sensors|states"`
}

// A Target takes a bias to its rest point: the state, and then the input.
type Target struct {
	Deviation *mat.Dense `key:"deviation,required" shape:"restPoint,biases"`
	Mean      *mat.Dense `key:"mean,required" shape:"restPoint,biases"`
}

// LastInput holds the gains on player 1's last input, which a fractional delay makes a further state. Nil is zero.
type LastInput struct {
	K1 *mat.Dense `key:"K1" shape:"inputs,inputs"`
	L1 *mat.Dense `key:"L1" shape:"inputs,inputs"`
	K2 *mat.Dense `key:"K2" shape:"inputs2,inputs"`
	L2 *mat.Dense `key:"L2" shape:"inputs2,inputs"`
}

const (
	// maxDelay bounds the inputs that an agent remembers.
	maxDelay = 1000
	// A policy with memory coasts for as long as the daemon waits by default.
	defaultCoastSteps, defaultCoastSeconds = 5, 0.1
	// defaultStray is far outside the spread of a sound population, whose greatest of a million normal errors is 7 times the median.
	defaultStray = 10
	// gate is the standard deviations past which an innovation is a sensor's fault, however poor the model.
	gate = 1000
)

// Filtered reports whether the keys ask for a filter.
func (s *Sensing) Filtered() bool { return s.SensorCov != nil || s.Bias != nil }

// HasMemory reports whether the law needs more than the present state: a filter, a delay, or time to coast.
func (s *Sensing) HasMemory() bool {
	return s.Filtered() || s.Delay > 0 || s.Coast != nil && *s.Coast > 0
}

// CheckSensing refuses keys that contradict each other or the limits. Their shapes must be right.
func (s *Sensing) CheckSensing(limits Setpoint) error {
	_, states := dims(s.C)
	switch {
	case s.C != nil && s.SensorCov == nil && !mat.Equal(s.C, dense.Identity(states)):
		return fault.Key("C", "is not the identity, so it needs sensor_cov, the covariance of the sensors' noise")
	case s.SensorLimit != nil && !(slices.Min(s.SensorLimit) > 0):
		return fault.Key("sensor_limit", "has the entry %v, but each must be positive", slices.Min(s.SensorLimit))
	case s.Delay > maxDelay:
		return fault.Key("delay", "is %v, but the limit is %d; it counts steps, not seconds", s.Delay, maxDelay)
	case s.Stray != 0 && s.Stray <= 1:
		return fault.Key("stray", "is %v, but must be above 1, or half of any population could be strays", s.Stray)
	case s.Stray != 0 && check.IsFinite(s.Stray) && !limits.limited():
		return fault.Key("stray", "needs u_min or u_max, as a stray is an agent whose demand passes a limit")
	}
	return nil
}

func (s Setpoint) limited() bool {
	return slices.ContainsFunc(s.UMin, check.IsFinite) || slices.ContainsFunc(s.UMax, check.IsFinite)
}

// validateDesign checks that a policy carries what its sensing needs, and nothing that it would ignore.
func (p *Policy) validateDesign(states, inputs int) error {
	_, biases := dims(p.Bias)
	_, fraction := observer.SplitDelay(p.Delay)
	const solve = "; solve the game to get one"
	switch {
	case p.HasMemory() && p.Plant == nil:
		return fault.Key(p.memoryKey(), "needs a plant to predict with, but the policy has none"+solve)
	case p.Filtered() && p.Filter == nil:
		return fault.Key(p.memoryKey(), "needs a filter, but the policy has none"+solve)
	case p.Filter != nil && !p.Filtered():
		return fault.Key("filter", "is given, but neither sensor_cov nor bias is")
	case p.Filter != nil && p.Filter.Mean.RawMatrix().Rows != states+biases:
		return fault.Key("filter", "must have %d rows, one for each state and bias", states+biases)
	case p.Filter != nil && !(slices.Min(p.Filter.InnovationSD) > 0):
		return fault.Key("filter.innovation_sd", "must be positive")
	case p.Bias != nil && p.Target == nil:
		return fault.Key("bias", "needs a target, but the policy has none"+solve)
	case p.Target != nil && (p.Bias == nil || p.Target.Mean.RawMatrix().Rows != states+inputs):
		return fault.Key("target", "needs a bias, and %d rows, one for each state and input", states+inputs)
	case p.LastInput != (LastInput{}) && fraction == 0:
		return fault.Key("last_input", "has gains for a fractional delay, but delay is %v; solve the game with that delay", p.Delay)
	}
	return p.CheckSensing(p.Setpoint)
}

// memoryKey names a key that gives the law its memory.
func (s *Sensing) memoryKey() string {
	switch {
	case s.SensorCov != nil:
		return "sensor_cov"
	case s.Bias != nil:
		return "bias"
	case s.Delay > 0:
		return "delay"
	}
	return "coast"
}

// FleetKey names one of these keys that only a [Fleet] can honour, if there is any.
func (s *Sensing) FleetKey() string {
	switch {
	case s.HasMemory():
		return s.memoryKey()
	case slices.ContainsFunc(s.SensorLimit, check.IsFinite):
		return "sensor_limit"
	case s.Stray != 0 && check.IsFinite(s.Stray):
		return "stray"
	}
	return ""
}

func init() { observer.LawOf = func(policy any) *observer.Law { return policy.(*Policy).law() } }

// law spells a valid policy out, with every default filled in, about its rest point.
func (p *Policy) law() *observer.Law {
	p = p.atRest()
	states, inputs, _ := p.Dims()
	plant := cmp.Or(p.Plant, &Plant{A: mat.NewDense(states, states, nil), B1: mat.NewDense(states, inputs, nil)})
	meanA, meanB := plant.mean()
	w := &observer.Law{Memory: p.HasMemory(), Stray: p.Stray}
	w.Model = observer.Model{
		Blocks: [2]observer.Block{{A: plant.A, B: plant.B1, Bias: p.Bias}, {A: meanA, B: meanB, Bias: sum(p.Bias, p.BiasBar)}},
		C:      p.C, Delay: p.Delay, XRest: filled(p.XRef, states, 0), URest: filled(p.URef, inputs, 0),
	}
	s := w.Sizes()
	w.Low, w.High = filled(p.UMin, inputs, math.Inf(-1)), filled(p.UMax, inputs, math.Inf(1))
	w.Limit, w.Gate = filled(p.SensorLimit, s.Sensors, math.Inf(1)), filled(nil, s.Sensors, math.MaxFloat64)
	for j := range s.Sensors {
		w.Limit[j] = min(w.Limit[j], check.MaxEntry)
		if p.Filter != nil {
			w.Gate[j] = min(w.Gate[j], gate*p.Filter.InnovationSD[j])
		}
	}
	if p.Filter != nil {
		w.Blocks[0].Gain, w.Blocks[1].Gain = p.Filter.Deviation, p.Filter.Mean
	}
	if p.Target != nil {
		w.Blocks[0].Target, w.Blocks[1].Target = p.Target.Deviation, p.Target.Mean
	}
	for i, parts := range [2][2]*mat.Dense{{p.K1, p.LastInput.K1}, {p.MeanGain(), p.LastInput.L1}} {
		w.Gains[i] = dense.Beside(inputs, s.Fed(), states, parts[0], parts[1])
	}
	w.Safe = slices.Clone(w.URest)
	p.Clamp(w.Safe)
	if w.Stray == 0 {
		w.Stray = math.Inf(1)
		if p.limited() && check.Largest(plant.ABar, plant.B1Bar, plant.B2Bar, p.BiasBar) == 0 {
			w.Stray = defaultStray
		}
	}
	w.Coast, w.Plan = p.coastSteps(), p.plan(w)
	return w
}

// filled copies v, or repeats a value if v is nil.
func filled(v []float64, length int, value float64) []float64 {
	if v == nil {
		return slices.Repeat([]float64{value}, length)
	}
	return slices.Clone(v)
}

func (p *Policy) coastSteps() int {
	steps := 0.0
	switch {
	case p.Coast != nil:
		steps = *p.Coast / cmp.Or(p.Dt, 1)
	case p.HasMemory() && p.Dt > 0:
		steps = max(defaultCoastSteps, defaultCoastSeconds/p.Dt)
	case p.HasMemory():
		steps = defaultCoastSteps
	}
	whole, _ := observer.SplitDelay(min(steps, math.MaxInt32))
	return whole
}
