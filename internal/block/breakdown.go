package block

import (
	"fmt"
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/fault"
)

// manyStates is the size past which a search cannot afford the fallbacks of a full solve at each failure.
const manyStates = 64

// BreakdownLevel bisects for b's level, and returns the end that has a saddle
// point. Past manyStates it stops at the coarse tolerance.
func (s *Solver) BreakdownLevel(b *Block, tolerance, coarse float64) (float64, error) {
	lone := b.Facing(Player1, b.NewGains())
	alone := BorrowSolver(lone)
	n, _, m2 := b.Sizes()
	scaled := *b
	scaled.R[Player2], scaled.signedR[Player2] = fastmat.New(m2, m2), fastmat.New(m2, m2)
	at := func(level float64) *Block {
		scaled.R[Player2].Scale(level, b.R[Player2])
		scaled.signedR[Player2].Scale(-level, b.R[Player2])
		return &scaled
	}
	solvable := func(level float64) bool { return s.Solve(at(level)) == nil }
	large := n > manyStates
	if large {
		tolerance = coarse
	}
	// Where plain doubling solves player 1's own problem, its failure on the game is put down to the level.
	// In an indefinite block, player 2 may be what keeps the cost from falling without bound.
	if large && alone.solvesByDoubling(lone) {
		solvable = func(level float64) bool { return s.solvesByDoubling(at(level)) }
	} else if err := alone.Solve(lone); err != nil && (!b.Indefinite || !solvable(1)) {
		return 0, fmt.Errorf("%w (player 2's inputs aside)", b.noEquilibrium(err))
	}
	low, err := b.levelFloor(alone.P)
	if err == nil && (b.Indefinite || b.Crossed()) {
		low = unsolvableLevel(solvable)
	}
	if err != nil || low == 0 {
		return 0, err
	}
	return b.leastLevel(solvable, low, tolerance)
}

// leastLevel searches upward from a level without a saddle point.
func (b *Block) leastLevel(solvable func(float64) bool, low, tolerance float64) (float64, error) {
	const maxFactor = 1 << 16 // the factors so far then multiply to 2¹³⁶
	high := 2 * low
	for factor := 2.0; !solvable(high); factor *= 2 {
		low, high = high, high*factor
		if factor > maxFactor {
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

// unsolvableLevel returns a level of at most 1 without a saddle point, or zero if it finds none.
// It serves where player 1's own P, which may be negative, gives no floor.
func unsolvableLevel(solvable func(float64) bool) float64 {
	const least = 1e-15 // R₂ is then round-off beside its own size
	for level := 1.0; level > least; level /= 2 {
		if !solvable(level) {
			return level
		}
	}
	return 0
}

// levelFloor bounds the breakdown level from below. Player 2 only raises P, so
// H₂ must be positive definite at the P that player 1 reaches alone.
func (b *Block) levelFloor(p *fastmat.Matrix) (float64, error) {
	n, _, m2 := b.Sizes()
	cholesky := fastmat.NewCholesky(m2)
	if !Definite(b.R[Player2]) || !cholesky.Factor(b.R[Player2]) {
		return 0, fault.NoSolution("no saddle point in the %s block: %s is singular, so some of player 2's inputs cost it nothing; make it positive definite", b.Name, b.Term("R2"))
	}
	// The mean eigenvalue of R₂⁻¹γB₂ᵀPB₂ is at most the largest.
	bp, bpb, ratio := fastmat.New(m2, n), fastmat.New(m2, m2), fastmat.New(m2, m2)
	bp.TMul(b.B[Player2], p)
	bpb.Mul(bp, b.B[Player2])
	cholesky.Solve(ratio, bpb)
	return max(b.Gamma*ratio.Trace()/float64(m2), 0), nil
}
