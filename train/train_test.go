package train

import (
	"context"
	"encoding/csv"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
)

func TestMeaninglessOptionsAreRefused(t *testing.T) {
	const plain = "{A: 0.9, B1: 1, B2: 1, Q: 1, R1: 1, R2: 2}"
	for _, c := range []struct {
		game string
		opts Options
		want string
	}{
		{plain, Options{Method: "newton"}, `method is "newton"`},
		{plain, Options{Leader: 3}, "leader is 3"},
		{plain, Options{Step: math.NaN()}, "step is NaN"},
		{plain, Options{Iterations: -1}, "iterations is -1"},
		{plain, Options{Tolerance: 1e-3}, "a certified saddle point needs"},
		{plain, Options{Method: QuasiNewton, Scheme: Alternating}, "nested only"},
		{plain, Options{Method: QuasiNewton, Project: true}, "never projected"},
		{plain, Options{Method: QuasiNewton, Step: 0.1}, "use gauss-newton"},
		{plain, Options{Method: GaussNewton, Oracle: MKV}, "needs the model"},
		{plain, Options{Project: true, Leader: 1}, "player 2 to lead"},
		{plain, Options{Zeta: 0.1}, "without projection"},
		{plain, Options{Project: true, Zeta: 1}, "below the least eigenvalue of Q"},
		{plain, Options{Scheme: Simultaneous, InnerSteps: 2}, "no follower"},
		{plain, Options{Samples: 10}, "takes no samples"},
		{plain, Options{Start: scalarPolicy(3, 0)}, "spectral radius 2.1"},
		{plain, Options{Start: scalarPolicy(0, 0), Leader: 1}, "no finite worst case"},
		{plain, Options{Start: &control.Policy{K1: game.Diag(1, 1), L1: game.Diag(1, 1)}}, "start: K1 is 2×2"},
		{"{A: 1, B: 1, Q: 1, R: 1}", Options{Project: true}, "no player 2"},
		{"{A: 0.5, B1: 1, B2: 1, Q: 1, Q_bar: -1, R1: 1, R2: 5}", Options{Project: true}, "Q + Q_bar positive definite"},
	} {
		if _, err := Train(t.Context(), Parse(c.game), c.opts); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestCancellingKeepsTheHistory(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result, err := Train(ctx, zhang("1"), Options{Method: Gradient, Progress: func(record Record) {
		if record.Iteration == 5 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || result.Converged || len(result.History()) != 6 {
		t.Errorf("got %v, with %+v", err, result)
	}
	if _, err := Train(ctx, zhang("1"), Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestHistoryDescribesEachIterate(t *testing.T) {
	g, _ := mild(2)
	result := Must(Train(t.Context(), g, Options{Method: Gradient, Iterations: 12}))
	var text strings.Builder
	Must(0, result.WriteCSV(&text))
	rows := Must(csv.NewReader(strings.NewReader(text.String())).ReadAll())
	if result.Converged || result.Iterations != 12 || len(rows) != 14 {
		t.Fatalf("converged is %v after %d iterations, with %d rows", result.Converged, result.Iterations, len(rows))
	}
	lastNorm := 0.0
	for i, row := range rows[1:] {
		cells := map[string]float64{}
		for j, name := range rows[0] {
			cells[name] = Must(strconv.ParseFloat(row[j], 64))
		}
		policy := result.PolicyAt(i)
		at := Must(game.Evaluate(g, policy))
		// The follower's gradient is zero, and the mapping of a plain step is the gradient that it took.
		norm := math.Hypot(mat.Norm(at.Gradient.K2, 2), mat.Norm(at.Gradient.L2, 2))
		for name, want := range map[string]float64{"cost": at.Cost, "gradient_norm": norm, "mapping_norm": lastNorm, "L2_2_3": policy.L2.At(1, 2)} {
			if !(math.Abs(cells[name]-want) <= 1e-9*math.Abs(want)) {
				t.Errorf("iterate %d: %s is %v, want %v", i, name, cells[name], want)
			}
		}
		lastNorm = norm
	}
}

func TestALongHistoryThinsItsGains(t *testing.T) {
	r := &Result{game: zhang("1"), history: history{kept: keptEntries}}
	run := Must(step.NewRun(t.Context(), r.game, step.Options{}))
	run.Gains = run.Pair.NewGains()
	for run.Iteration = range 11 {
		r.record(run, step.Observation{GradientNorm: math.NaN()}, run.Iteration == 10)
	}
	for i, record := range r.history.records {
		if kept := i == 10 || i&(i-1) == 0; kept != (record.Gains != nil) || (!kept && !(record.GradientNorm > 0)) {
			t.Errorf("record %d is %+v", i, record)
		}
	}
}

func TestAnUnexcitedBlockIsStillLearned(t *testing.T) {
	g := Parse("{A: 0.9, A_bar: 0.2, B1: 1, B2: 1, Q: 1, R1: 1, R2: 5, init_cov: 0, init_cov_common: 0}")
	result := Must(Train(t.Context(), g, Options{Method: Gradient}))
	if distance := GainError(result.Policy, Must(game.Solve(g)).Policy); !(distance <= 1e-8) || result.Cost != 0 {
		t.Errorf("off by %g, at a cost of %v", distance, result.Cost)
	}
}
