package sim

import (
	"testing"

	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func TestABatchDoesNotDependOnTheOneBefore(t *testing.T) {
	g, gains := Must(game.New(denseSpec(3))), make([]float64, 6)
	used := Must(New(g, Options{}))
	for _, batch := range []Batch{{Gamma: 0.9, Horizon: 5}, {Gamma: 0.9, Horizon: 5}, {Gamma: 0.5, Horizon: 5}, {Gamma: 0.5, Horizon: 50}} {
		batch.K1, batch.L1, batch.K2, batch.L2, batch.Seeds = gains, gains, gains[:3], gains[:3], []uint64{1}
		got, want := Must(used.Rollouts(t.Context(), &batch)), Must(Must(New(g, Options{})).Rollouts(t.Context(), &batch))
		if got.Cost[0] != want.Cost[0] {
			t.Errorf("at gamma %v over %d steps the cost is %v, but a new simulator's is %v", batch.Gamma, batch.Horizon, got.Cost[0], want.Cost[0])
		}
	}
}
