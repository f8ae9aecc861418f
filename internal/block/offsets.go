package block

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// Affine holds a block's drift and linear costs as columns. They change no best gain, but call for offsets.
type Affine struct{ Drift, QLin, R1Lin *fastmat.Matrix }

// Affine reports whether the game has a drift or a linear cost.
func (g *Pair) Affine() bool { return g.Blocks[Mean].Affine != nil }

// Offsets holds each player's part of o in v = (−u₁, u₂) = Kx + o, as a column. Both are nil where all is linear.
type Offsets [2]*fastmat.Matrix

// Given reports whether there are offsets, even zero ones.
func (o Offsets) Given() bool { return o[Player1] != nil }

// Signed returns the offsets as a policy holds them, with nil for one that is absent.
func (o Offsets) Signed() (offset1, offset2 []float64) {
	var signed [2][]float64
	for p := 0; p < len(o) && o.Given(); p++ {
		rows, _ := o[p].Dims()
		for i := range rows {
			signed[p] = append(signed[p], 0+Player(p).Sign()*o[p].At(i, 0)) // never a negative zero
		}
	}
	return signed[Player1], signed[Player2]
}

// Joined returns o as one list, or nil.
func (o Offsets) Joined() []float64 {
	if !o.Given() {
		return nil
	}
	return mat.Col(nil, 0, stacked(o[Player1], o[Player2]))
}

// SplitOffsets undoes [Offsets.Joined]. Entries that are missing are zero.
func (b *Block) SplitOffsets(joined []float64) Offsets {
	_, m1, m2 := b.Sizes()
	o := Offsets{fastmat.New(m1, 1), fastmat.New(m2, 1)}
	for i, v := range joined {
		if i < m1 {
			o[Player1].Set(i, 0, v)
		} else {
			o[Player2].Set(i-m1, 0, v)
		}
	}
	return o
}

// Offsets returns those of a policy that fits the game, by block. Only the mean has any, and only if
// the game is affine, or the policy or one that it is compared with has offsets.
func (g *Pair) Offsets(policy *control.Policy, others ...*control.Policy) (offsets [2]Offsets) {
	has := func(p *control.Policy) bool { return p.Offset1 != nil || p.Offset2 != nil }
	z := g.Blocks[Mean]
	if z.Affine == nil && !has(policy) && !slices.ContainsFunc(others, has) {
		return offsets
	}
	offsets[Mean] = z.SplitOffsets(nil)
	for p, own := range [2][]float64{policy.Offset1, policy.Offset2} {
		for i, v := range own {
			offsets[Mean][p].Set(i, 0, Player(p).Sign()*v)
		}
	}
	return offsets
}

// Value evaluates gains and offsets in a block, carefully. Its error says why they have no finite cost.
func (g *Pair) Value(block int, k Gains, o Offsets) (Valuation, error) {
	b := g.Priced(block, k)
	e := NewCarefulEvaluator(b)
	if !e.Evaluate(k) {
		return Valuation{}, fault.NoSolution("%w", b.NotAdmissible(k))
	}
	v := e.With(o)
	if v.endless() {
		return v, fault.NoSolution("the offsets cost something at every step, so without a discount the total has no bound")
	}
	return v, nil
}

// Settle returns the saddle point's offsets for the mean's gains k, with their valuation. There are
// none if the game is not affine, or if the gains are not admissible or their H₁ or H₂ is not positive definite.
func (g *Pair) Settle(k Gains) Valuation {
	z := g.Blocks[Mean]
	if z.Affine == nil {
		return Valuation{}
	}
	v, err := g.Value(Mean, k, z.SplitOffsets(nil))
	if err != nil {
		return Valuation{}
	}
	// At the best gains p does not depend on the offsets. Each further pass cuts the effect of their error.
	const passes = 3
	step := v.stage.NewStep()
	for range passes {
		if v.stage.Back(step, Value{P: v.P, Lin: v.lin}) != nil {
			return Valuation{}
		}
		v = v.With(z.SplitOffsets(mat.Col(nil, 0, step.Offset)))
	}
	return v
}

// Respond returns p's best response in a block to its opponent's gain and offset, with their valuation.
func (g *Pair) Respond(block int, p Player, k Gains, o Offsets) (Gains, Valuation, error) {
	response, e, err := g.Under(block, k[p.Other()]).respond(p, k)
	if err != nil {
		return Gains{}, Valuation{}, err
	}
	if !o.Given() {
		return response, e.With(o), nil
	}
	o[p] = fastmat.New(o[p].Dims())
	v, err := g.Value(block, response, o)
	if v.Evaluator == nil {
		return Gains{}, v, err
	}
	// The cost is quadratic in p's offset, so one Newton step is exact.
	o[p] = v.newton(p)
	o[p].Scale(p.Sign(), o[p])
	return response, v.With(o), nil
}

// pricedFree returns a state in a free direction of a reduced block that has a linear cost, or −1.
func (b *Block) pricedFree() int {
	if b.Affine == nil {
		return -1
	}
	q := mat.Col(nil, 0, b.Affine.QLin)
	for _, direction := range b.free {
		if math.Abs(floats.Dot(q, direction)) > dense.ModelError*floats.Norm(q, 2) {
			return dense.LargestEntry(direction)
		}
	}
	return -1
}
