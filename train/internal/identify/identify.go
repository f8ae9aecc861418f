// Package identify fits the dynamics and noise of a game to recorded runs.
package identify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/recording"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// Run fits g to a run in memory.
func Run(ctx context.Context, g *game.Game, run *sim.Trajectory) (*Fit, error) {
	id := newIdentifier(g)
	if run == nil || run.Steps < 1 || run.Agents < 1 {
		return nil, fault.Input("the run is empty; it needs at least one agent and one step")
	}
	for _, part := range []struct {
		name         string
		values       []float64
		steps, width int
	}{{"x", run.X, run.Steps + 1, id.n}, {"u1", run.U1, run.Steps, id.m1}, {"u2", run.U2, run.Steps, id.m2}} {
		if part.name == "u2" && len(part.values) == 0 {
			continue
		}
		if float64(len(part.values)) != float64(part.steps)*float64(run.Agents)*float64(part.width) {
			return nil, fault.Input("%s has %d numbers, but the game needs %d steps x %d agents x %d entries", part.name, len(part.values), part.steps, run.Agents, part.width)
		}
		for e, v := range part.values {
			if !(math.Abs(v) <= math.MaxFloat64) {
				return nil, fault.Input("%s is not finite: it is %v at index [%d, %d, %d]", part.name, v, e/part.width/run.Agents, e/part.width%run.Agents, e%part.width)
			}
		}
	}
	x, u1, u2 := run.Agents*id.n, run.Agents*id.m1, len(run.U2)/run.Steps
	for t := range run.Steps {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		id.add(int64(t), run.X[t*x:][:x], run.U1[t*u1:][:u1], run.U2[t*u2:][:u2], run.X[(t+1)*x:][:x])
	}
	return id.fit()
}

// Fit has the fields of train.Fit, which documents them.
type Fit struct {
	Game                     *game.Game
	Steps, Transitions, Gaps int
	Uncertainty              float64
	MeanOnly                 bool
}

// Recording fits g to the CSV that the daemon records, read in
// fixed memory. Name is for its messages.
func Recording(ctx context.Context, g *game.Game, name string, csv io.Reader) (*Fit, error) {
	id := newIdentifier(g)
	reader, err := recording.NewReader(name, csv, recording.Sizes{States: id.n, Inputs: id.m1, Adversary: id.m2})
	if err != nil {
		return nil, err
	}
	var before *recording.Frame
	for ctx.Err() == nil {
		frame, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) && id.Steps == 0:
			return nil, fault.Input("%s holds no transition: it needs steps numbered 1 apart, with the same agents, and with their inputs filled in", name)
		case errors.Is(err, io.EOF):
			return id.fit()
		case err != nil:
			return nil, err
		case before != nil && frame.Follows(before):
			id.add(before.Step, before.X, before.U, before.W, frame.X)
			id.partial = id.partial || id.differsFromMean(before)
			if id.partial && id.barred {
				return nil, fault.NoSolution("%s:%d: xbar is not the mean of the step's rows, so agents are missing, and the game's barred dynamics need them all; record the whole population in one file", name, before.Line)
			}
		case before != nil:
			id.skip(before, frame)
		}
		before = frame
	}
	return nil, ctx.Err()
}

// identifier accumulates transitions.
type identifier struct {
	Fit
	given     *game.Game
	n, m1, m2 int
	barred    bool // the given dynamics have barred terms
	partial   bool // the rows are only part of the population
	blocks    [2]*regression
	lags      [2]*lagRegression
	samples   [2]*reservoir

	row, first, mean, origin []float64
	shares                   float64 // Σ 1/agents over the steps
	jumps                    []jump  // by state
}

func newIdentifier(g *game.Game) *identifier {
	n, m1, m2 := g.Sizes()
	width := 2*n + m1 + m2
	id := &identifier{given: g, n: n, m1: m1, m2: m2, row: make([]float64, width), first: make([]float64, width), mean: make([]float64, width), jumps: make([]jump, n)}
	id.blocks[block.Deviation], id.blocks[block.Mean] = newRegression(n, m1+m2, false), newRegression(n, m1+m2, true)
	for b, r := range id.blocks {
		id.lags[b], id.samples[b] = newLagRegression(n, m1+m2, r.intercept), newReservoir(width)
	}
	id.barred = !mat.Equal(id.dynamics(block.Deviation), id.dynamics(block.Mean))
	return id
}

// dynamics returns [A B1 B2] of a block of the given game.
func (id *identifier) dynamics(blk int) *mat.Dense { return dynamicsOf(block.Of(id.given).Blocks[blk]) }

func dynamicsOf(b *block.Block) *mat.Dense {
	n, m1, m2 := b.Sizes()
	ab := mat.NewDense(n, n+m1+m2, nil)
	for i := range n {
		ab.SetRow(i, slices.Concat(b.A.Row(i), b.B[block.Player1].Row(i), b.B[block.Player2].Row(i)))
	}
	return ab
}

// rows passes on one step's row (x, u, x′ − x) of the mean, and of each agent's
// deviation, as values less an origin. Player 2's inputs may be empty.
func (id *identifier) rows(x, u1, u2, next []float64, take func(blk, agent int, values, origin []float64)) {
	n, agents := id.n, len(x)/id.n
	load := func(row []float64, agent int) {
		copy(row, x[agent*n:][:n])
		copy(row[n:], u1[agent*id.m1:][:id.m1])
		if len(u2) > 0 {
			copy(row[n+id.m1:], u2[agent*id.m2:][:id.m2])
		}
		floats.SubTo(row[len(row)-n:], next[agent*n:][:n], row[:n])
	}
	// Averaging about the first agent makes the mean of equal values exact.
	load(id.first, 0)
	clear(id.mean)
	for agent := 1; agent < agents; agent++ {
		load(id.row, agent)
		for j, v := range id.row {
			id.mean[j] += v - id.first[j]
		}
	}
	floats.AddScaledTo(id.mean, id.first, 1/float64(agents), id.mean)
	if id.origin == nil {
		id.origin = slices.Clone(id.mean)
	}
	take(block.Mean, 0, id.mean, id.origin)
	for agent := 0; agent < agents && agents > 1; agent++ {
		load(id.row, agent)
		take(block.Deviation, agent, id.row, id.mean)
	}
}

// add takes the transition of all agents from a step to the next.
func (id *identifier) add(step int64, x, u1, u2, next []float64) {
	for e, v := range x {
		id.jumps[e%id.n].add(step, next[e]-v, id.Steps == 0)
	}
	id.rows(x, u1, u2, next, func(blk, agent int, values, origin []float64) {
		id.blocks[blk].add(values, origin)
		id.lags[blk].add(agent, values, origin)
		id.samples[blk].add(values, origin)
	})
	agents := len(x) / id.n
	id.blocks[block.Mean].freedom++
	id.blocks[block.Deviation].freedom += float64(agents - 1)
	id.Steps, id.Transitions, id.shares = id.Steps+1, id.Transitions+agents, id.shares+1/float64(agents)
}

// skip notes a gap between two frames.
func (id *identifier) skip(before, after *recording.Frame) {
	id.Gaps++
	for _, lags := range id.lags {
		lags.forget()
	}
	if len(before.U) > 0 && slices.Equal(before.Agents, after.Agents) {
		id.rows(before.X, before.U, before.W, before.X, func(block, agent int, values, origin []float64) {
			id.lags[block].bridge(agent, values, origin)
		})
	}
}

// differsFromMean reports whether the xbar of the frame just added is further
// from its rows' mean than a spreadsheet's rounding would put it.
func (id *identifier) differsFromMean(f *recording.Frame) bool {
	// Six digits are the fewest that spreadsheets keep; an error of this share of the spread biases no fit.
	const roundedShare, negligibleSpread = 1e-5, 1e-2
	for j, xbar := range f.Mean {
		var spread float64
		for e := j; e < len(f.X); e += id.n {
			spread = max(spread, math.Abs(f.X[e]-id.mean[j]))
		}
		if math.Abs(xbar-id.mean[j]) > roundedShare*math.Abs(xbar)+negligibleSpread*spread {
			return true
		}
	}
	return false
}

// fit returns the fit, or a refusal that points at an outlier if one stands out.
func (id *identifier) fit() (*Fit, error) {
	fit, err := id.fitBlocks()
	if state := slices.IndexFunc(id.jumps, jump.standsOut); err != nil && state >= 0 {
		return nil, fmt.Errorf("%w; look first for an outlier, as state %d jumps by %.3g between steps %d and %d", err, state+1, id.jumps[state].size, id.jumps[state].step, id.jumps[state].step+1)
	}
	return fit, err
}

func (id *identifier) fitBlocks() (*Fit, error) {
	single := id.Transitions == id.Steps
	var fits [2]*estimate
	for b, r := range id.blocks {
		if b == block.Deviation && single {
			continue
		}
		if need := r.regressors + minFreedom; r.freedom < float64(need) {
			return nil, fault.NoSolution("the run is too short: it has %d transitions of %s, and a fit of this size needs at least %d; record for longer", int(r.freedom), blockSubject[b], need)
		}
		var problem *unexcited
		if fits[b], problem = r.solve(id.dynamics(b), id.n+id.m1); problem != nil {
			return nil, id.refuse(b, problem)
		}
		id.Uncertainty = max(id.Uncertainty, fits[b].uncertainty)
	}

	var rivals [2][]*rival
	for b, fit := range fits {
		if fit != nil {
			// Agents' deviations sum to zero, so not all of their rows are independent.
			share := [2]float64{block.Deviation: 1 - float64(id.Steps)/float64(id.Transitions), block.Mean: 1}[b]
			rivals[b] = append(id.samples[b].rivals(fit, id.blocks[b].intercept, share), id.lags[b].rivals(fit, share)...)
		}
	}

	spec, mean := id.given.Discrete(), fits[block.Mean]
	own := cmp.Or(fits[block.Deviation], &estimate{ab: id.dynamics(block.Deviation), noise: spec.NoiseCov})
	if single && !id.barred && mat.Norm(spec.NoiseCovCommon, 1) == 0 {
		own.noise = mean.noise
	}
	// The mean of N agents carries 1/N of their own noise.
	var common mat.Dense
	common.Scale(-id.shares/float64(id.Steps), own.noise)
	common.Add(&common, mean.noise)
	spec.NoiseCov, spec.NoiseCovCommon = nearestCovariance(own.noise, own.noise), nearestCovariance(&common, mean.noise)

	// Each block's dynamics, and the fit that their uncertainty is taken from.
	dynamics, basis := [2]*mat.Dense{own.ab, mean.ab}, fits
	switch {
	case id.barred:
		id.MeanOnly = single
	case single:
		dynamics[block.Deviation] = mean.ab
	case id.partial:
		dynamics[block.Mean], basis[block.Mean], rivals[block.Mean] = own.ab, nil, nil
	default:
		pooled, differ := pool(own, mean)
		barred, err := id.assemble(spec, dynamics)
		if err != nil {
			return nil, err
		}
		if !differ || !needsBars(closeLoops(barred, fits), rivals, pooled) {
			dynamics, basis[block.Mean] = [2]*mat.Dense{pooled, pooled}, nil
		}
	}

	fitted, err := id.assemble(spec, dynamics)
	if err != nil {
		return nil, err
	}
	if err := id.judge(closeLoops(fitted, fits), rivals, basis); err != nil {
		return nil, err
	}
	id.Game = fitted
	return &id.Fit, nil
}

// judge refuses a fit whose policy is misled by a bias, or by the uncertainty of a block's basis.
func (id *identifier) judge(loops [2]*closedLoop, rivals [2][]*rival, basis [2]*estimate) error {
	for b, loop := range loops {
		for _, r := range rivals[b] {
			if mismatch := loop.mismatch(r); mismatch > maxMismatch && loop.biasBound() > maxMismatch {
				return r.refusal(blockSubject[b], mismatch)
			}
		}
	}
	for b, loop := range loops {
		if basis[b] == nil {
			continue
		}
		if input, state, found := id.drowned(b, basis[b]); found {
			return fault.NoSolution("the data does not excite the system: in %s, state %d is mostly noise, and input %d of player 1 has no effect that can be told from it. The likely cause is sensor noise; record for longer, with more random dither (--dither)", blockSubject[b], state+1, input+1)
		}
		if loop.overrulesWeakly(id.dynamics(b)) {
			return fault.NoSolution("the fit is too uncertain: in %s, its policy would lose the plant as the game gives it, and the data is too weak to rule that plant out, or too full of sensor noise; record for longer, with more random dither (--dither)", blockSubject[b])
		}
		if lost := loop.shareLost(); lost > maxShareLost {
			return fault.NoSolution("the fit is too uncertain: in %s, its policy would not stabilise %.0f%% of the plants that suit the data as well; record for longer, or with more random dither (--dither)", blockSubject[b], 100*lost)
		}
	}
	return nil
}

// drowned finds an input that shows no effect, beside a state that is mostly
// noise. A sensor that drowns its state leaves no other trace, and makes any
// plant look stable. An input is excused if it is meant to be idle, and another acts.
func (id *identifier) drowned(block int, fit *estimate) (input, state int, found bool) {
	state = -1
	for i, spread := range fit.spread[:id.n] {
		if fit.variance(i) > spread*spread/2 {
			state = i
		}
	}
	given, idle := id.dynamics(block), 0
	for input = 0; input < id.m1 && state >= 0; input++ {
		if fit.shows(id.n + input) {
			continue
		}
		idle++
		if idle == id.m1 || mat.Norm(given.ColView(id.n+input), 1) > 0 {
			return input, state, true
		}
	}
	return 0, 0, false
}

// assemble returns the game of spec with each block's [A B1 B2].
func (id *identifier) assemble(spec game.Spec, dynamics [2]*mat.Dense) (*game.Game, error) {
	var bar mat.Dense
	bar.Sub(dynamics[block.Mean], dynamics[block.Deviation])
	spec.A, spec.B1, spec.B2 = id.split(dynamics[block.Deviation])
	spec.ABar, spec.B1Bar, spec.B2Bar = id.split(&bar)
	g, err := game.New(spec)
	if err != nil {
		return nil, fmt.Errorf("the fitted game: %w", err)
	}
	return g, nil
}

// split parts [A B1 B2].
func (id *identifier) split(ab *mat.Dense) (a, b1, b2 *mat.Dense) {
	part := func(first, count int) *mat.Dense {
		if count == 0 {
			return nil
		}
		return mat.DenseCopyOf(ab.Slice(0, id.n, first, first+count))
	}
	return part(0, id.n), part(id.n, id.m1), part(id.n+id.m1, id.m2)
}

var blockSubject = [2]string{block.Deviation: "the agents' differences", block.Mean: "the population's mean"}

// refuse words why a block cannot be fitted, and the remedy.
func (id *identifier) refuse(blk int, problem *unexcited) error {
	differing := [2]string{block.Deviation: "differs between agents", block.Mean: "is common to all agents"}[blk]
	name, remedy := fmt.Sprintf("state %d", problem.regressor+1), "record for longer, with more random dither (--dither) that "+differing
	if input := problem.regressor - id.n; input >= id.m1 {
		name, remedy = fmt.Sprintf("input %d of player 2", input-id.m1+1), "record with player 2 silent, or give it a random signal that "+differing
	} else if input >= 0 {
		name = fmt.Sprintf("input %d of player 1", input+1)
	}
	fact := "is all but fixed by the states and the other inputs"
	if problem.still {
		fact = "never moves"
	} else if problem.noisy {
		fact = "moves too little on its own to be told from the noise"
	}
	return fault.NoSolution("the data does not excite the system: in %s, %s %s; %s", blockSubject[blk], name, fact, remedy)
}
