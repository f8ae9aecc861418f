package block

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
)

// Reduced returns the blocks without their free modes: those on the unit circle
// that no cost sees. Gains that ignore those modes have the same value in a reduced
// block, where they can be admissible. A block without a free mode is returned as it is.
func (g *Pair) Reduced() [2]*Block {
	g.reduce.Do(func() {
		var free [][]float64
		for i, b := range g.Blocks {
			if i == Deviation || b.Barred {
				free = b.findFree()
			}
			g.reduced[i] = b.without(free)
		}
	})
	return g.reduced
}

func (b *Block) findFree() (directions [][]float64) {
	// A weight formed in float32 can seem definite by this share of its diagonal.
	const float32Margin = 1e-4
	unseen := dense.ModelError * dense.ModelError * b.Q.Trace()
	if FactorsWith(b.Q, func(_ int, d float64) float64 { return d*(1-float32Margin) - unseen }) {
		return nil
	}
	s := BorrowSolver(b)
	defer s.Release()
	if s.riccati.SeesEveryMode(b.A, b.Q) {
		return nil
	}
	// The block has been validated, which leaves no cause for an error.
	inputs, weight, cross := b.B[Player1], b.R[Player1], (*mat.Dense)(nil)
	if b.Crossed() {
		joined := NewStage(b, 1).Joined()
		inputs, weight, cross = joined.B, joined.R, joined.s.Dense()
	}
	modes, _ := fastmat.FreeModes(b.A.Dense(), inputs.Dense(), b.Q.Dense(), weight.Dense(), cross)
	for _, mode := range modes {
		directions = append(directions, mode.Direction)
	}
	return directions
}

// without returns the block in which some directions of the state vanish at once, and cost nothing.
func (b *Block) without(directions [][]float64) *Block {
	if directions == nil {
		return b
	}
	reduced := *b
	reduced.free, reduced.rest = directions, fastmat.From(dense.Projector(directions))
	reduced.A, reduced.Q = fastmat.From(b.A), fastmat.From(b.Q)
	reduced.DropFree(reduced.A)
	reduced.DropFreeMoments(reduced.Q)
	for i := 0; i < len(b.unitCost) && !b.Indefinite; i++ {
		reduced.Q.Set(i, i, max(reduced.Q.At(i, i), 0))
	}
	for p := 0; p < len(b.S) && b.Crossed(); p++ {
		reduced.S[p] = fastmat.New(b.S[p].Dims())
		reduced.S[p].Mul(reduced.rest, b.S[p])
	}
	reduced.Prepare()
	return &reduced
}

// Free returns the directions that a reduced block lacks.
func (b *Block) Free() [][]float64 { return b.free }

// DropFree takes the free directions of a reduced block out of the rows of m, such as a gain.
func (b *Block) DropFree(m *fastmat.Matrix) {
	if b.rest != nil {
		m.Mul(fastmat.From(m), b.rest)
	}
}

// DropFree takes the free directions out of all four gains. A sampled gain on
// one is noise, whose sign would decide whether the loop is stable.
func (g *Pair) DropFree(gains [2]Gains) {
	for i, b := range g.Reduced() {
		b.DropFree(gains[i][Player1])
		b.DropFree(gains[i][Player2])
	}
}

// DropFreeMoments is [Block.DropFree] for the rows and columns of a symmetric m.
func (b *Block) DropFreeMoments(m *fastmat.Matrix) {
	if b.rest != nil {
		b.DropFree(m)
		m.Mul(b.rest, fastmat.From(m))
		m.Symmetrize()
	}
}

// Under returns a block without the free modes that the given gains ignore.
func (g *Pair) Under(block int, gains ...*fastmat.Matrix) *Block {
	whole, reduced := g.Blocks[block], g.Reduced()[block]
	if reduced == whole {
		return whole
	}
	var given []*mat.Dense
	for _, k := range gains {
		if rows, _ := k.Dims(); rows > 0 {
			given = append(given, k.Dense())
		}
	}
	left := dense.LeftAlone(whole.A.Dense(), reduced.free, given...)
	if len(left) == len(reduced.free) {
		return reduced
	}
	return whole.without(left)
}

// Priced returns the block in which to find the cost and moments of the gains k.
// A discount keeps a free mode's moments finite, so it need not be left out. Nor may one that has a linear cost.
func (g *Pair) Priced(block int, k Gains) *Block {
	if g.Blocks[block].Gamma < 1 {
		return g.Blocks[block]
	}
	if b := g.Under(block, k[:]...); b.pricedFree() < 0 {
		return b
	}
	return g.Blocks[block]
}

func (g *Pair) freeModes() control.FreeModes {
	var directions [2]*mat.Dense
	for i, b := range g.Reduced() {
		if b.free != nil {
			// The last input, if it is a state, has no share in a free mode.
			n, _, _ := g.Sizes()
			directions[i] = dense.Clone(dense.Part(dense.FromRows(b.free), 0, 0, len(b.free), n))
		}
	}
	return control.FreeModes{Deviation: directions[Deviation], Mean: directions[Mean]}
}

// Warnings is [control.Policy.Warnings] for a policy that g has made. It is
// much quicker where there is nothing to warn of.
func (g *Pair) Warnings(policy *control.Policy) []error {
	if policy.Plant == nil {
		return nil
	}
	mayNotRest := policy.URef == nil && slices.ContainsFunc(policy.XRef, nonzero) || g.Affine()
	if !mayNotRest && g.Reduced() == g.Blocks && !g.Widened() && g.plainlyStable(policy) {
		return nil
	}
	return policy.Warnings()
}

// plainlyStable reports whether both loops, with player 2 silent, decay with room to spare.
func (g *Pair) plainlyStable(policy *control.Policy) bool {
	const margin = 1e-6 // far above the error in a computed pole
	s := BorrowSolver(g.Blocks[Deviation])
	defer s.Release()
	for i, gain := range [2]*mat.Dense{policy.K1, policy.L1} {
		if i == Mean && !g.Blocks[Mean].Barred && mat.Equal(policy.K1, policy.L1) {
			break
		}
		b, k := g.Blocks[i], s.Gains[i][Player1]
		k.Load(gain)
		s.stage.Set(b, (1+margin)*(1+margin))
		s.stage.Players[Player1].Close(s.scratch, s.stage.A, k)
		if !s.powers.Stable(s.scratch) {
			return false
		}
	}
	return true
}
