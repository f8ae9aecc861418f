package sim

import (
	"context"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
)

// A run diverges if its state has visibly grown, and would go on to outgrow the
// discount, so that √γᵗ·xₜ has no bound. Size alone cannot tell: a pole on the
// unit circle gives an unbounded random walk, and a limit may only delay a recovery.
const (
	// visibleGrowth is the factor by which a run must itself have grown.
	visibleGrowth = 2
	// poleMargin keeps round-off from putting √γ·|pole| past 1.
	poleMargin = 1e-9
	// excitedShare of the terms of a mode's coordinate must survive in their sum.
	// Less is the round-off of a mode that nothing excites.
	excitedShare = 1e-9
	// certainGrowth of a refused input is more than any transient brings.
	certainGrowth = 1e9
	// superlinearGrowth, while time grows fourfold, is more than coasting
	// against a limit brings. A chain of three saturated integrators has 64.
	superlinearGrowth = 10
	// overflow is the size at which a state is taken to have overflowed. Squares still fit.
	overflow = 1e150
)

// A saturatedRollout is a rollout, and the largest input that a limit refused it near its end.
type saturatedRollout struct {
	seed   uint64
	demand float64
}

// grownDemand returns the late demand of the last run, or zero unless that has visibly grown.
func (p *population) grownDemand() float64 {
	switch {
	case !(p.lateDemand < overflow):
		return overflow
	case p.lateDemand > visibleGrowth*p.firstDemand:
		return p.lateDemand
	}
	return 0
}

// record puts into run a rollout that diverges, and returns why. If there is
// none, it records that of seed.
func (p *population) record(ctx context.Context, g *game.Game, seed uint64, worst saturatedRollout, run *Run) error {
	if worst.demand > 0 {
		p.run(ctx, worst.seed, nil)
		if p.divergesSaturated(ctx) {
			p.run(ctx, worst.seed, run)
			if _, unstable := p.growingPole(g); !unstable {
				return fault.NoSolution("the run diverges: the policy cannot hold the plant within u_min and u_max; widen them, or start nearer the setpoint")
			}
			return fault.NoSolution("the run diverges: the policy does not stabilise the plant, within u_min and u_max or without them")
		}
	}
	p.run(ctx, seed, run)
	// While a limit binds, the linear loop's poles say nothing of the run.
	if pole, unstable := p.growingPole(g); unstable && p.lateDemand == 0 {
		return fault.NoSolution("the run diverges: the policy does not stabilise the plant, whose loop has a pole of magnitude %.6g", pole)
	}
	if !allFinite(run.Cost, run.StdErr) || !allFinite(run.X[len(run.X)-p.members*p.n:]...) {
		return fault.NoSolution("the run diverges until its numbers overflow: the policy does not stabilise the plant")
	}
	return nil
}

// growingPole returns the magnitude of a pole of the loop without limits that
// outgrows the discount, has had time to grow visibly, and is excited in the last run.
func (p *population) growingPole(g *game.Game) (magnitude float64, found bool) {
	for b, blk := range block.Of(g).Blocks {
		_, f := blk.ClosedLoops(p.gains[b])
		var eigen mat.Eigen
		factorized := allFinite(f.RawMatrix().Data...) && eigen.Factorize(f, mat.EigenLeft)
		if !factorized {
			continue
		}
		var left mat.CDense
		eigen.LeftVectorsTo(&left)
		for k, pole := range eigen.Values(nil) {
			size := cmplx.Abs(pole)
			if math.Sqrt(p.gamma)*size <= 1+poleMargin || math.Pow(size, float64(p.steps)) <= visibleGrowth {
				continue
			}
			var coordinate complex128
			var terms float64
			for i, x := range p.x[b].Entries()[:p.n] { // the first agent's
				term := cmplx.Conj(left.At(i, k)) * complex(x[0], 0)
				coordinate, terms = coordinate+term, terms+cmplx.Abs(term)
			}
			if !(cmplx.Abs(coordinate) <= excitedShare*terms) {
				magnitude = max(magnitude, size)
			}
		}
	}
	return magnitude, magnitude > 0
}

// divergesSaturated continues the last run, undisturbed, and reports whether the inputs
// that the limits refuse outgrow the discount. It looks each time that the
// steps have doubled.
func (p *population) divergesSaturated(ctx context.Context) bool {
	const (
		least, most = 64, 1 << 16 // steps, unless the run is longer
		effort      = 1 << 27     // multiplications that are cheap beside any run
	)
	horizon := max(least, 16*p.steps, min(most, effort/(p.members*p.n*(p.n+16))))
	if !(p.lateDemand < overflow) {
		return true
	}
	peaks := []float64{p.lateDemand} // of the discounted demand, up to each look
	peak, discount, bound := p.lateDemand, 1.0, false
	for t := 1; ctx.Err() == nil; t++ {
		p.act(p.steps, nil)
		p.advance(p.steps + t)
		if !(p.demand < overflow) {
			return !(discount*p.demand <= p.lateDemand)
		}
		peak, discount, bound = max(peak, discount*p.demand), discount*math.Sqrt(p.gamma), bound || p.demand > 0
		if t&(t-1) != 0 || t < max(least, p.steps)/4 {
			continue
		}
		peaks = append(peaks, peak)
		switch {
		case !bound:
			return false
		case peak > certainGrowth*p.lateDemand:
			return true
		case t >= horizon:
			return peak > superlinearGrowth*peaks[len(peaks)-3]
		}
		bound = false
	}
	return false
}

// cutAtOverflow ends the run before its first number out of range, but keeps one step.
func (r *Run) cutAtOverflow() {
	n, m1, m2 := r.Dims()
	for _, part := range []struct {
		values []float64
		width  int
	}{{r.X, n}, {r.U1, m1}, {r.U2, m2}} {
		if e := slices.IndexFunc(part.values, func(v float64) bool { return !(math.Abs(v) < overflow) }); e >= 0 {
			r.Steps = max(1, min(r.Steps, e/(r.Agents*part.width)-1))
		}
	}
	rows := r.Steps * r.Agents
	r.X, r.Mean, r.U1, r.U2 = r.X[:(rows+r.Agents)*n], r.Mean[:(r.Steps+1)*n], r.U1[:rows*m1], r.U2[:rows*m2]
}
