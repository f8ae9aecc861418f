package fastmat

import (
	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A laneSet has a bit for each lane.
type laneSet uint8

func (s laneSet) has(lane int) bool { return s>>lane&1 == 1 }

// A laneSolver runs plain doubling on an equation in each lane: Riccati, or Lyapunov when there are no inputs.
type laneSolver struct {
	// arguments are in a job's order: A, B, Q, R and S.
	arguments       [5]Bundle
	x, k, curvature Bundle
	riccati         kernel.RiccatiLanesFunc
	lyapunov        kernel.LyapunovLanesFunc
	// regulator is for equations that are each a fast regulator, and takes the place of riccati while fast is set.
	regulator kernel.RegulatorLanesFunc
	fast      bool
	scratch   []float64
}

func newLaneSolver(n, m int) *laneSolver {
	s := &laneSolver{
		arguments: [5]Bundle{NewBundle(n, n), NewBundle(n, m), NewBundle(n, n), NewBundle(m, m), NewBundle(n, m)},
		x:         NewBundle(n, n), k: NewBundle(m, n), curvature: NewBundle(m, m),
	}
	var words int
	if m == 0 {
		s.lyapunov, words = kernel.LyapunovLanes.For(n)
	} else {
		s.riccati, words = kernel.RiccatiLanes.For(n, m)
	}
	var more int
	s.regulator, more = kernel.RegulatorLanes.For(n, m)
	s.scratch = simd.Floats(max(words, more))
	return s
}

// hasLaneKernel reports whether a laneSolver can solve some equations of a size.
func hasLaneKernel(n, m int) bool {
	riccati, _ := kernel.RiccatiLanes.For(n, m)
	lyapunov, _ := kernel.LyapunovLanes.For(n)
	regulator, _ := kernel.RegulatorLanes.For(n, m)
	return riccati != nil || regulator != nil || m == 0 && lyapunov != nil
}

// ready reports whether solve has a kernel.
func (s *laneSolver) ready() bool { return s.fast || s.riccati != nil || s.lyapunov != nil }

// solve returns the lanes for which its kernel was not enough.
func (s *laneSolver) solve() (open laneSet) {
	a, b, q, r, cross := s.arguments[0].data, s.arguments[1].data, s.arguments[2].data, s.arguments[3].data, s.arguments[4].data
	riccati := s.riccati
	if s.fast {
		riccati = s.regulator
	}
	for i := 0; i < BundleSize; i += s.x.set.Len() {
		if riccati == nil {
			open |= laneSet(s.lyapunov(&a[i], &q[i], &s.x.data[i], &s.scratch[0])) << i
		} else {
			open |= laneSet(riccati(&a[i], &b[i], &q[i], &r[i], &cross[i], &s.x.data[i], &s.k.data[i], &s.curvature.data[i], &s.scratch[0])) << i
		}
	}
	return open
}

// A RiccatiBundle solves a small equation of [Riccati] in each lane.
// It takes those that plain doubling can solve, and leaves the rest to a [Riccati].
type RiccatiBundle struct {
	// A, B, Q, R and the cross term S take the equations, and start out zero. X and K then hold the solutions and their gains.
	A, B, Q, R, S, X, K Bundle
	lanes               *laneSolver
	// single takes the lanes in turn, at the sizes where that is as fast.
	single *workspace
}

// NewRiccatiBundle returns a solver for n states and m inputs, each at least 1.
func NewRiccatiBundle(n, m int) *RiccatiBundle {
	s := newLaneSolver(n, m)
	r := &RiccatiBundle{A: s.arguments[0], B: s.arguments[1], Q: s.arguments[2], R: s.arguments[3], S: s.arguments[4], X: s.x, K: s.k, lanes: s}
	if s.riccati == nil {
		r.single = newWorkspace(n, m)
	}
	return r
}

// Simultaneous reports whether the lanes are solved at once. At other sizes, and without vector
// kernels, they take turns, and a [Riccati] is quicker by the copies that it saves.
func (r *RiccatiBundle) Simultaneous() bool { return r.single == nil }

// Solve reports which lanes passed the checks of [Riccati.Solve]. An equation that fails does not fail the others.
func (r *RiccatiBundle) Solve() (solved [BundleSize]bool) {
	if r.Simultaneous() {
		open := r.lanes.solve()
		for lane := range solved {
			solved[lane] = !open.has(lane)
		}
		return solved
	}
	w, a := r.single, &r.single.arguments
	for lane := range solved {
		for i, given := range r.lanes.arguments {
			given.Lane(a[i], lane)
		}
		e := equation{a[0], a[1], a[2], a[3], a[4]}
		if e.s.MaxAbs() == 0 {
			e.s = nil
		}
		near, accurate := w.solvePlain(e)
		solved[lane] = near && accurate
		r.X.SetLane(lane, w.x)
		r.K.SetLane(lane, w.k)
	}
	return solved
}
