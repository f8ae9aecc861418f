package fastmat

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
)

// A FreeMode is a mode of A on the unit circle that no cost sees, such as a
// robot's place on the floor. No optimal gain stabilises it. The answer is then
// the limit of the finite-horizon problem, which leaves the pole where it is.
type FreeMode struct {
	// Problem is the index in a stack, and zero for a single equation.
	Problem int
	Pole    complex128
	// State, counted from 0, has a large share in the mode.
	State int
	// Direction is a unit vector that X and K take to zero. Those of one problem
	// are orthogonal, and a complex pair of poles has two.
	Direction []float64
}

func freeModesOf(found dense.Marginal, problem int) (modes []FreeMode) {
	for i, state := range dense.LeadingStates(found.Directions) {
		modes = append(modes, FreeMode{problem, found.Poles[i], state, found.Directions[i]})
	}
	return modes
}

const (
	// leakGain bounds how many times an error in the data grows on its way round the loop and back to a free pole.
	leakGain = 1e4
	// exactly is the tolerance at which only round-off hides a mode from the cost.
	exactly = 1e-14
	// slowShare is the most speed that such an error may give a free pole, as a share of the loop's fastest.
	slowShare = 0.03
)

// findFree returns the free modes of an equation that plain doubling has not solved. x and k are scratch space.
//
// In tiny units a state with a real cost looks costless too. But no units hide how far the optimal
// gain moves its pole. So if the equation has a stabilising solution as it stands, the error
// in the data must explain that move.
func (r *Riccati) findFree(x, k *Matrix, e equation) dense.Marginal {
	a, cost := e.a.Dense(), rootOf(e)
	if cost.root == nil {
		return dense.Marginal{}
	}
	found := dense.Unseen(a, cost.root, dense.ModelError)
	if found.Directions == nil || found.Exact {
		return found
	}
	explained := math.Pow(max(leakGain*max(found.Leak, cost.noise), dense.ModelError), 1/float64(found.Chain))
	farthest := 1 + max(explained, leakGain*dense.ModelError)
	if slices.ContainsFunc(dense.LeadingStates(found.Directions), func(state int) bool { return cost.weighs[state] }) {
		explained = dense.ModelError // the state's own weight moves it, and that is no error
	}
	reduced := e.without(found.Directions)
	// matter reports whether the modes are real ones to an equation that still has some of them.
	matter := func(e equation, modes int) bool {
		// At a very short step, the weak coupling through a costless state can be the inputs' only way in.
		return r.solve(x, k, e) == nil && (!r.slow(modes, explained) || r.solve(x, k, reduced) != nil)
	}
	if matter(e, len(found.Directions)) {
		return dense.Marginal{}
	}
	exact := dense.Unseen(a, cost.root, exactly)
	if others := len(found.Directions) - len(exact.Directions); exact.Directions != nil && others > 0 && matter(e.without(exact.Directions), others) {
		return exact
	}
	// In very unlike units, a direction can pass for a mode that is none. The poles that its gain leaves show that in any units.
	if r.solve(x, k, reduced) == nil {
		if r.xf.MulAdd(e.a, -1, e.b, k); dense.Radius(r.xf) > farthest {
			return dense.Marginal{}
		}
	}
	return found
}

// slow reports whether the last solution leaves some poles within margin of the circle, and far slower than its fastest.
func (r *Riccati) slow(count int, margin float64) bool {
	// The poles of a finely sampled loop keep their digits as those of F − I.
	r.xf.Copy(r.closed)
	r.xf.AddDiagonal(-1)
	moves, fastest := dense.Eigenvalues(r.xf), 0.0
	for _, move := range moves {
		fastest = max(fastest, min(cmplx.Abs(move), cmplx.Abs(move+2))) // a pole near −1 is slow too
	}
	if count < len(moves) {
		margin = min(margin, slowShare*fastest)
	}
	return len(slices.DeleteFunc(moves, func(move complex128) bool { return 1-cmplx.Abs(1+move) > margin })) >= count
}

// without returns the equation in which some directions of the state vanish at once, and cost nothing.
func (e equation) without(directions [][]float64) equation {
	rest := From(dense.Projector(directions))
	times := func(a, b *Matrix) *Matrix {
		product := New(a.rows, b.cols)
		product.Mul(a, b)
		return product
	}
	e.a, e.q = times(e.a, rest), times(rest, times(e.q, rest))
	e.q.Symmetrize()
	if e.s != nil {
		e.s = times(rest, e.s)
	}
	return e
}

// A costRoot says what an equation's weights see.
type costRoot struct {
	// root has a norm of about 1, and takes to zero the states that neither Q nor S weighs. It is nil if it cannot be computed.
	root *mat.Dense
	// noise bounds what round-off in the weights could add to it.
	noise float64
	// weighs marks the states that no costless direction involves.
	weighs []bool
}

func rootOf(e equation) (c costRoot) {
	n, largest := e.q.rows, e.q.MaxAbs()
	// Round-off is told from weight on a unit diagonal. Only an indefinite Q needs the entries off it.
	scales, scaled := make([]float64, n), mat.NewSymDense(n, nil)
	for i := range n {
		across := math.Abs(e.q.At(i, dense.LargestEntry(e.q.Row(i))))
		if across == 0 {
			continue
		}
		scales[i] = max(math.Sqrt(math.Abs(e.q.At(i, i))), across/math.Sqrt(largest))
		for j, scale := range scales[:i+1] {
			if scale > 0 {
				scaled.SetSym(i, j, e.q.At(i, j)/scales[i]/scale)
			}
		}
	}
	values, vectors := dense.SymmetricEigen(scaled)
	if values == nil {
		return c
	}
	negligible := 8 * float64(n) * roundOff
	// Whole numbers were typed, and are exact even if a float32 holds them.
	if q := e.q.Dense(); slices.ContainsFunc(q.RawMatrix().Data, func(v float64) bool { return v != math.Trunc(v) }) {
		negligible = max(negligible, check.SingleRounding(q))
	}
	for _, scale := range scales {
		c.weighs = append(c.weighs, scale > exactly*math.Sqrt(largest))
	}
	rows := [][]float64{make([]float64, n)}
	for j, value := range values {
		row := mat.Col(nil, j, vectors)
		if math.Abs(value) <= negligible {
			c.noise = max(c.noise, math.Sqrt(math.Abs(value)))
			for i, share := range row {
				c.weighs[i] = c.weighs[i] && math.Abs(share) <= dense.ModelError
			}
			continue
		}
		for i, scale := range scales {
			row[i] *= math.Sqrt(math.Abs(value)) * scale / math.Sqrt(largest)
		}
		rows = append(rows, row)
	}
	for j := 0; e.s != nil && j < e.s.cols; j++ {
		row := mat.Col(nil, j, e.s)
		if size := math.Abs(row[dense.LargestEntry(row)]); size > 0 {
			size = max(size, math.Sqrt(largest)*math.Sqrt(math.Abs(e.r.At(j, j))))
			for i := range row {
				row[i] /= size
			}
			rows = append(rows, row)
		}
	}
	c.root = dense.FromRows(rows)
	return c
}

// SeesEveryMode is a quick proof, which does not allocate, that A and Q have no [FreeMode].
// False proves nothing: [FreeModes] then decides.
func (r *Riccati) SeesEveryMode(a, q *Matrix) bool {
	// If v is within ε of costless, the Gramian G = Σ (Aᵗ)ᵀQAᵗ over T steps has vᵀGv ≤ ε²T²·tr G.
	const doublings = 10
	d := r.doubling
	gramian, power := d.h, d.a
	gramian.Copy(q)
	power.Copy(a)
	for doubling := range doublings {
		d.w.Mul(gramian, power)
		gramian.TMulAdd(gramian, 1, power, d.w)
		if r.weighsAll(gramian, math.Ldexp(2, doubling), 0) {
			return true
		}
		d.w.Mul(power, power)
		power.Copy(d.w)
	}
	return false
}

// weighsAll reports whether a cost over a span of steps is definite by more than an error in the data
// could make it. A diagonal entry that is exactly zero counts as forZero.
func (r *Riccati) weighsAll(cost *Matrix, span, forZero float64) bool {
	// A weight formed in float32 can seem definite by this share of its diagonal.
	const rounding = 1e-5
	d := r.doubling
	d.w.Copy(cost)
	unseen := dense.ModelError * dense.ModelError * span * span * math.Abs(cost.Trace())
	for i := range cost.rows {
		entry := forZero
		if own := cost.At(i, i); own != 0 {
			entry = (1-rounding)*own - unseen
		}
		d.w.Set(i, i, entry)
	}
	return d.sweep(d.w, positivePivots)
}

// heldByCost reports whether the x of a plain solve shows that a real cost, not round-off, made its loop stable.
// An error ε in Q moves a chain of k costless poles by ε^(1/2k), which from k = 4 lets plain doubling converge.
func (r *Riccati) heldByCost(x *Matrix) bool {
	return r.doubling.span <= fastSpan || r.weighsAll(x, r.doubling.span, 1)
}
