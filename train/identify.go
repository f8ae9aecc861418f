package train

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/recording"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/identify"
	"github.com/mflq/mflq/train/sim"
)

// Identify fits the dynamics and noise of both blocks to a recorded run, in spite of sensor noise, delay and
// outliers. With a C, the run's X holds the readings. The result is in discrete time. It has sensor_cov,
// delay, a new u_ref and barred dynamics only where the data shows them, and keeps the rest of g: its
// weights, discount, x_ref and limits, its B2 where player 2's inputs are absent or never move, and its A
// where C hides states.
//
// One agent shows only the mean block. That fit serves for both blocks, unless g
// has barred dynamics, when the deviation block, and so K, stays as given.
//
// ErrNoSolution refuses data that does not excite the plant, and a fit whose
// policy could lose a plant that suits the data as well.
func Identify(g *game.Game, run *sim.Trajectory) (*game.Game, error) {
	fit, err := IdentifyEpisodes(context.Background(), g, run)
	if err != nil {
		return nil, err
	}
	return fit.Game, nil
}

// IdentifyEpisodes is Identify on any number of runs, and says what the fit rests on.
// Where a fit was made and then refused, it is returned beside the error.
func IdentifyEpisodes(ctx context.Context, g *game.Game, runs ...*sim.Trajectory) (*Fit, error) {
	fit, err := identify.Episodes(ctx, g, runs)
	return (*Fit)(fit), err
}

// IdentifyRecording is IdentifyEpisodes on CSV such as the daemon records,
// read once and in bounded memory. Name is for its messages.
func IdentifyRecording(ctx context.Context, g *game.Game, name string, csv io.Reader) (*Fit, error) {
	return IdentifyColumns(ctx, g, name, csv, Columns{})
}

// IdentifyColumns is IdentifyRecording on a log whose columns have names of their own.
func IdentifyColumns(ctx context.Context, g *game.Game, name string, csv io.Reader, columns Columns) (*Fit, error) {
	fit, err := identify.Recording(ctx, g, name, csv, recording.Columns(columns))
	return (*Fit)(fit), err
}

// Columns names those of a log. What is left empty is looked for under its usual name.
type Columns struct {
	// States, Inputs and AdversaryInputs are in the game's order, and stand for x1, x2, …, for u1, u2, …
	// and for w1, w2, …. If the game has a C, States names the sensors.
	States, Inputs, AdversaryInputs []string
	// Step counts the steps, or else Time tells them apart. With neither, the rows are taken in order.
	// Times that are not one step apart make a gap, and a rate that contradicts the game's dt is an error.
	Step, Time, Agent string
	// TimeUnit is s, ms, us or ns. By default it is the one that ends the column's name, or s.
	TimeUnit string
}

// Fit is a game fitted to a run, and what it rests on.
type Fit struct {
	Game *game.Game `json:"-"`
	// Steps counts the pairs of consecutive steps, and Transitions their rows.
	Steps       int `json:"steps"`
	Transitions int `json:"transitions"`
	// Gaps counts the neighbouring steps that were no transition, and Outliers the transitions that were left out as such.
	Gaps     int `json:"gaps"`
	Outliers int `json:"outliers"`
	// Delay is the game's, in steps. SensorNoise is each sensor's standard deviation, or nil if they are exact.
	Delay       float64   `json:"delay"`
	SensorNoise []float64 `json:"sensor_noise"`
	// URef is the game's new u_ref, or nil if the data shows no need of one.
	URef []float64 `json:"u_ref"`
	// NoRest says that no input within the limits holds x_ref, so that URef is only the nearest.
	NoRest bool `json:"no_rest"`
	// MeanOnly says that the deviation block, and so K, is still the given
	// game's: that has barred dynamics, and the recording has one agent.
	MeanOnly bool `json:"mean_only"`
	// Uncertainty is the largest standard error of a fitted entry, as a share
	// of the motion of the state that it acts on.
	Uncertainty float64 `json:"uncertainty"`
	// Lost is the share of the plants drawn from the fit's uncertainty that the game's policy does not stabilise.
	Lost float64 `json:"lost"`
	// Refusal is the verdict: why the game should not be used, or nil.
	Refusal error `json:"-"`
	// Draw returns the game with its dynamics, and any fractional delay, drawn from the fit's uncertainty.
	Draw func(random *rand.Rand) (*game.Game, error) `json:"-"`
}

// Warnings lists what the user of a fit should hear. That of NoRest matches [control.ErrNoRestPoint].
func (f *Fit) Warnings() (warnings []error) {
	if f.MeanOnly {
		warnings = append(warnings, errors.New("one agent shows only the mean block of a game with barred dynamics, so K stays as it was; record several agents, or remove the barred dynamics"))
	}
	if f.NoRest {
		warnings = append(warnings, fmt.Errorf("%w, and the data shows that no u_ref within the limits holds it, so the state will settle elsewhere; choose another x_ref, or give the game a bias", control.ErrNoRestPoint))
	}
	return warnings
}
