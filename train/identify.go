package train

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

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/recording"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// Identify fits the dynamics and noise of both blocks to a recorded run, by
// least squares. The result is in discrete time, and keeps the rest of g: its
// weights, discount, setpoint and limits, and its B2 where player 2's inputs
// are absent or never move.
//
// One agent shows only the mean block. That fit serves for both blocks unless
// g has barred dynamics. Data that does not excite the plant is refused with
// ErrNoSolution.
func Identify(g *game.Game, run *sim.Trajectory) (*game.Game, error) {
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
		id.add(run.X[t*x:][:x], run.U1[t*u1:][:u1], run.U2[t*u2:][:u2], run.X[(t+1)*x:][:x])
	}
	fit, err := id.fit()
	if err != nil {
		return nil, err
	}
	return fit.Game, nil
}

// Fit is a game fitted to a recording, and what it rests on.
type Fit struct {
	Game *game.Game `json:"-"`
	// Steps counts the pairs of consecutive steps, and Transitions their rows.
	Steps       int `json:"steps"`
	Transitions int `json:"transitions"`
	// Gaps counts the neighbouring steps that were no transition.
	Gaps int `json:"gaps"`
	// Uncertainty is the largest standard error of a fitted entry, as a share
	// of the motion of the state that it acts on.
	Uncertainty float64 `json:"uncertainty"`
}

// IdentifyRecording is Identify on the CSV that the daemon records, read in
// fixed memory. Name is for its messages.
func IdentifyRecording(ctx context.Context, g *game.Game, name string, csv io.Reader) (*Fit, error) {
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
			id.add(before.X, before.U, before.W, frame.X)
			id.partial = id.partial || id.differsFromMean(before)
			if id.partial && id.barred {
				return nil, fault.NoSolution("%s:%d: xbar is not the mean of the step's rows, so agents are missing, and the game's barred dynamics need them all; record the whole population in one file", name, before.Line)
			}
		case before != nil:
			id.Gaps++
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

	row, first, mean, origin []float64
	shares                   float64 // Σ 1/agents over the steps
}

func newIdentifier(g *game.Game) *identifier {
	n, m1, m2 := g.Sizes()
	width := 2*n + m1 + m2
	id := &identifier{given: g, n: n, m1: m1, m2: m2, row: make([]float64, width), first: make([]float64, width), mean: make([]float64, width)}
	id.blocks[game.Deviation], id.blocks[game.Mean] = newRegression(n, m1+m2, false), newRegression(n, m1+m2, true)
	id.barred = !mat.Equal(id.dynamics(game.Deviation), id.dynamics(game.Mean))
	return id
}

// dynamics returns [A B1 B2] of a block of the given game.
func (id *identifier) dynamics(block int) *mat.Dense {
	b, ab := id.given.Blocks()[block], mat.NewDense(id.n, id.n+id.m1+id.m2, nil)
	for i := range id.n {
		ab.SetRow(i, slices.Concat(b.A.Row(i), b.B[game.Player1].Row(i), b.B[game.Player2].Row(i)))
	}
	return ab
}

// add takes one step of all agents. Player 2's inputs may be empty.
func (id *identifier) add(x, u1, u2, next []float64) {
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
	id.blocks[game.Mean].add(id.mean, id.origin)
	for agent := 0; agent < agents && agents > 1; agent++ {
		load(id.row, agent)
		id.blocks[game.Deviation].add(id.row, id.mean)
	}
	id.blocks[game.Mean].freedom++
	id.blocks[game.Deviation].freedom += float64(agents - 1)
	id.Steps, id.Transitions, id.shares = id.Steps+1, id.Transitions+agents, id.shares+1/float64(agents)
}

// differsFromMean reports whether the xbar of the frame just added is further
// from its rows' mean than a spreadsheet's rounding would put it.
func (id *identifier) differsFromMean(f *recording.Frame) bool {
	for j, xbar := range f.Mean {
		var spread float64
		for e := j; e < len(f.X); e += id.n {
			spread = max(spread, math.Abs(f.X[e]-id.mean[j]))
		}
		if math.Abs(xbar-id.mean[j]) > 1e-5*math.Abs(xbar)+1e-2*spread {
			return true
		}
	}
	return false
}

func (id *identifier) fit() (*Fit, error) {
	single := id.Transitions == id.Steps
	var fits [2]*estimate
	for b, r := range id.blocks {
		if b == game.Deviation && single {
			continue
		}
		if need := r.regressors + 5; r.freedom < float64(need) {
			return nil, fault.NoSolution("the run is too short: it has %d transitions of %s, and a fit of this size needs at least %d; record for longer", int(r.freedom), blockSubject[b], need)
		}
		var problem *unexcited
		if fits[b], problem = r.solve(id.dynamics(b), id.n+id.m1); problem != nil {
			return nil, id.refuse(b, problem)
		}
		id.Uncertainty = max(id.Uncertainty, fits[b].uncertainty)
	}

	spec, mean := id.given.Discrete(), fits[game.Mean]
	own := cmp.Or(fits[game.Deviation], &estimate{ab: id.dynamics(game.Deviation), noise: spec.NoiseCov})
	if single && !id.barred {
		own.ab = mean.ab
		if mat.Norm(spec.NoiseCovCommon, 1) == 0 {
			own.noise = mean.noise
		}
	}
	if id.partial {
		mean.ab = own.ab
	}
	// The mean of N agents carries 1/N of their own noise.
	var common, bar mat.Dense
	common.Scale(-id.shares/float64(id.Steps), own.noise)
	common.Add(&common, mean.noise)
	spec.NoiseCov, spec.NoiseCovCommon = nearestCovariance(own.noise, own.noise), nearestCovariance(&common, mean.noise)

	bar.Sub(mean.ab, own.ab)
	spec.A, spec.B1, spec.B2 = id.split(own.ab)
	spec.ABar, spec.B1Bar, spec.B2Bar = id.split(&bar)
	var err error
	if id.Game, err = game.New(spec); err != nil {
		return nil, fmt.Errorf("the fitted game: %w", err)
	}
	return &id.Fit, nil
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

var blockSubject = [2]string{game.Deviation: "the agents' differences", game.Mean: "the population's mean"}

// refuse words why a block cannot be fitted, and the remedy.
func (id *identifier) refuse(block int, problem *unexcited) error {
	differing := [2]string{game.Deviation: "differs between agents", game.Mean: "is common to all agents"}[block]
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
	return fault.NoSolution("the data does not excite the system: in %s, %s %s; %s", blockSubject[block], name, fact, remedy)
}
