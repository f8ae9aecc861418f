package sim

import (
	"cmp"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
	"github.com/mflq/mflq/train/game"
)

// A fleetSetup is what the runs share when player 1 is a [control.Fleet].
type fleetSetup struct {
	key    string // the one that calls for a fleet; empty if only strays do
	policy *control.Policy
	law    *observer.Law
	// own and actual are the sizes of the policy's model, and of the game's.
	own, actual observer.Sizes
	model       law.Model
	bias        []float64
	lastInput   [2]*mat.Dense // player 2's gains on it, by block; both nil if it has none
	uniform     bool
}

// newFleetSetup returns nil if the law in lanes gives the inputs that a fleet would.
func newFleetSetup(g *game.Game, policy *control.Policy, last control.LastInput, sc *Scenario) (*fleetSetup, error) {
	spec := g.Discrete()
	if sc.Bias != nil && spec.Bias == nil {
		return nil, fault.Input("a bias is given, but the game has no columns for it to act along; give the game the key bias, such as B1's columns")
	}
	f := &fleetSetup{key: cmp.Or(policy.FleetKey(), block.Of(g).FleetKey()), policy: policy, law: observer.LawOf(policy), bias: sc.Bias, uniform: sc.Noise == Uniform}
	// It takes three agents to have a stray, and under K1 = L1 no input depends on the mean.
	straysMatter := check.IsFinite(f.law.Stray) && sc.Agents >= 3 && !mat.Equal(policy.K1, policy.MeanGain()) && policy.CheckLimits() == nil
	if f.key == "" && !straysMatter {
		return nil, nil
	}
	plant := observer.Model{Blocks: [2]observer.Block{{B: spec.B1, Bias: spec.Bias}}, C: spec.C, Delay: spec.Delay}
	f.own, f.actual = f.law.Sizes(), plant.Sizes()
	f.model = law.Model{
		State: law.Term{M: spec.A, Rest: policy.XRef}, Input: law.Term{M: spec.B1, Rest: f.law.URest}, Bias: law.Term{M: spec.Bias, Bar: spec.BiasBar},
		C: spec.C, SensorCov: spec.SensorCov, BiasCov: spec.BiasCov, WholeDelay: f.actual.Whole, Fraction: f.actual.Fraction,
	}
	if _, m1, m2 := g.Sizes(); last.K2 != nil || last.L2 != nil {
		zero := mat.NewDense(m2, m1, nil)
		f.lastInput = [2]*mat.Dense{cmp.Or(last.K2, zero), cmp.Or(last.L2, zero)}
	}
	switch numbers := sc.Agents * f.footprint(); {
	case sc.Agents == 0:
		return nil, fault.Key(f.key, "needs each agent to be simulated, which the mean-field limit does not do; give a number of agents")
	case f.key != "" && numbers > MaxRecorded:
		return nil, fault.Input("%d agents, with their estimates and the inputs on their way, are %d numbers, but the limit is %d; simulate fewer agents", sc.Agents, numbers, MaxRecorded)
	}
	return f, cmp.Or(f.own.CheckSensors(f.actual), checkRows("bias", sc.Bias, f.actual.Biases, sc.Agents))
}

// footprint is about how many numbers a fleetLoop holds for each agent.
func (f *fleetSetup) footprint() int {
	const bookkeeping = 10 // ids, statuses and the test for strays
	numbers := 4*(f.actual.States+f.actual.Inputs) + f.actual.Sensors + f.actual.Biases + f.actual.Remembered() + bookkeeping + f.law.Plan.Footprint()/8
	if f.law.Memory {
		numbers += f.own.Footprint() / 8
	}
	return numbers
}

// widths returns those of a run's Y, Bias, XHat and BiasHat.
func (f *fleetSetup) widths() (y, bias, xHat, biasHat int) {
	if f.model.SensorCov != nil {
		y = f.actual.Sensors
	}
	if f.law.Memory {
		xHat, biasHat = f.own.States, f.own.Biases
	}
	return y, f.actual.Biases, xHat, biasHat
}

// recorded is how many numbers those add to an agent's step.
func (f *fleetSetup) recorded() int {
	y, bias, xHat, biasHat := f.widths()
	return y + bias + xHat + biasHat
}

func (f *fleetSetup) reserve(into *Run) {
	table := func(steps, width int) []float64 {
		if width == 0 {
			return nil
		}
		return make([]float64, steps*into.Agents*width)
	}
	y, bias, xHat, biasHat := f.widths()
	into.Y, into.Bias = table(into.Steps+1, y), table(into.Steps, bias)
	into.XHat, into.BiasHat = table(into.Steps, xHat), table(into.Steps, biasHat)
	into.Status, into.throughC = make([]control.Status, into.Steps*into.Agents), f.model.C != nil
}

// tooLongForPoles reports whether the inputs on their way would make the loop's eigenvalues take seconds.
func (f *fleetSetup) tooLongForPoles() bool {
	const mostInputs = 256
	return max(f.own.Whole, f.actual.Whole)*f.own.Inputs > mostInputs
}

// wholeLoop returns the policy round a block of the plant, with player 2 under the gain k2, or nil if that is too long.
func (f *fleetSetup) wholeLoop(b int, plant *block.Block, k2 *fastmat.Matrix) *mat.Dense {
	if f.tooLongForPoles() {
		return nil
	}
	model := observer.Model{C: f.model.C, Delay: f.actual.Delay()}
	model.Blocks[0] = observer.Block{A: plant.A.Dense(), B: plant.B[block.Player1].Dense()}
	model.Blocks[1] = model.Blocks[0]
	loop := f.law.Around(b, &model, 1)
	if inputs, _ := k2.Dims(); inputs > 0 {
		dense.AddAt(loop, 0, 0, 1, dense.Product(plant.B[block.Player2].Dense(), k2.Dense()))
	}
	// The last input is missing from the loop only if it has stopped acting, and the policy has forgotten it.
	last := f.own.States + f.actual.Whole*f.own.Inputs
	if f.law.Memory {
		last += f.own.Estimated()
	}
	if f.lastInput[b] != nil && last < loop.RawMatrix().Cols {
		dense.AddAt(loop, 0, last, 1, dense.Product(plant.B[block.Player2].Dense(), f.lastInput[b]))
	}
	return loop
}
