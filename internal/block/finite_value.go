package block

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// A lawRecursion values given laws. With H, G and the slope r + Bᵀh as in [Stage.Back], the cost of a
// step and all after it has the slope 2(Ex + e) in v, where E = HK + G and e = Ho + r + Bᵀh.
type lawRecursion struct {
	*recursion
	laws           Laws
	gain, constant *fastmat.Matrix // E and e
}

func (f *Finite) newLawRecursion(i int, laws Laws) *lawRecursion {
	r := &lawRecursion{recursion: f.newRecursion(i), laws: laws}
	r.gain, r.constant = fastmat.New(r.step.K.Dims()), fastmat.New(r.step.Offset.Dims())
	return r
}

// expand loads the law of step t, and finds its slopes.
func (r *lawRecursion) expand(t int) {
	r.laws.load(r.step.K, r.step.Offset, t, r.Horizon)
	r.stage.expand(r.step, r.in, r.next.P)
	r.stage.expandAffine(r.step, r.in, r.next.Value)
	r.differentiate()
}

func (r *lawRecursion) differentiate() {
	r.gain.MulAdd(r.step.g, 1, r.step.h, r.step.K)
	r.constant.MulAdd(r.step.slope, 1, r.step.h, r.step.Offset)
}

// follow adds the law's inputs to the value of a step without any.
func (r *lawRecursion) follow() {
	s := r.step
	s.P.TMulAdd(s.P, 1, s.K, r.gain)
	s.P.TMulAdd(s.P, 1, s.g, s.K)
	s.P.Symmetrize()
	s.Lin.TMulAdd(s.Lin, 1, s.g, s.Offset)
	s.Lin.TMulAdd(s.Lin, 1, s.K, r.constant)
	s.Const += fastmat.Dot(s.Offset, r.constant) + fastmat.Dot(s.Offset, s.slope)
}

// Value returns what the laws are worth in block i.
func (f *Finite) Value(i int, laws Laws) Total {
	r := f.newLawRecursion(i, laws)
	total, _, _ := r.run(func(t int) error { // an overflow shows in the cost
		r.expand(t)
		r.follow()
		return nil
	})
	return total
}

// A reply is the change in one player's law that makes it the best for a step.
type reply struct {
	player       Player
	first, count int             // of its joined inputs
	own, change  *fastmat.Matrix // its rows of [E e], and H⁻¹ times them
}

func (r *lawRecursion) newReply(p Player) *reply {
	n, m1, m2 := r.Final[r.index].Sizes()
	m := [2]int{m1, m2}[p]
	return &reply{player: p, first: int(p) * m1, count: m, own: fastmat.New(m, n+1), change: fastmat.New(m, n+1)}
}

// find works out the reply, which exists only if the player's H is positive definite.
func (r *lawRecursion) find(y *reply) error {
	if y.count == 0 {
		return nil
	}
	backup := &r.step.backups[y.player]
	r.stage.Players[y.player].Backup(backup, r.next.P)
	if !backup.Definite || y.player == Player1 && !r.firmlyConvex() {
		return [2]error{errNotConvex, errNotConcave}[y.player]
	}
	for i := range y.count {
		n := copy(y.own.Row(i), r.gain.Row(y.first+i))
		y.own.Set(i, n, r.constant.At(y.first+i, 0))
	}
	backup.cholesky.Solve(y.change, y.own)
	return nil
}

// Respond returns the laws with p's replaced by its best response in block i, and their value.
func (f *Finite) Respond(i int, p Player, laws Laws) (Laws, Total, error) {
	r, response := f.newLawRecursion(i, laws), f.newLaws(laws.affine())
	y := r.newReply(p)
	total, t, err := r.run(func(t int) error {
		r.expand(t)
		if err := r.find(y); err != nil {
			return err
		}
		for input := range y.count {
			gain, change := r.step.K.Row(y.first+input), y.change.Row(input)
			for j := range gain {
				gain[j] += p.Sign() * change[j]
			}
			r.step.Offset.Row(y.first + input)[0] += p.Sign() * change[len(gain)]
		}
		r.differentiate()
		r.follow()
		response.store(r.step.K, r.step.Offset, t, f.Horizon)
		return nil
	})
	if err != nil {
		err = fault.NoSolution("player %d has no best response in the %s block: at step %d, %w", p+1, f.Final[i].Name, t, err)
	}
	return response, total, err
}

// Margins are the worst, over the steps, of a block's conditions for a saddle point.
type Margins struct {
	Residual float64
	H        [2]float64 // least eigenvalues; NaN for an absent player
	P        float64
}

// Certify measures the laws in block i, and returns the first condition of a saddle point that they fail.
func (f *Finite) Certify(i int, laws Laws) (found Margins, flaw error) {
	r := f.newLawRecursion(i, laws)
	replies := [2]*reply{r.newReply(Player1), r.newReply(Player2)}
	found = Margins{H: [2]float64{math.Inf(1), math.Inf(1)}, P: math.Inf(1)}
	fail := func(t int, err error) {
		if flaw == nil {
			flaw = fmt.Errorf("in the %s block at step %d, %w", f.Final[i].Name, t, err)
		}
	}
	_, t, err := r.run(func(t int) error {
		r.expand(t)
		r.follow()
		if !r.step.finite() {
			return errOverflow
		}
		found.P = min(found.P, dense.LeastEigenvalue(r.step.P))
		for p, y := range replies {
			residual := math.Inf(1)
			if err := r.find(y); err != nil {
				fail(t, err)
			} else {
				residual = r.residual(y)
			}
			if residual > CertifiedResidual {
				fail(t, fmt.Errorf("player %d could do better (residual %.2g, above %g)", p+1, residual, CertifiedResidual))
			}
			found.Residual, found.H[p] = max(found.Residual, residual), min(found.H[p], dense.LeastEigenvalue(r.step.backups[p].H))
		}
		return nil
	})
	if err != nil {
		fail(t, err)
		found = Margins{math.Inf(1), [2]float64{math.NaN(), math.NaN()}, math.NaN()}
	}
	return found, flaw
}

// residual is the root of what a reply gains from each state, or from the offsets, beside the terms of that one's value.
func (r *lawRecursion) residual(y *reply) (worst float64) {
	s := r.step
	m, n := s.K.Dims()
	for j := range n + 1 {
		law, column, size := s.Offset, 0, math.Abs(s.Const)
		if j < n {
			law, column, size = s.K, j, r.block.unitCost[j]+math.Abs(s.P.At(j, j))
		}
		for input := range m {
			size += math.Abs(s.h.At(input, input)) * law.At(input, column) * law.At(input, column)
		}
		gain := 0.0
		for input := range y.count {
			gain += y.own.At(input, j) * y.change.At(input, j)
		}
		if gain > 0 {
			worst = max(worst, math.Sqrt(gain/(size+gain)))
		}
	}
	return worst
}

// Gradient returns the laws' value in block i, the cost's derivatives in them, and the state's discounted second moment.
func (f *Finite) Gradient(i int, laws Laws) (total Total, slopes Laws, moment *mat.Dense) {
	r := f.newLawRecursion(i, laws)
	slopes = f.newLaws(laws.affine())
	total, _, _ = r.run(func(t int) error { // an overflow shows in the cost
		r.expand(t)
		r.follow()
		slopes.store(r.gain, r.constant, t, f.Horizon)
		return nil
	})

	// Forward, with Σ = γᵗE[xxᵀ], μ = γᵗE[x] and w = γᵗ, the derivatives are 2(EΣ + eμᵀ) and 2(Eμ + ew).
	m, n := r.gain.Dims()
	first, k, o := f.At(0)[i], r.step.K, r.step.Offset
	sigma, mu, w, root := fastmat.From(first.Init), fastmat.New(n, 1), 1.0, math.Sqrt(first.Gamma)
	if first.InitMean != nil {
		mu.Copy(first.InitMean)
	}
	sum, closed, square := fastmat.From(sigma), fastmat.New(n, n), fastmat.New(n, n)
	dk, do, row, push, moved := fastmat.New(m, n), fastmat.New(m, 1), fastmat.New(1, n), fastmat.New(n, 1), fastmat.New(n, 1)
	for t := range f.Horizon {
		r.enter(t)
		slopes.load(r.gain, r.constant, t, f.Horizon)
		row.Transpose(mu)
		dk.Mul(r.gain, sigma)
		dk.MulAdd(dk, 1, r.constant, row)
		dk.Scale(2, dk)
		do.Scale(2*w, r.constant)
		do.MulAdd(do, 2, r.gain, mu)
		slopes.store(dk, do, t, f.Horizon)

		// √γx′ = Fx + push + noise
		laws.load(k, o, t, f.Horizon)
		r.in.Close(closed, r.stage.A, k)
		push.Mul(r.in.B, o)
		if r.block.Affine != nil {
			push.AddScaled(push, root, r.block.Affine.Drift)
		}
		square.Mul(closed, sigma)
		sigma.Transpose(square)
		square.Mul(closed, sigma)
		sigma.AddScaled(square, first.Gamma*w, r.block.Noise)
		moved.Mul(closed, mu)
		mu.AddScaled(moved, w, push)
		row.Transpose(push)
		sigma.MulAdd(sigma, 1, mu, row)
		row.Transpose(moved)
		sigma.MulAdd(sigma, 1, push, row)
		mu.Scale(root, mu)
		w *= first.Gamma
		sum.Add(sum, sigma)
	}
	return total, slopes, sum.Dense()
}
