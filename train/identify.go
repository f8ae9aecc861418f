package train

import (
	"context"
	"io"

	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/identify"
	"github.com/mflq/mflq/train/sim"
)

// Identify fits the dynamics and noise of both blocks to a recorded run, by
// least squares. The result is in discrete time, and keeps the rest of g: its
// weights, discount, setpoint and limits, and its B2 where player 2's inputs
// are absent or never move.
//
// A game without barred dynamics gains them only if the data shows them. One
// agent shows only the mean block: that fit serves for both blocks, unless g
// has barred dynamics, when the deviation block, and so K, stays as given.
//
// ErrNoSolution refuses data that does not excite the plant, and a fit that
// sensor noise, delay or outliers have biased enough to mislead its policy.
func Identify(g *game.Game, run *sim.Trajectory) (*game.Game, error) {
	fit, err := IdentifyRun(context.Background(), g, run)
	if err != nil {
		return nil, err
	}
	return fit.Game, nil
}

// IdentifyRun is Identify with a context, and with what the fit rests on.
func IdentifyRun(ctx context.Context, g *game.Game, run *sim.Trajectory) (*Fit, error) {
	fit, err := identify.Run(ctx, g, run)
	return (*Fit)(fit), err
}

// IdentifyRecording is Identify on the CSV that the daemon records, read in
// fixed memory. Name is for its messages.
func IdentifyRecording(ctx context.Context, g *game.Game, name string, csv io.Reader) (*Fit, error) {
	fit, err := identify.Recording(ctx, g, name, csv)
	return (*Fit)(fit), err
}

// Fit is a game fitted to a run, and what it rests on.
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
	// MeanOnly says that the deviation block, and so K, is still the given
	// game's: that has barred dynamics, and the recording has one agent.
	MeanOnly bool `json:"mean_only"`
}
