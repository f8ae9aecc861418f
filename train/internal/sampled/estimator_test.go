package sampled

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
)

func TestEstimatorsAgreeWithTheExactGradient(t *testing.T) {
	g := Parse(`{A: [[0.3, 0.2], [0, -0.3]], A_bar: [[0.1, 0], [0.2, 0]], B1: [[0.3, 0], [0.1, 0.4]], B2: [0.2, -0.1],
		Q: 0.1, R1: [1, 2], R2: 2, gamma: 0.5, init_cov: [1, 2], noise_cov: 0.1, noise_cov_common: 0.2}`)
	row := func(rows int, entries ...float64) *mat.Dense { return mat.NewDense(rows, 2, entries) }
	policy := &control.Policy{K1: row(2, 0.3, -0.2, 0.1, 0.3), L1: row(2, -0.4, 0.2, 0.3, 0), K2: row(1, 0.3, 0.2), L2: row(1, -0.2, 0.4)}
	exact := Must(game.Evaluate(g, policy)).Gradient
	for name, opts := range map[string]Options{"stretched": {}, "sphere": {Radius: 1e-3}, "one-point": {OnePoint: true, Radius: 0.1}} {
		opts.Samples, opts.Horizon = 1e12, 12
		l := Must(New(Must(step.NewRun(t.Context(), g, step.Options{Method: step.Natural, Start: policy})), opts))
		if err := l.calibrateIfDue(); err != nil {
			t.Fatal(err)
		}
		for p, want := range [][2]*mat.Dense{{exact.K1, exact.L1}, {exact.K2, exact.L2}} {
			var estimates [30]*measurement
			for i := range estimates {
				estimates[i] = Must(l.estimate(block.Players[p], []int{1: 20000, 2: 2000}[l.points()], l.setting(block.Players[p])))
			}
			for b := range want {
				for e, entry := range want[b].RawMatrix().Data {
					var values []float64
					for _, m := range estimates {
						values = append(values, m.gradient[b].At(e/2, e%2))
					}
					mean, deviation := stat.MeanStdDev(values, nil)
					if stdErr := stat.StdErr(deviation, 30); !(math.Abs(mean-entry) < 4*stdErr && stdErr < 0.04*mat.Norm(want[b], 2)) {
						t.Errorf("%s, %s, entry %d: got %v ± %v, want %v", name, gainNames[2*p+b], e, mean, stdErr, entry)
					}
				}
			}
		}
	}
}
