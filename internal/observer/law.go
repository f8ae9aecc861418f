package observer

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/lookahead"
)

// A Law is a policy spelled out for whatever runs, exports or judges it. It shares the policy's matrices.
type Law struct {
	Model
	Rules
	// Gains holds K and L, on the fed-back state.
	Gains     [2]*mat.Dense
	Low, High []float64 // the limits, infinite where there is none
	Stray     float64   // +Inf is never
	// Memory says that the law needs an observer. Without a plant, the model is zero.
	Memory bool
	Plan   *lookahead.Problem // nil without a look-ahead
}

// LawOf takes a valid *control.Policy. Package control sets it, which keeps this plumbing out of its own names.
var LawOf func(policy any) *Law

// Gain returns a block's gain on a row of some width. Past the fed-back state it is −I, so those entries add to the input.
func (w *Law) Gain(block, width int) *mat.Dense {
	inputs, fed := w.Gains[block].Dims()
	gain := dense.Beside(inputs, width, fed, w.Gains[block], nil)
	if width > fed {
		dense.AddAt(gain, 0, fed, -1, dense.Identity(inputs))
	}
	return gain
}

// FedBack returns the dynamics of a block's fed-back state.
func (w *Law) FedBack(block int) (a, b *mat.Dense) {
	a, b = w.Blocks[block].A, w.Blocks[block].B
	if fraction := w.Sizes().Fraction; fraction > 0 {
		return WithLastInput(a, b, fraction)
	}
	return a, b
}

// ClosedLoop returns a block's fed-back state's dynamics on the law's own model. There the
// prediction is exact, so these and the poles of [Model.ErrorLoop] are all of the loop's that are not zero.
func (w *Law) ClosedLoop(block int) *mat.Dense {
	a, b := w.FedBack(block)
	return dense.ClosedLoop(a, b, w.Gains[block])
}

// Around returns a block's whole loop round another plant, whose inputs act some times as strongly. Its
// state is the plant's, then the law's estimate if it has memory, and then the inputs already sent.
func (w *Law) Around(block int, plant *Model, strength float64) *mat.Dense {
	own, actual := w.Sizes(), plant.Sizes()
	n, m, estimated := actual.States, own.Inputs, 0
	remembered := actual.Remembered() - m
	if w.Memory {
		estimated, remembered = own.Estimated(), max(remembered, own.Remembered())
	}
	size := n + estimated + remembered
	// Each of these is a map from the loop's state.
	y := dense.Beside(actual.Sensors, size, 0, dense.Part(plant.Sensing(), 0, 0, actual.Sensors, n), nil)
	loop, aim := mat.NewDense(size, size, nil), y
	if w.Memory {
		estimate := y
		if gain := w.Blocks[block].Gain; gain != nil {
			estimate = dense.Beside(estimated, size, n, nil, w.Advance(block))
			dense.AddAt(y, 0, 0, -1, dense.Product(w.Sensing(), estimate))
			estimate.Add(estimate, dense.Product(gain, y))
		}
		dense.AddAt(loop, n, 0, 1, estimate)
		memory := dense.Clone(dense.Part(dense.Identity(size), n, 0, estimated+own.Remembered(), size))
		memory.Copy(estimate)
		aim = dense.Product(w.Aim(block), memory)
	}
	// sent has the new input, and then the older ones.
	sent := mat.NewDense(m+remembered, size, nil)
	dense.AddAt(sent, 0, 0, -1, dense.Product(w.Gain(block, own.Aimed()), aim))
	if remembered > 0 {
		dense.AddAt(sent, m, n+estimated, 1, dense.Identity(remembered))
		dense.AddAt(loop, n+estimated, 0, 1, dense.Part(sent, 0, 0, remembered, size))
	}
	loop.Copy(plant.Blocks[block].A)
	for age, share := range []float64{1 - actual.Fraction, actual.Fraction}[:actual.Acting()] {
		dense.AddAt(loop, 0, 0, strength*share, dense.Product(plant.Blocks[block].B, dense.Part(sent, (actual.Whole+age)*m, 0, m, size)))
	}
	return loop
}
