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
// unit circle wanders as far as one likes, and a limit may only delay a recovery.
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
	// largest is the size at which a state is taken to have overflowed. Squares still fit.
	largest = 1e150
)

// A suspect is a rollout, and the largest input that a limit refused it near its end.
type suspect struct {
	seed   uint64
	demand float64
}

// grownDemand returns the late demand of the last run, or zero unless that has visibly grown.
func (c *crowd) grownDemand() float64 {
	switch {
	case !(c.lateDemand < largest):
		return largest
	case c.lateDemand > visibleGrowth*c.firstDemand:
		return c.lateDemand
	}
	return 0
}

// record puts into run a rollout that diverges, and returns why. If there is
// none, it records that of seed.
func (c *crowd) record(ctx context.Context, g *game.Game, seed uint64, worst suspect, run *Run) error {
	if worst.demand > 0 {
		c.run(ctx, worst.seed, nil)
		if c.escapes(ctx) {
			c.run(ctx, worst.seed, run)
			if _, unstable := c.growingPole(g); !unstable {
				return fault.NoSolution("the run diverges: the policy cannot hold the plant within u_min and u_max; widen them, or start nearer the setpoint")
			}
			return fault.NoSolution("the run diverges: the policy does not stabilise the plant, within u_min and u_max or without them")
		}
	}
	c.run(ctx, seed, run)
	// While a limit binds, the linear loop's poles do not rule.
	if pole, unstable := c.growingPole(g); unstable && c.lateDemand == 0 {
		return fault.NoSolution("the run diverges: the policy does not stabilise the plant, whose loop has a pole of magnitude %.6g", pole)
	}
	if !finite(run.Cost, run.StdErr) || !finite(run.X[len(run.X)-c.members*c.n:]...) {
		return fault.NoSolution("the run diverges until its numbers overflow: the policy does not stabilise the plant")
	}
	return nil
}

// growingPole returns the magnitude of a pole of the loop without limits that
// outgrows the discount, has had time to show, and is excited in the last run.
func (c *crowd) growingPole(g *game.Game) (magnitude float64, found bool) {
	for b, blk := range block.Of(g).Blocks {
		// F = A − B₁K₁ + B₂K₂
		f := blk.A.Dense()
		for player, gain := range c.gains[b] {
			if inputs, _ := gain.Dims(); inputs > 0 {
				var bk mat.Dense
				bk.Mul(blk.B[player], gain)
				bk.Scale(block.Player(player).Sign(), &bk)
				f.Add(f, &bk)
			}
		}
		var eigen mat.Eigen
		if !finite(f.RawMatrix().Data...) || !eigen.Factorize(f, mat.EigenLeft) {
			continue
		}
		var left mat.CDense
		eigen.LeftVectorsTo(&left)
		for k, pole := range eigen.Values(nil) {
			size := cmplx.Abs(pole)
			if math.Sqrt(c.gamma)*size <= 1+poleMargin || math.Pow(size, float64(c.steps)) <= visibleGrowth {
				continue
			}
			var coordinate complex128
			var terms float64
			for i, x := range c.x[b].Entries()[:c.n] { // the first agent's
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

// escapes continues the last run, undisturbed, and reports whether the inputs
// that the limits refuse outgrow the discount. It looks each time that the
// steps have doubled.
func (c *crowd) escapes(ctx context.Context) bool {
	const (
		least, most = 64, 1 << 16 // steps, unless the run is longer
		effort      = 1 << 27     // multiplications that are cheap beside any run
	)
	horizon := max(least, 16*c.steps, min(most, effort/(c.members*c.n*(c.n+16))))
	if !(c.lateDemand < largest) {
		return true
	}
	peaks := []float64{c.lateDemand} // of the discounted demand, up to each look
	peak, discount, bound := c.lateDemand, 1.0, false
	for t := 1; ctx.Err() == nil; t++ {
		c.act(c.steps, nil)
		c.advance(c.steps + t)
		if !(c.demand < largest) {
			return !(discount*c.demand <= c.lateDemand)
		}
		peak, discount, bound = max(peak, discount*c.demand), discount*math.Sqrt(c.gamma), bound || c.demand > 0
		if t&(t-1) != 0 || t < max(least, c.steps)/4 {
			continue
		}
		switch peaks = append(peaks, peak); {
		case !bound:
			return false
		case peak > certainGrowth*c.lateDemand:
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
		if e := slices.IndexFunc(part.values, func(v float64) bool { return !(math.Abs(v) < largest) }); e >= 0 {
			r.Steps = max(1, min(r.Steps, e/(r.Agents*part.width)-1))
		}
	}
	rows := r.Steps * r.Agents
	r.X, r.Mean, r.U1, r.U2 = r.X[:(rows+r.Agents)*n], r.Mean[:(r.Steps+1)*n], r.U1[:rows*m1], r.U2[:rows*m2]
}
