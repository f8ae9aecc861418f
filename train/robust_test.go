package train

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

// units is a change of units: x̃ = states·x and ũⱼ = inputs[j]·uⱼ, with all weights scaled too.
type units struct {
	states []float64
	inputs [2][]float64
	weight float64
}

func randomUnits(random *rand.Rand, g *game.Game, decades float64) units {
	draw := func(count int) (scales []float64) {
		for range count {
			scales = append(scales, math.Pow(10, decades*(random.Float64()-0.5)))
		}
		return scales
	}
	n, m1, m2 := g.Sizes()
	return units{draw(n), [2][]float64{draw(m1), draw(m2)}, math.Pow(10, 40*(random.Float64()-0.5))}
}

// rescale multiplies each entry by factor·rows[i]^rowPower·cols[j]^colPower.
func rescale(m *mat.Dense, factor float64, rows []float64, rowPower float64, cols []float64, colPower float64) {
	if m != nil {
		m.Apply(func(i, j int, v float64) float64 {
			return v * factor * math.Pow(rows[i], rowPower) * math.Pow(cols[j], colPower)
		}, m)
	}
}

func (u units) game(g *game.Game) *game.Game {
	s, x := g.Discrete(), u.states
	for _, terms := range [][6]*mat.Dense{{s.A, s.Q, s.B1, s.R1, s.B2, s.R2}, {s.ABar, s.QBar, s.B1Bar, s.R1Bar, s.B2Bar, s.R2Bar}} {
		rescale(terms[0], 1, x, 1, x, -1)
		rescale(terms[1], u.weight, x, -1, x, -1)
		for p, inputs := range u.inputs {
			rescale(terms[2+2*p], 1, x, 1, inputs, -1)
			rescale(terms[3+2*p], u.weight, inputs, -1, inputs, -1)
		}
	}
	for _, covariance := range []*mat.Dense{s.InitCov, s.InitCovCommon, s.NoiseCov, s.NoiseCovCommon} {
		rescale(covariance, 1, x, 1, x, 1)
	}
	return Must(game.New(s))
}

// undo brings a policy back to the first units.
func (u units) undo(policy *control.Policy) *control.Policy {
	for i, k := range []*mat.Dense{policy.K1, policy.L1, policy.K2, policy.L2} {
		rescale(k, 1, u.inputs[i/2], -1, u.states, 1)
	}
	return policy
}

// degenerate draws a sparse game with singular weights, which may have no equilibrium.
func degenerate(random *rand.Rand) *game.Game {
	n, m1, m2 := 1+random.IntN(6), 1+random.IntN(2), random.IntN(3)
	sparse := func(rows, cols int, deviation float64) *mat.Dense {
		m := Normal(random, rows, cols, deviation)
		m.Apply(func(_, _ int, v float64) float64 { return v * float64(min(random.IntN(3), 1)) }, m)
		return m
	}
	root := sparse(1+random.IntN(n), n, 1)
	s := game.Spec{A: sparse(n, n, 1.3/math.Sqrt(float64(n))), B1: sparse(n, m1, 1), Q: new(mat.Dense), R1: Positive(random, m1, 0.5), Gamma: []float64{0.9, 1}[random.IntN(2)]}
	s.Q.Mul(root.T(), root)
	if random.IntN(5) == 0 {
		s.R1.SetRow(0, make([]float64, m1))
		s.R1.SetCol(0, make([]float64, m1))
	}
	if m2 > 0 {
		s.B2, s.R2 = sparse(n, m2, 1), Positive(random, m2, 0.5)
		if level, err := game.BreakdownLevel(Must(game.New(s))); err == nil && level > 1e-9 {
			s.R2.Scale(level*[]float64{0.8, 1.1, 3}[random.IntN(3)], s.R2)
		}
	}
	return Must(game.New(s))
}

// gap is the distance between two policies, relative to their largest gain or to 1.
func gap(got, want *control.Policy) (worst float64) {
	for _, pair := range [][2]*mat.Dense{{got.K1, want.K1}, {got.L1, want.L1}, {got.K2, want.K2}, {got.L2, want.L2}} {
		if pair[1] != nil {
			var difference mat.Dense
			difference.Sub(pair[0], pair[1])
			worst = max(worst, mat.Norm(&difference, 2)/max(mat.Norm(pair[1], 2), 1))
		}
	}
	return worst
}

// requireSameAnswers checks every way to an answer, in other units, against Solve in g's own.
func requireSameAnswers(t *testing.T, seed uint64, g *game.Game, u units) {
	t.Helper()
	want, refusal := game.Solve(g)
	changed := u.game(g)
	for way, answer := range answers(t, changed) {
		policy, _, err := answer()
		switch {
		case refusal != nil && errors.Is(err, ErrNoSolution):
		case refusal != nil || err != nil:
			t.Errorf("seed %d, %s: got the error %v for %v", seed, way, err, refusal)
		case !Must(game.Certify(changed, policy)).Saddle:
			t.Errorf("seed %d, %s: %s", seed, way, Must(game.Certify(changed, policy)).Reason)
		default:
			if at := Must(game.Evaluate(changed, policy)); !(at.Exploitability <= 1e-7*math.Abs(at.Cost)+1e-15*u.weight) {
				t.Errorf("seed %d, %s: the exploitability is %g at a cost of %g. %s", seed, way, at.Exploitability, at.Cost, at.Reason)
			}
			if distance := gap(u.undo(policy), want.Policy); !(distance <= 1e-6) {
				t.Errorf("seed %d, %s: off by %g", seed, way, distance)
			}
		}
	}
}

func TestUnitsChangeNoAnswer(t *testing.T) {
	for seed := range uint64(*games) {
		random := rand.New(rand.NewPCG(seed, 4))
		g := hard(random, []float64{0.8, 1.1, 4}[seed%3]).Random(random)
		requireSameAnswers(t, seed, g, randomUnits(random, g, 12))
	}
}

func TestSingularWeights(t *testing.T) {
	for seed := range uint64(*games) {
		random := rand.New(rand.NewPCG(seed, 5))
		g := degenerate(random)
		requireSameAnswers(t, seed, g, randomUnits(random, g, 12*float64(seed%2)))
	}
}

// One input against many unstable modes makes a closed loop that swings by
// orders of magnitude before it decays, which plain doubling cannot evaluate.
func TestBarelyControllableGames(t *testing.T) {
	for seed := range uint64(*games / 10) {
		random := rand.New(rand.NewPCG(seed, 1))
		g := Recipe{States: 12, Inputs1: 1, Inputs2: 1 + int(seed%4), Radius: 2, Gamma: 1, Level: 1.1}.Random(random)
		requireSameAnswers(t, seed, g, randomUnits(random, g, 0))
	}
}

// With more free inputs than states H₁ is singular, and round-off gives its least eigenvalue either sign.
func TestAnUndeterminedGainIsAlwaysRefused(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 7))
		g := Must(game.New(game.Spec{A: Normal(random, 2, 2, 0.5), B1: Normal(random, 2, 3, 1), Q: Positive(random, 2, 0.5), R1: game.Diag(0, 0, 0)}))
		for way, answer := range answers(t, randomUnits(random, g, 6).game(g)) {
			if _, _, err := answer(); !errors.Is(err, ErrNoSolution) || !strings.Contains(err.Error(), "R1 is singular") {
				t.Errorf("seed %d, %s: got the error %v", seed, way, err)
			}
		}
	}
}

// Near the breakdown level, few gains of player 1 have a finite worst case.
func TestPlayer1FindsAStartNearTheBreakdownLevel(t *testing.T) {
	for seed := range uint64(20) {
		s := Parse("{A: [[0, 1, 0], [0, 0, 1], [0, 0, 0]], B: [0, 0, 1], Q: [1, 0, 0], R: 0.02, dt: 0.005, continuous: true}").Spec()
		s.B2, s.R2 = Normal(rand.New(rand.NewPCG(seed, 8)), 3, 1, 1), game.Diag(1)
		s.R2 = game.Diag(1.001 * Must(game.BreakdownLevel(Must(game.New(s)))))
		g := Must(game.New(s))
		if result, err := Train(t.Context(), g, Options{Leader: 1}); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		} else if distance := gap(result.Policy, Must(game.Solve(g)).Policy); !(distance <= 1e-5) {
			t.Errorf("seed %d: off by %g", seed, distance)
		}
	}
}

func TestAwkwardGames(t *testing.T) {
	for name, c := range map[string]struct {
		text     string
		solvable bool
	}{
		"an unstable mode without cost":     {"{A: 2, B: 1, Q: 0, R: 1}", true},
		"the same, with an adversary":       {"{A: 2, B1: 1, B2: 1, Q: 0, R1: 1, R2: 4.4}", true},
		"an unstable mode of a minute cost": {"{A: [[2, 0], [0, 0.5]], B: [1, 1], Q: [1e-30, 1], R: 1}", true},
		"dear control of an unstable plant": {"{A: 1.5, B: 1, Q: 1e-12, R: 1e12}", true},
		"no cost at all":                    {"{A: 0.5, B1: 1, B2: 1, Q: 0, R1: 1, R2: 1}", true},
		"free control":                      {"{A: [[1, 1], [0, 1]], B: [0, 1], Q: [1, 0], R: 0}", true},
		"free control that shows at once":   {"{A: [[1, 1], [0, 1]], B: [0, 1], Q: 1, R: 0}", true},
		"a violently unstable plant":        {"{A: 1e4, B: 1, Q: 1, R: 1}", true},
		"a slow pole":                       {"{A: 1, B: 1, Q: 1, R: 1e14}", true},
		"a slow pole beside a costless one": {"{A: [[1, 0], [0, 0.5]], B: [1, 1], Q: [1, 0], R: 1e12}", true},
		"a powerless adversary":             {"{A: 1.1, B1: 1, B2: 0, Q: 1, R1: 1, R2: 1}", true},
		"a mean without cost":               {"{A: 0.9, B: 1, Q: 0.3, Q_bar: -0.30000000000000004, R: 1}", true},
		"a mode that the discount tames":    {"{A: [[1, 0], [1, 0.5]], B: [0, 1], Q: 1, R: 1, gamma: 0.9}", true},
		"a mode that no input reaches":      {"{A: [[1.2, 0], [1, 0.5]], B: [0, 1], Q: 1, R: 1}", false},
		"a marginal mode without cost":      {"{A: 1, B: 1, Q: 0, R: 1}", true},
		"a marginal mode, turned":           {"{A: [[0.75, 0.25], [0.25, 0.75]], B: [1, 0], Q: [[1, -1], [-1, 1]], R: 1}", true},
		"a free adversary":                  {"{A: 0.5, B1: 1, B2: 1, Q: 1, R1: 1, R2: 0}", false},
		"only the adversary can stabilise":  {"{A: 2, B1: 0, B2: 1, Q: 0, R1: 1, R2: 1}", false},
		"two free inputs that do one thing": {"{A: 0.5, B: [[1, 1]], Q: 1, R: 0}", false},
	} {
		g := Parse(c.text)
		if _, err := game.Solve(g); c.solvable != (err == nil) {
			t.Errorf("%s: got the error %v", name, err)
		}
		t.Run(name, func(t *testing.T) { requireSameAnswers(t, 0, g, randomUnits(rand.New(rand.NewPCG(1, 1)), g, 0)) })
	}
}

func TestFirstOrderRulesGiveNoWrongAnswerInBadUnits(t *testing.T) {
	for seed := range uint64(*games / 10) {
		random := rand.New(rand.NewPCG(seed, 6))
		g := Recipe{States: 3, Inputs1: 2, Inputs2: 2, Radius: 1.1, Gamma: 0.95, Level: 2}.Random(random)
		u := randomUnits(random, g, float64(seed%5))
		for _, method := range []Method{Gradient, Natural} {
			result := Must(Train(t.Context(), u.game(g), Options{Method: method, Iterations: 1000}))
			if distance := GainError(u.undo(result.Policy), Must(game.Solve(g)).Policy); result.Converged && !(distance <= 1e-5) {
				t.Errorf("seed %d, %s: converged, but off by %g", seed, method, distance)
			}
		}
	}
}
