package block

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/fault"
)

// A Solver treats a block as one regulator problem, in the joined inputs of its [Stage].
type Solver struct {
	// P and K are the last root, and its regulator's gain −[K₁; K₂].
	P, K *fastmat.Matrix
	// Gains and Groups are room for the caller, by block. Groups starts out nil.
	Gains  [2]Gains
	Groups [2]*fastmat.RiccatiBundle

	doubtful bool // the last root has directions that cost next to nothing
	sizes    [3]int
	stage    *Stage
	backups  [2]Backup
	scratch  *fastmat.Matrix
	riccati  *fastmat.Riccati
	powers   *fastmat.Lyapunov
	cholesky *fastmat.Cholesky
	careful  *Evaluator // made when first needed
}

// solvers keeps workspaces, which at small sizes cost more to make than to use.
var solvers sync.Pool

// BorrowSolver returns a solver for blocks of b's sizes.
func BorrowSolver(b *Block) *Solver {
	n, m1, m2 := b.Sizes()
	s, ok := solvers.Get().(*Solver)
	if ok && s.sizes == [3]int{n, m1, m2} {
		return s
	}
	stage := NewStage(b, b.Gamma)
	return &Solver{
		P: fastmat.New(n, n), K: fastmat.New(m1+m2, n), Gains: [2]Gains{b.NewGains(), b.NewGains()},
		sizes: [3]int{n, m1, m2}, stage: stage, scratch: fastmat.New(n, n),
		backups: [2]Backup{stage.Players[Player1].NewBackup(), stage.Players[Player2].NewBackup()},
		riccati: fastmat.NewRiccati(n, m1+m2), powers: fastmat.NewLyapunov(n), cholesky: fastmat.NewCholesky(n),
	}
}

// Release gives a borrowed solver back.
func (s *Solver) Release() { solvers.Put(s) }

// Evaluator returns the solver's own careful evaluator, turned to b.
func (s *Solver) Evaluator(b *Block) *Evaluator {
	if s.careful == nil {
		s.careful = NewCarefulEvaluator(b)
	}
	s.careful.Use(b)
	return s.careful
}

// Pose returns the matrices of b's Riccati equation, of which cross may be nil. They hold until the next call.
func (s *Solver) Pose(b *Block) (a, inputs, q, r, cross *fastmat.Matrix) {
	s.stage.Set(b, b.Gamma)
	joined := s.stage.Joined()
	return s.stage.A, joined.B, s.stage.Q, joined.R, s.stage.joined.s
}

// Root finds the stabilising root of b's equation.
func (s *Solver) Root(b *Block) error {
	a, inputs, q, r, cross := s.Pose(b)
	return s.riccati.Solve(s.P, s.K, a, inputs, q, r, cross)
}

// Solve is Root, checked for a saddle point. A stabilising root alone is not one.
func (s *Solver) Solve(b *Block) error {
	if err := s.Root(b); err != nil {
		return err
	}
	return s.flaw(b)
}

// solvesByDoubling is Solve by plain doubling alone. It may refuse a hard equation that has a root.
func (s *Solver) solvesByDoubling(b *Block) bool {
	if b.Crossed() {
		return s.Solve(b) == nil
	}
	a, inputs, q, r, _ := s.Pose(b)
	return s.riccati.Estimate(s.P, s.K, a, inputs, q, r) && s.flaw(b) == nil
}

// IsSaddle reports whether P and K, a root of b's equation that was found elsewhere, are a saddle point.
func (s *Solver) IsSaddle(b *Block) bool {
	s.stage.setWeights(b)
	s.stage.discountInputs(b, b.Gamma)
	return s.flaw(b) == nil
}

// flaw returns the first condition of a saddle point that the last root fails.
func (s *Solver) flaw(b *Block) error {
	if err := s.stage.curves(&s.backups, s.P); err != nil {
		return err
	}
	s.doubtful = b.Indefinite || b.degenerate && !b.firmlyPositive(s.P, s.scratch, s.cholesky)
	negative := b.Indefinite || (s.doubtful || !b.degenerate) && !b.nonnegative(s.P, s.scratch, s.cholesky)
	if negative && !s.admissibleAlone(b) {
		return b.signFlaw()
	}
	if b.singularR1 && !s.determined(b) {
		return errNotConvex
	}
	return nil
}

// admissibleAlone reports whether player 1's gain at the last root is admissible
// with player 2 silent. Given the other conditions that is the same as P ⪰ 0, and
// it still tells where P's least eigenvalues are lost in round-off.
func (s *Solver) admissibleAlone(b *Block) bool {
	k := b.NewGains()
	s.Unstack(k)
	k[Player2].Zero()
	return NewEvaluator(b).Evaluate(k)
}

// determined reports whether the last root's gains are strictly player 1's best.
// It judges H₁ at their own value matrix: where the equation is singular, a root
// at round-off can be far enough from that to make H₁ look definite.
func (s *Solver) determined(b *Block) bool {
	k, e := b.NewGains(), s.Evaluator(b)
	s.Unstack(k)
	return e.Evaluate(k) && e.convex() && e.Residual(Player1) <= CertifiedResidual
}

// Confirm puts the gains in k, from the last root, to the certificate's own test wherever
// that could disagree with the root's: round-off decides much where the cost all but misses a mode.
func (s *Solver) Confirm(g *Pair, block int, k Gains) error {
	if !s.doubtful && g.Reduced()[block].free == nil {
		return nil
	}
	_, flaw := s.Evaluator(g.Under(block, k[:]...)).Certify(k)
	if flaw != nil && g.Blocks[block].Indefinite {
		return fault.NoSolution("no certified saddle point: %w", flaw)
	}
	if flaw != nil {
		return fault.NoSolution("no certified saddle point: %w; the cost all but misses a mode, so round-off decides its gain: give it weight in Q", flaw)
	}
	return nil
}

// Unstack splits the last root's gain between the players.
func (s *Solver) Unstack(k Gains) {
	m1, _ := k[Player1].Dims()
	negateRows(k[Player1], s.K, 0)
	negateRows(k[Player2], s.K, m1)
}

// negateRows sets dst to minus the rows of k from first on.
func negateRows(dst, k *fastmat.Matrix, first int) {
	rows, _ := dst.Dims()
	for i := range rows {
		row := dst.Row(i)
		for j, v := range k.Row(first + i) {
			row[j] = 0 - v // unlike −v, never a negative zero
		}
	}
}

// Explain turns the failure of Solve into the user's terms.
func (s *Solver) Explain(b *Block, failure error) error {
	if _, _, m2 := b.Sizes(); m2 == 0 {
		return b.noEquilibrium(failure)
	}
	const tolerance, coarse = 1e-4, 1e-2 // the message shows four digits at most
	level, err := s.BreakdownLevel(b, tolerance, coarse)
	switch {
	case err != nil:
		return err
	case level < 1:
		return b.noEquilibrium(failure)
	case !errors.Is(failure, errNotConvex) && !errors.Is(failure, errNotConcave) && !errors.Is(failure, b.signFlaw()):
		failure = errors.New("the Riccati equation has no stabilising solution")
	}
	return fault.NoSolution("no saddle point in the %s block: %v, so player 2 can make the cost unbounded; %s must be at least %.4g times larger",
		b.Name, failure, b.Term("R2"), roundUp(level))
}

func (b *Block) noEquilibrium(cause error) error {
	// The solver saw √γA, whose modes are not the user's.
	if seen, ok := errors.AsType[*fastmat.ModeError](cause); ok {
		mode := *seen
		mode.Mode /= complex(math.Sqrt(b.Gamma), 0)
		cause = &mode
	} else if b.Indefinite {
		cause = fmt.Errorf("%w; the cost is indefinite, so player 1 may be able to lower it without bound: check its signs, or raise %s", cause, b.Term("R1"))
	} else if b.singularR1 {
		cause = fmt.Errorf("%w; %s is singular, which can leave player 1's gain undetermined: make it positive definite", cause, b.Term("R1"))
	}
	return fault.NoSolution("no equilibrium in the %s block: %w", b.Name, cause)
}

// roundUp rounds v up to four significant digits.
func roundUp(v float64) float64 {
	const digits = 4
	unit := math.Pow(10, math.Floor(math.Log10(v))+1-digits)
	return math.Ceil(v/unit) * unit
}
