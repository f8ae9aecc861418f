package control

import (
	"errors"
	"strings"
	"testing"
)

func parsed(t *testing.T, keys string) *Policy {
	t.Helper()
	p, err := ParsePolicy("policy", []byte(`{format: mflq-policy/1, `+keys+`}`))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAnXRefThatNeedsAnInputIsNamed(t *testing.T) {
	const tank, cart = "K1: 1, L1: 1, plant: {A: 0.9, B1: 0.05}, ", "K1: [1, 2], L1: [1, 2], plant: {A: [[1, 0.1], [0, 1]], B1: [0, 0.1]}, "
	for keys, says := range map[string]string{
		tank + "x_ref: 45":            "u_ref: [90] would hold it;",
		tank + "x_ref: 45, u_max: 50": "but is outside the limits",
		tank + "x_ref: 45, u_ref: 0":  "",
		tank + "x_ref: 0":             "",
		cart + "x_ref: [1e9, 0]":      "",
		cart + "x_ref: [3, 1]":        "no u_ref holds it",
		"K1: 1, L1: 1, x_ref: 45, plant: {A: 0.9, A_bar: 0.05, B1: 0.05}": "u_ref: [45] would",
	} {
		if err := parsed(t, keys).CheckRest(); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", keys, err, says)
		}
	}
}

func TestAURefOutsideItsLimitsOpensButDoesNotRun(t *testing.T) {
	for _, keys := range []string{"u_ref: 5, u_max: 2", "u_ref: 0, u_min: 1"} {
		p := parsed(t, "K1: 1, L1: 1, "+keys)
		if _, err := NewController(p); !errors.Is(err, ErrInput) || !errors.Is(p.Check(Allow{true, true}), ErrInput) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}

func TestAFlatGainFollowsTheOtherKeys(t *testing.T) {
	for keys, states := range map[string]int{
		"":                          2,
		"u_max: 3":                  2,
		"x_ref: [0, 0]":             2,
		"u_max: [3, null]":          1,
		"u_ref: [0, 0]":             1,
		"x_ref: [0]":                1,
		"K2: [[1]]":                 1,
		"plant: {A: 1, B1: [1, 1]}": 1,
	} {
		if got, inputs, _ := parsed(t, "K1: [1, 2], L1: [1, 2], "+keys).Dims(); got != states || inputs != 2/states {
			t.Errorf("%s: got %d states and %d inputs", keys, got, inputs)
		}
	}
	if _, _, inputs := parsed(t, "K1: 1, L1: 1, K2: [1, 2]").Dims(); inputs != 2 {
		t.Errorf("player 2 has %d inputs", inputs)
	}
}
