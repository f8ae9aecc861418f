package lookahead

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/lookahead/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A Role is an agent's part in a step.
type Role uint8

const (
	Member   Role = iota // it is in the mean, and its plan moves the mean's
	Follower             // it plans for itself, about the plan of a mean that it is not in
	Absent               // its input is left as it is
)

// A Tick is what the law was given in one step.
type Tick struct {
	// A row is an agent's fed-back state, and then what it adds to Reference in some of the first channels.
	Rows []float64
	// Mean is the row about which the law was applied.
	Mean []float64
	// Reference is where the fed-back state should be, and then each channel's value there.
	Reference []float64
	Roles     []Role // nil makes all members
	// Expired, unless it is nil, is asked every few microseconds of work whether to stop.
	Expired func() bool
}

// An Outcome says how a step's inputs were found. Where several apply, it is the last of them.
type Outcome uint8

const (
	Free       Outcome = iota // no limit would bind, and the inputs are untouched
	Converged                 // every plan met the tolerance
	Unfinished                // some plan ran out of iterations or time
	Abandoned                 // some agent had no iteration, or overflowed, and keeps the clamped law
)

// A Planner holds a population's plans from step to step. It allocates only when it is made.
//
// An agent's iterate z is its plan, less a multiple of the limits' multipliers. With v the law's plan:
//
//	r = 2·clamp(z) − z − v      z += Relaxation·(W·r + Coupling·r̄ + v − clamp(z))
//
// Agents that no limit binds all have the same z − v, so one shared row stands for them.
type Planner struct {
	*Design
	set    simd.Set
	stride int // of a plan, with its padding
	screen screen
	// The matrices are transposed, to multiply rows.
	plan               [2]*fastmat.Matrix
	w, coupling        *fastmat.Matrix
	low, high, weight  []float64
	lowest, highest    []float64 // no limits
	zeros, spare, sum  []float64
	errors, r, product [tileRows + 1]*fastmat.Matrix // by height
	// center is the law's plan for an agent at the mean, and shared its iterate if it had no limits.
	// followed is the latter for the followers.
	center, shared, followed []float64
	sharing                  bool // shared is from the last step
	// drift is Coupling·r̄. travel is the length of its path in this step, which ages each agent's residual.
	drift  []float64
	travel float64

	bound       []boundAgent
	v, z, lastZ []float64 // by place in bound
	// place and lastPlace have, for each agent, one more than its place in bound, or zero.
	place, lastPlace []int32
	warm             bool // lastPlace has entries
	pending          []int

	iterations int
	work       int // multiplications since the clock was last read
	expired    bool
	skipped    bool // time ran out before some agent's plan was looked at
}

// A boundAgent has a plan of its own, as a limit may bind it.
type boundAgent struct {
	agent     int
	tolerance float64
	residual  float64 // the size of its last step, less the drift's travel until then
}

const (
	// tileRows is how many agents share one pass over a matrix.
	tileRows = 8
	// workPerCheck multiplications take a few microseconds, beside which reading a clock is cheap.
	workPerCheck = 1 << 16
	// untried is the residual before the first iteration: above any tolerance, but no overflow.
	untried = 1e300
)

// New returns a planner for up to so many agents.
func New(d *Design, agents int) *Planner {
	rows := d.Rows()
	stride, infinity := paddedLen(rows), math.Inf(1)
	p := &Planner{
		Design: d, set: simd.Active, stride: stride, screen: newScreen(d, agents),
		low: padded(rows, -infinity, d.Low), high: padded(rows, infinity, d.High), weight: padded(rows, 1, d.Weight),
		lowest: padded(stride, 0, []float64{-infinity}), highest: padded(stride, 0, []float64{infinity}),
		bound: make([]boundAgent, 0, agents), pending: make([]int, 0, agents), place: make([]int32, agents), lastPlace: make([]int32, agents),
	}
	for _, row := range []*[]float64{&p.zeros, &p.spare, &p.sum, &p.center, &p.shared, &p.followed, &p.drift} {
		*row = simd.Floats(stride)
	}
	for _, plans := range []*[]float64{&p.v, &p.z, &p.lastZ} {
		*plans = simd.Floats(agents * stride)
	}
	transposed := func(m *mat.Dense, depth int) *fastmat.Matrix {
		t := mat.NewDense(depth, stride, nil)
		t.Copy(m.T())
		return fastmat.From(t)
	}
	offsets := mat.NewDense(rows, d.Channels, nil)
	for row := range rows {
		offsets.Set(row, row%d.Channels, 1)
	}
	width := d.Fed + d.Channels
	for i, plan := range d.Plan {
		p.plan[i] = transposed(dense.Beside(rows, width, d.Fed, plan, offsets), width)
	}
	p.w = transposed(d.W, stride)
	if d.Coupling != nil {
		p.coupling = transposed(d.Coupling, stride)
	}
	for height := 1; height <= tileRows; height++ {
		p.errors[height], p.r[height], p.product[height] = fastmat.New(height, width), fastmat.New(height, stride), fastmat.New(height, stride)
	}
	return p
}

// Taken returns the iterations of the last step.
func (p *Planner) Taken() int { return p.iterations }

// Step takes the clamped law's inputs in u, and replaces those that planning changes.
func (p *Planner) Step(u []float64, t *Tick) Outcome {
	p.iterations = 0
	if !p.warm && p.screen.surelyFree(p.Design, t) {
		p.Reset()
		return Free
	}
	room := p.planMean(t)
	if p.screen.measure(t.Rows, t.Mean, len(t.Mean)-p.Fed, room) {
		p.Reset()
		return Free
	}
	p.bound, p.work, p.expired, p.skipped = p.bound[:0], workPerCheck, false, false
	outcome := p.solveMembers(u, t, room)
	if slices.Contains(t.Roles, Follower) {
		outcome = max(outcome, p.solveFollowers(u, t))
	}
	if p.skipped {
		outcome = Abandoned
	} else if p.expired || p.iterations == p.Iterations {
		outcome = max(outcome, Unfinished)
	}
	if len(p.bound) == 0 {
		p.Reset()
		return outcome
	}
	p.swapPlaces()
	p.z, p.lastZ, p.warm = p.lastZ, p.z, true
	return outcome
}

// planMean sets the centre, and returns its room.
func (p *Planner) planMean(t *Tick) float64 {
	mean := p.errors[1].Row(0)
	for l, reference := range t.Reference[:p.Fed] {
		mean[l] = t.Mean[l] - reference
	}
	copy(mean[p.Fed:], t.Reference[p.Fed:])
	for l := p.Fed; l < len(t.Mean); l++ {
		mean[l] += t.Mean[l]
	}
	p.product[1].Mul(p.errors[1], p.plan[1])
	return -p.excess(p.center, p.product[1].Row(0), p.zeros, p.screen.unit)
}

// excess sets v = a + b, and returns the most by which that passes a limit.
func (p *Planner) excess(v, a, b, weight []float64) float64 {
	return kernel.Excess(p.set, &v[0], &a[0], &b[0], &p.low[0], &p.high[0], &weight[0], p.stride)
}

func (p *Planner) row(plans []float64, place int) []float64 { return plans[place*p.stride:][:p.stride] }

func (t *Tick) role(agent int) Role {
	if t.Roles == nil {
		return Member
	}
	return t.Roles[agent]
}

func (t *Tick) agents() int { return len(t.Rows) / len(t.Mean) }
