package sim

import (
	"context"
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/variate"
)

// negligible is the size below which a state is taken for zero. Its square
// would be subnormal, which many processors compute slowly. States are checked
// every flushPeriod steps.
const negligible, flushPeriod = 1e-150, 128

// drawnRows is the multiple of rows in which noise is drawn, as whole vectors
// of variates come faster than a few.
const drawnRows = 4

// job is a batch on its way through the workers.
type job struct {
	*Batch
	ctx    context.Context
	out    *Outcome
	shared bool // the batch holds one set of gains, for all rollouts
	burnIn int  // how many steps are left out of the sums
	scales [2][]float64
	// roots holds γ^(t/2) for each step. It is nil unless there are offsets, a drift or a linear cost.
	roots []float64
}

func newJob(ctx context.Context, s *Linear, batch *Batch, out *Outcome) *job {
	j := &job{Batch: batch, ctx: ctx, out: out}
	for b := range j.scales {
		j.scales[b] = s.blocks[b].discountedScales(batch.Horizon, batch.Gamma)
	}
	if s.blocks[block.Mean].Affine() || batch.Offset1 != nil || batch.Offset2 != nil {
		j.roots = rootsOf(batch.Gamma, batch.Horizon)
	}
	return j
}

// A scaleTable has the deviations of a block's discounted noise, a step a row.
type scaleTable struct {
	horizon int
	gamma   float64
	scales  []float64
}

// discountedScales returns such a table, which must not be changed. Learning asks for the same one many times over.
func (b *laneBlock) discountedScales(horizon int, gamma float64) []float64 {
	const mostKept = 1 << 16 // entries: half a megabyte
	if last := b.noise.last.Load(); last != nil && last.horizon == horizon && last.gamma == gamma {
		return last.scales
	}
	scales := b.noise.scales(horizon+drawnRows, math.Sqrt(gamma))
	if b.drawnTogether() {
		copy(scales, b.init.deviation)
	}
	if len(scales) <= mostKept {
		b.noise.last.Store(&scaleTable{horizon, gamma, scales})
	}
	return scales
}

// roller runs a bundle of rollouts, one a lane.
//
// It follows wₜ = γ^(t/2)·xₜ, which obeys w' = √γ·Fw + γ^((t+1)/2)·noise. The
// discounted moments are then S = Σ wwᵀ, and the cost is tr((Q + KᵀRK)·S).
type roller struct {
	*Linear
	job     *job
	seeds   [fastmat.BundleSize]uint64
	streams variate.Streams

	k, rk         fastmat.Bundle
	f             [2]*transition    // √γ·F
	stage         [2]fastmat.Bundle // Q + KᵀRK
	moments       [2]fastmat.Bundle
	square        fastmat.Bundle // n×n scratch
	burnIn        fastmat.Bundle // the moments of the burn-in
	path, scratch fastmat.Bundle // a stretch of time, a step a row
	meanNoise     fastmat.Bundle // the agents' mean disturbance, for the whole horizon
	cost          fastmat.Lanes
	affine        *affineTerms // nil until a job has any
}

func newRoller(s *Linear) *roller {
	n, m := s.n, s.m1+s.m2
	stretch := max(16, min(128, 256/n/drawnRows*drawnRows)) // stays in the nearest cache
	r := &roller{
		Linear: s, k: fastmat.NewBundle(m, n), rk: fastmat.NewBundle(m, n), square: fastmat.NewBundle(n, n),
		burnIn: fastmat.NewBundle(n, n), meanNoise: fastmat.NewBundle(0, n),
		path: fastmat.NewBundle(1+stretch+drawnRows, n), scratch: fastmat.NewBundle(stretch, n),
	}
	for b := range r.f {
		r.f[b], r.stage[b], r.moments[b] = newTransition(n), fastmat.NewBundle(n, n), fastmat.NewBundle(n, n)
	}
	return r
}

// run does the bundle of rollouts that starts at first.
func (r *roller) run(j *job, first int) {
	r.job, r.cost = j, fastmat.Lanes{}
	count := copy(r.seeds[:], j.Seeds[first:])
	r.closeLoop(block.Deviation, j.K1, j.K2, first, count)
	r.closeLoop(block.Mean, j.L1, j.L2, first, count)
	if j.roots != nil {
		r.loadOffsets(first, count)
	}
	if r.agents == 0 {
		r.rollMeanField()
	} else {
		r.rollPopulation()
	}
	for b, stack := range [2][]float64{block.Deviation: j.out.Sy, block.Mean: j.out.Sz} {
		r.moments[b].Mirror()
		r.addCost(1, r.stage[b].Dot(r.moments[b]))
		if stack != nil {
			r.moments[b].Scatter(stack[first*r.n*r.n:], count)
		}
	}
	if j.roots != nil {
		r.addAffineCost()
	}
	copy(j.out.Cost[first:], r.cost[:count])
	r.job = nil
}

func (r *roller) addCost(weight float64, cost fastmat.Lanes) {
	for lane, c := range cost {
		r.cost[lane] += weight * c
	}
}

func (r *roller) closeLoop(b int, gain1, gain2 []float64, first, count int) {
	if r.job.shared {
		first, count = 0, fastmat.BundleSize
	}
	r.k.Rows(0, r.m1).Gather(gain1[first*r.m1*r.n:], count)
	r.k.Rows(r.m1, r.m1+r.m2).Gather(gain2[first*r.m2*r.n:], count)
	r.blocks[b].Close(r.square, r.k)
	r.f[b].load(math.Sqrt(r.job.Gamma), r.square)
	r.blocks[b].Cost(r.stage[b], r.rk, r.k)
	r.moments[b].Zero()
}

// The substreams of a seed: the common noise, then each agent's own.
const (
	commonStream = iota
	firstAgentStream
)

func (r *roller) rollMeanField() {
	for b, stream := range [2]uint64{block.Deviation: firstAgentStream, block.Mean: commonStream} {
		r.streams.Seed(&r.seeds, stream)
		r.roll(b, r.moments[b], func(rows fastmat.Bundle, t int) { r.disturb(b, rows, t) })
	}
}

// rollPopulation runs the agents one after another, which linearity allows.
// If ỹᵢ follows the deviation block under agent i's own noise, then xᵢ − xbar
// is ỹᵢ less their mean, and the mean of the noise moves xbar.
func (r *roller) rollPopulation() {
	horizon, share := r.job.Horizon, 1/float64(r.agents)
	if rows, _ := r.meanNoise.Dims(); rows < horizon {
		r.meanNoise = fastmat.NewBundle(horizon, r.n)
	}
	r.meanNoise.Rows(0, horizon).Zero()
	meanNoise := func(like fastmat.Bundle, t int) fastmat.Bundle {
		steps, _ := like.Dims()
		return r.meanNoise.Rows(t, t+steps)
	}
	sy, sz := r.moments[block.Deviation], r.moments[block.Mean]

	r.square.Zero()
	for agent := 0; agent < r.agents && r.job.ctx.Err() == nil; agent++ {
		r.streams.Seed(&r.seeds, firstAgentStream+uint64(agent))
		r.roll(block.Deviation, r.square, func(rows fastmat.Bundle, t int) {
			r.disturb(block.Deviation, rows, t)
			meanNoise(rows, t).AddScaled(share, rows)
		})
	}
	sy.AddScaled(share, r.square)
	r.square.Zero()
	r.roll(block.Deviation, r.square, func(rows fastmat.Bundle, t int) { rows.Copy(meanNoise(rows, t)) })
	sy.AddScaled(-1, r.square)

	r.streams.Seed(&r.seeds, commonStream)
	r.roll(block.Mean, sz, func(rows fastmat.Bundle, t int) {
		r.disturb(block.Mean, rows, t)
		rows.AddScaled(1, meanNoise(rows, t))
	})

	// Weights of their own need each agent's true deviation, so draw its noise again.
	for agent := 0; r.extraQ != nil && agent < r.agents && r.job.ctx.Err() == nil; agent++ {
		r.streams.Seed(&r.seeds, firstAgentStream+uint64(agent))
		r.square.Copy(sz)
		r.roll(block.Deviation, r.square, func(rows fastmat.Bundle, t int) {
			r.disturb(block.Deviation, rows, t)
			rows.AddScaled(-1, meanNoise(rows, t))
		})
		r.square.Mirror()
		r.addCost(share, r.extraCost(agent, r.square))
	}
}

// disturb fills rows with a block's discounted noise from step t on. The
// noise of step 0 is the initial state.
func (r *roller) disturb(b int, rows fastmat.Bundle, t int) {
	blk, start := &r.blocks[b], rows.Rows(0, 1)
	first := 0
	if t == 0 && !blk.drawnTogether() {
		blk.init.draw(start, r.scratch, &r.streams, blk.init.deviation, 0)
		first = 1
	}
	steps, _ := rows.Dims()
	drawn := (steps - first + drawnRows - 1) / drawnRows * drawnRows // the path has room
	blk.noise.draw(rows.Rows(first, first+drawn), r.scratch, &r.streams, r.job.scales[b], t+first)
	if t == 0 && b == block.Mean {
		start.AddScaled(1, r.initMean)
	}
}

// roll adds to the upper triangle of moments those of a block that is driven by what disturb writes.
func (r *roller) roll(b int, moments fastmat.Bundle, disturb func(rows fastmat.Bundle, t int)) {
	stretch, _ := r.scratch.Dims()
	before := r.path.Rows(0, 1) // the state before the stretch
	before.Zero()
	for t := 0; t < r.job.Horizon && r.job.ctx.Err() == nil; t += stretch {
		steps := min(stretch, r.job.Horizon-t)
		disturb(r.path.Rows(1, 1+steps), t)
		affine := b == block.Mean && r.job.roots != nil
		if affine {
			r.push(r.path.Rows(1, 1+steps), t)
		}
		skipped := min(steps, max(0, r.job.burnIn-t))
		if skipped > 0 {
			r.f[b].propagate(r.path.Rows(0, 1+skipped), r.burnIn)
		}
		r.f[b].propagate(r.path.Rows(skipped, 1+steps), moments)
		if affine {
			r.sumStates(r.path.Rows(1+skipped, 1+steps), t+skipped)
		}
		before.Copy(r.path.Rows(steps, steps+1))
		if (t+steps)%flushPeriod < steps {
			flush(before)
		}
	}
}

func flush(b fastmat.Bundle) {
	entries := b.Entries()
	for e := range entries {
		for lane, v := range &entries[e] {
			if math.Abs(v) < negligible {
				entries[e][lane] = 0
			}
		}
	}
}
