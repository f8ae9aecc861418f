package game_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/train/game"
)

func TestGamesSolvedInLanesMatchThoseSolvedAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 0))
	var games []*game.Game
	for _, n := range []int{1, 4, 8, 9, 3} {
		for i := range 27 {
			level := 3.0
			if i%13 == 12 {
				level = 0.8
			}
			games = append(games, gametest.Recipe{States: n, Inputs1: 1 + n/4, Inputs2: 1, Radius: 1.05, Gamma: 0.95, Level: level}.Random(random))
		}
	}
	for i := range 17 {
		games = append(games, gametest.Must(game.Parse("plain", fmt.Appendf(nil, "{A: %v, B: 1, Q: 1, R: 1}", 0.1*float64(i)))))
	}
	solutions, errs, inLanes := game.SolveAllAndCount(t.Context(), games, 2)
	// Each size fills three bundles, with one game among them that has no equilibrium. The plain games fill two.
	if want := (lanes(t, 1, 2)+lanes(t, 4, 3)+lanes(t, 8, 4)+lanes(t, 3, 2))*(3*8-1) + lanes(t, 1, 1)*2*8; inLanes != want {
		t.Errorf("%d games were solved in lanes, want %d", inLanes, want)
	}
	requireAsAlone(t, games, solutions, errs)
}

// lanes is 1 if equations of a size are solved at once, and otherwise 0. Vector kernels must serve the small ones.
func lanes(t *testing.T, states, inputs int) int {
	t.Helper()
	if fastmat.NewRiccatiBundle(states, inputs).Simultaneous() {
		return 1
	}
	if states <= 4 && inputs <= 2 && simd.Active != simd.Generic {
		t.Errorf("%d states and %d inputs have no lanes", states, inputs)
	}
	return 0
}

func requireAsAlone(t *testing.T, games []*game.Game, solutions []*game.Solution, errs []error) {
	t.Helper()
	for i, g := range games {
		want, err := game.Solve(g)
		if fmt.Sprint(err) != fmt.Sprint(errs[i]) {
			t.Fatalf("game %d: got %v, but alone %v", i, errs[i], err)
		}
		if got := solutions[i]; err == nil && !(mat.EqualApprox(got.Py, want.Py, 1e-10) && mat.EqualApprox(got.Pz, want.Pz, 1e-10) &&
			mat.EqualApprox(got.Policy.K1, want.Policy.K1, 1e-10) && mat.EqualApprox(got.Policy.L1, want.Policy.L1, 1e-10)) {
			t.Fatalf("game %d differs", i)
		}
	}
}

func TestGamesWithCrossTermsAreSolvedInLanes(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 0))
	var games []*game.Game
	for _, n := range []int{1, 2, 4, 8} {
		for i := range 24 {
			spec := gametest.Recipe{States: n, Inputs1: 1, Inputs2: 1, Radius: 0.9, Gamma: 0.95, Level: 10}.Random(random).Spec()
			// A lane that has had a cross term is next given a game without one.
			if i%3 != 0 {
				spec.S1, spec.S2 = gametest.Normal(random, n, 1, 0.02), gametest.Normal(random, n, 1, 0.02)
			}
			if i%3 == 2 {
				spec.S1Bar = gametest.Normal(random, n, 1, 0.02)
			}
			games = append(games, gametest.Must(game.New(spec)))
		}
	}
	solutions, errs, inLanes := game.SolveAllAndCount(t.Context(), games, 1)
	if want := 24 * (lanes(t, 1, 2) + lanes(t, 2, 2) + lanes(t, 4, 2) + lanes(t, 8, 2)); inLanes != want {
		t.Errorf("%d games were solved in lanes, want %d", inLanes, want)
	}
	requireAsAlone(t, games, solutions, errs)
}
