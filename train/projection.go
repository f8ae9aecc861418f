package train

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
)

// A metric measures a change D of a gain by tr(inputs·D·states·Dᵀ). A nil
// factor is the identity.
type metric struct{ inputs, states *fastmat.Matrix }

// A projector keeps player 2's gain in Ω = {K : Q − KᵀR₂K ⪰ ζI}.
type projector struct {
	zeta     float64
	room, r  *fastmat.Matrix // Q − ζI and R₂
	rk, left *fastmat.Matrix
	cholesky *fastmat.Cholesky
	// room = UᵀU
	u, uInverse mat.TriDense
	rInverse    mat.SymDense
}

func newProjector(b *block.Block, zeta float64) (*projector, error) {
	n, _, m := b.Sizes()
	if m == 0 {
		return nil, fault.Input("projection bounds player 2's gain, but the game has no player 2")
	}
	least := eigenvalues(b.Q)[0]
	if _, positive := factor(b.Q); !positive || least <= 0 {
		return nil, fault.Input("projection needs %s positive definite, but it is singular", b.Term("Q"))
	}
	if zeta == 0 {
		zeta = 1e-6 * least
	}
	p := &projector{
		zeta: zeta, room: fastmat.From(b.Q), r: b.R[block.Player2],
		rk: fastmat.New(m, n), left: fastmat.New(n, n), cholesky: fastmat.NewCholesky(n),
	}
	p.room.AddDiagonal(-zeta)
	room, positive := factor(p.room)
	if !positive {
		return nil, fault.Input("zeta is %v, but must be below the least eigenvalue of %s, %.6g", zeta, b.Term("Q"), least)
	}
	weight, positive := factor(p.r)
	if !positive {
		return nil, fault.Input("projection needs %s positive definite, but it is singular", b.Term("R2"))
	}
	// gonum's errors here only warn of a large condition number, which mixed units give harmlessly.
	room.UTo(&p.u)
	_ = p.uInverse.InverseTri(&p.u)
	_ = weight.InverseTo(&p.rInverse)
	return p, nil
}

// contains reports whether k is inside Ω.
func (p *projector) contains(k *fastmat.Matrix) bool {
	p.rk.Mul(p.r, k)
	p.left.SymTMulAdd(p.room, -1, k, p.rk)
	return p.cholesky.Factor(p.left)
}

// project moves k to the point of Ω that is nearest in the metric, and says
// whether it had to. It fails if the metric is not positive definite.
func (p *projector) project(k *fastmat.Matrix, in metric) (moved, ok bool) {
	if p.contains(k) {
		return false, true
	}
	// With inputs = CᵀC and U·states·Uᵀ = V diag(ν) Vᵀ, put Y = C K U⁻¹V. Then the
	// distance is Σⱼ νⱼ‖yⱼ − y⁰ⱼ‖² over Y's columns, and Ω is YYᵀ ⪯ C R₂⁻¹Cᵀ.
	m, n := k.Dims()
	inputs, positive := factor(orIdentity(in.inputs, m))
	var states mat.EigenSym
	if !positive || !states.Factorize(symmetric(product(&p.u, orIdentity(in.states, n), p.u.T())), true) {
		return false, false
	}
	weights := states.RawValues()
	for j, weight := range weights {
		weights[j] = max(weight, 1e-15*weights[n-1]) // below that they are round-off, of either sign
	}
	var c, cInverse mat.TriDense
	inputs.UTo(&c)
	_ = cInverse.InverseTri(&c)
	y := nearestWithin(product(&c, k.Dense(), &p.uInverse, states.RawQ()), weights, product(&c, &p.rInverse, c.T()))
	nearest := product(&cInverse, y, states.RawQ().T(), &p.u)
	if !(mat.Norm(nearest, 1) <= math.MaxFloat64) {
		return false, false
	}
	k.Load(nearest)
	return true, true
}

func orIdentity(m *fastmat.Matrix, n int) *mat.Dense {
	if m == nil {
		m = unitMatrix(n)
	}
	return m.Dense()
}
