package step

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

const (
	// defaultZeta is ζ over Q's least eigenvalue: small, so that Ω excludes next to nothing.
	defaultZeta = 1e-6
	// leastWeight is the share of the largest eigenvalue below which one is round-off, of either sign.
	leastWeight = 1e-15
)

// A metric measures a change D of a gain by tr(inputs·D·states·Dᵀ). A nil
// factor is the identity.
type metric struct{ inputs, states *fastmat.Matrix }

// A Projector keeps player 2's gain in Ω = {K : Q − KᵀR₂K ⪰ ζI}.
type Projector struct {
	zeta             float64
	inputs           *block.Inputs   // player 2's
	limit, slack, rk *fastmat.Matrix // Q − ζI, that less KᵀR₂K, and −R₂K
	cholesky         *fastmat.Cholesky
	// limit = UᵀU
	u, uInverse mat.TriDense
	rInverse    mat.SymDense
}

func newProjector(b *block.Block, zeta float64) (*Projector, error) {
	n, _, m := b.Sizes()
	if m == 0 {
		return nil, fault.Input("projection bounds player 2's gain, but the game has no player 2")
	}
	least := dense.LeastEigenvalue(b.Q)
	if _, positive := dense.Cholesky(b.Q); !positive || least <= 0 {
		return nil, fault.Input("projection needs %s positive definite, but it is singular", b.Term("Q"))
	}
	if zeta == 0 {
		zeta = defaultZeta * least
	}
	p := &Projector{
		zeta: zeta, limit: fastmat.From(b.Q), inputs: &block.NewStage(b, 1).Players[block.Player2],
		rk: fastmat.New(m, n), slack: fastmat.New(n, n), cholesky: fastmat.NewCholesky(n),
	}
	p.limit.AddDiagonal(-zeta)
	limit, positive := dense.Cholesky(p.limit)
	if !positive {
		return nil, fault.Input("zeta is %v, but must be below the least eigenvalue of %s, %.6g", zeta, b.Term("Q"), least)
	}
	weight, positive := dense.Cholesky(b.R[block.Player2])
	if !positive {
		return nil, fault.Input("projection needs %s positive definite, but it is singular", b.Term("R2"))
	}
	// gonum's errors here only warn of a large condition number, which mixed units give harmlessly.
	limit.UTo(&p.u)
	_ = p.uInverse.InverseTri(&p.u)
	_ = weight.InverseTo(&p.rInverse)
	return p, nil
}

// Contains reports whether k is inside Ω.
func (p *Projector) Contains(k *fastmat.Matrix) bool {
	p.inputs.Cost(p.slack, p.rk, p.limit, k)
	return p.cholesky.Factor(p.slack)
}

// Margin returns the least eigenvalue of Q − KᵀR₂K, and ζ.
func (p *Projector) Margin(k *fastmat.Matrix) (least, zeta float64) {
	p.inputs.Cost(p.slack, p.rk, p.limit, k)
	return dense.LeastEigenvalue(p.slack) + p.zeta, p.zeta
}

// project moves k to the point of Ω that is nearest in the metric, and says
// whether it had to. It fails if the metric is not positive definite.
func (p *Projector) project(k *fastmat.Matrix, in metric) (moved, ok bool) {
	if p.Contains(k) {
		return false, true
	}
	// With inputs = CᵀC and U·states·Uᵀ = V diag(ν) Vᵀ, put Y = C K U⁻¹V. Then the
	// distance is Σⱼ νⱼ‖yⱼ − y⁰ⱼ‖² over Y's columns, and Ω is YYᵀ ⪯ C R₂⁻¹Cᵀ.
	m, n := k.Dims()
	inputs, positive := dense.Cholesky(orIdentity(in.inputs, m))
	var states mat.EigenSym
	if !positive || !states.Factorize(dense.Symmetric(dense.Product(&p.u, orIdentity(in.states, n), p.u.T())), true) {
		return false, false
	}
	weights := states.RawValues()
	for j, weight := range weights {
		weights[j] = max(weight, leastWeight*weights[n-1])
	}
	var c, cInverse mat.TriDense
	inputs.UTo(&c)
	_ = cInverse.InverseTri(&c)
	y := nearestWithin(dense.Product(&c, k.Dense(), &p.uInverse, states.RawQ()), weights, dense.Product(&c, &p.rInverse, c.T()))
	nearest := dense.Product(&cInverse, y, states.RawQ().T(), &p.u)
	if !check.IsFinite(mat.Norm(nearest, 1)) {
		return false, false
	}
	k.Load(nearest)
	return true, true
}

func orIdentity(m *fastmat.Matrix, n int) *mat.Dense {
	if m == nil {
		return dense.Identity(n)
	}
	return m.Dense()
}
