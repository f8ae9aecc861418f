package block

import (
	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/fastmat"
)

// A LaneStage is an undiscounted [Stage] in every lane of a bundle, for the
// simulators. Gains are joined as [K₁; K₂], and a state x, an input v or the offsets o are a row.
type LaneStage struct {
	at, bt, q, r fastmat.Bundle
	cross        *laneCross  // nil without cross terms
	affine       *laneAffine // nil without affine ones
}

type laneCross struct{ s, st fastmat.Bundle }

type laneAffine struct{ c, q, r fastmat.Bundle } // rows

// NewLaneStage returns b's stage in every lane.
func NewLaneStage(b *Block) LaneStage {
	s := NewStage(b, 1)
	in := s.Joined()
	lanes := LaneStage{at: fastmat.Repeat(s.A.T()), bt: fastmat.Repeat(in.B.T()), q: fastmat.Repeat(s.Q), r: fastmat.Repeat(in.R)}
	if in.s != nil {
		lanes.cross = &laneCross{fastmat.Repeat(in.s), fastmat.Repeat(in.st)}
	}
	if b.Affine != nil {
		lanes.affine = &laneAffine{fastmat.Repeat(b.Affine.Drift.T()), fastmat.Repeat(b.Affine.QLin.T()), fastmat.Repeat(in.r.T())}
	}
	return lanes
}

// Affine reports whether there is a drift or a linear cost.
func (s *LaneStage) Affine() bool { return s.affine != nil }

// Close sets ft = (A + BK)ᵀ.
func (s *LaneStage) Close(ft, k fastmat.Bundle) {
	ft.Copy(s.at)
	ft.AddTMul(k, s.bt)
}

// Cost sets dst = Q + KᵀRK + SK + KᵀSᵀ, and rk = RK + Sᵀ.
func (s *LaneStage) Cost(dst, rk, k fastmat.Bundle) {
	rk.Zero()
	dst.Copy(s.q)
	if s.cross != nil {
		rk.Copy(s.cross.st)
		dst.AddUpperTMul(s.cross.st, k)
	}
	rk.AddMul(s.r, k)
	dst.AddUpperTMul(k, rk)
	dst.Mirror()
}

// Offset gives what the offsets o add to a loop under the gains k. It sets push = c + Bo and
// slope = q + So + Kᵀ(Ro + r), and returns oᵀRo + 2rᵀo, so that a step costs 2·slopeᵀx and that more.
// It overwrites ro.
func (s *LaneStage) Offset(push, slope, ro, k, o fastmat.Bundle) (constant fastmat.Lanes) {
	push.Zero()
	slope.Zero()
	ro.Zero()
	if s.affine != nil {
		push.Copy(s.affine.c)
		slope.Copy(s.affine.q)
		ro.Copy(s.affine.r)
		constant = ro.Dot(o)
	}
	if s.cross != nil {
		slope.AddMul(o, s.cross.st)
	}
	push.AddMul(o, s.bt)
	ro.AddMul(o, s.r)
	slope.AddMul(ro, k)
	rest := ro.Dot(o)
	floats.Add(constant[:], rest[:])
	return constant
}

// AddStep adds Ax + Bv + c to each row of next. An affine stage takes one row.
func (s *LaneStage) AddStep(next, x, v fastmat.Bundle) {
	next.AddMul(x, s.at)
	next.AddMul(v, s.bt)
	if s.affine != nil {
		next.AddScaled(1, s.affine.c)
	}
}

// AddCost adds the stage cost, summed over the rows, to cost. It overwrites qx and rv. An affine stage takes one row.
func (s *LaneStage) AddCost(cost *fastmat.Lanes, qx, rv, x, v fastmat.Bundle) {
	qx.Zero()
	qx.AddMul(x, s.q)
	rv.Zero()
	rv.AddMul(v, s.r)
	if s.cross != nil {
		qx.AddMul(v, s.cross.st)
		rv.AddMul(x, s.cross.s)
	}
	if s.affine != nil {
		qx.AddScaled(2, s.affine.q)
		rv.AddScaled(2, s.affine.r)
	}
	states, inputs := qx.Dot(x), rv.Dot(v)
	floats.Add(cost[:], states[:])
	floats.Add(cost[:], inputs[:])
}
