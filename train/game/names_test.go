package game_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/train/game"
)

const namedCart = "A: [[1, 0.1], [0, 1]]\nB: [0, 0.1]\nR: 1\n"

func parsed(t *testing.T, text string) *game.Game {
	t.Helper()
	g, err := game.Parse("game", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestNamesSurviveBothFiles(t *testing.T) {
	for _, name := range []string{"pitch rate", "null", "1e3", "[1, 2]", `a\/b`, `"a", 'b': #c`, "θ <m/s> 🚀", "*a", "]], [["} {
		spec := parsed(t, namedCart+"Q: 1").Spec()
		spec.StateNames, spec.InputNames = []string{name, "v"}, []string{name + "!"}
		g, err := game.New(spec)
		if err != nil {
			t.Fatal(err)
		}
		solution, err := game.Solve(parsed(t, string(g.Marshal())))
		if err != nil {
			t.Fatal(err)
		}
		file, _ := solution.Policy.MarshalJSON()
		p, err := control.ParsePolicy("policy", file)
		if err != nil || !slices.Equal(p.StateNames, spec.StateNames) || !slices.Equal(p.InputNames, spec.InputNames) {
			t.Errorf("%q: got %+v, %v", name, p, err)
		}
	}
}

func TestMessagesAreInTheGamesTerms(t *testing.T) {
	const names = "\nstates: [height, pitch rate]\ninputs: [thrust]"
	jargon := regexp.MustCompile(`block|agent|player|saddle|equilibrium`)
	for text, want := range map[string]string{
		namedCart + "Q: 1\nstates: [a]":                                    "game:5: states has 1",
		namedCart + "Q: 1\nstates: [a, a]":                                 `"a" as entry 2, but that name is already in use`,
		namedCart + "Q: 1\nstates: [a, b]\ninputs: [a]":                    "already in use",
		namedCart + "Q: 1\nstates: [x2, x1]":                               "another column",
		namedCart + "Q: 1\nstates: [a, Time]":                              "another column",
		namedCart + "Q: 1\nstates: [a, \"b\\nc\"]":                         "one line",
		namedCart + "Q: 1\nu_min: 2\nu_max: 1" + names:                     `entry "thrust" is 2`,
		namedCart + "Q: [0, 1]" + names:                                    `no cost sees "height",`,
		namedCart + "Q: 1\nS: [9, 0]":                                      "u1: [Q S1; S1' R1] has",
		namedCart + "Q: -50\nindefinite: true\nhorizon: 30":                "no optimal gain at step",
		namedCart + "Q: 1\nC: [0, 1]\nsensor_cov: 1\nnoise_cov: 1" + names: `cannot see "height",`,
		"A: [[0.5, 0], [0, 2]]\nB: [1, 0]\nQ: 1\nR: 1" + names:             `no optimal gain: cannot stabilise: the mode at 2 (mostly "pitch rate")`,
		"A: 1.1\nB: 1\nQ: 1e-6\nR: 1\ngamma: 0.5\nstates: [level]":         "the closed loop has a pole",
	} {
		g, err := game.Parse("game", []byte(text))
		if err == nil {
			var solution *game.Solution
			solution, err = game.Solve(g)
			if err == nil {
				err = errors.Join(solution.Warnings()...)
			}
		}
		if err == nil || !strings.Contains(err.Error(), want) || jargon.MatchString(err.Error()) {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}
}

func TestOneGainIsEnoughForLQR(t *testing.T) {
	k := mat.NewDense(1, 2, []float64{1, 2})
	for _, more := range []string{"", "horizon: 5"} {
		g := parsed(t, namedCart+"Q: 1\n"+more)
		one, err := game.Evaluate(g, &control.Policy{K1: k})
		if err != nil {
			t.Fatal(err)
		}
		if both, _ := game.Evaluate(g, &control.Policy{K1: k, L1: k}); one.Cost != both.Cost {
			t.Errorf("%q: K1 alone costs %v, and with L1 %v", more, one.Cost, both.Cost)
		}
	}
	controller, err := control.NewController(&control.Policy{K1: k})
	if err != nil {
		t.Fatal(err)
	}
	u := make([]float64, 1)
	if err := controller.Step(u, []float64{3, 1}, []float64{1, 1}); err != nil || u[0] != -5 {
		t.Errorf("u = %v, %v", u, err)
	}
	if err := (&control.Policy{K1: k, K2: k}).Validate(); err == nil {
		t.Error("a policy of two players needs L1")
	}
}

func TestAPolicyOfOtherNamesIsRefused(t *testing.T) {
	p := &control.Policy{K1: mat.NewDense(1, 2, []float64{1, 2}), Names: control.Names{StateNames: []string{"b", "a"}}}
	if _, err := game.Evaluate(parsed(t, namedCart+"Q: 1\nstates: [a, b]"), p); !errors.Is(err, game.ErrInput) {
		t.Errorf("got %v", err)
	}
}
