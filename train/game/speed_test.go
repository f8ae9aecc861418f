package game_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

func BenchmarkNew(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, n := range []int{2, 4, 12, 32} {
		m := max(1, n/4)
		lqr := game.Spec{A: gametest.Normal(random, n, n, 0.1), B1: gametest.Normal(random, n, m, 1), Q: gametest.Positive(random, n, 1), R1: gametest.Positive(random, m, 1)}
		meanField := lqr
		meanField.B2, meanField.R2 = gametest.Normal(random, n, m, 0.1), gametest.Positive(random, m, 50)
		meanField.ABar, meanField.QBar, meanField.Gamma = gametest.Normal(random, n, n, 0.1), gametest.Positive(random, n, 1), 0.95
		for i, spec := range []game.Spec{lqr, meanField} {
			b.Run(fmt.Sprintf("%s/%d", [...]string{"LQR", "meanField"}[i], n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					gametest.Must(game.New(spec))
				}
			})
		}
	}
}
