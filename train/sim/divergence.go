package sim

import (
	"context"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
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
	seed    uint64
	demand  float64
	clamped int // steps of an agent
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
func (p *population) record(ctx context.Context, seed uint64, worst saturatedRollout, run *Run) error {
	endless := p.timeline == nil // within a horizon, only an overflow diverges
	if endless && worst.demand > 0 {
		p.run(ctx, worst.seed, nil)
		if p.divergesSaturated(ctx) {
			p.run(ctx, worst.seed, run)
			return p.explainDivergence()
		}
	}
	p.run(ctx, seed, run)
	// While a limit binds, the linear loop's poles say nothing of the run.
	if pole, unstable := p.growingPole(); endless && unstable && (p.lateDemand == 0 || !p.limited) {
		return unstablePole(pole)
	}
	if !check.AllFinite(run.Cost, run.StdErr) || !check.AllFinite(run.X[len(run.X)-p.members*p.n:]...) {
		return fault.NoSolution("the run diverges until its numbers overflow: the policy does not stabilise the plant")
	}
	return nil
}

func unstablePole(magnitude float64) error {
	return fault.NoSolution("the run diverges: the policy does not stabilise the plant, whose loop has a pole of magnitude %.6g", magnitude)
}

// explainDivergence words why the demand of the last run has no bound.
func (p *population) explainDivergence() error {
	pole, unstable := p.growingPole()
	switch {
	case unstable && p.limited:
		return fault.NoSolution("the run diverges: the policy does not stabilise the plant, within u_min and u_max or without them")
	case unstable:
		return unstablePole(pole)
	case p.loop != nil && p.loop.firstUnread:
		return fault.NoSolution("the run diverges: the policy loses an agent whose readings pass sensor_limit, or are far from what its filter expects; raise sensor_limit or the noise that it was made for, or start nearer the setpoint")
	case p.limited && (p.fleet == nil || !p.fleet.tooLongForPoles()):
		return fault.NoSolution("the run diverges: the policy cannot hold the plant within u_min and u_max; widen them, or start nearer the setpoint")
	}
	return fault.NoSolution("the run diverges: the policy does not hold the plant")
}

// closedLoop returns a block's loop without limits, whose first states are the plant's, or nil if it is too large.
func (p *population) closedLoop(b int) *mat.Dense {
	if p.fleet != nil {
		return p.fleet.wholeLoop(b, p.pair.Blocks[b], p.gains[b][block.Player2])
	}
	_, f := p.pair.Blocks[b].ClosedLoops(p.gains[b])
	return f
}

// growingPole returns the magnitude of a pole of the loop without limits that
// outgrows the discount, has had time to grow visibly, and is excited in the last run.
func (p *population) growingPole() (magnitude float64, found bool) {
	for b := range p.blocks {
		f := p.closedLoop(b)
		if f == nil || fastmat.NewLyapunov(f.RawMatrix().Rows).Stable(fastmat.From(f)) {
			continue
		}
		var eigen mat.Eigen
		factorized := check.AllFinite(f.RawMatrix().Data...) && eigen.Factorize(f, mat.EigenLeft)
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
	steps := r.Steps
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
	r.Y, r.Status = r.Y[:len(r.Y)/(steps+1)*(r.Steps+1)], r.Status[:len(r.Status)/steps*r.Steps]
	for _, part := range []*[]float64{&r.Bias, &r.XHat, &r.BiasHat} {
		*part = (*part)[:len(*part)/steps*r.Steps]
	}
}
