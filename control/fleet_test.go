package control

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// The tests of a fleet on solved games are in train/game.

func TestAPlainPolicyKeepsItsInputs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, agents := range []int{1, 2, 7, 100} {
		p := randomPolicy(random, 5, 3)
		p.Plant = nil
		f, c := must(NewFleet(p, FleetOptions{Agents: agents})), must(NewController(p))
		for step := range 20 {
			r := Reading{Y: normals(random, 5*agents)}
			if step%3 == 1 {
				r.XRef, r.URef = normals(random, 5), normals(random, 3)
			}
			got, want := make([]float64, 3*agents), make([]float64, 3*agents)
			if err := errors.Join(f.Step(got, r), c.SetReference(r.XRef, r.URef), c.StepAll(want, r.Y)); err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(got, want) || c.Clamped() != slices.Contains(f.Status(), Clamped) || c.Clamped() == f.AllOK() {
				t.Fatalf("%d agents: got %v and %v, want %v", agents, got, f.Status(), want)
			}
		}
	}
}

func TestTheStrayRule(t *testing.T) {
	const limits = "u_min: -1, u_max: 1, "
	for _, c := range []struct {
		keys string
		last float64
		want Status
	}{
		{limits + "K1: 1, L1: 0.5", 3, Stray},
		{limits + "K1: 1, L1: 0.5", 1.4, Clamped}, // under ten times the median agent's
		{limits + "K1: 0.1, L1: 0.5", 3, OK},      // far out, but within the limits
		{limits + "K1: 0.1, L1: 4", 3, Stray},     // by its pull on the others
		{limits + "K1: 1, L1: 0.5, stray: .inf", 3, Clamped},
		{limits + "K1: 1, L1: 0.5, plant: {A: 0.5, A_bar: 0.1, B1: 1}", 3, Clamped},
		{limits + "K1: 1, L1: 0.5, sensor_limit: 2", 3, Failsafe},
		{"K1: 1, L1: 0.5", 3e5, OK},
	} {
		f, u := must(NewFleet(parsed(t, c.keys), FleetOptions{Agents: 6})), make([]float64, 6)
		if err := f.Step(u, Reading{Y: []float64{-0.2, -0.1, 0, 0.1, 0.2, c.last}}); err != nil || f.Status()[5] != c.want {
			t.Errorf("%s, %v: got %v and %v", c.keys, c.last, f.Status(), err)
		}
		if leftOut := math.Abs(u[2]) < 1e-15; leftOut != (c.want >= Stray) {
			t.Errorf("%s, %v: the middle agent gets %v", c.keys, c.last, u[2])
		}
	}
}

func TestTheScreenPassesSoundPopulationsAndNoStray(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, agents := range []int{3, 6, 15, 16, 29, 100, 256, 1000} {
		const trials = 60
		cleared, strays := 0, 0
		for trial := range 2 * trials {
			p := randomPolicy(random, 5, 3)
			p.Plant = nil
			f, r := must(NewFleet(p, FleetOptions{Agents: agents})), Reading{Y: normals(random, 5*agents)}
			sound := trial < trials
			if !sound {
				// One agent, or a block of up to a third of them, is far out.
				floats.Scale(5+30*random.Float64(), r.Y[:5*(1+trial%2*random.IntN(agents/3))])
			}
			f.roster.count = agents
			passed, found := f.strays.rulesOut(f, &r), f.strays.mark(make([]Status, agents), r.Y)
			if passed && found {
				t.Errorf("%d agents, trial %d: the screen passed a stray", agents, trial)
			}
			if passed && sound {
				cleared++
			}
			if found {
				strays++
			}
		}
		if cleared < trials*3/4 || strays < trials/4 {
			t.Errorf("%d agents: the screen passed %d sound populations, and the rule found %d with strays", agents, cleared, strays)
		}
	}
}

func TestABadRowIsFoundAnywhereAmongMany(t *testing.T) {
	const agents = 70
	f, u := must(NewFleet(parsed(t, "K1: 1, L1: 2"), FleetOptions{Agents: agents, SafeOutput: []float64{9}})), make([]float64, agents)
	for bad := range agents {
		y, want := slices.Repeat([]float64{1}, agents), slices.Repeat([]float64{-2}, agents)
		y[bad], want[bad] = []float64{math.NaN(), math.Inf(-1)}[bad%2], 9
		if err := f.Step(u, Reading{Y: y}); err != nil || !slices.Equal(u, want) || slices.Index(f.Status(), Failsafe) != bad {
			t.Fatalf("row %d: got %v, %v and %v", bad, u, f.Status(), err)
		}
	}
}

func TestABadReferenceCostsOnlyItsAgent(t *testing.T) {
	f, u := must(NewFleet(parsed(t, "K1: 1, L1: 2"), FleetOptions{Agents: 3, SafeOutput: []float64{9}})), make([]float64, 3)
	if err := f.Step(u, Reading{Y: []float64{1, 1, 1}, XRef: []float64{0, math.NaN(), 2}}); err != nil || !slices.Equal(u, []float64{-1, 9, 1}) {
		t.Errorf("got %v and %v", u, err)
	}
	for _, r := range []Reading{{Y: make([]float64, 4)}, {Y: u}, {Y: make([]float64, 3), XRef: []float64{math.NaN()}}, {Y: make([]float64, 3), URef: []float64{0, 0}}, {}} {
		if err := f.Step(u, r); !errors.Is(err, ErrInput) || u[1] != 9 {
			t.Errorf("%+v: got %v", r, err)
		}
	}
}

func TestAFleetRefusesAnUnstablePolicy(t *testing.T) {
	for _, keys := range []string{
		"K1: 0, L1: 0, plant: {A: 2, B1: 1}",
		"K1: 2, L1: 2, plant: {A: 2, B1: 1}, delay: 0.9",
		"K1: 2, L1: 2, plant: {A: 2, B1: 1}, sensor_cov: 1, filter: {deviation: 0.1, mean: 0.9, innovation_sd: 1}",
	} {
		if _, err := NewFleet(parsed(t, keys), FleetOptions{}); !errors.Is(err, ErrUnstable) {
			t.Errorf("%s: got %v", keys, err)
		}
		must(NewFleet(parsed(t, keys), FleetOptions{Allow: Allow{Unstable: true}}))
	}
}

func TestMedian(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for n := 1; n < 60; n++ {
		v := normals(random, n)
		for i := range v[:n/2] {
			v[i] = math.Round(v[i])
		}
		sorted := slices.Sorted(slices.Values(v))
		if got, want := median(v), (sorted[(n-1)/2]+sorted[n/2])/2; got != want {
			t.Errorf("%d values: got %v, want %v", n, got, want)
		}
	}
}
