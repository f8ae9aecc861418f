package export

import (
	"encoding/json"
	"flag"
	"fmt"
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

var every = flag.Bool("every", false, "compare C with Fleet on every combination of keys, which takes minutes")

// The sizes all differ, so that no index can stand in for another.
const states, inputs, sensors, biases = 5, 3, 4, 2

// keyChoices has the alternatives for each part of the fleet. A name in capitals is a random matrix.
var keyChoices = [][]string{
	{"", "sensor_cov: 1e-4, ", "C: SENSING, sensor_cov: 1e-4, "},
	{"", "bias: LOAD, "},
	{"", "coast: 3, ", "delay: 2, ", "delay: 0.6, ", "delay: 1.3, coast: 0, "},
	{"", "A_bar: COUPLING, B1_bar: SPILL, "},
	{"", "u_min: [-0.7, -.inf, -0.5], u_max: [0.9, 0.8, .inf], stray: 4, "},
	{"", "sensor_limit: 100, "},
}

func combinations() []string {
	all := []string{""}
	for _, choices := range keyChoices {
		var longer []string
		for _, keys := range all {
			for _, choice := range choices {
				longer = append(longer, keys+choice)
			}
		}
		all = longer
	}
	return all
}

// sampled returns a few combinations, among which any two alternatives of different parts meet.
func sampled() (chosen []string) {
	met := map[[4]int]bool{}
	unmet := func(index int) (pairs [][4]int) {
		picks := make([]int, len(keyChoices))
		for part := len(picks) - 1; part >= 0; part-- {
			picks[part], index = index%len(keyChoices[part]), index/len(keyChoices[part])
			for later := part + 1; later < len(picks); later++ {
				if pair := [4]int{part, picks[part], later, picks[later]}; !met[pair] {
					pairs = append(pairs, pair)
				}
			}
		}
		return pairs
	}
	for all := combinations(); ; {
		best := 0
		for index := range all {
			if len(unmet(index)) > len(unmet(best)) {
				best = index
			}
		}
		if unmet(best) == nil {
			return chosen
		}
		for _, pair := range unmet(best) {
			met[pair] = true
		}
		chosen = append(chosen, all[best])
	}
}

// solved returns two policies for one plant, with different weights and setpoints.
func solved(keys string) (policy, other *control.Policy) {
	random := rand.New(rand.NewPCG(1, 1))
	text := func(m *mat.Dense) string { return string(Must(json.Marshal(dense.Rows(m)))) }
	a, b := Normal(random, states, states, 1), Normal(random, states, inputs, 0.5)
	a.Scale(0.9/dense.Radius(a), a)
	keys = strings.NewReplacer(
		"SENSING", text(Normal(random, sensors, states, 1)), "LOAD", text(Normal(random, states, biases, 0.3)),
		"COUPLING", text(Normal(random, states, states, 0.03)), "SPILL", text(Normal(random, states, inputs, 0.05)),
	).Replace("{A: " + text(a) + ", B1: " + text(b) + ", Q: 1, Q_bar: [5, 0, 2, 0, 0], noise_cov: 1e-4, " + keys)
	return Must(game.Solve(Parse(keys + "R1: 1, x_ref: [1, 0, -2, 0, 0.5], u_ref: [0.1, 0, -0.2]}"))).Policy,
		Must(game.Solve(Parse(keys + "R1: 2, x_ref: [1.1, 0, -2, 0.1, 0.5], u_ref: [0.2, 0, -0.1]}"))).Policy
}

// A vehicle is a plant whose sensors have spells of faults.
type vehicle struct {
	id    int64
	x     *mat.Dense // from x_ref
	fault float64    // is added to a sensor
	spell int
}

func (v *vehicle) measure(random *rand.Rand, p *control.Policy, sound bool) []float64 {
	y := Normal(random, states, 1, 0.01)
	y.Add(y, v.x)
	y.Add(y, mat.NewDense(states, 1, p.XRef))
	if p.C != nil {
		y = dense.Product(p.C, y)
	}
	v.spell--
	if v.spell <= 0 && random.IntN(20) == 0 {
		v.spell, v.fault = 1+random.IntN(9), []float64{math.NaN(), math.Inf(-1), 300, 60, 6, -3}[random.IntN(6)]
	}
	if v.spell > 0 && !sound {
		y.Set(2, 0, y.At(2, 0)+v.fault)
	}
	return y.RawMatrix().Data
}

// near returns some rows near a point.
func near(random *rand.Rand, point []float64, rows int) []float64 {
	v := Normal(random, rows, len(point), 0.1).RawMatrix().Data
	floats.Add(v, slices.Repeat(point, rows))
	return v
}

// fly makes every call that a fleet has, rightly and wrongly, in phases that differ in what a step is given.
func (s *script) fly(t *testing.T, random *rand.Rand) {
	const phases, steps = 16, 25
	p, nextID := s.policies[0], int64(1)<<40
	var crew []*vehicle
	for phase := range phases {
		withIDs, withMean, size := phase%3 != 0, phase%4 == 1, []int{capacity, 1, 6, 5, 2, 4}[phase%6]
		xRows, uRows := random.IntN(3), random.IntN(3)
		for step := range steps {
			if withIDs && random.IntN(8) == 0 && len(crew) > 1 {
				random.Shuffle(len(crew), func(i, j int) { crew[i], crew[j] = crew[j], crew[i] })
				crew = crew[random.IntN(2):]
			}
			for crew = crew[:min(size, len(crew))]; len(crew) < size; nextID++ {
				crew = append(crew, &vehicle{id: nextID, x: Normal(random, states, 1, 0.5)})
			}
			var r control.Reading
			for _, v := range crew {
				r.Y = append(r.Y, v.measure(random, p, step == 0)...)
				if withIDs {
					r.IDs = append(r.IDs, v.id)
				}
			}
			if withMean {
				r.Mean = near(random, p.XRef, 1)
			}
			if xRows > 0 {
				r.XRef = near(random, p.XRef, []int{1: 1, 2: size}[xRows])
			}
			if uRows > 0 {
				r.URef = near(random, p.URef, []int{1: 1, 2: size}[uRows])
			}
			if step > 0 {
				s.spoil(random, &r)
			}
			u := s.step(r)
			if u == nil {
				continue
			}
			switch random.IntN(20) {
			case 0, 1:
				u = near(random, u, 1)
				s.sent(u)
			case 2:
				s.sent(append(slices.Clone(u[1:]), math.NaN()))
			case 3:
				s.fleet.Hold()
				s.record(nil, callHold)
			}
			for i, v := range crew {
				push := floats.SubTo(make([]float64, inputs), u[i*inputs:][:inputs], p.URef)
				v.x = dense.Product(p.Plant.A, v.x)
				v.x.Add(v.x, dense.Product(p.Plant.B1, mat.NewDense(inputs, 1, push)))
				// The plant ignores the delay, so it needs bounds.
				v.x.Apply(func(_, _ int, x float64) float64 { return math.Tanh(x) }, v.x)
			}
		}
		switch phase % 5 {
		case 1, 3:
			s.retune(t, phase%2)
		case 4:
			s.reset()
		}
	}
}

// spoil sometimes makes a reference bad, or the whole call wrong.
func (s *script) spoil(random *rand.Rand, r *control.Reading) {
	switch kind := random.IntN(50); {
	case kind < 3:
		if v := [][]float64{r.XRef, r.URef, r.Mean}[kind]; v != nil {
			v[random.IntN(len(v))] = math.NaN()
		}
	case kind == 3 && len(r.IDs) > 1 && s.policies[0].HasMemory():
		r.IDs[0] = r.IDs[len(r.IDs)-1]
	case kind == 4:
		*r = control.Reading{Y: slices.Repeat(r.Y, capacity+1)}
	}
}

func TestCompiledFleetMatchesGo(t *testing.T) {
	cases := sampled()
	if *every {
		cases = combinations()
	}
	for seed, keys := range cases {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			s := newScript(solved(keys))
			s.fly(t, rand.New(rand.NewPCG(2, uint64(seed))))
			limited, coasts := strings.Contains(keys, "stray"), s.policies[0].HasMemory() && !strings.Contains(keys, "coast: 0")
			if !s.seen[control.OK] || !s.seen[control.Failsafe] || s.seen[control.Stray] != limited || s.seen[control.Clamped] != limited || s.seen[control.Coasting] != coasts {
				t.Errorf("the run had the statuses %v", s.seen)
			}
			s.compare(t, false, 1e-11)
			if *every || seed%4 == 1 { // float shares its code with double, and each comparison is a compilation
				s.compare(t, true, 1e-4)
			}
		})
	}
}

func TestTheRestPointReachesTheCompiledFleet(t *testing.T) {
	s := newScript(solved("drift: 0.02, Q_lin: [0.1, 0, 0, -0.1, 0], delay: 1.5, bias: LOAD, "))
	s.fly(t, rand.New(rand.NewPCG(2, 2)))
	s.compare(t, false, 1e-11)

	// At rest x = 2(u + 1), and x² + u² − 6x is least at u = 0.4.
	header := string(Must(headerOf(Must(game.Solve(Parse("{A: 0.5, B: 1, Q: 1, R: 1, drift: 1, Q_lin: -3}"))).Policy, "stock", true)))
	if !strings.Contains(header, "stock_x_ref[1] = {2.8f}") || !strings.Contains(header, "stock_u_ref[1] = {0.4f}") {
		t.Errorf("the header lacks the rest point:\n%s", header)
	}
}

const cart = "{A: [[1, 0.001], [0, 1]], B1: [0, 0.001], Q: [4, 1], R1: 1, C: [1, 0], sensor_cov: 1e-4, noise_cov: [0, 1e-8], bias: [0, 0.001], delay: 1.5, "

// At 65536 a float's steps are 8 mm, and this cart moves 0.1 mm in one of its own.
func TestALargeReferenceCostsAFloatNoDigits(t *testing.T) {
	const far = 65536
	for _, rest := range []float64{far, 0} {
		policy := Must(game.Solve(Parse(fmt.Sprintf("%sx_ref: [%v, 0]}", cart, rest)))).Policy
		s := newScript(policy, policy)
		for step := range 2000 {
			s.step(control.Reading{Y: []float64{far + 1e-4*float64(step)}, XRef: []float64{far, 0}})
			s.sent([]float64{0})
		}
		for i, got := range s.replay(t, true) {
			// An update's results are its status, then u, the status, the place, the speed and the bias.
			if want := s.want[i]; len(want) > 1 && !floats.EqualApprox([]float64{got[1], got[4], got[5]}, []float64{want[1], want[4], want[5]}, 1e-5) {
				t.Fatalf("x_ref %v, call %d: got %v, want %v", rest, i, got, want)
			}
		}
	}
}

func TestTheFirstInnovationAfterCoastingIsClipped(t *testing.T) {
	for _, keys := range []string{"", "C: SENSING, A_bar: COUPLING, "} {
		policy, _ := solved(keys + "sensor_cov: 1e-4, bias: LOAD, ")
		s := newScript(policy, policy)
		sd := policy.Filter.InnovationSD
		rest := mat.NewDense(states, 1, policy.XRef)
		if policy.C != nil {
			rest = dense.Product(policy.C, rest)
		}
		// biasAfter has the first of two agents at rest miss a reading, and come back some standard deviations away.
		biasAfter := func(deviations float64) []float64 {
			s.reset()
			for _, jump := range []float64{0, math.NaN(), deviations} {
				y := slices.Repeat(rest.RawMatrix().Data, 2)
				y[0], y[1] = y[0]+jump*sd[0], y[1]-jump*sd[1]
				s.step(control.Reading{Y: y})
			}
			_, bias := s.fleet.Estimate(0)
			return slices.Clone(bias)
		}
		atClip := biasAfter(10)
		if below, above := biasAfter(9), biasAfter(500); floats.EqualApprox(below, atClip, 1e-4) || !floats.EqualApprox(above, atClip, 1e-4) {
			t.Errorf("%s: the bias is %v, %v and %v after 9, 10 and 500 deviations", keys, below, atClip, above)
		}
		s.compare(t, false, 1e-11)
	}
}

func TestTheGateIsWiderWhileAnEstimateSettles(t *testing.T) {
	policy, _ := solved("C: SENSING, sensor_cov: 1e-4, bias: LOAD, coast: 0, ")
	s, rest := newScript(policy, policy), dense.Product(policy.C, mat.NewDense(states, 1, policy.XRef)).RawMatrix().Data
	// A jump passes the usual gate just after the start, when the estimate has settled, and just after the restart that follows.
	for _, quiet := range []int{1, 300} {
		s.reset()
		for step := range quiet + 12 {
			y := slices.Clone(rest)
			y[0] += 5000 * policy.Filter.InnovationSD[0] * float64(min(max(step+1-quiet, 0), 1)+max(step-quiet-10, 0))
			s.step(control.Reading{Y: y})
			if _, bias := s.fleet.Estimate(0); step >= quiet && (floats.Norm(bias, 1) < 1e-9) != (step == 300) {
				t.Errorf("a jump at step %d leaves the bias at %v at step %d", quiet, bias, step)
			}
		}
	}
	s.compare(t, false, 1e-7)
}

func TestRetuningToTheSameGainsChangesNothing(t *testing.T) {
	policy, _ := solved("bias: LOAD, bias_bar: LOAD, delay: 1, ")
	s, random := newScript(policy, policy), rand.New(rand.NewPCG(3, 3))
	for range 20 {
		s.step(control.Reading{Y: near(random, policy.XRef, 3)})
		s.record([]float64{0}, callRetune, 1)
	}
	s.compare(t, false, 1e-11)
}

func TestGainsOfAnotherLayoutAreRefused(t *testing.T) {
	// The other's rows are shorter, so the compiler fills them with zeros and says nothing.
	policy, _ := solved("delay: 2, ")
	s := newScript(policy, policy)
	s.step(control.Reading{Y: make([]float64, states)})
	other, _ := solved("delay: 1, ")
	s.policies[1] = other
	s.record([]float64{refused}, callRetune, 1)
	s.step(control.Reading{Y: make([]float64, states)})
	s.compare(t, false, 1e-11)
}

// firmware uses every call, so that none is optimised away.
const firmware = `#include "law.h"
static law_fleet fleet;
static law_fleet_agent agents[3];
int tick(const law_real *y, unsigned long rows, const law_fleet_options *o, const law_fleet_gains *gains, law_real *u);
int tick(const law_real *y, unsigned long rows, const law_fleet_options *o, const law_fleet_gains *gains, law_real *u) {
    if (!y) law_fleet_init(&fleet, agents, 3);
    if (!u) return law_self_test(&fleet);
    law_fleet_hold(&fleet);
    return law_fleet_retune(&fleet, gains) + law_fleet_update(&fleet, y, rows, o, u) + law_fleet_sent(&fleet, u);
}
`

const allKeys = "C: SENSING, sensor_cov: 1e-4, bias: LOAD, delay: 1.3, A_bar: COUPLING, u_min: -1, u_max: 1, stray: 4, sensor_limit: 100, "

func TestTheFleetCompilesCleanlyAndNeedsNoLibrary(t *testing.T) {
	for name, command := range map[string][]string{
		"C":         {"cc", "-std=c99", "-O2", "-ffreestanding", "-fno-stack-protector", "-nostdlib", "-static", "-Wl,-e,tick", "-xc"},
		"C++":       {"c++", "-std=c++11", "-O2", "-c", "-xc++"},
		"AVR":       {"avr-gcc", "-mmcu=atmega328p", "-std=c99", "-Os", "-c", "-xc"},
		"Cortex-M4": {"arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard", "-std=c99", "-Os", "-ffreestanding", "-c", "-xc"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for i, keys := range []string{"", "coast: 2, ", allKeys, allKeys + planKeys, "u_max: 1, lookahead: 5, "} {
				policy, _ := solved(keys)
				if _, output, err := compileWith(t, Must(render(policy, Options{Name: "law", Float: i == 3, SelfTest: true})), firmware, command[0], slices.Concat(strict, command[1:])...); err != nil {
					t.Errorf("%s: %s", keys, output)
				}
			}
		})
	}
}

func TestAHeaderHasOnlyWhatItsPolicyCanUse(t *testing.T) {
	for keys, want := range map[string]string{
		"":                    "law_step law_track",
		"u_max: 1, ":          "law_step law_track law_fleet_median",
		"sensor_limit: 9, ":   "",
		"u_max: 1, stray: 5,": "law_fleet_median",
		"delay: 1, ":          "law_fleet_advance law_fleet_predict",
		"sensor_cov: 1, ":     "law_fleet_advance law_fleet_innovation",
		"lookahead: 3, ":      "",
	} {
		policy, _ := solved(keys)
		header := string(Must(headerOf(policy, "law", false)))
		got := slices.DeleteFunc(strings.Fields("law_step law_track law_fleet_median law_fleet_advance law_fleet_predict law_fleet_innovation law_fleet_relax law_self_test"),
			func(name string) bool { return !strings.Contains(header, name) })
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v", keys, got)
		}
	}
}
