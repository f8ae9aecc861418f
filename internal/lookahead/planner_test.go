package lookahead

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/floats/scalar"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/lookahead/internal/kernel"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

func (p *plant) startingAt(times float64) *plant {
	own := *p
	own.start = floats.ScaleTo(make([]float64, len(p.start)), times, p.start)
	return &own
}

// pybind/tests/test_lookahead.py shows that converged plans are OSQP's.
func TestDefaultsCostWhatExactPlansDo(t *testing.T) {
	const steps, seeds = 200, 3
	for _, c := range []struct {
		name   string
		plant  *plant
		agents int
	}{
		{"convoy", convoy(t).startingAt(4), 5},
		{"convoy with a speed limit", convoy(t, 1).over(30).startingAt(2), 3},
		{"cart-pole", cartPole(t).startingAt(1.4), 2},
		{"quadrotor", quadrotor(t, 0.05).over(10).startingAt(3), 3},
		{"quadrotor in spans", quadrotor(t, 0.01).startingAt(4), 1},
		{"quadrotor with a tilt limit", quadrotor(t, 0.04, 0.6).over(15).startingAt(4), 2},
	} {
		defaults, exact, single := c.plant.design(t), c.plant.converging(t, 1e-4), c.plant.design(t)
		single.Iterations = 1
		for seed := range uint64(seeds) {
			cost := func(d *Design) float64 { return c.plant.fly(New(d, c.agents), c.agents, steps, seed+1).cost }
			best, own, clamped := cost(exact), cost(defaults), c.plant.fly(nil, c.agents, steps, seed+1).cost
			t.Logf("%s: %.4f of exact, and clamping %.4g", c.name, own/best, clamped/best)
			if !(math.Abs(own/best-1) <= 0.005) {
				t.Errorf("%s: costs %v, and exact plans %v", c.name, own, best)
			}
			// Clamping ignores the states' limits, and noise may favour it by a little.
			if hurried := cost(single); c.plant.Limited == nil && max(own, hurried) > 1.01*clamped {
				t.Errorf("%s: costs %v, and %v with one iteration a step, but clamping %v", c.name, own, hurried, clamped)
			}
		}
	}
}

func TestPlanningSavesCartPolesThatClampingDrops(t *testing.T) {
	const fallen = 1e6
	p := cartPole(t).startingAt(2)
	planner, saved := New(p.design(t), 1), 0
	for seed := range uint64(30) {
		planner.Reset()
		planned, clamped := p.fly(planner, 1, 250, seed).cost < fallen, p.fly(nil, 1, 250, seed).cost < fallen
		if clamped && !planned {
			t.Errorf("seed %d: only clamping holds the pole", seed)
		}
		if planned && !clamped {
			saved++
		}
	}
	if saved < 5 {
		t.Errorf("saved %d of 30", saved)
	}
}

func TestEveryKernelSetPlansAlike(t *testing.T) {
	p := quadrotor(t, 0.04, 0.6).over(15).startingAt(4)
	var costs []float64
	simdtest.EachSet(t, func(t *testing.T) {
		f := p.fly(New(p.converging(t, 1e-8), 5), 5, 5, 1)
		costs = append(costs, f.cost)
		if f.outcomes[Converged] != 5 || !(math.Abs(f.cost/costs[0]-1) <= 1e-7) {
			t.Errorf("the outcomes are %v, and the costs %v", f.outcomes, costs)
		}
	})
}

func TestSpansCostWhatEveryStepDoes(t *testing.T) {
	p := convoy(t).over(usualRows).startingAt(4)
	each, spanned := p.design(t), p.over(2000).design(t)
	if len(each.Spans) != usualRows || slices.Max(spanned.Spans) < 20 || spanned.Spans[0] != 1 {
		t.Fatalf("the spans are %v and %v", each.Spans, spanned.Spans)
	}
	if a, b := p.fly(New(each, 3), 3, 200, 1).cost, p.fly(New(spanned, 3), 3, 200, 1).cost; !(math.Abs(b/a-1) <= 0.002) {
		t.Errorf("costs %v in spans, and %v without", b, a)
	}
}

func TestFreeExactlyWhenTheLawsPlanIsWithinLimits(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, p := range []*plant{convoy(t, 1), cartPole(t), quadrotor(t, 0.02, 0.3).over(30)} {
			d, rng := p.design(t), rand.New(rand.NewPCG(1, 2))
			planner, free := New(d, 9), 0
			for trial := range 200 {
				x := draw(rng, make([]float64, (1+trial%9)*d.Fed), p.startingAt(rng.Float64()).start)
				u, tick := p.tick(x, meanOf(x, d.Fed))
				law, within := slices.Clone(u), true
				for i, v := range apply(d.Plan, x, tick.Mean) {
					within = within && v >= p.Low[i%d.Channels] && v <= p.High[i%d.Channels]
				}
				if outcome := planner.Step(u, tick); (outcome == Free) != within || within && !slices.Equal(u, law) {
					t.Fatalf("trial %d: within the limits is %v, but the outcome %d and the inputs %v, not %v", trial, within, outcome, u, law)
				}
				if within {
					free++
				}
			}
			if free < 20 || free > 180 {
				t.Errorf("%d of 200 were free", free)
			}
		}
	})
}

func TestScreenBoundsEveryPlanClosely(t *testing.T) {
	simdtest.EachSet(t, func(t *testing.T) {
		for _, p := range []*plant{convoy(t, 1), cartPole(t), quadrotor(t, 0.02).over(30), quadrotor(t, 0.01, 0.3)} {
			d := p.design(t)
			s, ratios := newScreen(d, 40), []float64(nil)
			for agents := 1; agents <= 40; agents++ {
				guards, extra := simdtest.NewGuards(agents), agents%(d.Channels+1)
				width := d.Fed + extra
				x := draw(guards.Rand, guards.Zeros(agents*width), slices.Concat(p.start, slices.Repeat([]float64{0.01}, extra)))
				mean := guards.Normals(width)
				floats.Mul(mean, x[:width])
				s.measure(x, mean, extra, math.Inf(1))
				coarse := slices.Clone(s.bounds[:agents])
				if farthest := kernel.Farthest(s.set, &x[0], &mean[0], &s.peaks[extra][0], width, len(x)); !scalar.EqualWithinRel(farthest, slices.Max(coarse), 1e-12) {
					t.Fatalf("the greatest of %v is not %v", coarse, farthest)
				}
				s.measure(x, mean, extra, -1)
				greatest := slices.Max(s.bounds[:agents])
				if s.measure(x, mean, extra, min(greatest, slices.Max(coarse))*0.999) && agents <= batchAgents || !s.measure(x, mean, extra, greatest) {
					t.Fatalf("the greatest of %v is not %v", s.bounds[:agents], greatest)
				}
				s.measure(x, mean, extra, -1)
				for i, bound := range s.bounds[:agents] {
					e, peak := floats.SubTo(make([]float64, width), x[i*width:][:width], mean), 0.0
					e = append(e, make([]float64, d.Channels)...)
					for row, gains := range dense.Rows(d.Plan[0]) {
						peak = max(peak, s.unit[row]*math.Abs(floats.Dot(gains, e[:d.Fed])+e[d.Fed+row%d.Channels]))
					}
					if !(peak <= min(bound, coarse[i])*(1+1e-12)) {
						t.Fatalf("a plan reaches %v, past its bounds of %v and %v", peak, bound, coarse[i])
					}
					ratios = append(ratios, bound/peak)
				}
			}
			slices.Sort(ratios)
			if median := ratios[len(ratios)/2]; !(median <= 1.3) {
				t.Errorf("%d rows: the median bound is %.2f times the plan's peak", d.Rows(), median)
			}
		}
	})
}

// gust returns a convoy, most of which is at a limit.
func gust(p *plant, agents int) (x, mean []float64) {
	x = draw(rand.New(rand.NewPCG(3, 4)), make([]float64, 2*agents), p.start)
	return x, meanOf(x, 2)
}

func TestMembersDoNotNoticeOthers(t *testing.T) {
	p := convoy(t)
	d := p.design(t)
	alone, joined := New(d, 8), New(d, 8)
	x, mean := gust(p, 6)
	for range 3 {
		want, tick := p.tick(x, mean)
		alone.Step(want, tick)
		got, tick := p.tick(slices.Concat(x, []float64{50, 1e300, 3, 3}), mean)
		tick.Roles, got[7] = []Role{6: Follower, 7: Absent}, 0.25
		joined.Step(got, tick)
		if !slices.Equal(got[:6], want) || got[7] != 0.25 || !(got[6] >= p.Low[0] && got[6] <= p.High[0]) {
			t.Fatalf("the inputs are %v, and %v without the others", got, want)
		}
	}
}

func TestAFollowerPlansAsAMemberInItsPlace(t *testing.T) {
	p := convoy(t).over(30)
	x, mean := gust(p, 20)
	u, tick := p.tick(slices.Concat(x, x), mean)
	tick.Roles = slices.Concat(make([]Role, 20), slices.Repeat([]Role{Follower}, 20))
	law := slices.Clone(u)
	New(p.converging(t, 1e-10), 40).Step(u, tick)
	if !floats.EqualApprox(u[:20], u[20:], 1e-7) || floats.EqualApprox(u, law, 0.01) {
		t.Errorf("members get %v, and followers %v", u[:20], u[20:])
	}
}

func TestPlansFollowTheirAgents(t *testing.T) {
	p := convoy(t).over(30)
	d := p.design(t)
	x, mean := gust(p, 5)
	step := func(planner *Planner, x []float64) []float64 {
		u, tick := p.tick(x, mean)
		planner.Step(u, tick)
		return append(u, floats.Sum(planner.lastZ[:len(planner.bound)*planner.stride]))
	}
	steady, moved, adopter := New(d, 5), New(d, 5), New(d, 6)
	cold := step(steady, x)
	step(moved, x)
	adopter.Adopt(moved)
	want := step(steady, x)
	if got := step(adopter, x); !slices.Equal(got, want) || slices.Equal(cold, want) {
		t.Errorf("after adoption the inputs are %v, not %v", got, want)
	}
	moved.Reorder([]int{1, 2, 3, 4, 0})
	got := step(moved, slices.Concat(x[2:], x[:2]))
	want = slices.Concat(want[1:5], want[:1], want[5:])
	if !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("after reordering the inputs are %v, not %v", got, want)
	}
	moved.Reset()
	if got := step(moved, x); !slices.Equal(got, cold) {
		t.Errorf("after a reset the inputs are %v, not %v", got, cold)
	}
}

func TestADeadlineCutsIterationsAndThenClamps(t *testing.T) {
	p := convoy(t).startingAt(3)
	d := p.converging(t, 0.05)
	x, mean := gust(p, 500)
	var outcomes []Outcome
	for _, checks := range []int{0, 10, 100, 1e9} {
		u, tick := p.tick(x, mean)
		law, late := slices.Clone(u), 0
		tick.Expired = func() bool {
			late++
			return late > checks
		}
		outcomes = append(outcomes, New(d, 500).Step(u, tick))
		if late > checks+1 || slices.Min(u) < p.Low[0] || slices.Max(u) > p.High[0] || checks == 0 && !slices.Equal(u, law) {
			t.Errorf("with time for %d checks, it made %d and gave inputs from %v to %v", checks, late, slices.Min(u), slices.Max(u))
		}
	}
	if want := []Outcome{Abandoned, Abandoned, Unfinished, Converged}; !slices.Equal(outcomes, want) {
		t.Errorf("the outcomes are %v, not %v", outcomes, want)
	}
}

func TestOverflowLeavesTheClampedLawAndNoTrace(t *testing.T) {
	p := convoy(t).over(30)
	d := p.design(t)
	planner := New(d, 5)
	x, mean := gust(p, 5)
	huge := slices.Concat([]float64{1e305, 0}, x[2:])
	u, tick := p.tick(huge, meanOf(huge, 2))
	law := slices.Clone(u)
	planner.Step(u, tick)
	if !slices.Equal(u, law) {
		t.Errorf("the inputs are %v, not %v", u, law)
	}
	got, tick := p.tick(x, mean)
	want := slices.Clone(got)
	planner.Step(got, tick)
	New(d, 5).Step(want, tick)
	if !slices.Equal(got, want) {
		t.Errorf("the next inputs are %v, not %v", got, want)
	}
}

func TestUnitsDoNotMatter(t *testing.T) {
	p := convoy(t, 1).over(30)
	x, mean := gust(p, 5)
	want, tick := p.tick(x, mean)
	New(p.design(t), 5).Step(want, tick)

	const input, speed = 1e6, 1e-5
	to, from := diag(1, speed), diag(1, 1/speed)
	other := *p
	for i, b := range p.Blocks {
		other.Blocks[i] = Block{dense.Product(to, b.A, from), dense.Product(to, b.B, diag(1/input)), dense.Product(diag(input), b.K, from), dense.Product(diag(7/input/input), b.O)}
	}
	other.Low, other.High = []float64{input * p.Low[0], -speed}, []float64{input * p.High[0], speed}
	x = apply(both(to), x, mean)
	got, tick := other.tick(x, meanOf(x, 2))
	New(other.design(t), 5).Step(got, tick)
	floats.Scale(1/input, got)
	if !floats.EqualApprox(got, want, 1e-9) {
		t.Errorf("in other units the inputs are %v, not %v", got, want)
	}
}

func TestAStepAllocatesNothing(t *testing.T) {
	p := convoy(t, 1)
	planner := New(p.design(t), 30)
	x, mean := gust(p, 30)
	u, tick := p.tick(x, mean)
	tick.Roles = []Role{3: Follower, 29: Absent}
	if allocations := testing.AllocsPerRun(3, func() { planner.Step(u, tick) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestRefusals(t *testing.T) {
	unmoved, unstable, flat := convoy(t, 1), convoy(t).over(5000), convoy(t)
	for i := range 2 {
		unmoved.Blocks[i].B = mat.NewDense(2, 1, []float64{1, 0})
		unstable.Blocks[i].K = mat.NewDense(1, 2, []float64{-9, -9})
		flat.Blocks[i].O = diag(0)
	}
	refusal := func(p *plant) error {
		_, err := NewDesign(&p.Problem)
		return err
	}
	for want, err := range map[string]error{
		"no input moves state 2": refusal(unmoved), "overflows": refusal(unstable), "positive definite": refusal(flat),
		"the limit is 10000 steps": CheckSize(1e9, 4, 2), "at most 256 inputs": CheckSize(10, 100, 200),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the error is %v, not that %s", err, want)
		}
	}
}
