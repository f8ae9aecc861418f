package export

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
)

// A run is what a header's self-test replays.
type run struct {
	Agents int
	steps  []testStep
}

type testStep struct {
	control.Reading
	reset  bool
	status []int
	u      []float64
	// For each input, reach is the size of the terms that sum to it, and doubt how far one iteration more or less moves it.
	reach, doubt []float64
}

const (
	// testAgents is the fewest among which one can be a stray.
	testAgents = 3
	// small and large are the sizes of errors, in units at which an input reaches its limit.
	small, large = 0.1, 10
	// toleranceDoubt is more than rounding changes a plan's residual by, as a share of it.
	toleranceDoubt = 1e-3
	// ownSize is the share of a state's own size that counts in the reach, since a state far from zero is rounded coarsely.
	ownSize = 0.02
)

// statusInC has the header's number for each status.
var statusInC = map[control.Status]int{control.OK: 0, control.Clamped: 1, control.Failsafe: 2, control.Coasting: 3, control.Stray: 4}

// newRun records a Fleet near its references, at the edge of its limits and far past them, on its own mean and on a given one.
func (d *design) newRun(p *control.Policy, o control.FleetOptions) (*run, error) {
	// The other fleets stop iterating a little sooner and later, as rounding may make a port do.
	tolerances := []float64{o.Tolerance}
	if d.Plan != nil {
		tolerances = append(tolerances, d.Plan.Tolerance*(1-toleranceDoubt), min(1, d.Plan.Tolerance*(1+toleranceDoubt)))
	}
	r := &recorder{design: d, random: rand.New(rand.NewPCG(1, 1))}
	for _, tolerance := range tolerances {
		o.Agents, o.Tolerance = testAgents, tolerance
		fleet, err := control.NewFleet(p, o)
		if err != nil {
			return nil, err
		}
		r.fleets = append(r.fleets, fleet)
	}
	// A phase lasts until its first input has acted, and the filter has seen that. One goes on, so that a slow filter has an effect.
	steps, lingering := d.Whole+4, 0
	if d.Memory {
		lingering = 20
	}
	phases := []phase{{small, false, steps + lingering}, {1, false, steps}, {large, false, steps}}
	if !d.refusesMean(o.Allow) {
		phases = append(phases, phase{small, true, steps}, phase{large, true, steps})
	}
	for _, each := range phases {
		if err := r.fly(each); err != nil {
			return nil, err
		}
	}
	if d.Plan == nil {
		return &run{testAgents, r.steps}, nil
	}
	// A plan shows in an input only if it leaves that within its limits, which on an unstable plant is rare. So one is sought.
	const mostTries = 30
	plain := *p
	plain.Planning = control.Planning{}
	var err error
	r.clamped, err = control.NewFleet(&plain, o)
	r.fleets = append(r.fleets, r.clamped)
	for try, kept := 0, len(r.steps); err == nil && try < mostTries && !r.planShown; try++ {
		r.steps = r.steps[:kept]
		err = r.fly(phase{float64(1 + try%4), false, 2 * steps})
	}
	return &run{testAgents, r.steps}, err
}

// A phase starts from a reset.
type phase struct {
	size  float64
	given bool // the mean
	steps int
}

func (r *recorder) fly(p phase) error {
	const badStep = 2
	for step := range p.steps {
		reading := r.reading(p.size, p.given, step == 0)
		if step == badStep && !p.given {
			reading.Y[0] = math.Inf(1)
		}
		if err := r.record(reading, step == 0); err != nil {
			return err
		}
	}
	return nil
}

type recorder struct {
	*design
	random *rand.Rand
	fleets []*control.Fleet
	steps  []testStep
	sent   [testAgents][]float64 // less u_ref, newest first
	// clamped does not plan. planShown says that a warm plan has moved an input away from it, and not to a limit.
	clamped   *control.Fleet
	planShown bool
}

// unit returns the error in a state at which some input first reaches a limit.
func (d *design) unit(state int) float64 {
	w, unit := d.law, math.Inf(1)
	for i, rest := range w.URest {
		room := max(w.High[i]-rest, rest-w.Low[i])
		if math.IsInf(room, 1) {
			room = math.Abs(min(w.High[i]-rest, rest-w.Low[i]))
		}
		if room == 0 || math.IsInf(room, 1) {
			room = max(1, math.Abs(rest))
		}
		unit = min(unit, room/max(math.Abs(w.Gains[0].At(i, state)), math.Abs(w.Gains[1].At(i, state))))
	}
	// A state that the gains all but ignore would otherwise drown the others in a sensor that mixes them.
	const ignored = 1e6
	if unit > ignored {
		return 1
	}
	return unit
}

// state returns a random state, some units from the setpoint. A large one may pass the state's own limits too.
func (r *recorder) state(size float64) []float64 {
	x := slices.Clone(r.law.XRest)
	for j := range x {
		unit := r.unit(j)
		if r.Plan != nil && size == large && slices.Contains(r.Plan.Limited, j) {
			channel := r.Inputs + slices.Index(r.Plan.Limited, j)
			unit = max(unit, min(r.Plan.High[channel]-x[j], x[j]-r.Plan.Low[channel]))
		}
		x[j] += size * unit * (2*r.random.Float64() - 1)
	}
	return x
}

// reading makes errors by moving the references, so that no sensor's limit or gate turns a reading away.
func (r *recorder) reading(size float64, given, first bool) (reading control.Reading) {
	for agent := range testAgents {
		reading.XRef = append(reading.XRef, r.state(size)...)
		y := r.sensed(r.state(small))
		if r.Filter && !first {
			// The gate is 1,000 standard deviations.
			const gateShare = 0.1
			floats.Sub(y, r.sensed(r.law.XRest))
			for j, expected := range r.sensed(r.predicted(agent)) {
				y[j] = expected + math.Copysign(min(math.Abs(y[j]), gateShare*r.law.Gate[j]), y[j])
			}
		}
		for j, limit := range r.law.Limit {
			const margin = 0.99 // so that rounding does not pass the limit
			reading.Y = append(reading.Y, min(max(y[j], -margin*limit), margin*limit))
		}
	}
	if given {
		reading.Mean, reading.XRef = r.state(small), slices.Repeat(reading.XRef[:r.States], testAgents)
	}
	// A float then holds each exactly.
	for _, v := range [][]float64{reading.Y, reading.XRef, reading.Mean} {
		for i := range v {
			v[i] = float64(float32(v[i]))
		}
	}
	return reading
}

func (r *recorder) sensed(x []float64) []float64 {
	if !r.Sensing {
		return slices.Clone(x)
	}
	return dense.Product(r.law.C, mat.NewDense(r.States, 1, x)).RawMatrix().Data
}

// predicted returns an agent's next state on the law's model.
func (r *recorder) predicted(agent int) []float64 {
	memories := mat.NewDense(testAgents, r.Estimated()+r.Remembered(), nil)
	mean := make([]float64, r.Estimated()+r.Remembered())
	for i, memory := range dense.Rows(memories) {
		if x, bias := r.fleets[0].Estimate(i); x != nil {
			copy(memory, slices.Concat(x, bias, r.sent[i]))
			floats.Sub(memory[:r.States], r.law.XRest)
		}
		floats.AddScaled(mean, 1.0/testAgents, memory)
	}
	deviation := floats.SubTo(memories.RawRowView(agent), memories.RawRowView(agent), mean)
	x, own, common := slices.Clone(r.law.XRest), r.law.Advance(0), r.law.Advance(1)
	for j := range x {
		x[j] += floats.Dot(own.RawRowView(j), deviation) + floats.Dot(common.RawRowView(j), mean)
	}
	return x
}

// record steps every fleet, and tells each that the first one's inputs were sent.
func (r *recorder) record(reading control.Reading, reset bool) error {
	s := testStep{Reading: reading, reset: reset, reach: make([]float64, r.Inputs), doubt: make([]float64, r.Inputs)}
	for i, fleet := range r.fleets {
		if reset {
			fleet.Reset()
		}
		u := make([]float64, testAgents*r.Inputs)
		if err := fleet.Step(u, reading); err != nil {
			return err
		}
		if i == 0 {
			s.u = u
		}
		for j, v := range s.u {
			input, change := j%r.Inputs, math.Abs(u[j]-v)
			if fleet != r.clamped {
				s.doubt[input] = max(s.doubt[input], change)
			} else if !reset && r.law.Low[input] < v && v < r.law.High[input] && change > small*math.Abs(v) {
				r.planShown = true
			}
		}
		if err := fleet.Sent(s.u); err != nil {
			return err
		}
	}
	for agent, status := range r.fleets[0].Status() {
		s.status = append(s.status, statusInC[status])
		if reset {
			r.sent[agent] = nil
		}
		r.sent[agent] = append(floats.SubTo(make([]float64, r.Inputs), s.u[agent*r.Inputs:][:r.Inputs], r.law.URest), r.sent[agent]...)
		r.addReach(&s, agent)
	}
	r.steps = append(r.steps, s)
	return nil
}

func (r *recorder) addReach(s *testStep, agent int) {
	x, _ := r.fleets[0].Estimate(agent)
	if !r.Memory {
		x = s.Y[agent*r.States:][:r.States]
	}
	for i := range s.reach {
		reach := math.Abs(s.u[agent*r.Inputs+i])
		for j, v := range x {
			gain := max(math.Abs(r.law.Gains[0].At(i, j)), math.Abs(r.law.Gains[1].At(i, j)))
			reach += gain * (math.Abs(v-s.XRef[agent*r.States+j]) + ownSize*math.Abs(v))
		}
		if check.IsFinite(reach) {
			s.reach[i] = max(s.reach[i], reach)
		}
	}
}

// literal returns the initialiser of the self-test's steps.
func (r *run) literal(f *formatter) string {
	const name = "the self-test"
	flag := map[bool]int{true: 1}
	var text strings.Builder
	for _, s := range r.steps {
		xbar, slack := "{0}", make([]float64, len(s.reach))
		if s.Mean != nil {
			xbar = f.vector(name, s.Mean)
		}
		for j := range slack {
			slack[j] = f.accuracy*s.reach[j] + 2*s.doubt[j]
		}
		fmt.Fprintf(&text, "%s{%d, %d, %s, %s", inMacro, flag[s.reset], flag[s.Mean != nil], integers(s.status), xbar)
		// C has no literal for infinity, but the fleet takes the largest number for it.
		for _, v := range [][]float64{s.XRef, capped(s.Y, f.largest), s.u, slack} {
			text.WriteString("," + inMacro + "    " + f.vector(name, v))
		}
		text.WriteString("},")
	}
	return "{" + text.String() + " \\\n}"
}
