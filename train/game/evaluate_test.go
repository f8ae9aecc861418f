package game_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

// eachGame runs check on random games, each with a policy off its equilibrium.
func eachGame(t *testing.T, check func(t *testing.T, g *game.Game, policy *control.Policy, random *rand.Rand)) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		g := Recipe{
			States: 1 + random.IntN(5), Inputs1: 1 + random.IntN(3), Inputs2: 1 + random.IntN(2),
			Radius: 1.1, Gamma: []float64{0.8, 1}[seed%2], Level: 3,
		}.Random(random)
		t.Run("", func(t *testing.T) { check(t, g, Near(random, g, Must(game.Solve(g)).Policy, 0.03), random) })
	}
}

func requireClose(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// crowdCost sums the cost of some agents step by step, from the second moment of
// all their states together. It knows nothing of the two blocks.
func crowdCost(g *game.Game, policy *control.Policy, agents int) float64 {
	s := g.Discrete()
	each, all, mean, own := mat.NewDense(agents, agents, nil), mat.NewDense(agents, agents, nil), new(mat.Dense), new(mat.Dense)
	for i := range agents {
		each.Set(i, i, 1)
	}
	all.Apply(func(int, int, float64) float64 { return 1 }, all)
	mean.Scale(1/float64(agents), all)
	own.Sub(each, mean)
	both := func(a, x, b, y *mat.Dense) *mat.Dense {
		var first, second mat.Dense
		first.Kronecker(a, x)
		second.Kronecker(b, y)
		first.Add(&first, &second)
		return &first
	}
	f, stage := both(each, s.A, mean, s.ABar), both(each, s.Q, mean, s.QBar)
	for sign, terms := range map[float64][6]*mat.Dense{
		-1: {policy.K1, policy.L1, s.B1, s.B1Bar, s.R1, s.R1Bar},
		+1: {policy.K2, policy.L2, s.B2, s.B2Bar, s.R2, s.R2Bar},
	} {
		var push, price mat.Dense
		gain := both(own, terms[0], mean, terms[1])
		push.Mul(both(each, terms[2], mean, terms[3]), gain)
		price.Product(gain.T(), both(each, terms[4], mean, terms[5]), gain)
		push.Scale(sign, &push)
		price.Scale(-sign, &price)
		f.Add(f, &push)
		stage.Add(stage, &price)
	}
	moment, noise := both(each, s.InitCov, all, s.InitCovCommon), both(each, s.NoiseCov, all, s.NoiseCovCommon)
	total := 0.0
	for discount, last := 1.0, 1.0; math.Abs(last) > 1e-14*math.Abs(total); discount *= s.Gamma {
		var costs, next mat.Dense
		costs.MulElem(stage, moment)
		last = discount * mat.Sum(&costs) / float64(agents)
		total += last
		next.Product(f, moment, f.T())
		moment.Add(&next, noise)
	}
	return total
}

func TestCostSplitsIntoTwoBlocks(t *testing.T) {
	eachGame(t, func(t *testing.T, g *game.Game, policy *control.Policy, _ *rand.Rand) {
		for agents := 1; agents <= 3; agents++ {
			requireClose(t, "the crowd's cost", Must(game.PopulationCost(g, policy, agents)), crowdCost(g, policy, agents), 1e-9)
		}
		// The cost is affine in 1/N, so two crowds give its limit.
		limit := 2*crowdCost(g, policy, 4) - crowdCost(g, policy, 2)
		requireClose(t, "the mean-field cost", Must(game.Cost(g, policy)), limit, 1e-9)
		requireClose(t, "the evaluated cost", Must(game.Evaluate(g, policy)).Cost, limit, 1e-9)
	})
}

func TestGradientAgreesWithFiniteDifferences(t *testing.T) {
	eachGame(t, func(t *testing.T, g *game.Game, policy *control.Policy, _ *rand.Rand) {
		gradient := Must(game.Evaluate(g, policy)).Gradient
		for k, want := range map[*mat.Dense]*mat.Dense{policy.K1: gradient.K1, policy.L1: gradient.L1, policy.K2: gradient.K2, policy.L2: gradient.L2} {
			saved, got := mat.DenseCopyOf(k), mat.DenseCopyOf(k)
			fd.Gradient(got.RawMatrix().Data, func(entries []float64) float64 {
				copy(k.RawMatrix().Data, entries)
				return Must(game.Cost(g, policy))
			}, saved.RawMatrix().Data, &fd.Settings{Formula: fd.Central, Step: 1e-6})
			k.Copy(saved)
			if distance := Distance(got, want); !(distance <= 1e-5) {
				t.Errorf("off by %g", distance)
			}
		}
	})
}

func TestCostDifferenceIdentity(t *testing.T) {
	eachGame(t, func(t *testing.T, g *game.Game, policy *control.Policy, random *rand.Rand) {
		other := Near(random, g, policy, 0.05)
		requireClose(t, "the difference", Must(game.CostDifference(g, policy, other)), Must(game.Cost(g, other))-Must(game.Cost(g, policy)), 1e-8)
	})
}

func scalarPolicy(k1, k2 float64) *control.Policy {
	return &control.Policy{K1: game.Diag(k1), L1: game.Diag(k1), K2: game.Diag(k2), L2: game.Diag(k2)}
}

func TestAdvantageIsOneStepOfAnotherPolicy(t *testing.T) {
	g := Parse("{A: 0.9, B1: 1, B2: 2, Q: 1, R1: 3, R2: 5, gamma: 0.5}")
	value := (1 + 3*0.4*0.4 - 5*0.1*0.1) / (1 - 0.5*0.7*0.7)
	perSquare := 1 + 3*0.6*0.6 - 5*0.2*0.2 + 0.5*0.7*0.7*value - value
	got := Must(game.Advantage(g, scalarPolicy(0.4, 0.1), scalarPolicy(0.6, 0.2), []float64{5}, []float64{2}))
	requireClose(t, "the advantage", got, (3*3+2*2)*perSquare, 1e-13)
}

func TestBestResponsesAndPLInequalities(t *testing.T) {
	eachGame(t, func(t *testing.T, g *game.Game, policy *control.Policy, random *rand.Rand) {
		report, cost := Must(game.PLBounds(g, policy)), Must(game.Cost(g, policy))
		exploitability := 0.0
		for player, bounds := range map[int][2]game.PLBound{
			1: {report.Deviation.Player1, report.Mean.Player1},
			2: {report.Deviation.Player2, report.Mean.Player2},
		} {
			response, err := game.BestResponse(g, policy, player)
			if err != nil {
				exploitability = math.Inf(1)
				continue
			}
			sign := float64(2*player - 3)
			gain := sign * (Must(game.Cost(g, response)) - cost)
			exploitability += gain
			requireClose(t, "the gap", float64(bounds[0].Gap+bounds[1].Gap), gain, 1e-6)
			for _, side := range bounds {
				if !(side.Gap <= side.Bound*(1+1e-12) && side.Bound < 1e6*side.Gap) {
					t.Errorf("player %d has %+v", player, side)
				}
			}
			rival := Near(random, g, response, 0.01)
			if player == 1 {
				rival.K2, rival.L2 = policy.K2, policy.L2
			} else {
				rival.K1, rival.L1 = policy.K1, policy.L1
			}
			if better := sign * Must(game.CostDifference(g, response, rival)); better > 0 {
				t.Errorf("player %d's response is beaten by %g", player, better)
			}
		}
		requireClose(t, "1/exploitability", 1/Must(game.Evaluate(g, policy)).Exploitability, 1/exploitability, 1e-6)
	})
}

func TestUnboundedAndInadmissiblePolicies(t *testing.T) {
	g := Parse("{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 2}")
	idle := Must(game.Evaluate(g, &control.Policy{K1: game.Diag(0), L1: game.Diag(0)}))
	requireClose(t, "the cost", idle.Cost, 2/(1-0.81), 1e-13)
	if !math.IsInf(idle.Exploitability, 1) || !strings.Contains(idle.Reason, "player 2 has no best response") {
		t.Errorf("got %+v", idle)
	}
	if _, err := game.BestResponse(g, scalarPolicy(0, 0), 2); !errors.Is(err, game.ErrNoSolution) {
		t.Errorf("got %v", err)
	}
	// The best admissible response to this gain is to pay for undoing it, at a cost far below zero.
	if ruinous := Must(game.Evaluate(g, scalarPolicy(-300, 0))); !math.IsInf(ruinous.Exploitability, 1) {
		t.Errorf("got %+v", ruinous)
	}
	// γρ < 1 here, but γρ² is not.
	wild := Must(game.Evaluate(Parse("{A: 1.2, B1: 1, B2: 1, Q: 1, R1: 1, R2: 9, gamma: 0.81}"), scalarPolicy(0, 0)))
	if !math.IsInf(wild.Cost, 1) || !strings.Contains(wild.Reason, "spectral radius 1.2, and a finite cost needs it below 1.11111") {
		t.Errorf("got %+v", wild)
	}
}

func TestWhatExcitesTheCost(t *testing.T) {
	const value = 1 / (1 - 0.25)
	for text, want := range map[string]float64{
		"init_cov: 2, init_cov_common: 3, init_mean: 4": value * (2 + 3 + 16),
		"init_cov: 100, noise_cov_common: 0.5":          value * 0.5, // a step's, on average
	} {
		g := Parse("{A: 0.5, B1: 1, B2: 1, Q: 1, R1: 1, R2: 9, " + text + "}")
		requireClose(t, text, Must(game.Cost(g, scalarPolicy(0, 0))), want, 1e-14)
	}
}

func TestEvaluatorAgreesWithEvaluateAndDoesNotAllocate(t *testing.T) {
	g := Recipe{States: 12, Inputs1: 4, Inputs2: 3, Radius: 0.9, Gamma: 0.9, Level: 3}.Random(rand.New(rand.NewPCG(1, 1)))
	policy := Must(game.Solve(g)).Policy
	policy.K1.Scale(0.9, policy.K1)
	policy.L2.Scale(0.9, policy.L2)
	e, want := game.NewEvaluator(g), Must(game.Evaluate(g, policy))
	var cost float64
	var got game.Gradient
	if allocations := testing.AllocsPerRun(10, func() { cost, got = Must(e.Cost(policy)), e.Gradient() }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
	requireClose(t, "cost", cost, want.Cost, 1e-12)
	for _, pair := range [][2]*mat.Dense{{got.K1, want.Gradient.K1}, {got.L1, want.Gradient.L1}, {got.K2, want.Gradient.K2}, {got.L2, want.Gradient.L2}} {
		if !mat.EqualApprox(pair[0], pair[1], 1e-9) {
			t.Errorf("the gradient is %v, not %v", pair[0], pair[1])
		}
	}
	policy.K1.Scale(100, policy.K1)
	if cost := Must(e.Cost(policy)); !math.IsInf(cost, 1) || e.Gradient().K1 != nil {
		t.Errorf("an unstable policy has the cost %v, or a gradient", cost)
	}
}

func TestTheSaddleTestDoesNotAllocate(t *testing.T) {
	g := Recipe{States: 12, Inputs1: 4, Inputs2: 3, Radius: 0.9, Gamma: 0.9, Level: 3}.Random(rand.New(rand.NewPCG(1, 1)))
	e, k := block.NewEvaluator(block.Of(g).Blocks[block.Mean]), Must(block.Of(g).Gains(Must(game.Solve(g)).Policy))[block.Mean]
	allocations := testing.AllocsPerRun(10, func() {
		if !e.Evaluate(k) || e.Flaw() != nil {
			t.Error("the equilibrium does not evaluate")
		}
		e.O(block.Player2)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
