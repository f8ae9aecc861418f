package sim

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/parallel"
	"github.com/mflq/mflq/internal/variate"
)

// estimate sets the run's cost, its standard error and the share of clamped steps from the scenario's rollouts,
// and returns the one that the limits held back most. It takes them a batch at
// a time, so that memory is bounded.
func (p *population) estimate(ctx context.Context, sc Scenario, run *Run) (worst saturatedRollout, err error) {
	const effort = 1 << 22 // state entries of one lane between reports of progress
	most := p.workers * fastmat.BundleSize * max(1, min(512, effort/(p.members*p.steps*p.n)))
	seeds, out := make([]uint64, min(most, sc.Rollouts)), &Outcome{Cost: make([]float64, min(most, sc.Rollouts))}
	// The roller takes the same bundle of gains over and over.
	stack := func(b int, player block.Player) (entries []float64) {
		gain := p.gains[b][player]
		rows, _ := gain.Dims()
		for i := range rows {
			entries = append(entries, gain.Row(i)...)
		}
		return slices.Repeat(entries, fastmat.BundleSize)
	}
	batch := &Batch{
		K1: stack(block.Deviation, block.Player1), L1: stack(block.Mean, block.Player1),
		K2: stack(block.Deviation, block.Player2), L2: stack(block.Mean, block.Player2),
		Gamma: p.gamma, Horizon: p.steps,
	}
	if p.offsets != nil {
		offset1, offset2 := p.pair.Blocks[block.Mean].SplitOffsets(p.offsets).Signed()
		batch.Offset1, batch.Offset2 = slices.Repeat(offset1, fastmat.BundleSize), slices.Repeat(offset2, fastmat.BundleSize)
	}
	j := newJob(ctx, p.Linear, batch, out)
	if sc.Rollouts <= MaxCosts {
		run.Costs = make([]float64, 0, sc.Rollouts)
	}
	j.shared, j.burnIn = true, p.burnIn

	var done, clamped int
	var mean, squares float64
	held := make([]saturatedRollout, len(seeds))
	for done < sc.Rollouts {
		j.Seeds = seeds[:min(most, sc.Rollouts-done)]
		for i := range j.Seeds {
			j.Seeds[i] = variate.Split(sc.Seed, uint64(done+i))
		}
		if sc.stepwise(p.limited, p.fleet) {
			err = p.runAll(ctx, j.Seeds, out.Cost, held)
		} else {
			err = p.Linear.run(j)
		}
		if err != nil {
			return worst, err
		}
		for i, cost := range out.Cost[:len(j.Seeds)] { // Welford's update
			if held[i].demand > worst.demand {
				worst = held[i]
			}
			clamped += held[i].clamped
			if p.burnIn > 0 {
				cost /= float64(p.steps - p.burnIn)
			}
			if run.Costs != nil {
				run.Costs = append(run.Costs, cost)
			}
			done++
			change := cost - mean
			mean += change / float64(done)
			squares += change * (cost - mean)
		}
		if sc.Progress != nil {
			sc.Progress(done, sc.Rollouts)
		}
	}
	run.Cost, run.StdErr = mean, math.Sqrt(squares/float64(done-1)/float64(done))
	run.Clamped = float64(clamped) / float64(done) / float64(p.steps*p.members)
	return worst, nil
}

// runAll runs a population for each seed. One of the workers uses p itself.
func (p *population) runAll(ctx context.Context, seeds []uint64, costs []float64, held []saturatedRollout) error {
	var taken atomic.Bool
	numbers := p.n + p.m1 + p.m2
	if p.fleet != nil {
		numbers += p.fleet.footprint()
	}
	parallel.Spread(p.workersFor(p.members*numbers), len(seeds), 1, func(next func() (int, bool)) {
		own := p
		inUse := taken.Swap(true)
		if inUse {
			own, _ = newPopulation(p.setup) // it has made p
		}
		for i, ok := next(); ok && ctx.Err() == nil; i, ok = next() {
			costs[i] = own.run(ctx, seeds[i], nil)
			held[i] = saturatedRollout{seeds[i], own.grownDemand(), own.clamped}
		}
	})
	return ctx.Err()
}
