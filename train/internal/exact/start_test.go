package exact

import (
	"testing"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
)

func TestEitherPlayerCanRestabilise(t *testing.T) {
	g := Parse("{A: 0.5, B1: 1, B2: 1, Q: 1, R1: 1e-3, R2: 1.5}")
	start := &control.Policy{K1: game.Diag(0), L1: game.Diag(0), K2: game.Diag(5), L2: game.Diag(5)}
	r := Must(step.NewRun(t.Context(), g, step.Options{Start: start}))
	l := borrowLearner(r, block.Deviation, &reference{run: r}, defaultTolerance)
	if l.Evaluate(l.k) || !l.stabilise(block.Player1) || !l.Evaluate(l.k) {
		t.Errorf("K1 = %v does not stabilise", l.k[block.Player1].At(0, 0))
	}
	l.k[block.Player1].Set(0, 0, 9)
	if l.Evaluate(l.k) || !l.stabilise(block.Player2) || !l.Evaluate(l.k) {
		t.Errorf("K2 = %v does not stabilise", l.k[block.Player2].At(0, 0))
	}
}
