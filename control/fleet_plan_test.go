package control_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

var exactly = control.Effort{Tolerance: 1e-11, Iterations: 1e6}

// carts have a place and a speed, with a limit on that and on their input. Their spacing matters most.
func carts(changes ...func(*game.Spec)) game.Spec {
	s := game.Spec{
		A: mat.NewDense(2, 2, []float64{1, 0.1, 0, 1}), B1: mat.NewDense(2, 1, []float64{0.005, 0.1}),
		Q: document.Diagonal([]float64{40, 1}), QBar: document.Diagonal([]float64{-30, 0}), R1: document.Diagonal([]float64{1}),
	}
	s.UMin, s.UMax, s.Stray = []float64{-1}, []float64{1.5}, math.Inf(1)
	s.Planning = control.Planning{Lookahead: 20, XMin: []float64{math.Inf(-1), -0.8}, XMax: []float64{math.Inf(1), 0.6}}
	for _, change := range changes {
		change(&s)
	}
	return s
}

func clamping(s *game.Spec)  { s.Planning = control.Planning{} }
func uncoupled(s *game.Spec) { s.QBar = nil }
func filtered(s *game.Spec)  { s.SensorCov, s.NoiseCov = s.Q, s.Q }
func loaded(s *game.Spec)    { s.Bias = document.Diagonal([]float64{0.1, 0.1}) }
func barred(s *game.Spec)    { s.ABar = mat.NewDense(2, 2, []float64{0, 0, 0, -0.02}) }

func delayed(steps float64) func(*game.Spec) { return func(s *game.Spec) { s.Delay = steps } }

func plannedFleet(s game.Spec, e control.Effort) *control.Fleet {
	policy := gametest.Must(game.Solve(gametest.Must(game.New(s)))).Policy
	return gametest.Must(control.NewFleet(policy, control.FleetOptions{Agents: 40, Effort: e}))
}

func inputsFor(t *testing.T, f *control.Fleet, r control.Reading) []float64 {
	t.Helper()
	u := make([]float64, len(r.Y)/2)
	if err := f.Step(u, r); err != nil {
		t.Fatal(err)
	}
	return u
}

// drive moves carts on by a step, under any loads.
func drive(x, u, loads []float64) {
	for i, input := range u {
		x[2*i], x[2*i+1] = x[2*i]+0.1*x[2*i+1]+0.005*input, x[2*i+1]+0.1*input
	}
	if loads != nil {
		floats.AddScaled(x, 0.1, loads)
	}
}

func TestAFreeStepIsThePlainLawsAndNoStepAllocates(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	small := func(n int) []float64 {
		v := make([]float64, n)
		for i := range v {
			v[i] = 0.002 * rng.NormFloat64()
		}
		return v
	}
	for i, keys := range [][]func(*game.Spec){{}, {filtered}, {loaded, barred}, {filtered, loaded, delayed(1.6)}} {
		for _, agents := range []int{1, 5, 40} {
			planned, plain := plannedFleet(carts(keys...), control.Effort{}), plannedFleet(carts(append(keys, clamping)...), control.Effort{})
			for step, r := range slices.Repeat([]control.Reading{{}, {XRef: small(2)}, {URef: small(agents)}, {Mean: small(2)}, {}}, 2) {
				r.Y = small(2 * agents)
				if step == 6 && agents > 1 {
					r.Y[0] = math.NaN()
				}
				got, want := inputsFor(t, planned, r), inputsFor(t, plain, r)
				if !slices.Equal(got, want) || planned.Plan() != control.Unplanned || !slices.Equal(planned.Status(), plain.Status()) {
					t.Fatalf("case %d, %d agents, step %d: %v, with the inputs %v and not %v", i, agents, step, planned.Plan(), got, want)
				}
			}
			u, r := make([]float64, agents), control.Reading{Y: small(2 * agents), XRef: floats.ScaleTo(small(2*agents), 2000, small(2*agents))}
			if allocations := testing.AllocsPerRun(2, func() { _ = planned.Step(u, r) }); allocations > 0 || planned.Plan() == control.Unplanned {
				t.Errorf("case %d, %d agents: %v allocations, in a step that is %v", i, agents, allocations, planned.Plan())
			}
		}
	}
}

func TestADelayOnlyPostponesThePlan(t *testing.T) {
	const delay = 3
	prompt, late := plannedFleet(carts(), exactly), plannedFleet(carts(delayed(delay)), exactly)
	start := []float64{3, 0, -2, 0, 0.5, 0}
	x, y, sent := slices.Clone(start), slices.Clone(start), slices.Repeat([][]float64{make([]float64, 3)}, delay)
	for step := range 30 {
		want := inputsFor(t, prompt, control.Reading{Y: x})
		sent = append(sent, inputsFor(t, late, control.Reading{Y: y}))
		if got := sent[step+delay]; !floats.EqualApprox(got, want, 1e-6) || late.Plan() != control.Converged {
			t.Fatalf("step %d is %v, with the inputs %v and not %v", step, late.Plan(), got, want)
		}
		drive(x, want, nil)
		drive(y, sent[step], nil)
	}
}

func TestASpeedLimitHoldsUnderAFilterAndAFractionalDelay(t *testing.T) {
	const fraction = 0.6
	f, x := plannedFleet(carts(filtered, delayed(fraction)), control.Effort{}), []float64{4, 0, -3, 0}
	last, slowest, fastest := make([]float64, 2), 0.0, 0.0
	for range 150 {
		u := inputsFor(t, f, control.Reading{Y: x})
		floats.Scale(fraction, last)
		floats.AddScaled(last, 1-fraction, u)
		drive(x, last, nil)
		last, slowest, fastest = u, min(slowest, x[1]), max(fastest, x[3])
	}
	if !(math.Abs(slowest+0.8) <= 0.1) || !(math.Abs(fastest-0.6) <= 0.1) || !(floats.Norm(x, 2) <= 0.01) {
		t.Errorf("the speeds reached %v and %v, and the carts end at %v", slowest, fastest, x)
	}
}

// A load moves each agent's rest point, and the limits stay where they are.
func TestAKnownLoadPlansAsItsRestPointDoes(t *testing.T) {
	loads := []float64{0.3, 0.2, -0.2, -0.4, 0.1, 0}
	for _, xRef := range [][]float64{{2, 0}, {2, 0, -3, 0, 1, 0}} {
		f, x := plannedFleet(carts(loaded), exactly), make([]float64, 6)
		for range 400 {
			drive(x, inputsFor(t, f, control.Reading{Y: x}), loads)
		}
		rest := control.Reading{Y: x}
		for i := range 3 {
			input := -loads[2*i+1]
			rest.XRef, rest.URef = append(rest.XRef, xRef[2*i%len(xRef)], -loads[2*i]-0.05*input), append(rest.URef, input)
		}
		known := plannedFleet(carts(), exactly)
		for step := range 20 {
			got, want := inputsFor(t, f, control.Reading{Y: x, XRef: xRef}), inputsFor(t, known, rest)
			if !floats.EqualApprox(got, want, 1e-5) || f.Plan() != control.Converged {
				t.Fatalf("step %d is %v, with the inputs %v and not %v", step, f.Plan(), got, want)
			}
			drive(x, got, loads)
		}
	}
}

func TestGivenTheMeanAnAgentPlansAlone(t *testing.T) {
	// The softness of a state's limit depends on both blocks.
	inputsOnly := func(s *game.Spec) { s.XMin, s.XMax = nil, nil }
	x := []float64{1.2, -1.7, -0.9, 1.6}
	got := inputsFor(t, plannedFleet(carts(inputsOnly), exactly), control.Reading{Y: x, Mean: []float64{0, 0}})
	want := inputsFor(t, plannedFleet(carts(inputsOnly, uncoupled), exactly), control.Reading{Y: x})
	law := inputsFor(t, plannedFleet(carts(uncoupled, clamping), exactly), control.Reading{Y: x})
	if !floats.EqualApprox(got, want, 1e-7) || floats.EqualApprox(got, law, 0.01) {
		t.Errorf("the inputs are %v, not %v; the law's are %v", got, want, law)
	}
}

func TestPlansOutlastABadRowANewOrderAndANewPolicy(t *testing.T) {
	// With one iteration a step, an input shows whether its plan has been kept.
	hurried, x := control.Effort{Iterations: 1}, []float64{0.8, -0.7, -0.5, 0.6}
	warm := func() *control.Fleet {
		f := plannedFleet(carts(), hurried)
		inputsFor(t, f, control.Reading{Y: x, IDs: []int64{7, 8}})
		return f
	}
	steady := control.Reading{Y: x, IDs: []int64{7, 8}}
	want, cold := inputsFor(t, warm(), steady), inputsFor(t, plannedFleet(carts(), hurried), steady)
	reordered := inputsFor(t, warm(), control.Reading{Y: slices.Concat(x[2:], x[:2]), IDs: []int64{8, 7}})
	slices.Reverse(reordered)
	adopter, reset, spoiled := plannedFleet(carts(), hurried), warm(), warm()
	if err := adopter.Adopt(warm()); err != nil {
		t.Fatal(err)
	}
	for name, got := range map[string][]float64{
		"in a new order": reordered, "after adoption": inputsFor(t, adopter, steady),
		"beside a bad row": inputsFor(t, spoiled, control.Reading{Y: append([]float64{math.NaN(), 0}, x...), IDs: []int64{1, 7, 8}})[1:],
	} {
		if !floats.EqualApprox(got, want, 1e-12) || floats.EqualApprox(got, cold, 1e-3) {
			t.Errorf("%s the inputs are %v, not %v", name, got, want)
		}
	}
	reset.Reset()
	if got := inputsFor(t, reset, steady); !slices.Equal(got, cold) || spoiled.Status()[0] != control.Failsafe {
		t.Errorf("after a reset the inputs are %v, not %v; the bad row is %v", got, cold, spoiled.Status()[0])
	}
}

func TestClampedMeansThatThePlannedInputIsAtALimit(t *testing.T) {
	f := plannedFleet(carts(uncoupled), exactly)
	// The first is at its speed limit, where the law would push as hard as it can.
	u := inputsFor(t, f, control.Reading{Y: []float64{-0.8, 0.6}})
	if !f.AllOK() || u[0] > 1 {
		t.Errorf("the input is %v, and its status %v", u, f.Status())
	}
	inputsFor(t, f, control.Reading{Y: []float64{-0.8, 0.6, -3, 0}})
	if want := []control.Status{control.OK, control.Clamped}; f.AllOK() || !slices.Equal(f.Status(), want) {
		t.Errorf("the statuses are %v, not %v", f.Status(), want)
	}
}
