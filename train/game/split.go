package game

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/observer"
)

// split builds the two blocks. The mean's shares each matrix that no barred term changes.
func (g *Game) split() (err error) {
	s := g.discrete
	n, m1 := s.B1.Dims()
	constants := block.ConstantsOf(n)
	// weight is a checked sum of symmetric terms; err keeps the first fault, and roundOff the most so far.
	roundOff := block.DefiniteMargin
	var known block.Verdicts
	weight := func(name string, term, bar *mat.Dense) *fastmat.Matrix {
		w := symmetricSum(term.RawMatrix().Rows, term, bar)
		if err == nil && !known.Definite(w) {
			var own float64
			own, err = requireSemidefinite(name, w, term, bar)
			roundOff = max(roundOff, own)
		}
		return w
	}
	// cost is weight for Q and R1, which stay as they are written if they may be indefinite.
	cost := func(name string, term, bar *mat.Dense) *fastmat.Matrix {
		if s.Indefinite || err != nil {
			return symmetricSum(term.RawMatrix().Rows, term, bar)
		}
		w := weight(name, term, bar)
		err = offerIndefinite(err)
		return w
	}
	both := new([2]block.Block)
	y, z := &both[block.Deviation], &both[block.Mean]
	y.Name, y.Gamma = "deviation", g.gamma
	y.A, y.Q = sum(n, n, s.A), cost("Q", s.Q, nil)
	y.B = [2]*fastmat.Matrix{sum(n, m1, s.B1), constants.NoInputs}
	y.R = [2]*fastmat.Matrix{cost("R1", s.R1, nil), constants.NoWeight}
	if s.B2 != nil {
		y.B[block.Player2], y.R[block.Player2] = sum(n, s.B2.RawMatrix().Cols, s.B2), weight("R2", s.R2, nil)
	}
	y.RoundOff = roundOff
	*z = *y
	z.Name = "mean"
	if g.meanField {
		z.Barred = true
		z.A = withBar(y.A, s.A, s.ABar)
		z.B = [2]*fastmat.Matrix{withBar(y.B[block.Player1], s.B1, s.B1Bar), withBar(y.B[block.Player2], s.B2, s.B2Bar)}
		// A barred term is at fault if its key alone was not.
		if s.QBar != nil && err == nil {
			z.Q = cost("Q_bar + Q", s.Q, s.QBar)
			err = fault.At("Q_bar", err)
		}
		if s.R1Bar != nil && err == nil {
			z.R[block.Player1] = cost("R1_bar + R1", s.R1, s.R1Bar)
			err = fault.At("R1_bar", err)
		}
		if s.R2Bar != nil && err == nil {
			z.R[block.Player2] = weight("R2_bar + R2", s.R2, s.R2Bar)
			err = fault.At("R2_bar", err)
		}
		z.RoundOff = roundOff
	}
	covariance := func(name string, given *mat.Dense, byDefault *fastmat.Matrix) *fastmat.Matrix {
		if given == nil {
			return byDefault
		}
		return weight(name, given, nil)
	}
	y.Init, z.Init = covariance("init_cov", s.InitCov, constants.Identity), covariance("init_cov_common", s.InitCovCommon, constants.Identity)
	y.Noise, z.Noise = covariance("noise_cov", s.NoiseCov, constants.Zero), covariance("noise_cov_common", s.NoiseCovCommon, constants.Zero)
	covariance("sensor_cov", s.SensorCov, nil)
	covariance("bias_cov", s.BiasCov, nil)
	if err != nil {
		return err
	}
	if s.InitMean != nil {
		z.Init = fastmat.From(z.Init)
	}
	for i, left := range s.InitMean {
		for j, right := range s.InitMean {
			z.Init.Row(i)[j] += left * right
		}
	}
	if _, fraction := observer.SplitDelay(s.Delay); fraction > 0 {
		withLastInput(y, fraction)
		withLastInput(z, fraction)
	}
	if err := s.addTerms(y, z, &known); err != nil {
		return err
	}
	block.PrepareBoth(y, z, &known)
	g.hold(y, z)
	return nil
}

// hold pairs the blocks, with all else that the game gives its policies.
func (g *Game) hold(y, z *block.Block) {
	s := g.discrete
	var design func() (block.Design, error)
	if s.Filtered() {
		design = sync.OnceValues(g.design)
	}
	g.plant = control.Plant{A: s.A, ABar: s.ABar, B1: s.B1, B1Bar: s.B1Bar, B2: s.B2, B2Bar: s.B2Bar}
	if z.Affine != nil {
		g.plant.Drift = s.Drift
	}
	g.blocks = block.Hold([2]*block.Block{y, z}, g.perStep, control.Policy{Dt: s.Dt, Names: s.Names, Setpoint: s.Setpoint, Sensing: s.Sensing, Planning: s.Planning, Plant: &g.plant}, design)
	block.Of(g).Terms = s.terms()
}

// withBar returns the sum of a term and its barred one. That is alone, the term's own, if there is none.
func withBar(alone *fastmat.Matrix, term, bar *mat.Dense) *fastmat.Matrix {
	if bar == nil {
		return alone
	}
	rows, cols := alone.Dims()
	return sum(rows, cols, term, bar)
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
	total, first := fastmat.New(rows, cols), true
	data, stride := total.Raw()
	for _, term := range terms {
		if term == nil {
			continue
		}
		raw := term.RawMatrix()
		for i := range raw.Rows {
			from := raw.Data[i*raw.Stride:][:raw.Cols]
			row := data[i*stride:][:len(from)]
			if first {
				for j, v := range from {
					row[j] = v + 0 // never a negative zero
				}
				continue
			}
			for j, v := range from {
				entry := row[j] + v
				if math.Abs(entry) <= sumRoundOff*math.Abs(v) {
					entry = 0
				}
				row[j] = entry
			}
		}
		first = false
	}
	return total
}
