package game_test

import (
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func TestAnOpenLoopWithoutMemoryIsThePlantAndItsGain(t *testing.T) {
	g := Parse("{A: 1, A_bar: 1, B: [1, 2], B1_bar: [2, 0], Q: 1, R: 1}")
	policy := &control.Policy{K1: Rows{{0.1}, {0.2}}.Dense(), L1: Rows{{0.3}, {0.4}}.Dense()}
	want := [2]game.OpenLoop{
		{A: game.Diag(1), B: Rows{{1, 2}}.Dense(), C: policy.K1},
		{A: game.Diag(2), B: Rows{{3, 2}}.Dense(), C: policy.L1},
	}
	for i, got := range Must(game.OpenLoops(g, policy)) {
		if !mat.Equal(got.A, want[i].A) || !mat.Equal(got.B, want[i].B) || !mat.Equal(got.C, want[i].C) {
			t.Errorf("block %d: got %v, %v, %v", i, got.A, got.B, got.C)
		}
	}
}
