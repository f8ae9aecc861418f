package game

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/observer"
)

// A Game is a checked [Spec]. It never changes, so goroutines may share it.
type Game struct {
	blocks
	given     Spec
	discrete  Spec // in discrete time, with absent matrices still nil
	meanField bool
	perStep   bool
}

// blocks lets the module's own packages call block.Of on a game.
type blocks = block.Holder

// New checks spec and copies it into a game. Its errors match [ErrInput].
func New(spec Spec) (*Game, error) {
	g, err := build(spec)
	if err == nil {
		err = spec.CheckLimits()
	}
	if err != nil {
		return nil, spec.terms().Reword(err)
	}
	return g, nil
}

// build is New for a stored game, which must open whatever its setpoint.
func build(spec Spec) (*Game, error) {
	if err := spec.validate(); err != nil {
		return nil, err
	}
	if spec.Horizon > 0 {
		return buildFinite(spec)
	}
	g := &Game{given: spec.clone()}
	g.discrete = g.given
	s := &g.discrete
	s.Gamma, s.DiscountRate = s.discount(), 0
	if s.Continuous {
		if err := s.discretise(); err != nil {
			return nil, err
		}
	}
	g.meanField = check.Largest(s.ABar, s.B1Bar, s.B2Bar, s.QBar, s.R1Bar, s.R2Bar, s.S1Bar, s.S2Bar) > 0
	g.perStep = s.Gamma == 1 && (check.Largest(s.NoiseCov, s.NoiseCovCommon) > 0 || s.affine())
	if err := g.split(); err != nil {
		return nil, err
	}
	return g, nil
}

// Spec returns a copy of what the game was made from.
func (g *Game) Spec() Spec { return g.given.clone() }

// Discrete returns a copy of the game in discrete time, with every default
// filled in. Only player 2's matrices, if it is absent, the cross and affine terms, the setpoint, the sensing and the states' limits may be nil.
func (g *Game) Discrete() Spec {
	s := g.discrete.clone()
	keys.Fill(&s)
	return s
}

// Sizes returns the number of states, and of each player's inputs.
func (g *Game) Sizes() (n, m1, m2 int) { return block.Of(g).Sizes() }

// Gamma returns the discount.
func (g *Game) Gamma() float64 { return g.discrete.Gamma }

// Horizon returns the number of steps after which the game ends, or zero if it never does.
func (g *Game) Horizon() int { return g.given.Horizon }

// MeanField reports whether any barred term is nonzero. If none is, the blocks
// differ only in their covariances, and have the same equilibrium.
func (g *Game) MeanField() bool { return g.meanField }

// PerStep reports whether the game's cost is an average per step, as it is
// without a discount or a horizon if there is noise, a drift or a linear cost. Otherwise the cost is a total.
func (g *Game) PerStep() bool { return g.perStep }

// CheckLimits is [control.Setpoint.CheckLimits] for the game's setpoint. Only a game from a file's keys can fail it.
func (g *Game) CheckLimits() error { return g.reword(g.given.CheckLimits()) }

// Names returns a copy of the names of the states and of player 1's inputs.
func (g *Game) Names() control.Names {
	return control.Names{StateNames: slices.Clone(g.given.StateNames), InputNames: slices.Clone(g.given.InputNames)}
}

// reword puts err in the game's own terms.
func (g *Game) reword(err error) error {
	return block.Of(g).Terms.Reword(err)
}

// termsWith returns the words for messages about a valid policy in the game. Two gains make two blocks of any game.
func (g *Game) termsWith(policy *control.Policy) fault.Terms {
	terms := block.Of(g).Terms
	terms.Plain = terms.Plain && policy.Plain()
	return terms
}

// split builds the two blocks.
func (g *Game) split() (err error) {
	s := &g.discrete
	n, m1 := s.B1.Dims()
	m2 := 0
	if s.B2 != nil {
		_, m2 = s.B2.Dims()
	}
	// weight is a checked sum of symmetric terms; err keeps the first fault, and roundOff the most so far.
	roundOff := 0.0
	weight := func(name string, extent int, terms ...*mat.Dense) *fastmat.Matrix {
		w := symmetricSum(extent, terms...)
		if err == nil {
			var own float64
			own, err = requireSemidefinite(name, w, terms...)
			roundOff = max(roundOff, own)
		}
		return w
	}
	// cost is weight for Q and R1, which stay as they are written if they may be indefinite.
	cost := func(name string, extent int, terms ...*mat.Dense) *fastmat.Matrix {
		if s.Indefinite || err != nil {
			return symmetricSum(extent, terms...)
		}
		w := weight(name, extent, terms...)
		err = offerIndefinite(err)
		return w
	}
	y := &block.Block{
		Name: "deviation", Gamma: s.Gamma,
		A: sum(n, n, s.A),
		B: [2]*fastmat.Matrix{sum(n, m1, s.B1), sum(n, m2, s.B2)},
		Q: cost("Q", n, s.Q),
		R: [2]*fastmat.Matrix{cost("R1", m1, s.R1), weight("R2", m2, s.R2)},
	}
	y.RoundOff = roundOff
	y.Prepare()
	z := new(block.Block)
	*z = *y
	z.Name = "mean"
	if g.meanField {
		// barred is weight for a key's sum with its barred term, which is at fault if the key alone was not.
		barred := func(checked func(string, int, ...*mat.Dense) *fastmat.Matrix, key string, alone *fastmat.Matrix, term, bar *mat.Dense) *fastmat.Matrix {
			if bar == nil || err != nil {
				return alone
			}
			extent, _ := alone.Dims()
			w := checked(key+"_bar + "+key, extent, term, bar)
			err = fault.At(key+"_bar", err)
			return w
		}
		z.Barred = true
		z.A = sum(n, n, s.A, s.ABar)
		if s.B1Bar != nil || s.B2Bar != nil {
			z.B = [2]*fastmat.Matrix{sum(n, m1, s.B1, s.B1Bar), sum(n, m2, s.B2, s.B2Bar)}
		}
		z.Q = barred(cost, "Q", y.Q, s.Q, s.QBar)
		z.R = [2]*fastmat.Matrix{barred(cost, "R1", y.R[0], s.R1, s.R1Bar), barred(weight, "R2", y.R[1], s.R2, s.R2Bar)}
		z.RoundOff = roundOff
		z.Prepare()
	}
	// Blocks never change, so they share the defaults.
	identity, zero := fastmat.New(n, n), fastmat.New(n, n)
	identity.AddDiagonal(1)
	covariance := func(name string, given *mat.Dense, byDefault *fastmat.Matrix) *fastmat.Matrix {
		if given == nil {
			return byDefault
		}
		return weight(name, n, given)
	}
	y.Init, z.Init = covariance("init_cov", s.InitCov, identity), covariance("init_cov_common", s.InitCovCommon, identity)
	y.Noise, z.Noise = covariance("noise_cov", s.NoiseCov, zero), covariance("noise_cov_common", s.NoiseCovCommon, zero)
	if s.InitMean != nil {
		z.Init = fastmat.From(z.Init)
	}
	for i, left := range s.InitMean {
		for j, right := range s.InitMean {
			z.Init.Row(i)[j] += left * right
		}
	}
	for i, cov := range [...]*mat.Dense{s.SensorCov, s.BiasCov} {
		if cov != nil {
			weight([...]string{"sensor_cov", "bias_cov"}[i], cov.RawMatrix().Rows, cov)
		}
	}
	if _, fraction := observer.SplitDelay(s.Delay); fraction > 0 {
		withLastInput(y, fraction)
		withLastInput(z, fraction)
	}
	if err == nil {
		err = s.addTerms(y, z)
	}
	var design func() (block.Design, error)
	if s.Filtered() {
		design = sync.OnceValues(g.design)
	}
	plant := &control.Plant{A: s.A, ABar: s.ABar, B1: s.B1, B1Bar: s.B1Bar, B2: s.B2, B2Bar: s.B2Bar}
	if z.Affine != nil {
		plant.Drift = s.Drift
	}
	g.blocks = block.Hold([2]*block.Block{y, z}, g.perStep, control.Policy{Dt: s.Dt, Names: s.Names, Setpoint: s.Setpoint, Sensing: s.Sensing, Planning: s.Planning, Plant: plant}, design)
	block.Of(g).Terms = s.terms()
	return err
}

func symmetricSum(extent int, terms ...*mat.Dense) *fastmat.Matrix {
	w := sum(extent, extent, terms...)
	w.Symmetrize()
	return w
}

// sumRoundOff is the relative error of a sum of two rounded terms: a few units in the last place.
const sumRoundOff = 4 * 0x1p-52

// sum adds the terms that are not nil, which may lack some last rows. An entry that cancels down to round-off
// is zero, so that a barred term can switch its partner off.
func sum(rows, cols int, terms ...*mat.Dense) *fastmat.Matrix {
	total := fastmat.New(rows, cols)
	for _, term := range terms {
		if term == nil {
			continue
		}
		for i := range term.RawMatrix().Rows {
			row := total.Row(i)
			for j, v := range term.RawRowView(i) {
				row[j] += v
				if math.Abs(row[j]) <= sumRoundOff*math.Abs(v) {
					row[j] = 0
				}
			}
		}
	}
	return total
}
