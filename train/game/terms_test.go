package game_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/floats/scalar"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

// eachWideGame runs a test on seeded games with each kind of further term, with and without a discount and a fractional delay.
func eachWideGame(t *testing.T, test func(*testing.T, *rand.Rand, *game.Game)) {
	for i, terms := range []Terms{{Cross: true}, {Affine: true}, {Indefinite: true}, {Cross: true, Affine: true, Indefinite: true}} {
		for seed := range 8 {
			t.Run(fmt.Sprintf("%+v/%d", terms, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(i), uint64(seed)))
				recipe := Recipe{States: 2 + seed%3, Inputs1: 2, Inputs2: seed % 3, Radius: 1.1, Gamma: []float64{0.9, 1}[seed%2], Level: 4}
				s := terms.Add(random, recipe.Random(random)).Spec()
				if seed >= 6 && !terms.Indefinite {
					s.Delay = 0.1
				}
				if seed == 3 {
					s.NoiseCovCommon = Positive(random, recipe.States, 0.1)
				}
				test(t, random, Must(game.New(s)))
			})
		}
	}
}

// moved returns a policy near g's equilibrium, in its offsets too if it has any.
func moved(random *rand.Rand, g *game.Game) *control.Policy {
	p := Near(random, g, Must(game.Solve(g)).Policy, 0.01)
	for _, offset := range [][]float64{p.Offset1, p.Offset2} {
		for i := range offset {
			offset[i] += 0.3 * random.NormFloat64()
		}
	}
	return p
}

func agree(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !scalar.EqualWithinAbsOrRel(got, want, tolerance, tolerance) {
		t.Errorf("%s is %.12g, want %.12g", what, got, want)
	}
}

func TestWideGradientsMatchFiniteDifferences(t *testing.T) {
	eachWideGame(t, func(t *testing.T, random *rand.Rand, g *game.Game) {
		p := moved(random, g)
		evaluation, quick := Must(game.Evaluate(g, p)), game.NewEvaluator(g)
		agree(t, "the evaluator's cost", Must(quick.Cost(p)), evaluation.Cost, 1e-9)
		entries := func(s game.Gradient) (all []*float64) {
			lists := [][]float64{s.Offset1, s.Offset2}
			for _, m := range []*mat.Dense{s.K1, s.L1, s.K2, s.L2} {
				if m != nil {
					lists = append(lists, m.RawMatrix().Data)
				}
			}
			for _, list := range lists {
				for i := range list {
					all = append(all, &list[i])
				}
			}
			return all
		}
		careful, fast := entries(evaluation.Gradient), entries(quick.Gradient())
		for i, entry := range entries(game.Gradient{K1: p.K1, L1: p.L1, K2: p.K2, L2: p.L2, Offset1: p.Offset1, Offset2: p.Offset2}) {
			const h = 1e-6
			at := *entry
			*entry = at + h
			above := Must(game.Cost(g, p))
			*entry = at - h
			below := Must(game.Cost(g, p))
			*entry = at
			agree(t, fmt.Sprint("derivative ", i), *careful[i], (above-below)/(2*h), 1e-5)
			agree(t, fmt.Sprint("the evaluator's derivative ", i), *fast[i], *careful[i], 1e-8)
		}
	})
}

func TestWideEquilibriaAreSaddlePoints(t *testing.T) {
	eachWideGame(t, func(t *testing.T, random *rand.Rand, g *game.Game) {
		solution := Must(game.Solve(g))
		if c := solution.Certificate(); !c.Saddle || c.AdmissibleOnly != g.Spec().Indefinite {
			t.Fatalf("the certificate is %+v", c)
		}
		at := Must(game.Evaluate(g, solution.Policy))
		agree(t, "the cost", at.Cost, solution.Cost, 1e-9)
		agree(t, "the exploitability", at.Exploitability/max(1, math.Abs(at.Cost)), 0, 1e-9)
		agree(t, "the gradient", mat.Norm(at.Gradient.L1, 2)+floats.Norm(at.Gradient.Offset1, 2)+floats.Norm(at.Gradient.Offset2, 2), 0, 1e-6)

		p := moved(random, g)
		cost, bounds := Must(game.Cost(g, p)), Must(game.PLBounds(g, p))
		agree(t, "the cost difference", Must(game.CostDifference(g, solution.Policy, p)), cost-solution.Cost, 1e-8)
		spread := 0.0
		for player, pl := range [][2]game.PLBound{{bounds.Deviation.Player1, bounds.Mean.Player1}, {bounds.Deviation.Player2, bounds.Mean.Player2}} {
			if player == 1 && p.K2 == nil {
				break
			}
			gain := float64(2*player-1) * (Must(game.Cost(g, Must(game.BestResponse(g, p, player+1)))) - cost)
			agree(t, "the gap", float64(pl[0].Gap+pl[1].Gap), gain, 1e-8)
			if !(gain > 0) || pl[1].Gap > pl[1].Bound {
				t.Errorf("player %d gains %g by responding, with the bounds %v", player+1, gain, pl)
			}
			spread += gain
			back := Must(game.BestResponse(g, solution.Policy, player+1))
			if GainError(back, solution.Policy) > 1e-8 || !floats.EqualApprox(slices.Concat(back.Offset1, back.Offset2), slices.Concat(solution.Policy.Offset1, solution.Policy.Offset2), 1e-8) {
				t.Errorf("player %d leaves the equilibrium", player+1)
			}
		}
		agree(t, "the exploitability", Must(game.Evaluate(g, p)).Exploitability, spread, 1e-8)
	})
}

func TestTheStationaryAnswerIsTheBackupsFixedPoint(t *testing.T) {
	eachWideGame(t, func(t *testing.T, _ *rand.Rand, g *game.Game) {
		s := g.Spec()
		n, _, _ := g.Sizes()
		s.Gamma, s.InitCov, s.InitCovCommon, s.NoiseCov, s.NoiseCovCommon, s.InitMean = 0.9, mat.NewDense(n, n, nil), mat.NewDense(n, n, nil), nil, nil, nil
		g = Must(game.New(s))
		solution, z := Must(game.Solve(g)), block.Of(g).Blocks[block.Mean]
		stage := block.NewStage(z, z.Gamma)
		step, next := stage.NewStep(), stage.NewStep()
		next.P.Load(solution.Pz)
		for range 400 {
			if err := stage.Back(step, next.Value); err != nil {
				t.Fatal(err)
			}
			step, next = next, step
		}
		agree(t, "the error of P", Distance(next.P.Dense(), solution.Pz), 0, 1e-9)
		agree(t, "the constant", next.Const, solution.Cost, 1e-9)
		agree(t, "a gain", next.K.At(0, 1), solution.Policy.L1.At(0, 1), 1e-9)
		for i, p := range solution.PzLin {
			agree(t, "p", next.Lin.At(i, 0), p, 1e-9)
		}
		for i, offset := range solution.Policy.Offset1 {
			agree(t, "offset1", -next.Offset.At(i, 0), offset, 1e-9)
		}
		if allocations := testing.AllocsPerRun(5, func() { _ = stage.Back(step, next.Value) }); allocations > 0 {
			t.Errorf("a backup allocates %v times", allocations)
		}
	})
}

func TestAffineTermsAreAConstantState(t *testing.T) {
	const shared = "gamma: 0.9\nR1: 2\nR2: 30\nindefinite: true\ninit_cov: 0\n"
	affine := Parse(shared + "A: [[1, 0.2], [0, 0.9]]\nB1: [0, 1]\nB2: [1, 0.5]\nQ: [1, 0.5]\nS: [0.2, 0.1]\nS2: [0.3, -1]\n" +
		"drift: [0.5, -1]\nQ_lin: [2, -3]\nR1_lin: 0.7\ninit_mean: [1, 2]\ninit_cov_common: 1\nnoise_cov_common: 0.1")
	constant := Parse(shared + "A: [[1, 0.2, 0.5], [0, 0.9, -1], [0, 0, 1]]\nB1: [0, 1, 0]\nB2: [1, 0.5, 0]\nQ: [[1, 0, 2], [0, 0.5, -3], [2, -3, 0]]\n" +
		"S: [0.2, 0.1, 0.7]\nS2: [0.3, -1, 0]\ninit_mean: [1, 2, 1]\ninit_cov_common: [1, 1, 0]\nnoise_cov_common: [0.1, 0.1, 0]")
	got, want := Must(game.Solve(affine)), Must(game.Solve(constant))
	agree(t, "the cost", got.Cost, want.Cost, 1e-11)
	agree(t, "offset1", got.Policy.Offset1[0], -want.Policy.L1.At(0, 2), 1e-11)
	agree(t, "offset2", got.Policy.Offset2[0], want.Policy.L2.At(0, 2), 1e-11)
	agree(t, "p", got.PzLin[1], want.Pz.At(1, 2), 1e-11)

	other, wideOther := Must(game.Solve(affine)).Policy, Must(game.Solve(constant)).Policy
	other.Offset1[0]++
	wideOther.L1.Set(0, 2, -other.Offset1[0])
	agree(t, "the advantage", Must(game.Advantage(affine, other, got.Policy, []float64{1, 2}, []float64{3, 4})),
		Must(game.Advantage(constant, wideOther, want.Policy, []float64{1, 2, 1}, []float64{3, 4, 1})), 1e-11)
	if c := Must(game.Certify(affine, other)); c.Saddle || !strings.Contains(c.Reason, "offset") {
		t.Errorf("a wrong offset has the certificate %+v", c)
	}
}

func TestWithoutADiscountTheCheapestRestPointIsHeld(t *testing.T) {
	// At rest x = 2(u + 1), and x² + u² − 6x is least at u = 0.4.
	g := Parse("A: 0.5\nB: 1\nQ: 1\nR: 1\ndrift: 1\nQ_lin: -3\nx_ref: 10\nu_ref: 20")
	solution := Must(game.Solve(g))
	x, u, rests := solution.Policy.RestPoint()
	if !g.PerStep() || !rests || len(solution.Warnings()) > 0 {
		t.Fatalf("per step: %v, rests: %v, warnings: %v", g.PerStep(), rests, solution.Warnings())
	}
	agree(t, "the state", x[0], 12.8, 1e-12)
	agree(t, "the input", u[0], 20.4, 1e-12)
	agree(t, "the cost", solution.Cost, 2.8*2.8+0.4*0.4-6*2.8, 1e-12)

	total := Must(game.Evaluate(Parse("A: 0.5\nB: 1\nQ: 1\nR: 1"), solution.Policy))
	if !math.IsInf(total.Cost, 1) || !strings.Contains(total.Reason, "offsets") {
		t.Errorf("endless offsets cost %v: %s", total.Cost, total.Reason)
	}
}

func TestFreeModesWithFurtherTerms(t *testing.T) {
	const cart = "A: [[1, 0.1], [0, 0.9]]\nB: [0, 1]\nQ: [0, 1]\nR: 1\nS: [0, 0.3]\n"
	speed := Must(game.Solve(Parse("A: 0.9\nB: 1\nQ: 1\nR: 1\nS: 0.3\ndrift: 0.2")))
	whole := Must(game.Solve(Parse(cart + "drift: [1, 0.2]")))
	agree(t, "the cost", whole.Cost, speed.Cost, 1e-12)
	agree(t, "offset1", whole.Policy.Offset1[0], speed.Policy.Offset1[0], 1e-12)
	if !slices.Equal(whole.FreeStates, []int{0}) || !errors.Is(errors.Join(whole.Warnings()...), control.ErrNoRestPoint) || !whole.Certificate().Saddle {
		t.Errorf("the free states are %v, with the warnings %v", whole.FreeStates, whole.Warnings())
	}
	if _, err := game.Solve(Parse(cart + "Q_lin: [-1, 0]")); !errors.Is(err, game.ErrNoSolution) || !strings.Contains(err.Error(), "Q_lin prices state 1") {
		t.Errorf("an endless reward gives %v", err)
	}
	// Under a discount, a reward on the place is one on the speed of 0.1γ/(1 − γ) times as much.
	placed := Must(game.Solve(Parse(cart + "Q_lin: [-1, 0]\ngamma: 0.8")))
	agree(t, "offset1", placed.Policy.Offset1[0], Must(game.Solve(Parse(cart + "Q_lin: [0, -0.4]\ngamma: 0.8"))).Policy.Offset1[0], 1e-12)
	// A cross term sees a state that Q does not.
	if seen := Must(game.Solve(Parse("A: 1\nB: 1\nQ: 0\nR: 1\nS: -0.2\ngamma: 0.5\nindefinite: true"))); seen.FreeStates != nil || seen.Policy.K1.At(0, 0) == 0 {
		t.Errorf("the gain is %v, with the free states %v", seen.Policy.K1, seen.FreeStates)
	}
}

func TestContinuousDriftAndDiscountRate(t *testing.T) {
	g := Parse("continuous: true\ndt: 0.5\nA: -1\nA_bar: -2\nB: 1\nQ: 1\nR: 1\ndrift: 6\ndiscount_rate: 0.1")
	again := Must(game.New(g.Discrete()))
	agree(t, "the drift", again.Spec().Drift[0], 6*(1-math.Exp(-1.5))/3, 1e-14)
	agree(t, "gamma", again.Gamma(), math.Exp(-0.05), 1e-15)
	agree(t, "the stored game's cost", Must(game.Solve(Parse(string(g.Marshal())))).Cost, Must(game.Solve(again)).Cost, 1e-14)
}

func TestWideBreakdownLevelsAreSharp(t *testing.T) {
	eachWideGame(t, func(t *testing.T, _ *rand.Rand, g *game.Game) {
		if g.Spec().B2 == nil {
			return
		}
		level := Must(game.BreakdownLevel(g))
		// A negative P can make player 2's inputs dear enough without R2, and the level is then zero.
		for _, factor := range []float64{max(0.999*level, 1e-9), max(1.001*level, 1e-6)} {
			s := g.Spec()
			s.R2.Scale(factor, s.R2)
			s.R2Bar.Scale(factor, s.R2Bar)
			if _, err := game.Solve(Must(game.New(s))); (err == nil) != (factor > level) {
				t.Errorf("at %v, against a level of %v, the error is %v", factor, level, err)
			}
		}
	})
}

func TestWideStacksMatchSingleSolves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var games []*game.Game
	for _, terms := range []Terms{{Affine: true}, {Cross: true}, {Indefinite: true, Affine: true}} {
		for range fastmat.BundleSize {
			games = append(games, terms.Add(random, Recipe{States: 3, Inputs1: 1, Inputs2: 1, Radius: 0.9, Gamma: 0.9, Level: 3}.Random(random)))
		}
	}
	solutions, errs := game.SolveAll(t.Context(), games, 1)
	for i, g := range games {
		agree(t, "the cost", Must(solutions[i], errs[i]).Cost, Must(game.Solve(g)).Cost, 1e-9)
	}
}

func TestIndefiniteGamesWithoutASaddlePoint(t *testing.T) {
	for text, want := range map[string]string{
		"A: 0.5\nB: 1\nQ: -1\nR: 1":   "the cost is indefinite",
		"A: 0.5\nB: 1\nQ: 0.1\nR: -9": "H1 is not positive definite",
		// The root has H1 and H2 positive, but only player 2 holds the loop.
		"A: 2\nB: 0\nB2: 1\nQ: -1\nR: 1\nR2: 1": "no equilibrium",
	} {
		if _, err := game.Solve(Parse(text + "\nindefinite: true")); !errors.Is(err, game.ErrNoSolution) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestASmallNegativeWeightIsNotRoundOff(t *testing.T) {
	const keys = "A: [[0.5, 0], [0, 0.5]]\nR: 1\nindefinite: true\n"
	plain, scaled := Must(game.Solve(Parse(keys+"B: [1, 1]\nQ: [-0.1, 1]"))), Must(game.Solve(Parse(keys+"B: [1e5, 1e-5]\nQ: [-1e-11, 1e10]")))
	agree(t, "the gain", 1e5*scaled.Policy.K1.At(0, 0), plain.Policy.K1.At(0, 0), 1e-9)
}

func TestWideKeysAreCheckedAndHinted(t *testing.T) {
	for text, want := range map[string]string{
		"S: 2":                            "g:5: S makes the cost indefinite in x and u1: [Q S1; S1' R1] has the eigenvalue -1; if that is meant, set indefinite",
		"S1_bar: 2":                       "g:5: S1_bar makes the cost indefinite",
		"R1_bar: -2":                      "g:5: R1_bar + R1 is not positive semi-definite: its least eigenvalue is -1; if that is meant, set indefinite",
		"S2: 1":                           "S2 is given, but B2 is not",
		"drift: [1, 2]":                   "drift has 2 entries, but there are 1 states",
		"Q_lin: 1e200":                    "Q_lin is too large",
		"discount_rate: 1":                "dt is missing",
		"discount_rate: 1\ngamma: 1":      "discount_rate and gamma are both given",
		"discount_rate: 1e3\ndt: 1":       "leaves nothing of the next step",
		"indefinite: true\nnoise_cov: -1": "noise_cov is not positive semi-definite",
		"indefinite: true\nS: 2\nbias: 1": "bias aims at the rest point of least cost",
		"beta: 0.9":                       "is gamma",
		"Ts: 1":                           "is dt",
		"T: 10":                           "is horizon",
		"Qf: 1":                           "is Q_final",
		"N: 1":                            "a cross term is S1",
		"C: 0.1":                          "give noise_cov = C C'",
		"B_bar: 1":                        "did you mean B1_bar?",
		"S_bar: 1":                        "did you mean S1_bar?",
		"Z: 1":                            "the keys are horizon, A,",
	} {
		if _, err := game.Parse("g", []byte("A: 1\nB: 1\nQ: 1\nR: 1\n"+text)); !errors.Is(err, game.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
