package game

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/fault"
)

// A Solution is a game's saddle point.
type Solution struct {
	Policy *control.Policy
	Py, Pz *mat.Dense // the value matrices of the deviation and the mean
	Cost   float64
	// FreeStates names, counting from 0, a state with a large share in each free mode: one
	// on the unit circle that no cost sees. The policy leaves these where they are.
	FreeStates []int

	game *Game
}

// Certificate returns the evidence that the solution is a saddle point. [Solve]
// has checked each condition already; this call works out their margins.
func (s *Solution) Certificate() Certificate {
	certificate, err := Certify(s.game, s.Policy)
	if err != nil {
		return Certificate{Reason: err.Error()}
	}
	return certificate
}

// Warnings lists what the policy's maker should hear, as [control.Policy.Warnings] does.
func (s *Solution) Warnings() []error { return s.game.Warnings(s.Policy) }

// Solve finds the game's equilibrium from each block's Riccati equation. If
// there is no saddle point, the error matches [ErrNoSolution] and names the
// block and the condition that fails.
func Solve(g *Game) (*Solution, error) {
	s := borrowSolver(g.blocks[Deviation])
	defer solvers.Put(s)
	return s.equilibrium(g, func(block int) error { return s.solve(g.Reduced()[block], 1) })
}

// equilibrium assembles the solution from what solveBlock leaves in s.
func (s *solver) equilibrium(g *Game, solveBlock func(block int) error) (*Solution, error) {
	if err := g.CheckLimits(); err != nil {
		return nil, err
	}
	solution := &Solution{game: g}
	var values [2]*mat.Dense
	for i, b := range g.Reduced() {
		if i == Deviation || g.meanField {
			if err := solveBlock(i); err != nil {
				return nil, s.explain(b, err)
			}
		}
		s.unstack(s.gains[i])
		values[i] = s.p.Dense()
		solution.Cost += fastmat.Dot(s.p, b.W)
	}
	solution.Policy, solution.Py, solution.Pz = g.Policy(s.gains), values[Deviation], values[Mean]
	solution.FreeStates = solution.Policy.FreeStates()
	return solution, nil
}

// The conditions that a root of the Riccati equation may fail.
var (
	errNotConvex  = errors.New("the cost is not strictly convex in player 1's input (H1 is not positive definite)")
	errNotConcave = errors.New("the cost is not strictly concave in player 2's input (H2 is not positive definite)")
	errNegative   = errors.New("the value matrix P is not positive semi-definite")
)

// A solver treats a block as one regulator problem, with B = [B₁ B₂],
// R = diag(R₁, −R₂) and the gain [K₁; −K₂].
type solver struct {
	sizes            [3]int
	a, b, r, p, k    *fastmat.Matrix
	scratch          *fastmat.Matrix
	bp, h            [2]*fastmat.Matrix
	gains            [2]Gains
	riccati          *fastmat.Riccati
	groups           [2]*fastmat.RiccatiGroup // by block; made when SolveAll first needs them
	powers           *fastmat.Lyapunov
	valueCholesky    *fastmat.Cholesky
	playerCholeskies [2]*fastmat.Cholesky
}

// solvers keeps workspaces, which at small sizes cost more to make than to use.
var solvers sync.Pool

func borrowSolver(b *Block) *solver {
	n, m1, m2 := b.Sizes()
	if s, ok := solvers.Get().(*solver); ok && s.sizes == [3]int{n, m1, m2} {
		return s
	}
	m := m1 + m2
	return &solver{
		sizes: [3]int{n, m1, m2},
		a:     fastmat.New(n, n), b: fastmat.New(n, m), r: fastmat.New(m, m),
		p: fastmat.New(n, n), k: fastmat.New(m, n), scratch: fastmat.New(n, n),
		bp:               b.NewGains(),
		h:                [2]*fastmat.Matrix{fastmat.New(m1, m1), fastmat.New(m2, m2)},
		gains:            [2]Gains{b.NewGains(), b.NewGains()},
		riccati:          fastmat.NewRiccati(n, m),
		powers:           fastmat.NewLyapunov(n),
		valueCholesky:    fastmat.NewCholesky(n),
		playerCholeskies: [2]*fastmat.Cholesky{fastmat.NewCholesky(m1), fastmat.NewCholesky(m2)},
	}
}

// pose writes b's Riccati equation, with R₂ scaled by level.
func (s *solver) pose(b *Block, level float64) {
	n, m1, m2 := b.Sizes()
	discount := math.Sqrt(b.Gamma)
	s.a.Scale(discount, b.A)
	for i := range n {
		row := s.b.Row(i)
		copy(row, b.B[Player1].Row(i))
		copy(row[m1:], b.B[Player2].Row(i))
	}
	s.b.Scale(discount, s.b)
	for i := range m1 {
		copy(s.r.Row(i), b.R[Player1].Row(i))
	}
	for i := range m2 {
		row := s.r.Row(m1 + i)[m1:]
		for j, v := range b.R[Player2].Row(i) {
			row[j] = -level * v
		}
	}
}

// root finds the stabilising root of the equation that pose writes.
func (s *solver) root(b *Block, level float64) error {
	s.pose(b, level)
	return s.riccati.Solve(s.p, s.k, s.a, s.b, b.Q, s.r, nil)
}

// solve is root, checked for a saddle point. A stabilising root alone is not one.
func (s *solver) solve(b *Block, level float64) error {
	if err := s.root(b, level); err != nil {
		return err
	}
	return s.flaw(b, level)
}

// seemsSolvable is solve at a glance. It may say no to a hard equation that has a root.
func (s *solver) seemsSolvable(b *Block, level float64) bool {
	s.pose(b, level)
	return s.riccati.Estimate(s.p, s.k, s.a, s.b, b.Q, s.r) && s.flaw(b, level) == nil
}

// flaw returns the first condition of a saddle point that the last root fails.
func (s *solver) flaw(b *Block, level float64) error {
	for p, flaw := range [2]error{errNotConvex, errNotConcave} {
		s.h[p].Scale([2]float64{1, level}[p], b.R[p])
		s.bp[p].TMul(b.B[p], s.p)
		s.h[p].SymMulAdd(s.h[p], -Player(p).Sign()*b.Gamma, s.bp[p], b.B[p])
		if !s.playerCholeskies[p].Factor(s.h[p]) {
			return flaw
		}
	}
	if !b.nonnegative(s.p, s.scratch, s.valueCholesky) && !s.admissibleAlone(b) {
		return errNegative
	}
	if b.freeInputs && !s.determined(b, level) {
		return errNotConvex
	}
	return nil
}

// admissibleAlone reports whether player 1's gain at the last root is admissible
// with player 2 silent. Given the other conditions that is the same as P ⪰ 0, and
// it still tells where P's least eigenvalues are lost in round-off.
func (s *solver) admissibleAlone(b *Block) bool {
	k := b.NewGains()
	s.unstack(k)
	k[Player2].Zero()
	return NewEvaluator(b).Evaluate(k)
}

// determined reports whether the last root's gains are strictly player 1's best.
// It judges H₁ at their own value matrix: where the equation is singular, a root
// at round-off can be far enough from that to make H₁ look definite.
func (s *solver) determined(b *Block, level float64) bool {
	scaled := *b
	scaled.R[Player2] = fastmat.New(b.R[Player2].Dims())
	scaled.R[Player2].Scale(level, b.R[Player2])
	scaled.prepare()
	k, e := b.NewGains(), newCarefulEvaluator(&scaled)
	s.unstack(k)
	return e.Evaluate(k) && e.convex() && e.Within(Player1, CertifiedResidual)
}

// unstack splits the last root's gain between the players.
func (s *solver) unstack(k Gains) {
	m1 := s.sizes[inputs1]
	for i := range m1 {
		copy(k[Player1].Row(i), s.k.Row(i))
	}
	for i := range s.sizes[inputs2] {
		row := k[Player2].Row(i)
		for j, v := range s.k.Row(m1 + i) {
			row[j] = 0 - v // unlike −v, never a negative zero
		}
	}
}

// negativeMargin is how far below zero P may reach, relative to its diagonal, for each unit of round-off in the weights.
const negativeMargin = 1e3

// nonnegative reports whether the value matrix p is positive semi-definite.
func (b *Block) nonnegative(p, scratch *fastmat.Matrix, cholesky *fastmat.Cholesky) bool {
	scratch.Copy(p)
	for i, c := range b.unitCost {
		scratch.Row(i)[i] += negativeMargin * b.roundOff * (math.Abs(p.At(i, i)) + c)
	}
	return cholesky.Factor(scratch)
}

// explain turns the failure of solve into the user's terms.
func (s *solver) explain(b *Block, failure error) error {
	if _, _, m2 := b.Sizes(); m2 == 0 {
		return b.noEquilibrium(failure)
	}
	level, err := s.breakdownLevel(b, 1e-4, 1e-2)
	switch {
	case err != nil:
		return err
	case level < 1:
		return b.noEquilibrium(failure)
	case !errors.Is(failure, errNotConvex) && !errors.Is(failure, errNotConcave) && !errors.Is(failure, errNegative):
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
	} else if b.freeInputs {
		cause = fmt.Errorf("%w; %s is singular, which can leave player 1's gain undetermined: make it positive definite", cause, b.Term("R1"))
	}
	return fault.NoSolution("no equilibrium in the %s block: %w", b.Name, cause)
}

// roundUp rounds v up to four significant digits.
func roundUp(v float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(v))-3)
	return math.Ceil(v/unit) * unit
}
