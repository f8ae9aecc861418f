package game

import (
	"fmt"
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/fault"
)

// BreakdownLevel returns the least factor by which R2 and R2_bar can be scaled
// with a saddle point remaining; its square root is the H∞ level. It is above 1
// if the game has no saddle point as it stands, and zero if player 2 cannot
// affect the cost. The error matches [ErrNoSolution] if no factor is enough.
func BreakdownLevel(g *Game) (float64, error) {
	if _, _, m2 := g.Sizes(); m2 == 0 {
		return 0, fault.Input("the game has no player 2, so it has no breakdown level")
	}
	s := borrowSolver(g.blocks[Deviation])
	defer solvers.Put(s)
	level := 0.0
	for _, b := range g.distinctBlocks() {
		own, err := s.breakdownLevel(b, 1e-9)
		if err != nil {
			return 0, err
		}
		level = max(level, own)
	}
	return level, nil
}

// distinctBlocks leaves out the mean block if its equilibrium is the deviation's.
func (g *Game) distinctBlocks() []*Block {
	if g.meanField {
		return g.blocks[:]
	}
	return g.blocks[:1]
}

// breakdownLevel bisects for b's level, and returns the end that has a saddle point.
func (s *solver) breakdownLevel(b *Block, tolerance float64) (float64, error) {
	low, err := b.levelFloor()
	if err != nil || low == 0 {
		return 0, err
	}
	high := 2 * low
	for factor := 2.0; s.solve(b, high) != nil; factor *= 2 {
		if low, high = high, high*factor; factor > 1<<16 {
			return 0, fault.NoSolution("no saddle point in the %s block, however large %s is", b.Name, b.Term("R2"))
		}
	}
	for high > low*(1+tolerance) {
		if middle := math.Sqrt(low) * math.Sqrt(high); s.solve(b, middle) == nil {
			high = middle
		} else {
			low = middle
		}
	}
	return high, nil
}

// levelFloor bounds the breakdown level from below. Player 2 only raises P, so
// H₂ must be positive definite at the P that player 1 reaches alone.
func (b *Block) levelFloor() (float64, error) {
	lone := b.Facing(Player1, b.NewGains())
	s := borrowSolver(lone)
	if err := s.solve(lone, 1); err != nil {
		return 0, fmt.Errorf("%w (player 2's inputs aside)", b.noEquilibrium(err))
	}
	n, _, m2 := b.Sizes()
	cholesky := fastmat.NewCholesky(m2)
	if !definite(b.R[Player2]) || !cholesky.Factor(b.R[Player2]) {
		return 0, fault.NoSolution("no saddle point in the %s block: %s is singular, so some of player 2's inputs cost it nothing; make it positive definite", b.Name, b.Term("R2"))
	}
	// The mean eigenvalue of R₂⁻¹γB₂ᵀPB₂ is at most the largest.
	bp, pressure, ratio := fastmat.New(m2, n), fastmat.New(m2, m2), fastmat.New(m2, m2)
	bp.TMul(b.B[Player2], s.p)
	pressure.Mul(bp, b.B[Player2])
	cholesky.Solve(ratio, pressure)
	return max(b.Gamma*ratio.Trace()/float64(m2), 0), nil
}
