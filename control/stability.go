package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

var (
	// ErrUnstable matches the error of a policy that leaves its plant unstable.
	ErrUnstable = errors.New("the policy leaves its plant unstable")
	// ErrFreeModes matches the error of a policy that has [FreeModes].
	ErrFreeModes = errors.New("the policy leaves a free mode on the unit circle")
)

// FreeModes records the modes on the unit circle that no cost sees, such as a
// robot's place on the floor. The optimal gains leave them there, free to drift.
// Each block has a row for each direction of the state; the rows are orthonormal.
type FreeModes struct {
	Deviation *mat.Dense `key:"deviation" shape:"deviationModes,states"`
	Mean      *mat.Dense `key:"mean" shape:"meanModes,states"`
}

func (f FreeModes) validate() error {
	return cmp.Or(orthonormal("free_modes.deviation", f.Deviation), orthonormal("free_modes.mean", f.Mean))
}

func orthonormal(key string, directions *mat.Dense) error {
	rows, _ := dims(directions)
	if rows > 0 && !mat.EqualApprox(dense.Product(directions, directions.T()), dense.Identity(rows), dense.ModelError) {
		return fault.Key(key, "must have orthonormal rows; solve the game again")
	}
	return nil
}

// Allow lists the risks that a caller accepts in a policy. Neither implies the other.
type Allow struct {
	Unstable  bool // a pole on or outside the unit circle, other than a free mode's
	FreeModes bool
}

// Check reports why p should not run on a machine: it is malformed, it has a horizon, its u_ref is
// outside its limits, or it matches [ErrUnstable] or [ErrFreeModes] and that is not allowed.
// Stability is that of the plant under player 1's gains, filter and delay, with player 2 silent
// and no limit reached. A policy without a plant passes for stable.
func (p *Policy) Check(allow Allow) error {
	if err := p.Validate(); err != nil {
		return err
	}
	if p.Horizon > 0 {
		return fault.Finite("policy")
	}
	if err := p.CheckLimits(); err != nil {
		return err
	}
	if err := p.checkPrediction(); err != nil {
		return err
	}
	loops := p.judge()
	if err := p.instability(loops); err != nil && !allow.Unstable {
		return err
	}
	if allow.FreeModes {
		return nil
	}
	return p.drift(loops)
}

// CheckStable is [Policy.Check] with nothing allowed, for a policy that must have a plant.
// A discounted game's equilibrium can fail this, though its cost is finite.
func (p *Policy) CheckStable() error {
	if p.Plant == nil && p.Horizon == 0 {
		return errNoPlant
	}
	return p.Check(Allow{})
}

var errNoPlant = fault.Input("the policy has no plant, so its stability is unknown")

// SpectralRadii returns the largest pole magnitude of each block of the plant
// under player 1's gains, with player 2 silent and no limit reached.
func (p *Policy) SpectralRadii() (deviation, mean float64, err error) {
	if err := p.Validate(); err != nil {
		return 0, 0, err
	}
	if p.Plant == nil {
		return 0, 0, errNoPlant
	}
	whole := *p
	whole.FreeModes = FreeModes{}
	loops := whole.judge()
	return loops[0].Radius, loops[1].Radius, nil
}

// FreeStates names, counting from 0, a state with a large share in each free mode
// that a valid policy leaves on the unit circle, in either block.
func (p *Policy) FreeStates() []int {
	if p.FreeModes == (FreeModes{}) {
		return nil
	}
	loops := p.judge()
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(loops[0].FreeStates, loops[1].FreeStates))))
}

// Warnings lists what the maker of a valid policy should hear: errors that match
// [ErrUnstable], [ErrFreeModes] and [ErrNoRestPoint].
func (p *Policy) Warnings() []error {
	loops := p.judge()
	return slices.DeleteFunc([]error{p.instability(loops), p.drift(loops), p.CheckRest()}, func(err error) bool { return err == nil })
}

// judge takes the whole loop: the gains on the predicted state, and the filter's error.
func (p *Policy) judge() (loops [2]dense.Loop) {
	free := [2][][]float64{dense.Rows(p.FreeModes.Deviation), dense.Rows(p.FreeModes.Mean)}
	if p.Plant == nil {
		return [2]dense.Loop{{FreeStates: dense.LeadingStates(free[0])}, {FreeStates: dense.LeadingStates(free[1])}}
	}
	w := p.law()
	closed := [2]*mat.Dense{w.ClosedLoop(0), w.ClosedLoop(1)}
	for i := range loops {
		if i == 1 && p.FreeModes == (FreeModes{}) && p.Filter == nil && mat.Equal(closed[0], closed[1]) {
			return [2]dense.Loop{loops[0], loops[0]}
		}
		for j, direction := range free[i] {
			free[i][j] = slices.Concat(direction, make([]float64, w.Sizes().Fed()-len(direction)))
		}
		loops[i] = dense.Judge(closed[i], free[i])
		if p.Filter != nil {
			loops[i].Radius = max(loops[i].Radius, dense.Radius(w.ErrorLoop(i)))
		}
	}
	return loops
}

func (p *Policy) instability(loops [2]dense.Loop) error {
	for i, block := range []string{"the agents' deviations from their mean have", "the population's mean has"} {
		if !loops[i].Settles() {
			if p.Plain() {
				block = "the closed loop has"
			}
			return fmt.Errorf("%w: %s a pole of magnitude %.6g", ErrUnstable, block, loops[i].Radius)
		}
	}
	return nil
}

func (p *Policy) drift(loops [2]dense.Loop) error {
	deviation, mean := loops[0].FreeStates, loops[1].FreeStates
	var where error
	switch {
	case deviation == nil && mean == nil:
		return nil
	case slices.Equal(deviation, mean):
		where = fault.States(mean)
	case deviation == nil:
		where = fault.Errorf("%v of the population's mean", fault.States(mean))
	case mean == nil:
		where = fault.Errorf("%v of the agents' deviations from their mean", fault.States(deviation))
	default:
		where = fault.Errorf("%v of the agents' deviations, or %v of their mean", fault.States(deviation), fault.States(mean))
	}
	return p.reword(fmt.Errorf("%w: %w", ErrFreeModes, fault.Drift(where)))
}
