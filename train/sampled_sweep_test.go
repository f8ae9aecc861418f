package train

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

var (
	verdicts    = flag.Int("verdicts", 0, "how many runs of each kind the sweep of sampled verdicts makes at the default budget (default: two, at a fifth of it)")
	verdictSeed = flag.Uint64("verdict-seed", 0, "the first seed of that sweep")
)

const (
	// carts is the README's game.
	carts = "{A: [[1, 0.1], [0, 1]], B1: [0, 0.1], B2: [0, 0.1], Q: [4, 1], Q_bar: [-3, 0], R1: 1, R2: 10}"
	day   = 1.0 / 252
)

// interbank is the game of examples/interbank.py, with the adversary at a share of the strength that breaks it.
func interbank(strength float64) *game.Game {
	return Parse(fmt.Sprintf(`{A: -1, A_bar: 1, B1: 1, B2: 1, continuous: true, dt: %[1]v, Q: %[1]v, R1: %[1]v, R2: %v, R2_bar: %v,
		noise_cov: %v, noise_cov_common: %v, init_cov: 0.01, init_cov_common: 0, init_mean: -0.3}`, day, 2*day/strength, -day/strength, 0.12*day, 0.04*day))
}

// integrator is x′ = x + u·dt, with more keys in rest.
func integrator(dt float64, rest string) *game.Game {
	return Parse(fmt.Sprintf("{A: 1, B1: %[1]v, Q: %[1]v, R1: %[1]v, %s}", dt, rest))
}

// inUnits returns g with each of player 1's and then player 2's inputs measured in a unit so many times larger.
func inUnits(g *game.Game, units ...float64) *game.Game {
	s := g.Discrete()
	_, m1, _ := g.Sizes()
	for p, player := range [][4]*mat.Dense{{s.B1, s.B1Bar, s.R1, s.R1Bar}, {s.B2, s.B2Bar, s.R2, s.R2Bar}} {
		for k, m := range player {
			if m != nil {
				m.Apply(func(i, j int, v float64) float64 {
					if k >= 2 {
						v *= units[p*m1+i]
					}
					return v * units[p*m1+j]
				}, m)
			}
		}
	}
	return Must(game.New(s))
}

// A trial is a plant, and how it is to be learned through a simulator of the user's.
type trial struct {
	plant     *game.Game
	opts      Options
	agents    int
	costsOnly bool
}

// run returns the result, and the true error of its gains, which is NaN if the plant has no saddle point.
func (c trial) run(t *testing.T) (*Result, float64) {
	t.Helper()
	linear := Must(sim.New(c.plant, sim.Options{Agents: c.agents, Workers: 1}))
	c.opts.Agents, c.opts.Simulator = c.agents, simulatorFunc(func(batch *sim.Batch) (*sim.Outcome, error) {
		out, err := linear.Rollouts(t.Context(), batch)
		if c.costsOnly {
			out.Sy, out.Sz = nil, nil
		}
		return out, err
	})
	result, err := Train(t.Context(), withoutDynamics(c.plant), c.opts)
	if err != nil && !errors.Is(err, ErrNotConverged) {
		return &Result{Reason: err.Error(), ErrorBound: math.Inf(1)}, math.Inf(1)
	}
	exact, err := game.Solve(c.plant)
	if err != nil {
		return result, math.NaN()
	}
	return result, GainError(result.Policy, exact.Policy)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func smallRecipe(random *rand.Rand) Recipe {
	n := 1 + random.IntN(4)
	return Recipe{
		States: n, Inputs1: 1 + random.IntN(min(n, 2)), Inputs2: random.IntN(min(n, 2) + 1),
		Radius: 0.5 + 0.8*random.Float64(), Gamma: oneOf(random, 0.8, 0.9, 0.95, 1), Level: oneOf(random, 1.1, 1.5, 3, 10, 100),
	}
}

func smallGame(random *rand.Rand) *game.Game { return smallRecipe(random).Random(random) }

var trialKinds = []struct {
	name string
	draw func(*rand.Rand) trial
}{
	{"defaults", func(r *rand.Rand) trial { return trial{plant: smallGame(r)} }},
	{"no saddle point", func(r *rand.Rand) trial {
		recipe := smallRecipe(r)
		recipe.Inputs2, recipe.Level = max(1, recipe.Inputs2), oneOf(r, 0.985, 0.985, 0.998, 0.9)
		return trial{plant: recipe.Random(r)}
	}},
	{"carts", func(r *rand.Rand) trial { return trial{plant: Parse(carts), agents: oneOf(r, 0, 10, 30, 30)} }},
	{"fixed horizon", func(r *rand.Rand) trial {
		return trial{plant: oneOf(r, smallGame(r), smallGame(r), Parse(carts)), opts: Options{Horizon: oneOf(r, 2, 3, 5, 10, 20, 40)}}
	}},
	{"fixed radius", func(r *rand.Rand) trial {
		return trial{plant: smallGame(r), opts: Options{Radius: oneOf(r, 0.3, 0.3, 0.1, 0.03, 0.01)}}
	}},
	{"inter-bank", func(r *rand.Rand) trial { return trial{plant: interbank(oneOf(r, 0.2, 0.48, 0.7))} }},
	{"input units", func(r *rand.Rand) trial {
		recipe := smallRecipe(r)
		recipe.Inputs1 = 2
		return trial{plant: inUnits(recipe.Random(r), 1, oneOf(r, 1e-3, 100, 1e4), oneOf(r, 1.0, 100), oneOf(r, 1, 0.01))}
	}},
	{"no mean field", func(r *rand.Rand) trial {
		s := smallGame(r).Spec()
		s.ABar, s.B1Bar, s.B2Bar, s.QBar, s.R1Bar, s.R2Bar = nil, nil, nil, nil, nil, nil
		robot := trial{plant: Must(game.New(s)), agents: 1}
		s.InitCovCommon.Zero()
		s.NoiseCovCommon = nil
		return oneOf(r, robot, trial{plant: Must(game.New(s))}, trial{plant: zhang("1")})
	}},
	{"small time steps", func(r *rand.Rand) trial {
		dt := oneOf(r, day, day, 0.02)
		adversary := oneOf(r, "", fmt.Sprintf("B2: %v, R2: %v, ", dt, 4*dt))
		noise := oneOf(r, "", "", fmt.Sprintf("noise_cov: %[1]v, noise_cov_common: %[1]v, ", 0.1*dt))
		return trial{plant: integrator(dt, adversary+noise+oneOf(r, "gamma: 1", "gamma: 0.999"))}
	}},
	{"steady noise", func(r *rand.Rand) trial {
		recipe := smallRecipe(r)
		recipe.Gamma = oneOf(r, 0.99, 1, 1)
		return trial{plant: withNoise(recipe.Random(r), oneOf(r, 0.01, 0.1, 1))}
	}},
	{"costs alone", func(r *rand.Rand) trial {
		return trial{plant: smallGame(r), costsOnly: true, opts: Options{Method: Gradient, Horizon: oneOf(r, 0, 0, 0, 5)}}
	}},
	{"few samples", func(r *rand.Rand) trial {
		return trial{plant: smallGame(r), opts: Options{Samples: oneOf[int64](r, 1e5, 3e5, 1e6, 2e6)}}
	}},
	{"other options", func(r *rand.Rand) trial {
		c := oneOf(r, trial{agents: 10}, trial{opts: Options{Estimator: OnePoint}}, trial{opts: Options{Leader: 1}},
			trial{opts: Options{Scheme: Simultaneous}}, trial{opts: Options{Scheme: Alternating}}, trial{opts: Options{Step: 1e-3}})
		c.plant = smallGame(r)
		return c
	}},
}

// The full sweep is go test ./train -run NoSampledVerdictIsFalse -v -verdicts 30.
func TestNoSampledVerdictIsFalse(t *testing.T) {
	var runs, converged, covered, bounded, boundsHeld int
	for k, kind := range trialKinds {
		t.Run(kind.name, func(t *testing.T) {
			for i := range uint64(max(*verdicts, 2)) {
				seed := *verdictSeed + i
				c := kind.draw(rand.New(rand.NewPCG(seed, uint64(k))))
				c.opts.Seed = seed
				if *verdicts == 0 && c.opts.Samples == 0 {
					c.opts.Samples = DefaultSamples / 5
				}
				result, e := c.run(t)
				t.Logf("%s, seed %d: converged %v, error %.3g, bound %.3g: %s", kind.name, seed, result.Converged, e, result.ErrorBound, result.Reason)
				if result.Converged && !(e <= 0.1) {
					t.Errorf("seed %d: converged, with an error of %.3g", seed, e)
				}
				count := func(total *int, holds bool) {
					if holds {
						*total++
					}
				}
				runs++
				count(&converged, result.Converged)
				count(&covered, result.Converged && e <= result.ErrorBound)
				count(&bounded, result.ErrorBound < math.Inf(1))
				count(&boundsHeld, result.ErrorBound < math.Inf(1) && e <= result.ErrorBound)
			}
		})
	}
	t.Logf("of %d runs %d converged, and the bound covered %d of those; %d stated a bound, and %d of those held", runs, converged, covered, bounded, boundsHeld)
	// Under 20 runs, 5% is less than one, and a true 95% bound would fail about half the time.
	missesTooOften := func(held, total int) bool { return total-held > max(1, total/20) }
	if missesTooOften(covered, converged) || missesTooOften(boundsHeld, bounded) || 3*converged < runs {
		t.Error("the bound must cover the error in 95% of the runs, and a third must converge")
	}
}
