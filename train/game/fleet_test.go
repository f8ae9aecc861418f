package game_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

const (
	carts  = "{A: [[1, 0.1], [0, 1]], B1: [0.005, 0.1], Q: [4, 1], Q_bar: [-3, 0], R1: 1, "
	sensed = carts + "C: [1, 0], sensor_cov: 1e-6, noise_cov: [0, 1e-4], "
	barred = "A_bar: [[0, 0], [-0.02, -0.05]], B1_bar: [0.0015, 0.03], "
)

// A world steps a population by the manual's equations, with gonum alone. Its matrices have a row for each agent.
type world struct {
	game.Spec
	x, load *mat.Dense
	sent    []*mat.Dense // newest first
}

func newWorld(g *game.Game, x *mat.Dense) *world { return &world{Spec: g.Discrete(), x: x} }

func (w *world) measure() []float64 {
	if w.C == nil {
		return mat.DenseCopyOf(w.x).RawMatrix().Data
	}
	return dense.Product(w.x, w.C.T()).RawMatrix().Data
}

func (w *world) step(u []float64) {
	agents, n := w.x.Dims()
	w.sent = slices.Insert(w.sent, 0, mat.NewDense(agents, len(u)/agents, slices.Clone(u)))
	average := mat.NewDense(agents, agents, slices.Repeat([]float64{1 / float64(agents)}, agents*agents))
	next := mat.NewDense(agents, n, nil)
	add := func(share float64, rows, own, bar *mat.Dense, rest []float64) {
		rows = mat.DenseCopyOf(rows)
		for _, row := range dense.Rows(rows) {
			if rest != nil {
				floats.Sub(row, rest)
			}
			floats.Scale(share, row)
		}
		next.Add(next, dense.Product(rows, own.T()))
		if bar != nil {
			next.Add(next, dense.Product(average, rows, bar.T()))
		}
	}
	add(1, w.x, w.A, w.ABar, w.XRef)
	whole, fraction := math.Modf(w.Delay)
	for age, share := range []float64{1 - fraction, fraction} {
		if at := int(whole) + age; at < len(w.sent) {
			add(share, w.sent[at], w.B1, w.B1Bar, w.URef)
		}
	}
	if w.load != nil {
		add(1, w.load, w.Bias, w.BiasBar, nil)
	}
	for _, row := range dense.Rows(next) {
		if w.XRef != nil {
			floats.Add(row, w.XRef)
		}
	}
	w.x = next
}

// fly runs the world under a fleet. Spoil may change each step's reading.
func (w *world) fly(t *testing.T, f *control.Fleet, steps int, spoil func(step int, r *control.Reading)) (u []float64) {
	t.Helper()
	agents, _ := w.x.Dims()
	_, _, inputs := f.Dims()
	u = make([]float64, agents*inputs)
	for step := range steps {
		r := control.Reading{Y: w.measure()}
		if spoil != nil {
			spoil(step, &r)
		}
		if err := f.Step(u, r); err != nil {
			t.Fatal(err)
		}
		w.step(u)
	}
	return u
}

func fleetOf(g *game.Game, agents int) *control.Fleet {
	// Going through the file shows that it holds all that the law needs.
	policy := Must(control.ParsePolicy("policy", Must(Must(game.Solve(g)).Policy.MarshalJSON())))
	return Must(control.NewFleet(policy, control.FleetOptions{Agents: agents}))
}

func TestALoneAgentMatchesTheTextbook(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	const n, delay = 4, 3
	s := Recipe{States: n, Inputs1: 2, Radius: 1.05, Gamma: 1}.Random(random).Spec()
	s.ABar, s.B1Bar, s.C, s.Delay = nil, nil, Normal(random, 2, n, 1), delay
	s.SensorCov, s.NoiseCov, s.NoiseCovCommon = Positive(random, 2, 0.1), Positive(random, n, 0.1), Positive(random, n, 0.1)
	g := Must(game.New(s))
	f, gain := fleetOf(g, 1), Must(game.Solve(g)).Policy.L1

	// The time-varying filter, run until it is steady.
	p, m := dense.Identity(n), new(mat.Dense)
	for range 2000 {
		var innovation, inverse mat.Dense
		innovation.Add(dense.Product(s.C, p, s.C.T()), s.SensorCov)
		_ = inverse.Inverse(&innovation)
		m = dense.Product(p, s.C.T(), &inverse)
		p.Sub(p, dense.Product(m, s.C, p))
		p = dense.Product(s.A, p, s.A.T())
		p.Add(p, s.NoiseCov)
		p.Add(p, s.NoiseCovCommon)
		p.Add(p, mat.DenseCopyOf(p.T()))
		p.Scale(0.5, p)
	}
	next := func(x, u *mat.Dense) *mat.Dense {
		x = dense.Product(s.A, x)
		x.Add(x, dense.Product(s.B1, u))
		return x
	}
	y := Normal(random, 2, 1, 1)
	x, queue := dense.Product(dense.PseudoInverse(s.C), y), slices.Repeat([]*mat.Dense{mat.NewDense(2, 1, nil)}, delay)
	for step := range 40 {
		var innovation mat.Dense
		innovation.Sub(y, dense.Product(s.C, x))
		x.Add(x, dense.Product(m, &innovation))
		ahead := x
		for _, u := range queue {
			ahead = next(ahead, u)
		}
		want, got := dense.Product(gain, ahead), mat.NewDense(2, 1, nil)
		want.Scale(-1, want)
		if err := f.Step(got.RawMatrix().Data, control.Reading{Y: y.RawMatrix().Data}); err != nil {
			t.Fatal(err)
		}
		if estimate, _ := f.Estimate(0); !(Distance(got, want) <= 1e-11 && Distance(mat.NewDense(n, 1, estimate), x) <= 1e-11) {
			t.Fatalf("step %d: the input is off by %.2g", step, Distance(got, want))
		}
		queue = append(queue, want)
		x, queue, y = next(x, queue[0]), queue[1:], Normal(random, 2, 1, 1)
	}
}

func TestASteadyLoadLeavesNoOffset(t *testing.T) {
	const load = "bias: [0.005, 0.1], x_ref: [7, 0], u_ref: 2, "
	for _, text := range []string{
		carts + load, carts + load + barred, carts + load + "delay: 2.5, ", carts + load + "noise_cov: 1e-3, ",
		sensed + load, sensed + load + barred + "delay: 3, ", sensed + load + barred + "delay: 0.6, bias_cov: 1e-4, ",
		carts + load + "C: [1, 0], sensor_cov: 1e-4, ",
	} {
		g := Parse(text + "}")
		w, f := newWorld(g, mat.NewDense(3, 2, []float64{7, 0, 7.1, 0, 6.9, 0})), fleetOf(g, 3)
		w.load = mat.NewDense(3, 1, []float64{0.1, 0.2, -0.05})
		w.fly(t, f, 25, nil)
		if _, bias := f.Estimate(1); !(bias[0] > 0.1 && bias[0] < 0.3) {
			t.Errorf("%s: after about two time constants the bias of 0.2 is put at %v", text, bias)
		}
		w.fly(t, f, 1500, nil)
		if want := mat.NewDense(3, 2, []float64{7, 0, 7, 0, 7, 0}); !(Distance(w.x, want) <= 1e-9) {
			t.Errorf("%s: the states settle at %v", text, w.x.RawMatrix().Data)
		}
	}
}

func TestAnUnmatchedLoadGetsTheCheapestRestPoint(t *testing.T) {
	// The second state is a tilt, which the input sets and which must lean into the wind.
	g := Parse("{A: [[1, 0.1], [0, 0.5]], B: [0, 0.5], Q: [1, 1], R: 1, bias: [0.1, 0]}")
	w := newWorld(g, mat.NewDense(1, 2, nil))
	w.load = game.Diag(0.3)
	if u := w.fly(t, fleetOf(g, 1), 1000, nil); !(Distance(w.x, mat.NewDense(1, 2, []float64{0, -0.3})) <= 1e-9) {
		t.Errorf("the state settles at %v, under %v", w.x.RawMatrix().Data, u)
	}
}

func TestALongSaturationCausesNoWindUp(t *testing.T) {
	g := Parse("{A: 0.9, B: 0.1, Q: 1, R: 0.1, bias: 0.1, u_min: -1, u_max: 1}")
	undershoot := func(steps int) (least float64) {
		w, f := newWorld(g, game.Diag(0)), fleetOf(g, 1)
		w.load = game.Diag(3)
		w.fly(t, f, steps, nil)
		if _, bias := f.Estimate(0); !(math.Abs(bias[0]-3) <= 1e-6) || f.Status()[0] != control.Clamped {
			t.Errorf("a load of 3 is put at %v, with the status %v", bias, f.Status())
		}
		w.load = game.Diag(0.5)
		w.fly(t, f, 100, func(int, *control.Reading) { least = min(least, w.x.At(0, 0)) })
		if !(math.Abs(w.x.At(0, 0)) <= 1e-6) {
			t.Errorf("100 steps after the load eased, the state is %v", w.x.At(0, 0))
		}
		return least
	}
	if brief, long := undershoot(200), undershoot(20000); !(math.Abs(brief-long) <= 1e-6) {
		t.Errorf("the undershoot is %v after a brief saturation, and %v after a long one", brief, long)
	}
}

func TestOneBadAgentCostsOnlyItself(t *testing.T) {
	const limits = "u_min: -2, u_max: 2, "
	for _, text := range []string{carts + limits, sensed + limits, sensed + limits + "bias: [0.005, 0.1], delay: 1.5, ", carts + limits + "bias: [0.1, 0], "} {
		for _, agents := range []int{6, 100} {
			for name, bad := range map[string]func(step int) float64{
				"NaN": func(int) float64 { return math.NaN() }, "65535": func(int) float64 { return 65535 }, "1e308": func(int) float64 { return 1e308 },
				"falling": func(step int) float64 { return -0.05 * float64((step+8)*(step+8)) },
			} {
				g := Parse(text + "}")
				start := Normal(rand.New(rand.NewPCG(2, 2)), agents, 2, 0.1)
				f := fleetOf(g, agents)
				sensors, _, _ := f.Dims()
				with, without := newWorld(g, start), newWorld(g, mat.DenseCopyOf(start.Slice(1, agents, 0, 2)))
				with.fly(t, f, 30, func(step int, r *control.Reading) { r.Y[0] = bad(step) })
				without.fly(t, fleetOf(g, agents), 30, nil)
				if off := Distance(mat.DenseCopyOf(with.x.Slice(1, agents, 0, 2)), without.x); !(off <= 1e-6) || f.Status()[0] < control.Coasting || slices.Max(f.Status()[1:]) != control.OK {
					t.Errorf("%s, %d agents, %d sensors, %s: the others are %.2g off, with the statuses %v", text, agents, sensors, name, off, f.Status()[:6])
				}
			}
		}
	}
}

func TestCoastingEndsInTheSafeOutputOrARestart(t *testing.T) {
	g := Parse(sensed + "dt: 0.1, coast: 0.3, u_ref: 0.5}")
	f, u := fleetOf(g, 1), []float64{0}
	var got []string
	for _, y := range []float64{math.NaN(), 1, math.NaN(), 1, math.Inf(1), math.NaN(), 900, math.NaN(), 1, 900, 900, 900, 900} {
		refusal := f.Check(control.Reading{Y: []float64{y}})
		if err := f.Step(u, control.Reading{Y: []float64{y}}); err != nil {
			t.Fatal(err)
		}
		status := f.Status()[0]
		if failed := status == control.Failsafe; failed != (u[0] == 0.5) || failed != errors.Is(refusal, control.ErrNoGoodRow) {
			t.Errorf("the status is %v, the input %v, and the check gave %v", status, u, refusal)
		}
		got = append(got, status.String())
	}
	const want = "failsafe ok coasting ok coasting coasting coasting failsafe ok coasting coasting coasting ok"
	if x, _ := f.Estimate(0); strings.Join(got, " ") != want || x[0] != 900 {
		t.Errorf("got %v, and the estimate %v", got, x)
	}
}

func TestAnAgentThatStartsAtSpeedIsHeard(t *testing.T) {
	// The first speed passes the gate at once. Under a slow filter the second does so only later, and is restarted once.
	for _, c := range []struct {
		keys     string
		speed    float64
		coasting int
	}{{"noise_cov: 1e-6", 100, 0}, {"noise_cov: 1e-14", 3, 5}} {
		g := Parse("{A: [[1, 0.1], [0, 1]], B: [0.005, 0.1], Q: 1e-4, R: 1, C: [1, 0], sensor_cov: 1e-6, " + c.keys + "}")
		w, f, coasting := newWorld(g, mat.NewDense(1, 2, []float64{0, c.speed})), fleetOf(g, 1), 0
		for range 8000 {
			w.fly(t, f, 1, nil)
			if f.Status()[0] == control.Coasting {
				coasting++
			}
		}
		if coasting != c.coasting || !(mat.Norm(w.x, 2) < 1e-3) {
			t.Errorf("%s: it coasted for %d steps, and ends at %v", c.keys, coasting, w.x.RawRowView(0))
		}
	}
}

func TestABlackoutDoesNotKickTheEstimate(t *testing.T) {
	// A push during the blackout moves the cart by about 200 standard deviations of an innovation.
	g := Parse(sensed + "bias: [0.005, 0.1], coast: 100}")
	w, f := newWorld(g, mat.NewDense(1, 2, nil)), fleetOf(g, 1)
	w.fly(t, f, 5, nil)
	w.x.Set(0, 1, 0.1)
	w.fly(t, f, 50, func(_ int, r *control.Reading) { r.Y[0] = math.NaN() })
	position := w.x.At(0, 0)
	w.fly(t, f, 1, nil)
	x, bias := f.Estimate(0)
	if f.Status()[0] != control.OK || !(math.Abs(x[0]-position) <= 0.01) || !(math.Abs(x[1]-0.1) <= 0.1) || !(math.Abs(bias[0]) <= 0.1) {
		t.Errorf("at %v with a speed of 0.1 and no load, the cart is put at %v and %v, and is %v", position, x, bias, f.Status())
	}
	w.fly(t, f, 500, nil)
	if !(mat.Norm(w.x, 2) <= 1e-9) {
		t.Errorf("the state settles at %v", w.x.RawRowView(0))
	}
}

func TestIDsCarryTheMemory(t *testing.T) {
	g := Parse(sensed + barred + "bias: [0.005, 0.1], delay: 2}")
	random := rand.New(rand.NewPCG(3, 3))
	plain, shuffled := fleetOf(g, 5), fleetOf(g, 5)
	want, got := make([]float64, 4), make([]float64, 4)
	for range 30 {
		y := Normal(random, 4, 1, 0.01).RawMatrix().Data
		r := control.Reading{}
		order := random.Perm(4)
		for _, agent := range order {
			r.Y, r.IDs = append(r.Y, y[agent]), append(r.IDs, int64(100-7*agent))
		}
		if err := errors.Join(plain.Step(want, control.Reading{Y: y}), shuffled.Step(got, r)); err != nil {
			t.Fatal(err)
		}
		for row, agent := range order {
			if !(math.Abs(got[row]-want[agent]) <= 1e-12) {
				t.Fatalf("got %v in the order %v, want %v", got, order, want)
			}
		}
	}
	if err := shuffled.Step(got[:2], control.Reading{Y: []float64{0, 0}, IDs: []int64{4, 4}}); !errors.Is(err, control.ErrRepeatedID) {
		t.Errorf("got %v", err)
	}
	_ = shuffled.Step(got[:2], control.Reading{Y: []float64{50, 0}, IDs: []int64{1, 100}})
	if x, bias := shuffled.Estimate(0); !slices.Equal(x, []float64{50, 0}) || bias[0] != 0 || !shuffled.AllOK() {
		t.Errorf("one that joins starts at %v and %v", x, bias)
	}
	if x, _ := shuffled.Estimate(1); !(math.Abs(x[0]) <= 0.1) {
		t.Errorf("its neighbour is now put at %v", x)
	}
}

func TestEachAgentFollowsItsOwnReference(t *testing.T) {
	for _, text := range []string{carts, sensed + "delay: 1.3, ", sensed + "bias: [0.005, 0.1], delay: 2, "} {
		g := Parse(text + "}")
		w, f := newWorld(g, mat.NewDense(2, 2, nil)), fleetOf(g, 2)
		// Under a steady push each speeds up, and the references are for the step at which the input acts.
		at := func(step float64) []float64 {
			return []float64{1 + 0.0005*step*step, 0.01 * step, -0.001 * step * step, -0.02 * step}
		}
		whole, fraction := math.Modf(w.Delay)
		w.fly(t, f, 300, func(step int, r *control.Reading) { r.XRef, r.URef = at(float64(step)+whole), []float64{0.1, -0.2} })
		if off := Distance(w.x, mat.NewDense(2, 2, at(300))); !(off <= 1e-9) {
			t.Errorf("%s: with a fraction of %v, the states are %.2g off", text, fraction, off)
		}
	}
}

func TestVehiclesGivenTheMeanActAsTheFleetDoes(t *testing.T) {
	g := Parse(carts + barred + "delay: 2.4, x_ref: [3, 0]}")
	w, whole := newWorld(g, Normal(rand.New(rand.NewPCG(4, 4)), 3, 2, 1)), fleetOf(g, 3)
	vehicles := []*control.Fleet{fleetOf(g, 1), fleetOf(g, 1), fleetOf(g, 1)}
	for range 20 {
		y, got := w.measure(), make([]float64, 3)
		for i, f := range vehicles {
			_ = f.Step(got[i:i+1], control.Reading{Y: y[2*i:][:2], Mean: []float64{(y[0] + y[2] + y[4]) / 3, (y[1] + y[3] + y[5]) / 3}})
		}
		if want := w.fly(t, whole, 1, nil); !floats.EqualApprox(got, want, 1e-11) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestAChangeOfPolicyCausesNoBump(t *testing.T) {
	old := Parse(sensed + "bias: [0.005, 0.1], delay: 2, u_ref: 1}")
	w, f := newWorld(old, mat.NewDense(2, 2, nil)), fleetOf(old, 2)
	w.load = mat.NewDense(2, 1, []float64{-0.3, -0.4})
	before := w.fly(t, f, 1000, nil)
	// The new model has taken most of the load into u_ref, and counts it in other units.
	next := fleetOf(Parse(strings.Replace(sensed, "R1: 1", "R1: 0.1", 1)+"bias: [0.05, 1], delay: 2, u_ref: 1.35}"), 2)
	if err := next.Adopt(f); err != nil {
		t.Fatal(err)
	}
	for range 10 {
		if after := w.fly(t, next, 1, nil); !floats.EqualApprox(after, before, 1e-9) {
			t.Fatalf("the inputs went from %v to %v", before, after)
		}
	}
}

func TestWhatWasSentIsWhatCounts(t *testing.T) {
	g := Parse(sensed + "delay: 1}")
	w, f, u := newWorld(g, mat.NewDense(1, 2, nil)), fleetOf(g, 1), []float64{0}
	random := rand.New(rand.NewPCG(5, 5))
	for step := range 50 {
		if step%7 == 6 {
			f.Hold()
		} else {
			_ = f.Step(u, control.Reading{Y: w.measure()})
			u[0] += random.NormFloat64()
			_ = f.Sent(u)
		}
		if x, _ := f.Estimate(0); !floats.EqualApprox(x, w.x.RawRowView(0), 1e-12) {
			t.Fatalf("step %d: the estimate is %v, but the state %v", step, x, w.x.RawRowView(0))
		}
		w.step(u)
	}
}

func TestNoDelayGivesAnUnstableLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	for trial := range 200 {
		n := 1 + random.IntN(5)
		s := Recipe{States: n, Inputs1: 1 + random.IntN(2), Radius: 0.8 + 0.5*random.Float64(), Gamma: 1}.Random(random).Spec()
		s.Delay = 3 * random.Float64()
		if trial%2 == 0 {
			s.C, s.SensorCov, s.NoiseCov = Normal(random, 2, n, 1), game.Diag(1, 1), dense.Identity(n)
		}
		g := Must(game.New(s))
		solution := Must(game.Solve(g))
		deviation, mean, _ := solution.Policy.SpectralRadii()
		// A pole at zero, repeated for each step of delay, is computed far from it.
		if radius := float64(Must(game.LoopStability(g, solution.Policy)).SpectralRadius); !(radius < 1) || !(math.Abs(max(radius, 0.2)-max(deviation, mean, 0.2)) <= 1e-3) || !solution.Certificate().Saddle {
			t.Errorf("trial %d: the whole loop's radius is %v, and its parts' %v and %v", trial, radius, deviation, mean)
		}
		w := newWorld(g, Normal(random, 3, n, 1))
		w.fly(t, fleetOf(g, 3), int(40/(1-max(deviation, mean))), nil)
		if !(mat.Norm(w.x, 2) <= 1e-6) {
			t.Errorf("trial %d: the states end at %v", trial, mat.Norm(w.x, 2))
		}
	}
}

func TestMarginsOfAScalarLoop(t *testing.T) {
	// x′ = 1.2x − 0.7gx is stable for g from 2/7 to 22/7. Under a fractional
	// delay f it has z² − (1.2 − 0.7(1 − f))z + 0.7f, and the same form from one step on.
	policy := &control.Policy{K1: game.Diag(0.7), L1: game.Diag(0.7)}
	got := Must(game.Margins(Parse("{A: 1.2, B: 1, Q: 1, R: 1}"), policy))
	if !got.Stable || !floats.EqualApprox([]float64{float64(got.SpectralRadius), float64(got.GainLow), float64(got.GainHigh)}, []float64{0.5, 2.0 / 7, 22.0 / 7}, 1e-3) {
		t.Errorf("got %+v", got)
	}
	f := float64(got.Delay) - 1
	if edge := dense.Radius(mat.NewDense(3, 3, []float64{1.2, -0.7 * (1 - f), -0.7 * f, 1, 0, 0, 0, 1, 0})); !(math.Abs(edge-1) <= 1e-3) {
		t.Errorf("at the delay margin of %v the radius is %v", got.Delay, edge)
	}
	if late := Must(game.Margins(Parse("{A: 1.2, B: 1, Q: 1, R: 1, delay: 3}"), policy)); late.Stable || !math.IsNaN(float64(late.Delay)) {
		t.Errorf("with three steps of delay, got %+v", late)
	}
	free := Parse("{A: [[1, 0.1], [0, 1]], B: [0, 0.1], Q: [0, 1], R: 1, delay: 1.5, sensor_cov: 1, noise_cov: 1}")
	if got := Must(game.Margins(free, Must(game.Solve(free)).Policy)); !got.Stable || !(got.GainHigh > 2) {
		t.Errorf("with a free mode, got %+v", got)
	}
}

func TestWhatTheSensorsCannotDoIsNamed(t *testing.T) {
	for text, says := range map[string]string{
		carts + "C: [0, 1], sensor_cov: 1, noise_cov: 1}":                                        "cannot see state 1",
		"{A: [[0.5, 0], [0, 2]], B: [1, 1], Q: 1, R: 1, C: [1, 0], sensor_cov: 1, noise_cov: 1}": "cannot see state 2",
		sensed + "bias: [[0.1, 0], [0, 0.1]]}":                                                   "cannot tell bias 1 from state 2",
		carts + "bias: [[0, 0], [0.1, 0.2]]}":                                                    "cannot tell bias 1 from bias 2",
		carts + "sensor_cov: 1}":                                                                 "no noise to drive state 1",
		carts + "sensor_cov: 1, noise_cov: [1, 0]}":                                              "no noise to drive state 2",
		sensed + "bias: [0, 1], bias_cov: 0}":                                                    "no noise to drive bias 1",
		"{A: [[1, 0], [0, 0.5]], B: [0, 1], Q: [0, 1], R: 1, bias: [1, 0]}":                      "bias 1 leaves no rest point: it pushes state 1",
	} {
		if _, err := game.Solve(Parse(text)); !errors.Is(err, game.ErrNoSolution) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", text, err, says)
		}
	}
	for text, says := range map[string]string{
		"C: [1, 0]": "needs sensor_cov", "sensor_cov: -1": "sensor_cov is not positive", "sensor_limit: 0": "sensor_limit",
		"delay: 5000": "counts steps", "stray: 5": "needs u_min or u_max", "bias_cov: 1": "but bias is not", "C: [1, 0], sensor_cov: [1, 1]": "sensor_cov",
	} {
		if _, err := game.Parse("game", []byte(carts+text+"}")); !errors.Is(err, game.ErrInput) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", text, err, says)
		}
	}
	for _, key := range []string{"sensor_cov", "delay", "coast", "sensor_limit"} {
		if _, err := control.NewController(Must(game.Solve(Parse(carts + "noise_cov: 1, " + key + ": 2}"))).Policy); err == nil || !strings.HasPrefix(err.Error(), key) {
			t.Errorf("a Controller with %s: got %v", key, err)
		}
	}
}

func TestAFleetStepAllocatesNothing(t *testing.T) {
	for _, text := range []string{carts, sensed + "bias: [0.005, 0.1], delay: 1.5, ", sensed + barred} {
		f, u := fleetOf(Parse(text+"u_min: -1, u_max: 1}"), 9), make([]float64, 9)
		sensors, _, _ := f.Dims()
		r := control.Reading{Y: make([]float64, 9*sensors), IDs: []int64{1, 2, 3, 4, 5, 6, 7, 8, 9}, URef: make([]float64, 9)}
		r.Y[0], r.Y[4] = math.NaN(), 1000
		if count := testing.AllocsPerRun(20, func() {
			r.IDs[8]++
			if f.Check(r) != nil || f.Step(u, r) != nil || f.Sent(u) != nil || f.Status()[0] != control.Failsafe {
				t.Error("the step failed")
			}
			f.Hold()
		}); count > 0 {
			t.Errorf("%s: a step allocates %v times", text, count)
		}
	}
}
