package block

import (
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/fault"
)

// respond solves the regulator problem that p faces against its opponent's gain
// in k. It returns the pair of gains, and their evaluation.
func (b *Block) respond(p Player, k Gains) (Gains, *Evaluator, error) {
	e := NewCarefulEvaluator(b)
	response, in := b.NewGains(), &e.stage.Players[p]
	response[p.Other()].Copy(k[p.Other()])
	e.Hold(p.Other(), response[p.Other()])
	if n, m := in.B.Dims(); m > 0 {
		err := fastmat.NewRiccati(n, m).Solve(e.P, response[p], e.held.f, in.B, e.held.cost, in.R, in.s)
		if err != nil {
			return Gains{}, nil, b.NoResponse(p)
		}
		negateRows(response[p], response[p], 0)
	}
	admissible := e.Vary(p, response[p])
	if !admissible || !e.differentiate(p).Definite {
		return Gains{}, nil, b.NoResponse(p)
	}
	return response, e, nil
}

// NoResponse words why p has no best response.
func (b *Block) NoResponse(p Player) error {
	if p == Player1 {
		return fault.NoSolution("player 1 has no best response in the %s block: among admissible gains, its cost has no least value", b.Name)
	}
	return fault.NoSolution("player 2 has no best response in the %s block: it can make the cost unbounded", b.Name)
}
