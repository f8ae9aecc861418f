package observer

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

const (
	// mostGivenStates bounds the loop whose poles are sought, so that a fleet is made in well under a second.
	mostGivenStates = 200
	// freeRadius is more than round-off moves a repeated free pole off the unit circle.
	freeRadius = 1 + 1e-4
)

// DivergesGivenMean reports whether agents that are each told their mean state would diverge. Each must guess
// the mean's bias and input, and under barred dynamics that guess feeds back through its filter.
func (w *Law) DivergesGivenMean() bool {
	s := w.Sizes()
	if s.Biases == 0 || s.States+s.Estimated()+2*s.Remembered() > mostGivenStates || mat.Equal(w.Advance(0), w.Advance(1)) {
		return false
	}
	return max(dense.Radius(w.givenLoop(0)), dense.Radius(w.givenLoop(1))) > freeRadius
}

// givenLoop returns a block's whole loop when the mean is given. Its state is the
// plant's, the agent's memory, and the inputs that the agent takes the mean to have sent.
func (w *Law) givenLoop(block int) *mat.Dense {
	s := w.Sizes()
	n, size := s.States, s.States+s.Estimated()+2*s.Remembered()
	rows := func(m *mat.Dense, first, count int) *mat.Dense { return dense.Part(m, first, 0, count, size) }
	// Each of these is a map from the loop's state.
	state := dense.Identity(size)
	x, estimate := rows(state, 0, n), rows(state, n, s.Estimated())
	sent, meanSent := rows(state, n+s.Estimated(), s.Remembered()), rows(state, size-s.Remembered(), s.Remembered())
	// The mean is x itself in its own block, and a deviation leaves it at zero.
	memories := func() (deviation, mean *mat.Dense) {
		mean = dense.Stacked(dense.Stacked(dense.Scaled(float64(block), x), rows(estimate, n, s.Biases)), meanSent)
		return dense.Plus(dense.Stacked(estimate, sent), -1, mean), mean
	}
	unloaded := func() *mat.Dense { return dense.Stacked(x, mat.NewDense(s.Biases, size, nil)) }

	deviation, mean := memories()
	estimate = dense.Plus(dense.Product(w.Advance(0), deviation), 1, dense.Product(w.Advance(1), mean))
	x = rows(dense.Product(w.Advance(block), dense.Stacked(unloaded(), sent)), 0, n)
	estimate.Add(estimate, dense.Product(w.Blocks[0].Gain, w.Sensing(), dense.Plus(unloaded(), -1, estimate)))

	deviation, mean = memories()
	meanInput := dense.Scaled(-1, dense.Product(w.Gain(1, s.Aimed()), w.Aim(1), mean))
	input := dense.Plus(meanInput, -1, dense.Product(w.Gain(0, s.Aimed()), w.Aim(0), deviation))
	sent, meanSent = rows(dense.Stacked(input, sent), 0, s.Remembered()), rows(dense.Stacked(meanInput, meanSent), 0, s.Remembered())
	return dense.Stacked(dense.Stacked(x, estimate), dense.Stacked(sent, meanSent))
}
