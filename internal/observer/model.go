// Package observer is a population's memory. It filters each agent's sensors,
// estimates its steady load, and predicts its error over the delay.
//
// An agent's memory is w = [x; b; u₁; …; uₕ]: its estimated state and bias, and the
// inputs sent 1 to h steps ago. All else is linear in w, block by block.
package observer

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// A Block is the deviation's or the mean's model, measured from the setpoint:
//
//	x′ = Ax + B(f·u_old + (1 − f)·u) + Bias·b,   b′ = b
type Block struct {
	A, B *mat.Dense
	Bias *mat.Dense // nil without a bias
	// Gain corrects [x; b] by the innovation. Nil takes the measurement for the state.
	Gain *mat.Dense
	// Target maps a bias to its rest point [x; u].
	Target *mat.Dense
}

// A Model is all that an observer knows of its plant.
type Model struct {
	Blocks [2]Block   // the deviation's and the mean's
	C      *mat.Dense // nil is the identity
	Delay  float64
	// XRest and URest are where the model rests. Nil is zero.
	XRest, URest []float64
}

// Sizes counts the parts of a model.
type Sizes struct {
	States, Inputs, Sensors, Biases int
	// Whole and Fraction split the delay.
	Whole    int
	Fraction float64
}

// Sizes returns m's.
func (m *Model) Sizes() (s Sizes) {
	s.States, s.Inputs = m.Blocks[0].B.Dims()
	s.Sensors = s.States
	if m.C != nil {
		s.Sensors, _ = m.C.Dims()
	}
	if bias := m.Blocks[0].Bias; bias != nil {
		_, s.Biases = bias.Dims()
	}
	s.Whole, s.Fraction = SplitDelay(m.Delay)
	return s
}

// SplitDelay parts a delay into whole steps and a fraction. One such as 0.3/0.1 is whole.
func SplitDelay(delay float64) (whole int, fraction float64) {
	const roundOff = 1e-9
	whole = int(math.Floor(delay + roundOff))
	fraction = delay - float64(whole)
	if fraction < roundOff {
		fraction = 0
	}
	return whole, fraction
}

// Estimated is the length of [x; b].
func (s Sizes) Estimated() int { return s.States + s.Biases }

// Acting is how many inputs act within one step.
func (s Sizes) Acting() int {
	if s.Fraction > 0 {
		return 2
	}
	return 1
}

// Remembered is the length of [u₁; …; uₕ].
func (s Sizes) Remembered() int { return (s.Whole + s.Acting()) * s.Inputs }

// Fed is the length of the state that the gains feed back: x, and the last input under a fractional delay.
func (s Sizes) Fed() int { return s.States + (s.Acting()-1)*s.Inputs }

// Aimed is the length of an aim: the fed-back state less its target and then, with a bias, the target's input.
func (s Sizes) Aimed() int {
	if s.Biases > 0 {
		return s.Fed() + s.Inputs
	}
	return s.Fed()
}

// Transition returns F in [x; b]′ = F·[x; b].
func (b Block) Transition() *mat.Dense {
	if b.Bias == nil {
		return b.A
	}
	n, biases := b.Bias.Dims()
	f := dense.Identity(n + biases)
	f.Copy(b.A)
	dense.Part(f, 0, n, n, biases).Copy(b.Bias)
	return f
}

// Sensing returns H in y = H·[x; b].
func (m *Model) Sensing() *mat.Dense {
	s := m.Sizes()
	h := mat.NewDense(s.Sensors, s.Estimated(), nil)
	if m.C == nil {
		h.Copy(dense.Identity(s.States))
	} else {
		h.Copy(m.C)
	}
	return h
}

// ErrorLoop returns (I − MH)F, which carries the error of a block's estimate from step to step. The block must have a gain.
func (m *Model) ErrorLoop(block int) *mat.Dense {
	f := m.Blocks[block].Transition()
	return dense.Plus(f, -1, dense.Product(m.Blocks[block].Gain, m.Sensing(), f))
}

// Advance maps a block's memory, just after a step, to its [x; b] at the next.
func (m *Model) Advance(block int) *mat.Dense {
	s, b := m.Sizes(), m.Blocks[block]
	advance := mat.NewDense(s.Estimated(), s.Estimated()+s.Remembered(), nil)
	advance.Copy(b.Transition())
	s.addInput(advance, b.B, s.Whole+1)
	return advance
}

// Aim maps a block's memory, just before a step, to its aim at the step when the new input will act.
func (m *Model) Aim(block int) *mat.Dense {
	s, b := m.Sizes(), m.Blocks[block]
	aim := mat.NewDense(s.Aimed(), s.Estimated()+s.Remembered(), nil)
	// x at d steps on = Aᵈx + Σₖ Aᵏ⁻¹(Bias·b + the input that was due k steps before then)
	power := dense.Identity(s.States)
	for age := 1; age <= s.Whole; age++ {
		s.addInput(aim, dense.Product(power, b.B), age)
		if b.Bias != nil {
			dense.AddAt(aim, 0, s.States, 1, dense.Product(power, b.Bias))
		}
		power = dense.Product(power, b.A)
	}
	aim.Copy(power)
	if s.Fraction > 0 {
		dense.AddAt(aim, s.States, s.Estimated(), 1, dense.Identity(s.Inputs))
	}
	if b.Bias != nil {
		dense.AddAt(aim, 0, s.States, -1, dense.Part(b.Target, 0, 0, s.Fed(), s.Biases))
		dense.AddAt(aim, s.Fed(), s.States, 1, dense.Part(b.Target, s.States, 0, s.Inputs, s.Biases))
	}
	return aim
}

// addInput adds to a map of the memory the effect, over one step, of the input of some age and of the one before it.
func (s Sizes) addInput(to, effect *mat.Dense, age int) {
	column := s.Estimated() + (age-1)*s.Inputs
	dense.AddAt(to, 0, column, 1-s.Fraction, effect)
	if s.Fraction > 0 {
		dense.AddAt(to, 0, column+s.Inputs, s.Fraction, effect)
	}
}

// Rest returns the memory of an agent at rest.
func (m *Model) Rest() []float64 {
	s := m.Sizes()
	rest := make([]float64, s.Estimated()+s.Remembered())
	copy(rest, m.XRest)
	for at := s.Estimated(); at < len(rest); at += s.Inputs {
		copy(rest[at:], m.URest)
	}
	return rest
}

// RestAim returns the aim of an agent at rest.
func (m *Model) RestAim() []float64 {
	s := m.Sizes()
	aim := make([]float64, s.Aimed())
	copy(aim, m.XRest)
	copy(aim[s.States:s.Fed()], m.URest)
	return aim
}

// WithLastInput returns the dynamics of [x; the last input] when the last input still acts for a fraction of the step.
func WithLastInput(a, b *mat.Dense, fraction float64) (wideA, wideB *mat.Dense) {
	n, m := b.Dims()
	wideA, wideB = mat.NewDense(n+m, n+m, nil), mat.NewDense(n+m, m, nil)
	wideA.Copy(a)
	dense.AddAt(wideA, 0, n, fraction, b)
	dense.AddAt(wideB, 0, 0, 1-fraction, b)
	dense.AddAt(wideB, n, 0, 1, dense.Identity(m))
	return wideA, wideB
}

// Delay is in steps.
func (s Sizes) Delay() float64 { return float64(s.Whole) + s.Fraction }
