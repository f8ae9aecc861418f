package game_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

const (
	shorthand = `
a: [[1, 0.1], [0, 1]]
B: [0, 1e-1]
Q: [1, 2]
R: 3
B2: [1, 0]
R2: [50]
A_bar: 0
noise_cov: 0.5
gamma: 0.9
init_mean: [[1], [2]]
x_ref: 7
u_min: [null]
u_max: 4
`
	longhand = `{"A": [[1, 0.1], [0, 1]], "B1": [[0], [0.1]], "Q": [[1, 0], [0, 2]], "R1": [[3]],
"B2": [[1], [0]], "R2": [[50]], "A_bar": [[0, 0], [0, 0]], "noise_cov": [[0.5, 0], [0, 0.5]], "gamma": 0.9,
"init_mean": [1, 2], "x_ref": [7, 7], "u_min": [-.inf], "u_max": [4]}`
)

func requireSameGame(t *testing.T, got, want *game.Game) {
	t.Helper()
	if !reflect.DeepEqual(got.Spec(), want.Spec()) {
		t.Errorf("got\n%s\nwant\n%s", got.Marshal(), want.Marshal())
	}
}

func TestShorthands(t *testing.T) {
	requireSameGame(t, Parse(shorthand), Parse(longhand))
}

func TestGamesRoundTripExactly(t *testing.T) {
	for _, g := range []*game.Game{
		Parse(shorthand),
		Parse("{A: -1, A_bar: 1e-300, B: 1, Q: 1, R: 1, dt: 0.1, continuous: true}"),
		Recipe{States: 5, Inputs1: 2, Inputs2: 3, Radius: 1, Gamma: 0.9, Level: 2}.Random(rand.New(rand.NewPCG(1, 1))),
	} {
		requireSameGame(t, Must(game.New(g.Spec())), g)
		for _, name := range []string{"game.yaml", "game.json"} {
			path := filepath.Join(t.TempDir(), name)
			Must(0, g.Save(path))
			requireSameGame(t, Must(game.Load(path)), g)
		}
	}
}

func TestErrorsNameTheLineAndCause(t *testing.T) {
	const head = "A: [[1, 0], [0, 1]]\nB: [1, 1]\nR: 1\n"
	for text, want := range map[string]string{
		head:                                      "g.yaml: Q is missing",
		head + "Q: [1, 2, 3]":                     "g.yaml:4: Q lists 3 diagonal entries, but needs 2",
		head + "Q: [[1]]":                         "g.yaml:4: Q has 1 rows, but A has 2 rows",
		head + "Q: [[1, 2], [0, 1]]":              "g.yaml:4: Q is not symmetric",
		head + "Q: [[1, 2], [2, 1]]":              "g.yaml:4: Q is not positive semi-definite: its least eigenvalue is -1",
		head + "Q: [1e6, -1e-6]":                  "g.yaml:4: Q is not positive semi-definite",
		head + "Q: [1, .nan]":                     "g.yaml:4: Q is not finite: row 2, column 2",
		head + "Q: 1\nQ_bar: -2":                  "g.yaml:5: Q_bar + Q is not positive semi-definite",
		head + "Q: 1\nnoise_cov: -1":              "g.yaml:5: noise_cov is not positive semi-definite",
		head + "Q: 1\nB1: [1, 1]":                 "g.yaml:2: B and B1 are both given",
		head + "Q: 1\nQ: 2":                       "g.yaml:5: Q is repeated",
		head + "Q: 1\nR2: 1":                      "g.yaml:5: R2 is given, but B2 is not",
		head + "Q: 1\nB2: [1, 1]":                 "g.yaml:5: B2 is given, but R2 is not",
		head + "Q: 1\nA_bar: 0.5":                 "g.yaml:5: A_bar is one number, but there are 2 states",
		head + "Q: 1\nA_bar: [1, 2]":              "g.yaml:5: A_bar is a flat list",
		head + "Q: 1\ngamma: 0":                   "g.yaml:5: gamma is 0",
		head + "Q: 1\ngamma: 95":                  "g.yaml:5: gamma is 95",
		head + "Q: 1\ncontinuous: true":           "g.yaml:5: continuous is true, but dt is missing",
		head + "Q: 1\ndt: 1e4\ncontinuous: true":  "g.yaml:5: dt is too long",
		head + "Q: 1\ninit_mean: [1, 2, 3]":       "g.yaml:5: init_mean has 3 entries",
		head + "Q: 1\nu_min: 2\nu_max: 1":         "g.yaml:5: u_min is above u_max",
		head + "Q: 1\nnoise: 1":                   `g.yaml:5: unknown key "noise"; did you mean noise_cov?`,
		head + "Q: 1e308\nQ_bar: 1e308":           "g.yaml:4: Q is too large",
		"A: [[1, 0]]\nB: 1\nQ: 1\nR: 1":           "g.yaml:1: A is 1×2, but must be square",
		"A: 1\nQ: 1\nR: 1\nB: [[1], [1]]":         "g.yaml:4: B has 2 rows, but A has 1 rows",
		"A: [" + strings.Repeat("0,", 600) + "0]": "g.yaml:1: A has 601 entries, but the limit is 512",
	} {
		if _, err := game.Parse("g.yaml", []byte(text)); !errors.Is(err, game.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRoundOffInWeightsIsAccepted(t *testing.T) {
	want := Must(game.Solve(Parse("{A: [[0.5, 1], [0, 0.5]], B: [0, 1], R: 1, Q: [1, 0]}"))).Policy
	for _, q := range []string{"[1, -1e-17]", "[[1, 1e-17], [1e-17, 0]]", "[[1, 1e-16], [1e-16, 1e-34]]", "[[1, 1e-17], [-3e-17, 0]]", "[[1, 1e-16], [2e-16, 1e-33]]"} {
		g, err := game.Parse("g.yaml", []byte("{A: [[0.5, 1], [0, 0.5]], B: [0, 1], R: 1, Q: "+q+"}"))
		if err != nil {
			t.Errorf("%s: %v", q, err)
		} else if distance := GainError(Must(game.Solve(g)).Policy, want); !(distance <= 1e-14) {
			t.Errorf("%s: off by %g", q, distance)
		}
	}
}

func TestUnitsHideNoAsymmetry(t *testing.T) {
	for _, q := range []string{"[[1, 1e-9], [0, 0]]", "[[1e16, 0.5], [0, 1e-12]]", "[[1e-30, 1e-31], [0, 1e-30]]"} {
		_, err := game.Parse("g.yaml", []byte("{A: [[0.5, 1], [0, 0.5]], B: [0, 1], R: 1, Q: "+q+"}"))
		if err == nil || !strings.Contains(err.Error(), "Q is not symmetric") {
			t.Errorf("%s: got the error %v", q, err)
		}
	}
}

func TestAGameKeepsItsOwnCopy(t *testing.T) {
	spec := game.Spec{A: game.Diag(0.5), B1: game.Diag(1), Q: game.Diag(1), R1: game.Diag(1)}
	g := Must(game.New(spec))
	for _, a := range []*mat.Dense{spec.A, g.Spec().A, g.Discrete().A} {
		a.Set(0, 0, 9)
	}
	requireSameGame(t, g, Parse("{A: 0.5, B: 1, Q: 1, R: 1}"))
}

func TestEachBlockIsHeldOnItsOwn(t *testing.T) {
	s := Parse("{A: -1, A_bar: 3, B1: 2, B2: 1, B2_bar: 1, Q: 1, R1: 1, R2: 1, dt: 0.5, continuous: true}").Discrete()
	own, mean := -math.Expm1(-0.5), math.Expm1(1)/2
	for got, want := range map[*mat.Dense]float64{
		s.A: math.Exp(-0.5), s.ABar: math.Exp(1) - math.Exp(-0.5),
		s.B1: 2 * own, s.B1Bar: 2 * (mean - own), s.B2: own, s.B2Bar: 2*mean - own,
	} {
		requireClose(t, "an entry", got.At(0, 0), want, 1e-14)
	}
}

func TestHoldKeepsItsDigitsInMixedUnits(t *testing.T) {
	// An oscillator, and a cart with drag, whose second states are in units 1e12 too large.
	for a, want := range map[string][]float64{
		"[[0, 1e12], [-1e-12, 0]]": {math.Cos(1), 1e12 * math.Sin(1), -1e-12 * math.Sin(1), math.Cos(1)},
		"[[0, 1e12], [0, -1]]":     {1, -1e12 * math.Expm1(-1), 0, math.Exp(-1)},
	} {
		s := Parse("{A: " + a + ", B: [0, 1], Q: 1, R: 1, dt: 1, continuous: true}").Discrete()
		for i, entry := range s.A.RawMatrix().Data {
			requireClose(t, a, entry, want[i], 1e-13)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(shorthand))
	f.Add([]byte(longhand))
	f.Add([]byte("{A: [[0, 1], [2, 3]], A_bar: [[1, 0], [0, 0]], B: [0, 1], Q: 1, R: 0, dt: 0.1, continuous: yes}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := game.Parse("fuzz", data)
		if err != nil {
			if !errors.Is(err, game.ErrInput) {
				t.Fatal(err)
			}
			return
		}
		requireSameGame(t, Must(game.Parse("again", g.Marshal())), g)
		if solution, err := game.Solve(g); err == nil {
			Must(0, solution.Policy.Validate())
		} else if !errors.Is(err, game.ErrNoSolution) {
			t.Fatal(err)
		}
	})
}

func TestTheLargestGameLoads(t *testing.T) {
	const size = 512
	var identity, text strings.Builder
	for i := range size {
		identity.WriteString("\n- [" + strings.Repeat("0, ", i) + "1," + strings.Repeat(" 0,", size-1-i) + "] # row, of, I")
	}
	for key := range strings.FieldsSeq(`A B1 B2 Q R1 R2 A_bar B1_bar B2_bar Q_bar R1_bar R2_bar
		init_cov init_cov_common noise_cov noise_cov_common`) {
		text.WriteString(key + ":" + identity.String() + "\n")
	}
	for key := range strings.FieldsSeq("init_mean x_ref u_ref u_min u_max") {
		text.WriteString(key + ":" + strings.Repeat("\n- [0]", size) + "\n")
	}
	g, err := game.Parse("largest", []byte(text.String()+"gamma: 0.9\ndt: 0.1\ncontinuous: false\n"))
	if err != nil {
		t.Fatal(err)
	}
	if n, m1, m2 := g.Sizes(); n != size || m1 != size || m2 != size {
		t.Error(n, m1, m2)
	}
}
