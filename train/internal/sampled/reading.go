package sampled

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
)

// The parts of a reading. Gradients and the Hessian have player 1's inputs and then player 2's.
const (
	referenceGradient  = iota
	discountedGradient // at the extra discount
	trainingGradient   // at training's own horizon and radius
	referenceSigma
	discountedSigma
	firstHalfSigma // over half of the reference horizon
	hessianSum     // [H₁, −X; −Xᵀ, −H₂] times varianceSum
	varianceSum
	readingParts
)

// A reading is what some rounds measured in one block. Its gradients and moments share their noise.
type reading [readingParts]*mat.Dense

// read makes one round in one block. The other is left unperturbed, as its changes to the cost would be noise.
func (l *Learner) read(index, perturbations, repeats int, v *validation) (r reading, err error) {
	for _, part := range []int{referenceGradient, discountedGradient, trainingGradient} {
		r[part] = mat.NewDense(l.inputs[0]+l.inputs[1], l.n, nil)
	}
	for _, p := range l.players() {
		if err := l.readGradients(&r, index, p, perturbations, v); err != nil {
			return r, err
		}
	}
	err = l.readCurvature(&r, index, repeats, v.horizon)
	return r, err
}

// A variant is a discount and horizon, and the parts of a reading that it fills. A negative part is not read.
type variant struct {
	gamma           float64
	horizon         int
	gradient, sigma int
}

func (l *Learner) variants(horizon int) []variant {
	return []variant{
		{l.gamma, horizon, referenceGradient, referenceSigma},
		{l.gamma * (1 - extraDiscount/float64(horizon)), horizon, discountedGradient, discountedSigma},
		{l.gamma, horizon / 2, -1, firstHalfSigma},
	}
}

// readGradients runs the same perturbations, on the same noise, under every variant and under training's
// own setting. It takes two points, which have the mean of one and far less noise.
func (l *Learner) readGradients(into *reading, index int, p block.Player, perturbations int, v *validation) error {
	own, draws := l.perturbation(index, p), l.draws
	small := perturbation{l.curvature[index][p].lengthScale * math.Sqrt(referenceChange), own.shape}
	for _, run := range append(l.variants(v.horizon), variant{l.gamma, min(v.trained, v.horizon), trainingGradient, -1}) {
		at := setting{run.gamma, run.horizon, 2, []int{index}, [2]perturbation{small, small}}
		if run.gradient == trainingGradient {
			at.how[index] = own
		}
		l.draws = draws
		m, err := l.estimate(p, perturbations, at)
		if err != nil {
			return err
		}
		if m.valid < leastValid {
			return errDiverged
		}
		if run.gradient >= 0 {
			dense.AddAt(into[run.gradient], int(p)*l.inputs[block.Player1], 0, 1, m.gradient[index])
		}
		if run.sigma >= 0 && m.sigma[index] != nil {
			accumulate(&into[run.sigma], 1/float64(len(l.players())), m.sigma[index])
		}
	}
	return nil
}

// readCurvature measures the Hessian in both players' inputs. Without moments it
// measures Σ too, up to a factor, as the Hessian in the entries of one row.
func (l *Learner) readCurvature(into *reading, index, repeats, horizon int) error {
	var inputs, states []axis
	for _, p := range l.players() {
		inputs = append(inputs, l.curvature[index][p].axes(p)...)
	}
	draws := l.draws
	d, err := l.differentiate(index, inputs, true, repeats, l.gamma, hessianStretch*horizon)
	if err != nil {
		return err
	}
	into[hessianSum], into[varianceSum] = d.hessian().Dense(), mat.NewDense(1, 1, []float64{d.variance})
	if into[referenceSigma] != nil {
		return nil
	}
	for _, w := range dense.Rows(dense.Identity(l.n)) {
		states = append(states, axis{length: inputs[0].length, w: w})
	}
	for _, v := range l.variants(horizon) {
		l.draws = draws
		d, err := l.differentiate(index, states, true, repeats, v.gamma, v.horizon)
		if err != nil {
			return err
		}
		accumulate(&into[v.sigma], 1/d.count, d.hessian())
	}
	return nil
}

// accumulate adds α·m to a sum that may be nil.
func accumulate(sum **mat.Dense, alpha float64, m mat.Matrix) {
	if *sum == nil {
		rows, cols := m.Dims()
		*sum = mat.NewDense(rows, cols, nil)
	}
	dense.AddAt(*sum, 0, 0, alpha, m)
}

// pooled is the mean of the rounds, less the one that is left out, if any.
func pooled(readings [][2]reading, leftOut int) (mean [2]reading) {
	if leftOut >= 0 {
		readings = slices.Delete(slices.Clone(readings), leftOut, leftOut+1)
	}
	for _, round := range readings {
		for b, parts := range round {
			for i, part := range parts {
				if part != nil {
					accumulate(&mean[b][i], 1/float64(len(readings)), part)
				}
			}
		}
	}
	return mean
}

// solve turns gradients into distances. At a distance D from a stationary point, the gradient is 2·H·D·Σ.
//
// Cutting rollouts short drops what the last steps would have gone on to cost, as a lower
// discount does. With Σₑ the moments of a step near the end, it is like lowering the discount by the share
// M = ΣₑΣ⁻¹. So the horizon's bias is M times the derivative of the Newton step in that share.
func (l *Learner) solve(readings [2]reading, v *validation) (e estimate) {
	horizon := v.horizon
	var newton, settingBias, horizonBias, trainedBias [2]block.Gains
	for b, r := range readings {
		if r[hessianSum] == nil {
			r = readings[1-b]
		}
		h := new(mat.Dense)
		h.Scale(1/r[varianceSum].At(0, 0), r[hessianSum])
		scale := 0.5
		if !l.hasMoments() {
			scale *= h.At(0, 0) // without moments, h and Σ have this as a spare factor between them
		}
		distance := func(gradient, sigma int) *mat.Dense {
			d := divide(divide(r[gradient].T(), h).T(), r[sigma])
			d.Scale(scale, d)
			return d
		}
		reference, training := distance(referenceGradient, referenceSigma), distance(trainingGradient, referenceSigma)
		training.Sub(reference, training)
		derivative := distance(discountedGradient, discountedSigma)
		derivative.Sub(derivative, reference)
		derivative.Scale(float64(horizon)/extraDiscount, derivative)
		// The mean over the second half stands for Σₑ. Under steady noise it is Σₑ, and for a dying transient it errs on the safe side.
		end := dense.Scaled(1/float64(horizon-horizon/2), dense.Plus(r[referenceSigma], -1, r[firstHalfSigma]))

		e.hessian[b], newton[b], settingBias[b] = h, l.split(b, reference), l.split(b, training)
		horizonBias[b] = l.split(b, divide(dense.Product(derivative, end), r[referenceSigma]))
		longer := mat.DenseCopyOf(r[referenceSigma])
		dense.AddAt(longer, 0, 0, float64(max(v.trained-horizon, 0)), end)
		trainedBias[b] = l.split(b, divide(dense.Product(derivative, end), longer))
	}
	e.newton, e.settingBias = block.Flatten(nil, newton), block.Flatten(nil, settingBias)
	e.horizonBias, e.trainedBias = block.Flatten(nil, horizonBias), block.Flatten(nil, trainedBias)
	return e
}

// divide returns a·b⁻¹ for a symmetric b, or NaNs if b is singular.
func divide(a mat.Matrix, b *mat.Dense) *mat.Dense {
	rows, cols := a.Dims()
	quotient := fastmat.New(cols, rows)
	if !fastmat.NewSolver(cols, rows).Solve(quotient, fastmat.From(b), fastmat.From(a.T())) {
		return mat.NewDense(rows, cols, slices.Repeat([]float64{math.NaN()}, rows*cols))
	}
	return mat.DenseCopyOf(quotient.T())
}

// split parts the rows of both players into gains.
func (l *Learner) split(index int, stacked *mat.Dense) block.Gains {
	gains := l.Pair.Blocks[index].NewGains()
	for _, p := range l.players() {
		gains[p].Load(dense.Part(stacked, int(p)*l.inputs[block.Player1], 0, l.inputs[p], l.n))
	}
	return gains
}
