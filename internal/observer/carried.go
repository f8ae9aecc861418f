package observer

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/simd"
)

// A Carried is a law without delay, whose own term is kept with each estimate:
//
//	u = clamp(Own·[x; b] − shift),   shift = start + OnMean·(the mean of [x; b])
type Carried struct {
	Own, OnMean *mat.Dense
	Low, High   []float64
}

// A predictor moves estimates on by a step.
type predictor struct {
	own  *law.Map
	base []float64
	// fused also corrects them. It is nil if an estimate is too long, or there is not just one gain.
	fused *law.Filter
	// stepper is fused and then the shift. It is nil where a step needs more than those.
	stepper *law.Stepper
}

// A carrier is the part of an observer that applies a [Carried] law.
type carrier struct {
	shift *law.Shift // nil without one
	// begun is how many agents a Step has corrected, if it then stopped.
	begun int
	// closeFrom is the fewest agents for which closed pays.
	closeFrom int
	// free says that each input sent is the law's own value. A·x + B·u is then (A + B·Own)·x − B·shift,
	// which closed predicts without a product for each agent's input. onShift is −B.
	free    bool
	closed  predictor
	onShift *law.Map
}

// closingWork is the least number of products with the inputs that repays the one with the shift.
const closingWork = 256

func (o *Observer) newCarrier(by *Carried, gain *mat.Dense, gates []float64) carrier {
	c := carrier{shift: law.NewShift(dense.Product(by.OnMean, o.From), by.Low, by.High)}
	a, b := o.advance.parts[0], o.advance.parts[1]
	if o.open.fused != nil && o.limits == nil && o.advance.shared == nil {
		o.open.stepper = law.NewStepper(o.open.fused, c.shift, o.carriedAt)
	}
	c.closeFrom = 1 + simd.Parts(closingWork, o.Inputs*o.width)
	if o.open.stepper != nil && o.open.stepper.Fused() {
		c.closeFrom = math.MaxInt
		return c
	}
	closed, none := law.Trimmed(dense.Plus(a.Gain, 1, dense.Product(b.Gain, by.Own, o.From))), law.Part{Gain: b.Gain}
	c.closed = predictor{own: law.NewMap(law.NoSummary, closed, none), base: simd.Floats(o.width)}
	if o.open.fused != nil {
		c.closed.fused = law.NewFilter(c.closed.base, closed, none, gain, gates)
	}
	if o.open.stepper != nil {
		c.closed.stepper = law.NewStepper(c.closed.fused, c.shift, o.carriedAt)
	}
	c.onShift = law.NewMap(law.NoSummary, law.Whole(dense.Scaled(-1, b.Gain)))
	return c
}

// choosePredictor returns the cheaper one that holds for the inputs that were sent.
func (o *Observer) choosePredictor() *predictor {
	if o.agents >= o.closeFrom && o.free {
		return o.closeLoop()
	}
	return &o.open
}

func (o *Observer) closeLoop() *predictor {
	o.onShift.Apply(1, law.Same(o.closed.base), law.Same(o.open.base), law.Same(o.shift.Last()))
	return &o.closed
}

// CanShift reports whether there is a [Carried] law, and the last Correct has corrected every agent and found their mean on its way.
func (o *Observer) CanShift() bool { return o.shift != nil && o.total != nil }

// Shift sets u by the [Carried] law, and commits it. It needs CanShift. A Commit may replace it.
func (o *Observer) Shift(u, start []float64) law.Outcome {
	outcome := o.shift.Apply(o.agents, u, o.now.sent, o.now.estimates[o.carriedAt:], start, o.total)
	o.given, o.free = false, outcome == law.Free
	return outcome
}

// CanStep reports whether Step is worth a try.
func (o *Observer) CanStep() bool { return o.open.stepper != nil && o.allMeasured }

// Step is Correct and Shift for the agents of the last step, given the first entry of each operand, whose length its caller checks.
// Unless it is done, Correct must follow with the same readings.
func (o *Observer) Step(u, y, start *float64) (outcome law.Outcome, done bool) {
	result := o.choosePredictor().stepper.Step(o.agents, u, unsafe.SliceData(o.now.estimates), unsafe.SliceData(o.now.sent), y, start)
	if result < 0 {
		o.begun = o.agents + result
		return law.NotFinite, false
	}
	o.corrections++
	o.given, o.total, o.free = false, nil, law.Outcome(result) == law.Free
	o.IncludeAll()
	return law.Outcome(result), true
}
