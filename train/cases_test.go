package train

import (
	"encoding/json"
	"errors"
	"math"
	"testing"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

// answers returns what Solve, and default training under each leader, make of g.
func answers(t *testing.T, g *game.Game) map[string]func() (*control.Policy, float64, error) {
	trained := func(leader int) func() (*control.Policy, float64, error) {
		return func() (*control.Policy, float64, error) {
			result, err := Train(t.Context(), g, Options{Leader: leader})
			if err != nil {
				return nil, 0, err
			}
			return result.Policy, result.Cost, nil
		}
	}
	return map[string]func() (*control.Policy, float64, error){
		"player 1 leading": trained(1),
		"player 2 leading": trained(2),
		"solve": func() (*control.Policy, float64, error) {
			solution, err := game.Solve(g)
			if err != nil {
				return nil, 0, err
			}
			return solution.Policy, solution.Cost, nil
		},
	}
}

func TestOutsideGames(t *testing.T) {
	var cases []struct {
		Name         string
		Game, Expect json.RawMessage
	}
	Outside(t, "games.json", &cases)
	for _, c := range cases {
		var want struct {
			K1, L1, K2, L2 Rows
			Cost           float64
		}
		refused := json.Unmarshal(c.Expect, &want) != nil
		for way, answer := range answers(t, Parse(string(c.Game))) {
			policy, cost, err := answer()
			switch {
			case refused && errors.Is(err, ErrNoSolution):
				t.Log(c.Name, way, err)
			case refused || err != nil:
				t.Errorf("%s, %s: got the error %v", c.Name, way, err)
			default:
				distance := GainError(policy, &control.Policy{K1: want.K1.Dense(), L1: want.L1.Dense(), K2: want.K2.Dense(), L2: want.L2.Dense()})
				if !(distance <= 1e-8) || !(math.Abs(cost/want.Cost-1) <= 1e-10) {
					t.Errorf("%s, %s: the gains are off by %g, and the cost is %v for %v", c.Name, way, distance, cost, want.Cost)
				}
			}
		}
	}
}

func TestOutsideRiccatiGames(t *testing.T) {
	var cases []struct {
		Name, Expect  string
		A, B, Q, R, X Rows
		Maximiser     int `json:"maximiser_inputs"`
	}
	Outside(t, "riccati.json", &cases)
	for _, c := range cases {
		if c.Maximiser == 0 {
			continue
		}
		s := game.Spec{A: c.A.Dense(), Q: c.Q.Dense()}
		split := len(c.R) - c.Maximiser
		var b1, b2, r1, r2 Rows
		for _, row := range c.B {
			b1, b2 = append(b1, row[:split]), append(b2, row[split:])
		}
		for i, row := range c.R {
			if i < split {
				r1 = append(r1, row[:split])
			} else {
				r2 = append(r2, row[split:])
			}
		}
		s.B1, s.B2, s.R1, s.R2 = b1.Dense(), b2.Dense(), r1.Dense(), r2.Dense()
		s.R2.Scale(-1, s.R2)
		g := Must(game.New(s))
		for way, answer := range answers(t, g) {
			policy, _, err := answer()
			if refused := c.Expect == "refuse"; refused != errors.Is(err, ErrNoSolution) || (!refused && err != nil) {
				t.Errorf("%s, %s: got the error %v", c.Name, way, err)
			} else if !refused && !(Distance(Must(game.Evaluate(g, policy)).Py, c.X.Dense()) <= 1e-11) {
				t.Errorf("%s, %s: the value matrix is wrong", c.Name, way)
			}
		}
	}
}
