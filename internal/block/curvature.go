package block

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/observer"
)

// lookAhead gives a policy what its look-ahead needs, and settles an automatic horizon.
func (g *Pair) lookAhead(policy *control.Policy, gains [2]Gains) {
	blocks := g.Reduced()
	policy.Curvature = &control.Curvature{
		Deviation: blocks[Deviation].curvature(gains[Deviation]), Mean: blocks[Mean].curvature(gains[Mean]), Gamma: blocks[Deviation].Gamma,
	}
	if policy.Lookahead == control.Automatic && policy.Validate() == nil {
		policy.Lookahead = observer.LawOf(policy).Plan.Steps
	}
}

// curvature returns O₁ at the gains k. Gains far from the saddle point, as early
// in training, may have none that is positive, and get each input's cost for one step.
func (b *Block) curvature(k Gains) *mat.Dense {
	if e := NewCarefulEvaluator(b); e.Evaluate(k) {
		if o, _, ok := e.O(Player1); ok && check.Largest(o.Dense()) <= check.MaxEntry && Definite(o) {
			o.Symmetrize()
			return o.Dense()
		}
	}
	costs := b.Units(0)
	for j, unit := range costs {
		costs[j] = 1 / (unit * unit)
	}
	return document.Diagonal(costs)
}
