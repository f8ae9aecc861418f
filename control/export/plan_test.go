package export

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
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
	inputLimits = "u_min: [-0.7, -.inf, -0.5], u_max: [0.9, 0.8, .inf], stray: 4, "
	planKeys    = "lookahead: 4, x_min: [-.inf, -0.6, -.inf, -.inf, -.inf], x_max: [1.8, 0.7, .inf, .inf, .inf], "
)

func TestCompiledPlansMatchGo(t *testing.T) {
	cases := []string{
		inputLimits + "lookahead: 5, gamma: 0.9, ",
		planKeys + "coast: 3, ",
		planKeys + inputLimits + "bias: LOAD, delay: 2, ",
		planKeys + allKeys,
	}
	if *every {
		cases = combinations()
		for i := range cases {
			cases[i] += planKeys
		}
	}
	for seed, keys := range cases {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			s := newScript(solved(keys))
			s.fly(t, rand.New(rand.NewPCG(4, uint64(seed))))
			if !s.plans[control.Converged] || !s.plans[control.Unplanned] {
				t.Errorf("the run had the plans %v", s.plans)
			}
			s.compare(t, false, 1e-10)
		})
	}
}

const (
	convoy   = "{A: [[0, 1], [0, 0]], B1: [0, 1], continuous: true, dt: 0.1, Q: [40, 1], Q_bar: [-39, 0], R1: 1, u_min: -1, u_max: 1.3, "
	cartPole = "{A: [[0, 1, 0, 0], [0, 0, -0.98, 0], [0, 0, 0, 1], [0, 0, 21.6, 0]], B1: [0, 1, 0, -2], continuous: true, dt: 0.02, Q: [10, 1, 10, 1], R1: 0.1, u_min: -3, u_max: 3, "
	// The states are place, attitude, and the rates of both.
	quadrotor = `{A: [[0,0,0,0,0,0,1,0,0,0,0,0], [0,0,0,0,0,0,0,1,0,0,0,0], [0,0,0,0,0,0,0,0,1,0,0,0], [0,0,0,0,0,0,0,0,0,1,0,0],
		[0,0,0,0,0,0,0,0,0,0,1,0], [0,0,0,0,0,0,0,0,0,0,0,1], [0,0,0,0,9.81,0,0,0,0,0,0,0], [0,0,0,-9.81,0,0,0,0,0,0,0,0],
		[0,0,0,0,0,0,0,0,0,0,0,0], [0,0,0,0,0,0,0,0,0,0,0,0], [0,0,0,0,0,0,0,0,0,0,0,0], [0,0,0,0,0,0,0,0,0,0,0,0]],
		continuous: true, dt: 0.05, Q: [20,20,20,1,1,1,1,1,1,0.1,0.1,0.1], R1: 1, u_min: -2.45, u_max: 0.75, B1: ` + rotors + ", "
	rotors    = "[[0,0,0,0], [0,0,0,0], [0,0,0,0], [0,0,0,0], [0,0,0,0], [0,0,0,0], [0,0,0,0], [0,0,0,0], [1,1,1,1], [0,22,0,-22], [-22,0,22,0], [1.3,-1.3,1.3,-1.3]]"
	formation = "Q_bar: [-15,-15,-15,0,0,0,0,0,0,0,0,0], "
)

func policyOf(keys string) *control.Policy {
	return Must(game.Solve(Parse(strings.ReplaceAll(keys, "\t", " ") + "}"))).Policy
}

// served answers each line of states with a line of inputs.
const served = `#include "law.h"
#include <stdio.h>
int main(void) {
    static law_fleet fleet;
    static law_fleet_agent agents[AGENTS];
    law_real y[AGENTS * LAW_STATES], u[AGENTS * LAW_INPUTS];
    double value;
    law_fleet_init(&fleet, agents, AGENTS);
    for (;; printf("\n"), fflush(stdout)) {
        for (int j = 0; j < AGENTS * LAW_STATES; y[j++] = (law_real)value)
            if (scanf("%lf", &value) != 1) return 0;
        law_fleet_update(&fleet, y, AGENTS, NULL, u);
        for (int j = 0; j < AGENTS * LAW_INPUTS; j++) printf(" %.17g", (double)u[j]);
    }
}
`

// inC starts a process that runs a policy's header, and returns its law.
func inC(t *testing.T, p *control.Policy, agents int, single bool) func(x []float64) []float64 {
	dir, output, err := compileWith(t, Must(headerOf(p, "law", single)), served, "cc", "-O2", fmt.Sprint("-DAGENTS=", agents), "-xc")
	if err != nil {
		t.Fatalf("%s", output)
	}
	process := exec.Command(filepath.Join(dir, "law"))
	in, out := Must(process.StdinPipe()), bufio.NewReader(Must(process.StdoutPipe()))
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = in.Close(), process.Wait() })
	return func(x []float64) []float64 {
		fmt.Fprintln(in, strings.Trim(fmt.Sprint(x), "[]"))
		return numbers(Must(out.ReadString('\n')))
	}
}

func inGo(p *control.Policy, agents int) func(x []float64) []float64 {
	fleet := Must(control.NewFleet(p, control.FleetOptions{Agents: agents}))
	return func(x []float64) []float64 {
		_, _, inputs := fleet.Dims()
		u := make([]float64, agents*inputs)
		Must(0, fleet.Step(u, control.Reading{Y: x}))
		return u
	}
}

// closeLoop returns a run's inputs, and its cost without the barred terms.
func closeLoop(p *control.Policy, start [][]float64, law func(x []float64) []float64) (inputs []float64, cost float64) {
	x := mat.NewDense(len(start), len(start[0]), slices.Concat(start...))
	for range 120 {
		u := law(x.RawMatrix().Data)
		inputs, cost = append(inputs, u...), cost+floats.Dot(u, u)+floats.Dot(x.RawMatrix().Data, x.RawMatrix().Data)
		x = dense.Product(x, p.Plant.A.T())
		x.Add(x, dense.Product(mat.NewDense(len(start), len(u)/len(start), u), p.Plant.B1.T()))
	}
	return inputs, cost
}

func TestClosedLoopsMatchGoInDoubleAndCostTheSameInFloat(t *testing.T) {
	aloft := func(x, y, z float64) []float64 { return append([]float64{x, y, z}, make([]float64, 9)...) }
	for name, c := range map[string]struct {
		keys  string
		start [][]float64
	}{
		"convoy":           {convoy + "lookahead: true", [][]float64{{4, 0}, {-3, 1}, {0.5, 0}, {1, -1}, {6, 1}}},
		"convoy, in spans": {convoy + "lookahead: 130, x_max: [.inf, 1], x_min: [-.inf, -1]", [][]float64{{4, 0}, {-3, 1}}},
		"cart-pole":        {cartPole + "lookahead: true", [][]float64{{1.2, 0, 0.05, 0}, {-1, -0.3, -0.08, 0}}},
		"quadrotors":       {quadrotor + formation + "lookahead: 15", [][]float64{aloft(2, 0, 1), aloft(0, -3, 0), aloft(0, 0, 2.5)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, agents := policyOf(c.keys), len(c.start)
			plain := *p
			plain.Planning = control.Planning{}
			clamped, _ := closeLoop(p, c.start, inGo(&plain, agents))
			want, cost := closeLoop(p, c.start, inGo(p, agents))
			double, _ := closeLoop(p, c.start, inC(t, p, agents, false))
			single, singleCost := closeLoop(p, c.start, inC(t, p, agents, true))
			off, planned := floats.Distance(double, want, math.Inf(1)), floats.Distance(clamped, want, math.Inf(1))
			t.Logf("double is off by %.2g, and float's cost by %.2g; planning moves an input by %.2g", off, singleCost/cost-1, planned)
			if !(off < 1e-9 && math.Abs(singleCost/cost-1) < 1e-3 && planned > 0.1) {
				t.Fail()
			}
			if !(floats.Min(single) >= p.UMin[0] && floats.Max(single) <= p.UMax[0]) {
				t.Errorf("float's inputs range from %v to %v", floats.Min(single), floats.Max(single))
			}
		})
	}
}

func TestAFreePlanIsTheLawAndAHugeOneStaysWithinTheLimits(t *testing.T) {
	p := policyOf(convoy + "lookahead: 20, stray: .inf, x_max: [.inf, 2]")
	plain := *p
	plain.Planning = control.Planning{}
	planned, law := inC(t, p, 2, true), inC(t, &plain, 2, true)
	for _, size := range []float64{1e3, 1e12, 9e17, math.NaN()} {
		u := planned([]float64{size, size, 0.1, 0})
		if floats.HasNaN(u) || floats.Min(u) < -1 || !(floats.Max(u) <= 1.3) {
			t.Errorf("at %v the inputs are %v", size, u)
		}
		x := []float64{0.03, 0.01, -0.02, 0.04}
		if got, want := planned(x), law(x); !slices.Equal(got, want) {
			t.Errorf("after %v: got %v, want %v", size, got, want)
		}
	}
}

func TestWhatCannotBePlannedIsRefused(t *testing.T) {
	for want, c := range map[string]struct {
		keys string
		Options
	}{
		"plan of 544 rows.*lower it to 30": {"{A: " + string(Must(json.Marshal(dense.Rows(mat.NewDense(16, 16, nil))))) + ", B1: [1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1], Q: 1, R1: 1, lookahead: 40, x_max: 9", Options{}},
		"has no lookahead":                 {convoy, Options{Iterations: 5}},
		"none may be negative":             {convoy + "lookahead: 5", Options{Iterations: -1}},
	} {
		if _, err := render(policyOf(c.keys), c.Options); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
