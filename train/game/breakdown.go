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
//
// The level is good to 1e-9, relative, and to 1e-6 past 64 states.
func BreakdownLevel(g *Game) (float64, error) {
	if _, _, m2 := g.Sizes(); m2 == 0 {
		return 0, fault.Input("the game has no player 2, so it has no breakdown level")
	}
	s := borrowSolver(g.blocks[Deviation])
	defer solvers.Put(s)
	level := 0.0
	for _, b := range g.distinctBlocks() {
		own, err := s.breakdownLevel(b, 1e-9, 1e-6)
		if err != nil {
			return 0, err
		}
		level = max(level, own)
	}
	return level, nil
}

// distinctBlocks leaves out the mean block if its equilibrium is the deviation's.
func (g *Game) distinctBlocks() []*Block {
	blocks := g.Reduced()
	if g.meanField {
		return blocks[:]
	}
	return blocks[:1]
}

// manyStates is the size past which a search cannot afford to fail with care.
const manyStates = 64

// breakdownLevel bisects for b's level, and returns the end that has a saddle
// point. Past manyStates it stops at the coarse tolerance.
func (s *solver) breakdownLevel(b *Block, tolerance, coarse float64) (float64, error) {
	lone := b.Facing(Player1, b.NewGains())
	alone := borrowSolver(lone)
	solvable := func(level float64) bool { return s.solve(b, level) == nil }
	large := s.sizes[states] > manyStates
	if large {
		tolerance = coarse
	}
	// A glance that serves player 1 alone serves the game too.
	if large && alone.seemsSolvable(lone, 1) {
		solvable = func(level float64) bool { return s.seemsSolvable(b, level) }
	} else if err := alone.solve(lone, 1); err != nil {
		return 0, fmt.Errorf("%w (player 2's inputs aside)", b.noEquilibrium(err))
	}
	low, err := b.levelFloor(alone.p)
	if err != nil || low == 0 {
		return 0, err
	}
	high := 2 * low
	for factor := 2.0; !solvable(high); factor *= 2 {
		if low, high = high, high*factor; factor > 1<<16 {
			return 0, fault.NoSolution("no saddle point in the %s block, however large %s is", b.Name, b.Term("R2"))
		}
	}
	for high > low*(1+tolerance) {
		if middle := math.Sqrt(low) * math.Sqrt(high); solvable(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high, nil
}

// levelFloor bounds the breakdown level from below. Player 2 only raises P, so
// H₂ must be positive definite at the P that player 1 reaches alone.
func (b *Block) levelFloor(p *fastmat.Matrix) (float64, error) {
	n, _, m2 := b.Sizes()
	cholesky := fastmat.NewCholesky(m2)
	if !definite(b.R[Player2]) || !cholesky.Factor(b.R[Player2]) {
		return 0, fault.NoSolution("no saddle point in the %s block: %s is singular, so some of player 2's inputs cost it nothing; make it positive definite", b.Name, b.Term("R2"))
	}
	// The mean eigenvalue of R₂⁻¹γB₂ᵀPB₂ is at most the largest.
	bp, pressure, ratio := fastmat.New(m2, n), fastmat.New(m2, m2), fastmat.New(m2, m2)
	bp.TMul(b.B[Player2], p)
	pressure.Mul(bp, b.B[Player2])
	cholesky.Solve(ratio, pressure)
	return max(b.Gamma*ratio.Trace()/float64(m2), 0), nil
}
