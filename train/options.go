package train

import (
	"cmp"
	"slices"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
	"github.com/mflq/mflq/train/sim"
)

// A Method is an update rule. Player 1 subtracts its step from its gain, and
// player 2 adds it. With the closed loop F, its value matrix P and its
// discounted second moment Σ, the gradient in a player's gain is 2EΣ, where
// E = ±(RK − γBᵀPF). H = R ± γBᵀPB is the curvature in that gain alone, and O
// the curvature when the opponent responds. The upper signs are player 1's.
type Method string

// The update rules. A follower or a lone player has H in place of O.
const (
	Gradient    Method = step.Gradient    // "gradient": η·2EΣ
	Natural     Method = step.Natural     // "natural": η·2E
	GaussNewton Method = step.GaussNewton // "gauss-newton": η·2O⁻¹E
	QuasiNewton Method = step.QuasiNewton // "quasi-newton": O⁻¹E; nested only, and never projected
)

// A Scheme says who moves when.
type Scheme string

// The schemes. With one player they are all the same.
const (
	Nested       Scheme = step.Nested       // "nested": the follower best-responds to each step of the leader
	Alternating  Scheme = step.Alternating  // "alternating": InnerSteps of the follower, then one of the leader
	Simultaneous Scheme = step.Simultaneous // "simultaneous": both step from the same point
)

// An Oracle is a source of costs and gradients.
type Oracle string

// The built-in oracles.
const (
	Model      Oracle = "model"      // exact, from the game's matrices
	MKV        Oracle = "mkv"        // sampled from the mean-field (McKean-Vlasov) simulator
	Population Oracle = "population" // sampled from a finite number of agents
)

// An Estimator turns sampled costs into a gradient.
type Estimator string

// The estimators.
const (
	TwoPoint Estimator = "two-point" // opposite perturbations on the same noise
	OnePoint Estimator = "one-point"
)

// Options chooses a learner. The zero value of each field selects its default,
// and setting one overrides nothing else.
type Options struct {
	// Method defaults to QuasiNewton where that applies, to GaussNewton
	// elsewhere on the model, and to Natural on samples.
	Method Method `key:"method" choices:"gradient,natural,gauss-newton,quasi-newton" help:"the update rule (default: the fastest that applies)"`
	Scheme Scheme `key:"scheme" choices:"nested,alternating,simultaneous" help:"who moves when (default nested)"`
	Leader int    `key:"leader" choices:"1,2" help:"the player that leads, 1 or 2 (default 2)"`

	// Project keeps player 2, who must lead, where Q − K₂ᵀR₂K₂ ⪰ ζI.
	Project bool    `key:"project" help:"keep Q - K2'R2 K2 at least zeta"`
	Zeta    float64 `key:"zeta" help:"the projection's margin (default 1e-6 of Q's least eigenvalue)"`

	// Step fixes η, and turns backtracking off.
	Step float64 `key:"step" help:"fix the step size, and turn backtracking off"`
	// Start replaces the automatic start, and must be admissible.
	Start *control.Policy
	// Iterations caps the leader's steps. Reaching it is not an error.
	Iterations int `key:"iterations" help:"stop after this many steps of the leader"`
	// InnerSteps is the follower's steps to each of the leader's: their number
	// when alternating, and a cap on them when nested on the model.
	InnerSteps int `key:"inner_steps" help:"the follower's steps to each of the leader's"`
	// Tolerance is the residual at which training on the model stops: 1e-10 by
	// default, and at most [game.CertifiedResidual].
	Tolerance float64 `key:"tolerance" help:"the residual at which training on the model stops (default 1e-10)"`

	Oracle Oracle `key:"oracle" choices:"model,mkv,population" help:"where gradients come from (default model)"`
	// Simulator is a plant of the caller's, in place of an Oracle. The game then
	// supplies only sizes, weights and discount.
	Simulator sim.Simulator

	// The rest of the choices are for sampled oracles.
	Estimator Estimator `key:"estimator" choices:"two-point,one-point" help:"the sampled gradient (default two-point)"`
	Seed      uint64    `key:"seed" help:"the seed of the samples"`
	// Reaching Samples is not an error.
	Samples int64   `key:"samples,sampled" help:"the budget of simulated steps (default 2e7, and up to 1.8e8 while the verdict needs more)"`
	Radius  float64 `key:"radius,sampled" help:"the radius of the perturbations"`
	Horizon int     `key:"horizon,sampled" help:"the steps of a rollout"`
	Batch   int     `key:"batch,sampled" help:"the perturbations behind each gradient"`
	// With Simulator, Agents is the samples in one of its steps.
	Agents  int `key:"agents,sampled" help:"the number of agents, for the population oracle (default 10)"`
	Workers int `key:"workers" help:"the threads that sample (default all cores)"`

	// Progress receives each record as it is made, on the goroutine that called Train.
	Progress func(Record)
}

// DefaultSamples is the budget of training on samples, if Options gives none. A run that
// then lacks only samples for its verdict goes on, to at most nine times as many.
const DefaultSamples = 20_000_000

func (o *Options) sampled() bool { return o.Oracle != Model || o.Simulator != nil }

// budgeted reports whether the caller takes whatever training reaches.
func (o *Options) budgeted() bool { return o.Iterations > 0 || o.Samples > 0 }

// Validate reports an option that is out of range, or a combination that has no
// meaning for any game.
func (o Options) Validate() error { return o.resolve() }

// resolve checks the options, and fills in the named choices.
func (o *Options) resolve() error {
	if err := optionKeys.Validate(o, 0); err != nil {
		return err
	}
	o.Scheme, o.Leader = cmp.Or(o.Scheme, Nested), cmp.Or(o.Leader, 2)
	o.Oracle, o.Estimator = cmp.Or(o.Oracle, Model), cmp.Or(o.Estimator, TwoPoint)
	switch {
	case o.Method != "":
	case o.sampled():
		o.Method = Natural
	case o.Scheme == Nested && !o.Project && (o.Step == 0 || o.Step == step.NewtonStep):
		o.Method = QuasiNewton
	default:
		o.Method = GaussNewton
	}
	return cmp.Or(o.checkNumbers(), o.checkCombination())
}

// optionKeys also gives Python's keywords and the command line's flags. Those marked sampled need samples.
var optionKeys = document.TableOf[Options]()

var sampledKeys = slices.DeleteFunc(slices.Clone(optionKeys), func(k *document.Key) bool { return !k.Has("sampled") })

func (o *Options) checkNumbers() error {
	for k := range sampledKeys.Given(o) {
		if !o.sampled() {
			return fault.Key(k.Name, "has no meaning for the model oracle, which takes no samples; choose the oracle mkv or population")
		}
	}
	if o.Tolerance > game.CertifiedResidual {
		return fault.Input("tolerance is %v, but a certified saddle point needs %g or less; to stop sooner, set iterations", o.Tolerance, game.CertifiedResidual)
	}
	return nil
}

func (o *Options) checkCombination() error {
	quasiNewton := o.Method == QuasiNewton
	switch {
	case o.sampled() && (quasiNewton || o.Method == GaussNewton):
		return fault.Input("%s needs the model, for its curvature; on samples use gradient or natural", o.Method)
	case quasiNewton && o.Scheme != Nested:
		return fault.Input("quasi-newton is nested only, as it assumes a best response; for %s steps use gauss-newton", o.Scheme)
	case quasiNewton && o.Project:
		return fault.Input("quasi-newton is never projected; gauss-newton takes the same step, and can be")
	case quasiNewton && o.Step != 0 && o.Step != step.NewtonStep:
		return fault.Input("quasi-newton has the step 0.5; for a step of %v use gauss-newton", o.Step)
	case o.Project && o.Leader != 2:
		return fault.Input("projection bounds player 2's gain, so it needs player 2 to lead")
	case o.Zeta != 0 && !o.Project:
		return fault.Input("zeta has no meaning without projection")
	case o.InnerSteps != 0 && o.Scheme == Simultaneous:
		return fault.Input("inner_steps has no meaning for simultaneous steps, which have no follower")
	case o.Estimator != TwoPoint && !o.sampled():
		return fault.Input("estimator has no meaning for the model oracle, which takes no samples; choose the oracle mkv or population")
	case o.Simulator != nil && o.Oracle != Model:
		return fault.Input("a simulator takes the place of the oracle %s; give only one of them", o.Oracle)
	case o.Agents != 0 && o.Oracle == MKV:
		return fault.Input("agents has no meaning in the mean-field limit; choose the oracle population")
	case o.Tolerance != 0 && o.sampled():
		return fault.Input("tolerance has no meaning on samples; set samples or iterations")
	}
	return nil
}
