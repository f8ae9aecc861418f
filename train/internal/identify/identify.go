// Package identify fits the dynamics, noise and delay of a game to recorded runs.
//
// Least squares serves where the data shows exact sensors and no delay (regression.go). Otherwise
// outliers are cut out (outliers.go), a scan finds the delay and a start (start.go), and the
// innovations of a Kalman predictor are minimised (predictor.go, likelihood.go). Either way, the
// fitted game's policy must hold the plants that suit the data as well (verdict.go).
package identify

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/recording"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

// Fit has the fields of train.Fit, which documents them.
type Fit struct {
	Game                               *game.Game
	Steps, Transitions, Gaps, Outliers int
	Delay                              float64
	SensorNoise                        []float64
	URef                               []float64
	NoRest, MeanOnly                   bool
	Uncertainty, Lost                  float64
	Refusal                            error
	Draw                               func(random *rand.Rand) (*game.Game, error)
}

// Episodes fits g to runs in memory, which may differ in length and in their agents.
//
// A fit that only the verdict refuses is returned beside the error, which is its Refusal.
func Episodes(ctx context.Context, g *game.Game, runs []*sim.Trajectory) (*Fit, error) {
	if g.Horizon() > 0 {
		return nil, fault.Finite("game")
	}
	id := newIdentifier(g)
	if len(runs) == 0 {
		return nil, fault.Input("there are no episodes; a fit needs at least one")
	}
	for e, run := range runs {
		err := id.check(run)
		if err != nil && len(runs) > 1 {
			err = fault.Input("in the episode at index %d, %w", e, err)
		}
		if err != nil {
			return nil, err
		}
		y, u1, u2 := run.Agents*id.sensors, run.Agents*id.m1, len(run.U2)/run.Steps
		for t := range run.Steps {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			id.add(run.X[t*y:][:y], run.U1[t*u1:][:u1], run.U2[t*u2:][:u2], t > 0, t > 0)
		}
		id.add(run.X[run.Steps*y:], nil, nil, true, true)
	}
	return id.fit(ctx)
}

func (id *identifier) check(run *sim.Trajectory) error {
	if run == nil || run.Steps < 1 || run.Agents < 1 {
		return fault.Input("the run is empty; it needs at least one agent and one step")
	}
	for _, part := range []struct {
		name         string
		values       []float64
		steps, width int
	}{{"x", run.X, run.Steps + 1, id.sensors}, {"u1", run.U1, run.Steps, id.m1}, {"u2", run.U2, run.Steps, id.m - id.m1}} {
		if part.name == "u2" && len(part.values) == 0 {
			continue
		}
		if float64(len(part.values)) != float64(part.steps)*float64(run.Agents)*float64(part.width) {
			return fault.Input("%s has %d numbers, but the game needs %d steps x %d agents x %d entries", part.name, len(part.values), part.steps, run.Agents, part.width)
		}
		for e, v := range part.values {
			if !(math.Abs(v) <= math.MaxFloat64) {
				return fault.Input("%s is not finite: it is %v at index [%d, %d, %d]; where a reading is missing, end one episode and start another", part.name, v, e/part.width/run.Agents, e/part.width%run.Agents, e%part.width)
			}
		}
	}
	return nil
}

// Recording is Episodes on CSV, read once and in bounded memory. Name is for its messages.
func Recording(ctx context.Context, g *game.Game, name string, csv io.Reader, columns recording.Columns) (*Fit, error) {
	if g.Horizon() > 0 {
		return nil, fault.Finite("game")
	}
	id := newIdentifier(g)
	sizes := recording.Sizes{States: id.n, Inputs: id.m1, Adversary: id.m - id.m1, Apart: !id.barred, Dt: id.given.Dt, StateNames: id.given.StateNames, InputNames: id.given.InputNames}
	if id.given.C != nil {
		sizes.Sensors = id.sensors
	}
	reader, err := columns.NewReader(name, csv, sizes)
	if err != nil {
		return nil, err
	}
	var before *recording.Frame
	for ctx.Err() == nil {
		frame, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) && id.Steps == 0:
			return nil, fault.Input("%s holds no transition: it needs rows that are one step apart, with the same agents, and with their inputs filled in", name)
		case errors.Is(err, io.EOF):
			return id.fit(ctx)
		case err != nil:
			return nil, err
		}
		same := before != nil && slices.Equal(before.Agents, frame.Agents)
		id.add(frame.X, frame.U, frame.W, same, same && frame.Follows(before))
		id.partial = id.partial || lacksAgents(frame)
		if id.partial && id.barred {
			return nil, fault.NoSolution("%s:%d: xbar is not the mean of the step's rows, so agents are missing, and the game's barred dynamics need them all; record the whole population in one file", name, frame.Line)
		}
		before = frame
	}
	return nil, ctx.Err()
}

// lacksAgents reports whether a frame's xbar is further from its rows' mean than a spreadsheet's rounding would put it.
func lacksAgents(f *recording.Frame) bool {
	// Six digits are the fewest that spreadsheets keep; an error of this share of the spread biases no fit.
	const roundedShare, negligibleSpread = 1e-5, 1e-2
	for j, xbar := range f.Mean {
		var offset, spread float64
		for e := j; e < len(f.X); e += len(f.Mean) {
			offset, spread = offset+(f.X[e]-xbar)/float64(len(f.Agents)), max(spread, math.Abs(f.X[e]-xbar))
		}
		if math.Abs(offset) > roundedShare*math.Abs(xbar)+negligibleSpread*spread {
			return true
		}
	}
	return false
}
