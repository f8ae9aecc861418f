package train

import (
	"context"
	"math"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/learn"
)

// An Environment is a plant that can be reset and stepped. An observation x has a row of states for each
// agent. An action u has a row for each agent too, with player 1's inputs and then player 2's.
// [Learn] copies each x, calls from its own goroutine alone, and passes any error on.
type Environment interface {
	// Reset starts an episode.
	Reset(seed uint64) (x []float64, err error)
	// Step applies u, which it must not keep. Done says that x is the episode's last state.
	Step(u []float64) (x []float64, done bool, err error)
}

// A VectorEnvironment steps independent copies of a plant at once. Its x and u hold
// the rows of one copy after another, and a copy may start a new episode by itself.
type VectorEnvironment interface {
	Environment
	Copies() int
	// Restarted reports whether the last Step returned the start of a new episode for a copy.
	// Final then holds the copy's rows that the step led to, or is nil if those are unknown.
	Restarted(copy int) (restarted bool, final []float64)
}

// DefaultLearnSamples is the most that [Learn] takes, if LearnOptions gives no number.
const DefaultLearnSamples = learn.DefaultSamples

// LearnOptions adjusts [Learn]. The zero value of each field selects its default.
type LearnOptions struct {
	// Samples is how many steps of one agent to take. By default, learning goes on until it meets Tolerance.
	Samples int64 `key:"samples" help:"take this many steps of one agent (default: until the tolerance is met, and at most 1e6)"`
	// Tolerance is the error bound that counts as converged. By default learning aims for 1%, and accepts 5%.
	Tolerance float64 `key:"tolerance" help:"the error bound that counts as converged (default: aim for 0.01, and accept 0.05)"`
	Seed      uint64  `key:"seed" help:"the seed of the episodes and the dither"`
	// Dither fixes the greatest standard deviation of the random part of each input, of both players.
	Dither []float64
	// ActionMin and ActionMax bound each input, of both players. Player 1's tighten the game's limits.
	ActionMin, ActionMax []float64
	// Progress is told the samples so far after each step.
	Progress func(samples int64)
}

// Learned is what [Learn] reached. Its history has a record for each fit that gave a policy, without norms or steps.
// Its Cost, Certificate and Warnings are those of the fitted game, and it has no Method or Scheme.
type Learned struct {
	*Result
	// Game is the fitted game, and Policy its equilibrium.
	Game *game.Game
	// Fit is what Game rests on.
	Fit *Fit
	// ErrorBounds holds the ErrorBound of each record of the history.
	ErrorBounds []float64
}

// Warnings lists those of the policy and of the fit.
func (l *Learned) Warnings() []error { return append(l.Result.Warnings(), l.Fit.Warnings()...) }

// GainError returns what ErrorBound bounds, given the true equilibrium of a game of the
// same sizes: the largest ‖K − K*‖/‖K*‖ over K1, L1, K2 and L2, in the Frobenius norm.
func (l *Learned) GainError(truth *control.Policy) float64 {
	size, _ := learn.GainError(l.Policy, truth)
	return size
}

// WithoutDynamics returns the keys of g that [Learn] takes.
func WithoutDynamics(g *game.Game) game.Spec { return learn.WithoutDynamics(g) }

// Learn finds the equilibrium of an environment's game from its steps. It explores, fits the dynamics
// as [Identify] does, solves the fitted game, and explores again under that better knowledge.
//
// The spec has a game's keys, less its dynamics and their noise. Q, R1 and R2 give the sizes.
//
// If the fitted game has no saddle point, the error matches [ErrNoSolution]. If learning stops short,
// it matches [ErrNotConverged], and comes with the last policy if there is one. Given Samples,
// that policy is returned without an error, and with Converged false.
func Learn(ctx context.Context, env Environment, spec game.Spec, opts LearnOptions) (*Learned, error) {
	if err := document.TableOf[LearnOptions]().Validate(&opts, math.MaxFloat64); err != nil {
		return nil, err
	}
	outcome, err := learn.Run(ctx, env, spec, learn.Options(opts))
	if outcome == nil {
		return nil, err
	}
	last := outcome.Estimates[len(outcome.Estimates)-1]
	l := &Learned{Game: last.Fit.Game, Fit: (*Fit)(last.Fit), Result: &Result{
		Policy: last.Solution.Policy, Converged: outcome.Converged, Reason: outcome.Reason, ErrorBound: last.Bound,
		Cost: last.Solution.Cost, Iterations: len(outcome.Estimates) - 1, Samples: last.Samples, game: last.Fit.Game, sampled: true,
	}}
	for i, e := range outcome.Estimates {
		record := Record{Iteration: i, Samples: e.Samples, Cost: e.Solution.Cost, GradientNorm: math.NaN(), Residual: math.NaN()}
		// A fit that differs from the last in having a fractional delay has gains of another size.
		if gains, err := block.Of(e.Fit.Game).Gains(e.Solution.Policy); err == nil && block.Of(e.Fit.Game).Widened() == block.Of(l.Game).Widened() {
			record.Gains = block.Flatten(nil, gains)
		}
		l.history.records, l.ErrorBounds = append(l.history.records, record), append(l.ErrorBounds, e.Bound)
	}
	return l, err
}
