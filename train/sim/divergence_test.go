package sim

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func TestDivergenceIsToldFromWandering(t *testing.T) {
	const (
		double = "A: [[1,0.1],[0,1]], B: [0,0.1], Q: 1, R: 1"
		triple = "A: [[1,0.1,0],[0,1,0.1],[0,0,1]], B: [0,0,0.1], Q: 1, R: 1"
		scalar = "B: 1, Q: 1, R: 1, "
	)
	for name, c := range map[string]struct {
		game string
		gain []float64 // nil for the optimum
		want string
	}{
		"limits":                     {scalar + "A: 1.1, u_min: -0.1, u_max: 0.1", nil, "u_min"},
		"limits, slowly":             {scalar + "A: 1.004, u_min: -0.004, u_max: 0.004", nil, "u_min"},
		"limits, in few rollouts":    {scalar + "A: 1.1, u_min: -0.45, u_max: 0.45", nil, "u_min"},
		"limits, to overflow":        {scalar + "A: 9, u_min: -1, u_max: 1", nil, "u_min"},
		"one limit":                  {scalar + "A: 1.05, u_min: -0.05", nil, "u_min"},
		"limits, and player 2":       {"A: 1, B1: 1, B2: 1, Q: 1, R1: 1, R2: 5, u_min: -0.1, u_max: 0.1", nil, "u_min"},
		"limits, past a discount":    {scalar + "A: 1.08, gamma: 0.9, u_min: -0.05, u_max: 0.05", nil, "u_min"},
		"limits, as a power of time": {triple + ", u_min: -0.1, u_max: 0.1", nil, "u_min"},
		"a pole":                     {scalar + "A: 1.01", []float64{0}, "1.01"},
		"a pole of the mean":         {scalar + "A: 0.5, A_bar: 0.6", []float64{0}, "1.1"},
		"a pole, to overflow":        {scalar + "A: 50", []float64{0}, "50"},
		"a pole, and idle limits":    {scalar + "A: 1.01, u_max: 1", []float64{0}, "1.01"},

		"a random walk":            {scalar + "A: 1, noise_cov: 1", []float64{0}, ""},
		"a costless drift":         {"A: [[1,1,0],[0,1,0],[0,0,0.5]], B: [0,0,1], Q: [0,0,1], R: 1, noise_cov: 1, u_max: 0.1", []float64{0, 0, 0.2}, ""},
		"growth under a discount":  {scalar + "A: 1.03, gamma: 0.9", []float64{0}, ""},
		"limits under a discount":  {scalar + "A: 1.03, gamma: 0.9, u_min: -0.01, u_max: 0.01", nil, ""},
		"a slow recovery":          {double + ", u_min: -0.002, u_max: 0.002", nil, ""},
		"limits in noise":          {double + ", noise_cov: 0.01, u_min: -0.1, u_max: 0.1", nil, ""},
		"a limit cycle":            {scalar + "A: 0.9, init_cov: 1e-6, init_cov_common: 0, u_min: -1, u_max: 1", []float64{3}, ""},
		"a pole that is left idle": {"A: [[1.1,0],[0,0.5]], B: [0,1], Q: 1, R: 1, init_cov: [0,1], init_cov_common: [0,1]", []float64{0, 0.1}, ""},
	} {
		g := Parse("{" + c.game + "}")
		policy := &control.Policy{Setpoint: g.Discrete().Setpoint}
		if c.gain == nil {
			policy = Must(game.Solve(g)).Policy
		} else {
			policy.K1 = mat.NewDense(1, len(c.gain), c.gain)
			policy.L1 = policy.K1
		}
		run, err := Simulate(t.Context(), g, policy, Scenario{Options: Options{Agents: 10}, Rollouts: 60})
		switch {
		case c.want == "":
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		case !errors.Is(err, ErrNoSolution) || !strings.Contains(err.Error(), c.want) || run == nil:
			t.Errorf("%s: got %v, want %q and a run", name, err, c.want)
		default:
			n, _, _ := run.Dims()
			start, end := mat.NewVecDense(10*n, run.X[:10*n]), mat.NewVecDense(10*n, run.X[run.Steps*10*n:])
			if !math.IsNaN(run.Cost) || !check.AllFinite(slices.Concat(run.X, run.U1, run.Mean)...) || end.Norm(2) < 2*start.Norm(2) {
				t.Errorf("%s: the run of %d steps costs %v, and goes from %v to %v", name, run.Steps, run.Cost, start.Norm(2), end.Norm(2))
			}
		}
	}
}

func TestALargePopulationNeedsLittleBeyondItsRecord(t *testing.T) {
	g, policy := solved(denseSpec(12))
	for _, p := range []*control.Policy{policy, distantLimits(policy)} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run := Must(Simulate(t.Context(), g, p, Scenario{Options: Options{Agents: 50_000, Workers: 1}, Steps: 1, Rollouts: 2}))
		runtime.ReadMemStats(&after)
		record := 8 * (len(run.X) + len(run.U1) + len(run.U2))
		if ratio := float64(after.TotalAlloc-before.TotalAlloc) / float64(record); !(ratio <= 1.7) {
			t.Errorf("it allocated %.2f times the record", ratio)
		}
	}
}

func TestABatchPastTheLimitIsRefused(t *testing.T) {
	const n, count = 100, 20_000
	g := Must(game.New(game.Spec{A: mat.NewDense(n, n, nil), B1: mat.NewDense(n, 1, nil), Q: mat.NewDense(n, n, nil), R1: game.Diag(1)}))
	gains := make([]float64, count*n)
	batch := &Batch{K1: gains, L1: gains, Seeds: make([]uint64, count), Gamma: 1, Horizon: 1, Moments: true}
	if _, err := Must(New(g, Options{})).Rollouts(t.Context(), batch); !errors.Is(err, ErrInput) {
		t.Errorf("got %v", err)
	}
}
