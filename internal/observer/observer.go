package observer

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/simd"
)

// An Observer holds a row of memory for each agent. It allocates only when it is made.
//
// A step is Correct, and then either Shift, or Aim or a map of the [Observer.Rows] followed by Commit.
// Step does the first two at once, where it can.
type Observer struct {
	Sizes
	Rules
	model Model
	// An agent's estimate is kept in these coordinates, in a row of this width, with what it carries from carriedAt on.
	coordinates
	width, carriedAt int
	advance, aim     packedAffine
	meanAim          *Affine
	// enter and leave change a row into and out of the coordinates.
	enter, leave *law.Map
	corrector
	carrier
	inverse, biasInverse *mat.Dense // of C, and of the bias's columns

	agents     int
	now, spare memory
	// outside marks the agents that are left out of the means.
	outside []bool
	// allMeasured and noneOutside spare a step the look at each agent's flags.
	allMeasured, noneOutside bool
	aims                     []float64
	// mean is w̄. If given, its state came from the caller, and its inputs are what the mean's law would have sent.
	mean                  []float64
	given                 bool
	ofEstimates, ofSent   *law.Averager
	unlimited             *law.Limits // of an input
	zeros, scratch, other []float64   // each as long as any row
}

// memory has a row for each agent.
type memory struct {
	estimates, sent []float64
	knowledge       []Knowledge
	missed          []int   // steps since the last good reading
	settled         []int64 // the last correction at which its gate is wider
}

// New returns an observer for up to capacity agents. carried may be nil.
func New(m Model, rules Rules, carried *Carried, capacity int) *Observer {
	s, rest, outputs := m.Sizes(), m.Rest(), m.Sensing()
	o := &Observer{Sizes: s, Rules: rules, model: m, mean: rest, outside: make([]bool, capacity), noneOutside: true}
	if carried != nil {
		outputs = dense.FromRows(append(dense.Rows(outputs), dense.Rows(carried.Own)...))
	}
	o.coordinates = newCoordinates(outputs, s.Sensors, typicalSizes(m.Blocks[0].Gain, rules.Gate, s.Estimated()))
	o.width, o.carriedAt = o.coordinates.width(), o.To.RawMatrix().Rows-(outputs.RawMatrix().Rows-s.Sensors)
	o.enter, o.leave = law.NewMap(law.NoSummary, law.Whole(o.To)), law.NewMap(law.NoSummary, law.Trimmed(o.From))
	o.advance = o.pack(o.To, NewAffine(m.Advance(0), m.Advance(1), rest, rest[:s.Estimated()]))
	o.meanAim = NewAffine(m.Aim(1), m.Aim(1), rest, m.RestAim())
	o.aim = o.pack(dense.Identity(s.Aimed()), NewAffine(m.Aim(0), m.Aim(1), rest, m.RestAim()))
	if m.C != nil {
		o.inverse = dense.PseudoInverse(m.C)
	}
	gain, gates := o.gainAndGates()
	o.corrector = o.newCorrector(gain, gates, capacity)
	if carried != nil {
		o.carrier = o.newCarrier(carried, gain, gates)
	}
	for _, rows := range []*memory{&o.now, &o.spare} {
		*rows = memory{simd.Floats(capacity * o.width), simd.Floats(capacity * s.Remembered()), make([]Knowledge, capacity), make([]int, capacity), make([]int64, capacity)}
	}
	o.aims = simd.Floats(capacity*s.Aimed() + simd.WideLen)
	o.ofEstimates, o.ofSent, o.unlimited = law.NewAverager(o.width), law.NewAverager(s.Remembered()), law.NewLimits(s.Inputs, nil, nil)
	longest := o.width + s.Remembered()
	o.zeros, o.scratch, o.other = simd.Floats(longest), simd.Floats(longest), simd.Floats(longest)
	if s.Biases > 0 {
		o.biasInverse = dense.PseudoInverse(m.Blocks[0].Bias)
	}
	return o
}

// Footprint bounds the bytes that an observer keeps for each agent.
func (s Sizes) Footprint() int {
	return 8 * (2*(law.Padded(s.Inputs+s.Sensors+s.Estimated())+s.Remembered()+3) + s.Sensors + s.Aimed())
}

// Parts turns a gain on the memory w into gains on the two [Observer.Rows].
func (o *Observer) Parts(gain *mat.Dense) []law.Part {
	rows, _ := gain.Dims()
	return []law.Part{
		law.Trimmed(dense.Product(dense.Part(gain, 0, 0, rows, o.Estimated()), o.From)),
		law.Trimmed(dense.Part(gain, 0, o.Estimated(), rows, o.Remembered())),
	}
}

// Rows returns the agents' estimates, in o's own coordinates, and the inputs that they were sent.
func (o *Observer) Rows() (estimates, sent law.Rows) { return o.rowsFrom(0) }

func (o *Observer) rowsFrom(agent int) (estimates, sent law.Rows) {
	remembered := len(o.mean) - o.Estimated()
	return law.Each(o.now.estimates[agent*o.width:], o.width), law.Each(o.now.sent[agent*remembered:], remembered)
}

func (o *Observer) estimate(agent int) []float64 { return law.Row(o.now.estimates, agent, o.width) }

func (o *Observer) sent(agent int) []float64 { return law.Row(o.now.sent, agent, o.Remembered()) }

// convert applies enter or leave to one row.
func (o *Observer) convert(by *law.Map, dst, from []float64) {
	by.Apply(1, law.Same(dst), law.Same(o.zeros), law.Same(from))
}

// Estimate returns an agent's [x; b], which holds until the next step. It has no meaning for one that is lost.
func (o *Observer) Estimate(agent int) []float64 {
	x := law.Row(o.spare.estimates, agent, o.width)
	o.convert(o.leave, x, o.estimate(agent))
	return x[:o.Estimated()]
}

// Reset forgets every agent.
func (o *Observer) Reset() { o.agents, o.given = 0, false }
