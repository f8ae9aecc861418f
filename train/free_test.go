package train

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// convoy keeps its spacing and its speed, but nothing weighs where it is as a whole.
const convoy = "{A: [[1, 0.1], [0, 1]], B1: [0.005, 0.1], B2: [0, 0.1], Q: [4, 1], Q_bar: [-4, 0], R1: 1, R2: 10, "

func TestEveryWayLeavesAFreeMeanAlone(t *testing.T) {
	for _, rest := range []string{"gamma: 1}", "gamma: 1, noise_cov: 0.01, noise_cov_common: 0.01}", "gamma: 0.95}"} {
		g := Parse(convoy + rest)
		speed := Must(game.Solve(Parse("{A: 1, B1: 0.1, B2: 0.1, Q: 1, R1: 1, R2: 10, " + rest))).Policy
		ways := answers(t, g)
		for _, method := range []Method{Gradient, Natural, GaussNewton} {
			ways[string(method)] = func() (*control.Policy, float64, error) {
				result, err := Train(t.Context(), g, Options{Method: method, Start: Must(game.Solve(Parse(strings.Replace(convoy, "-4", "-3.9", 1) + rest))).Policy})
				if err != nil {
					return nil, 0, err
				}
				return result.Policy, result.Cost, nil
			}
		}
		for way, answer := range ways {
			policy, cost, err := answer()
			if err != nil {
				t.Errorf("%s, %s: %v", rest, way, err)
				continue
			}
			want := mat.NewDense(1, 2, []float64{0, speed.K1.At(0, 0)})
			if policy.L1.At(0, 0) != 0 || !(Distance(policy.L1, want) <= 1e-8) {
				t.Errorf("%s, %s: L1 is %v", rest, way, policy.L1.RawRowView(0))
			}
			certificate, evaluation := Must(game.Certify(g, policy)), Must(game.Evaluate(g, policy))
			if !certificate.Saddle || certificate.Mean.Stable || !certificate.Deviation.Stable || !slices.Equal(certificate.Mean.FreeStates, []int{0}) {
				t.Errorf("%s, %s: the certificate is %+v", rest, way, certificate)
			}
			if !(math.Abs(evaluation.Cost/cost-1) <= 1e-9 && evaluation.Exploitability <= 1e-9*cost) {
				t.Errorf("%s, %s: the cost is %v, but the evaluation %+v", rest, way, cost, evaluation)
			}
			stored := Must(control.ParsePolicy("policy", Must(policy.MarshalJSON())))
			if !errors.Is(stored.Check(control.Allow{Unstable: true}), control.ErrFreeModes) || stored.Check(control.Allow{FreeModes: true}) != nil {
				t.Errorf("%s, %s: the stored policy gives %v", rest, way, stored.CheckStable())
			}
		}
	}
}

func TestAGainOnAFreeModeIsJudgedOnTheWholePlant(t *testing.T) {
	g := Parse(convoy + "}")
	solution := Must(game.Solve(g))
	solution.Policy.L1.Set(0, 0, 0.5)
	if cost := Must(game.Cost(g, solution.Policy)); !(cost > solution.Cost && cost < math.MaxFloat64) || solution.Policy.CheckStable() != nil {
		t.Errorf("a gain that holds the place costs %v against %v, and gives %v", cost, solution.Cost, solution.Policy.CheckStable())
	}
	solution.Policy.L1.Set(0, 0, -0.5)
	if cost := Must(game.Cost(g, solution.Policy)); !math.IsInf(cost, 1) || !errors.Is(solution.Policy.Check(control.Allow{FreeModes: true}), control.ErrUnstable) {
		t.Errorf("a gain that pushes the place away costs %v, and passes", cost)
	}
}

func TestFreeModesAdmitNoOtherPole(t *testing.T) {
	// The discount leaves the second state's pole at 1, though it has a cost.
	policy := Must(game.Solve(Parse("{A: [[1, 0], [0, 1]], B: [1, 0], Q: [0, 1], R: 1, gamma: 0.9}"))).Policy
	if err := policy.Check(control.Allow{FreeModes: true}); !errors.Is(err, control.ErrUnstable) || !slices.Equal(policy.FreeStates(), []int{0}) {
		t.Errorf("got %v, with the free states %v", err, policy.FreeStates())
	}
}

func TestWeightsFormedInFloat32(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	// times rounds each product and each partial sum.
	times := func(a, b mat.Matrix) *mat.Dense {
		rows, depth := a.Dims()
		_, cols := b.Dims()
		m := mat.NewDense(rows, cols, nil)
		m.Apply(func(i, j int, _ float64) float64 {
			var sum float32
			for k := range depth {
				sum += float32(float32(a.At(i, k)) * float32(b.At(k, j)))
			}
			return float64(sum)
		}, m)
		return m
	}
	for range 200 {
		n := 2 + random.IntN(11)
		outputs := 1 + random.IntN(n)
		c, w := Normal(random, outputs, n, 1), Positive(random, outputs, 0.1)
		s := Recipe{States: n, Inputs1: 2, Radius: 0.95, Gamma: 1}.Random(random).Spec()
		s.Q, s.QBar, s.NoiseCov = dense.Product(c.T(), w, c), nil, times(times(c.T(), w), c)
		want := Must(game.Solve(Must(game.New(s)))).Policy
		s.Q = s.NoiseCov
		g, err := game.New(s)
		if err != nil {
			t.Fatal(err)
		}
		for way, answer := range answers(t, g) {
			if policy, _, err := answer(); err != nil || !(GainError(policy, want) <= 1e-4) || !Must(game.Certify(g, policy)).Saddle {
				t.Errorf("%d states, %s: got the error %v", n, way, err)
			}
		}
	}
	for _, q := range []string{"[1e8, -1]", "[[1, 1.5], [1.5, 2]]", "[[1, 0.5], [0.25, 1]]", "[[1, 1.000001], [1.000001, 1]]"} {
		if _, err := game.Parse("game", []byte("{A: [[0, 0], [0, 0]], B: [1, 1], R: 1, Q: "+q+"}")); !errors.Is(err, ErrInput) {
			t.Errorf("Q = %s: got %v", q, err)
		}
	}
}

func TestPoliciesOwnTheirPlant(t *testing.T) {
	g := Parse("{A: 0.9, B: 1, Q: 1, R: 1}")
	Must(game.Solve(g)).Policy.Plant.A.Set(0, 0, 7)
	if a := g.Spec().A.At(0, 0); a != 0.9 {
		t.Errorf("a write to a policy's plant made the game's A %v", a)
	}
}

func TestASimulatorsPolicyHasNoPlant(t *testing.T) {
	simulator := Must(sim.New(Parse("{A: 0.9, B: 1, Q: 1, R: 1, gamma: 0.9}"), sim.Options{}))
	result := Must(Train(t.Context(), Parse("{A: 5, B: 0, Q: 1, R: 1, gamma: 0.9, u_max: 2}"), Options{Simulator: simulator, Samples: 1e5}))
	for _, policy := range []*control.Policy{result.Policy, result.PolicyAt(0)} {
		if policy.Plant != nil || policy.UMax == nil || result.Warnings() != nil {
			t.Errorf("got %+v, and the warnings %v", policy, result.Warnings())
		}
	}
}

func TestOutsideReports(t *testing.T) {
	var cases []struct {
		Name, Kind string
		Game       json.RawMessage
		Expect     struct{ K1 Rows }
	}
	Outside(t, "reports.json", &cases)
	for _, c := range cases {
		if c.Kind != "free mode" && c.Kind != "float32" {
			continue
		}
		tolerance := 1e-9
		if c.Name == "humanoid" {
			tolerance = 1e-3 // its reference is that far from the finite-horizon limit, which Python's tests compare with
		}
		for way, answer := range answers(t, Parse(string(c.Game))) {
			policy, _, err := answer()
			if err != nil || !(Distance(policy.K1, c.Expect.K1.Dense()) <= tolerance) || (policy.FreeStates() != nil) != (c.Kind == "free mode") {
				t.Errorf("%s, %s: got %v and the error %v", c.Name, way, policy, err)
			}
		}
	}
}

func TestSampledTrainingLeavesAFreeModeAlone(t *testing.T) {
	for _, rest := range []string{"}", "gamma: 0.9, noise_cov: 0.01, noise_cov_common: 0.01}"} {
		g := Parse("{A: [[1, 0.1], [0, 0.9]], B: [0, 0.3], Q: [0, 1], R: 1, " + rest)
		result, err := Train(t.Context(), g, Options{Oracle: MKV, Samples: 4e6})
		if err != nil || !result.Converged || !(GainError(result.Policy, Must(game.Solve(g)).Policy) <= 0.02) || !errors.Is(result.Policy.CheckStable(), control.ErrFreeModes) {
			t.Errorf("%s: got %+v and the error %v", rest, result, err)
		}
	}
}

// hiddenChain returns a game in which three weighed states drive a chain of costless integrators, in rotated
// coordinates and with an error in A; and its gain, from the game of those three states alone.
func hiddenChain(random *rand.Rand, chain int, step, noise float64) (*game.Game, *mat.Dense) {
	const weighed = 3
	n := chain + weighed
	a, b := Normal(random, n, n, 0.6), Normal(random, n, 2, 1)
	dense.Part(a, 0, 0, n, chain).Zero()
	for i := range chain {
		a.Set(i, i, 1)
		if i > 0 {
			a.Set(i-1, i, step)
		}
	}
	var qr mat.QR
	var u mat.Dense
	qr.Factorize(Normal(random, n, n, 1))
	qr.QTo(&u)
	seen := dense.Part(&u, 0, chain, n, weighed)
	rotated := dense.Product(&u, a, u.T())
	rotated.Add(rotated, Normal(random, n, n, noise))
	alone := game.Spec{A: dense.Part(a, chain, chain, weighed, weighed), B1: dense.Part(b, chain, 0, weighed, 2), Q: dense.Identity(weighed), R1: dense.Identity(2)}
	whole := game.Spec{A: rotated, B1: dense.Product(&u, b), Q: dense.Product(seen, seen.T()), R1: alone.R1}
	return Must(game.New(whole)), dense.Product(Must(game.Solve(Must(game.New(alone)))).Policy.K1, seen.T())
}

func TestALongChainIsFreeInAnyBasis(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	for trial := range 36 {
		chain, noise := 3+trial%3, 1e-9*float64(trial%2)
		g, want := hiddenChain(random, chain, 1, noise)
		for way, answer := range answers(t, g) {
			policy, _, err := answer()
			if err != nil {
				t.Errorf("trial %d, %s: %v", trial, way, err)
			} else if !(Distance(policy.K1, want) <= 1e-5) || len(policy.FreeStates()) != chain || !Must(game.Certify(g, policy)).Saddle {
				t.Errorf("trial %d, %s: the gain is off by %g, with the free states %v", trial, way, Distance(policy.K1, want), policy.FreeStates())
			}
		}
	}
}

func TestSolveReturnsNothingThatItsCertificateRefuses(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 14))
	for trial := range 60 {
		// These errors are too large for a free mode, and too small for round-off to leave the gain alone.
		g, _ := hiddenChain(random, 3+trial%5, float64(1+trial%3), []float64{1e-7, 1e-6}[trial%2])
		solution, err := game.Solve(g)
		if err == nil && !solution.Certificate().Saddle || err != nil && !errors.Is(err, ErrNoSolution) {
			t.Errorf("trial %d: the error is %v, and the solution is no saddle point", trial, err)
		}
	}
}
