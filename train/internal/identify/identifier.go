package identify

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
)

// An identifier gathers a game's data, and then fits it.
type identifier struct {
	Fit
	layout
	series      [2]*series
	rows, spare []float64 // the last step's mean and contrasts, and room for the next
	shares      float64   // Σ 1/agents over the steps
	terms       fault.Terms
}

func newIdentifier(g *game.Game) *identifier {
	id := &identifier{layout: newLayout(g), terms: block.Of(g).Terms}
	for b := range id.series {
		id.series[b] = newSeries(id.shape, b)
	}
	return id
}

// add takes a step of all agents. Player 2's inputs may be empty, or both players'.
// Same says that the agents are the last step's, and follows that this is the next step.
func (id *identifier) add(y, u1, u2 []float64, same, follows bool) {
	agents, width, m2 := len(y)/id.sensors, id.p+id.m, id.m-id.m1
	rows := slices.Grow(id.spare[:0], agents*width)[:agents*width]
	for agent := range agents {
		row, reading := rows[agent*width:][:width], y[agent*id.sensors:][:id.sensors]
		for i := range id.p {
			row[i] = reading[i]
			if id.states != nil {
				row[i] = dot(reading, id.states.RawRowView(i))
			}
		}
		for i, limit := range id.given.SensorLimit {
			if math.Abs(reading[i]) > limit {
				row[0] = math.NaN()
			}
		}
		clear(row[id.p:])
		if len(u2) > 0 {
			copy(row[id.p+id.m1:], u2[agent*m2:][:m2])
		}
		if len(u1) > 0 {
			copy(row[id.p:], u1[agent*id.m1:][:id.m1])
		}
		for j := id.p; len(u1) == 0 && j < width; j++ {
			row[j] = math.NaN()
		}
	}
	contrast(rows, width)

	var mean, contrasts []float64
	if same {
		mean, contrasts = id.rows[:width], id.rows[width:]
	}
	id.series[block.Mean].add(mean, rows[:width], follows)
	id.series[block.Deviation].add(contrasts, rows[width:], follows)
	switch {
	case follows:
		id.Steps, id.Transitions, id.shares = id.Steps+1, id.Transitions+agents, id.shares+1/float64(agents)
	case id.rows != nil:
		id.Gaps++
	}
	id.rows, id.spare = rows, id.rows
}

// single reports whether every step has one agent, so that the data shows only the mean block.
func (id *identifier) single() bool { return id.Transitions == id.Steps }

// shown returns the series of the blocks that the data shows.
func (id *identifier) shown() []*series {
	if id.single() {
		return id.series[block.Mean:]
	}
	return id.series[:]
}

// fit returns the fit, with its refusal if only the verdict stands against it.
func (id *identifier) fit(ctx context.Context) (*Fit, error) {
	outcomes, err := id.search(ctx)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	var fit *Fit
	for _, o := range outcomes {
		chosen := o.widest()
		if o.separate != nil && o.pooled != nil && !id.needsBars(o.separate, o.pooled) {
			chosen = o.pooled
		}
		t, err := id.judge(ctx, chosen)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		fit, err = id.report(t, o.widest())
		if err != nil {
			return nil, err
		}
		if fit.Refusal == nil {
			break
		}
	}
	return fit, fit.Refusal
}

// report returns the fit of a trial, with the u_ref that an estimate calls for.
func (id *identifier) report(t *trial, widest *estimate) (*Fit, error) {
	fit := id.Fit
	fit.URef, fit.NoRest = id.rest(widest)
	final := id.layout // a copy, which keeps none of the data alive
	if fit.URef != nil {
		final.given.URef = fit.URef
	}
	var err error
	fit.Game, err = final.assemble(t.models, t.noise)
	if err != nil {
		return nil, err
	}
	spec := fit.Game.Spec()
	for i := 0; i < id.sensors && spec.SensorCov != nil; i++ {
		fit.SensorNoise = append(fit.SensorNoise, math.Sqrt(spec.SensorCov.At(i, i)))
	}
	fit.Delay, fit.MeanOnly = spec.Delay, id.single() && id.barred
	fit.Uncertainty, fit.Lost, fit.Refusal = t.estimate.errors.largest, t.lost, t.refusal
	draw, noise := t.estimate.draw, t.noise
	fit.Draw = func(random *rand.Rand) (*game.Game, error) {
		drawn := draw(random, 1)
		// A whole delay stays, for just below it a policy's gains act on the state of a step earlier, and cannot be compared.
		if fit.Delay == math.Round(fit.Delay) {
			drawn = drawn.withDelay(fit.Delay)
		}
		return final.assemble(drawn, noise)
	}
	return &fit, nil
}
