package train

import (
	"math/rand/v2"
	"strconv"
	"testing"

	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

// These are for profiling; the comparisons with peers are under benchmarks/.

func eachSize(b *testing.B, work func(*game.Game) error) {
	for _, size := range [][2]int{{2, 1}, {4, 2}, {8, 4}, {12, 4}, {32, 8}} {
		recipe := Recipe{States: size[0], Inputs1: size[1], Inputs2: size[1], Radius: 1.05, Gamma: 0.95, Level: 2}
		g := recipe.Random(rand.New(rand.NewPCG(1, uint64(size[0]))))
		b.Run(strconv.Itoa(size[0]), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := work(g); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkTrain(b *testing.B) {
	eachSize(b, func(g *game.Game) error {
		_, err := Train(b.Context(), g, Options{Tolerance: 1e-8})
		return err
	})
}

func BenchmarkSolve(b *testing.B) {
	eachSize(b, func(g *game.Game) error {
		_, err := game.Solve(g)
		return err
	})
}
