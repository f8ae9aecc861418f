package fastmat

import (
	"math/bits"
	"sync"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/simd"
)

// A workspace solves users' equations of one size: Riccati, or Lyapunov when there are no inputs.
type workspace struct {
	// arguments are in the job's order: A, B, Q, R and S.
	arguments [5]*Matrix
	x, k      *Matrix
	riccati   *Riccati
	curvature *Matrix
	cholesky  *Cholesky
	lyapunov  *checkedLyapunov
	// lanes is made when a stack first needs it.
	lanes *laneSolver
	// segments is made likewise, for a long backup.
	segments *segmentedBackup
	pool     *sync.Pool
}

type workspaceKey struct{ n, m, set int32 }

var (
	poolsLock sync.RWMutex
	pools     = map[workspaceKey]*sync.Pool{}
)

func borrow(n, m int) *workspace {
	key := workspaceKey{int32(n), int32(m), int32(simd.Active)}
	poolsLock.RLock()
	pool := pools[key]
	poolsLock.RUnlock()
	if pool == nil {
		pool = new(sync.Pool)
		poolsLock.Lock()
		pools[key] = pool
		poolsLock.Unlock()
	}
	if w, ok := pool.Get().(*workspace); ok {
		return w
	}
	w := newWorkspace(n, m)
	w.pool = pool
	return w
}

func newWorkspace(n, m int) *workspace {
	w := &workspace{}
	a := &w.arguments
	allocate(shape{&a[0], n, n}, shape{&a[1], n, m}, shape{&a[2], n, n}, shape{&a[3], m, m}, shape{&a[4], n, m},
		shape{&w.x, n, n}, shape{&w.k, m, n})
	if m == 0 {
		w.lyapunov = newCheckedLyapunov(n)
	} else {
		w.riccati, w.curvature, w.cholesky = NewRiccati(n, m), New(m, m), NewCholesky(m)
	}
	return w
}

func (w *workspace) release() { w.pool.Put(w) }

// load reads a problem, and reports whether it is symmetric where the plain solvers
// need that. Unless fresh, it keeps the matrices that all problems share.
func (w *workspace) load(j *job, index int, fresh bool) (symmetric bool) {
	symmetric = true
	for i := range j.arguments {
		if a := &j.arguments[i]; !a.absent() && (fresh || !a.shared()) {
			symmetric = a.load(w.arguments[i], index) && symmetric
		}
	}
	return symmetric
}

func (w *workspace) equation(j *job) equation {
	e := equation{w.arguments[0], w.arguments[1], w.arguments[2], w.arguments[3], w.arguments[4]}
	if j.arguments[4].absent() {
		e.s = nil
	}
	return e
}

var errNotMinimiser = fault.NoSolution("the cost has no single minimum: R + B'XB is not positive definite at the stabilising solution, so its gain is stationary but no strict minimiser; check the signs of Q, R and N, and give each input a weight")

// solveLoaded solves a problem by plain doubling, or else by the slower methods.
func (w *workspace) solveLoaded(j *job, index int, symmetric bool) (free []FreeMode, err error) {
	e := w.equation(j)
	var near, accurate bool
	if symmetric {
		near, accurate = w.solvePlain(e)
	}
	// An entry that is not finite spoils the residual, so only a failure needs validating.
	if !near || !accurate {
		if err := j.validate(index); err != nil {
			return nil, err
		}
		if w.riccati == nil {
			err = w.lyapunov.solveRefined(w.x, e.a, e.q, symmetric)
		} else {
			free, err = w.solveHardRiccati(e, index, near)
		}
		if err != nil {
			return nil, err
		}
	}
	if j.k != nil {
		w.curvature.Copy(w.riccati.curvature)
		if !w.minimises() {
			return nil, errNotMinimiser
		}
		w.k.Store(j.k[index*j.m*j.n:])
	}
	w.x.Store(j.x[index*j.n*j.n:])
	return free, nil
}

// solveHardRiccati takes over from plain doubling, whose answer may have been near.
func (w *workspace) solveHardRiccati(e equation, index int, near bool) ([]FreeMode, error) {
	r := w.riccati
	if !near {
		found := r.solveWithFreeStates(w.x, w.k, e)
		if found.Directions != nil {
			return freeModesOf(found, index), nil
		}
	}
	if near && r.quick() || r.SeesEveryMode(e.a, e.q) {
		return nil, r.refine(w.x, w.k, e, near)
	}
	found := r.findFree(w.x, w.k, e)
	if found.Directions != nil {
		e = e.without(found.Directions)
	}
	return freeModesOf(found, index), r.solve(w.x, w.k, e)
}

// prepareLanes picks the lanes' kernel by the problem that is loaded.
func (w *workspace) prepareLanes(j *job) {
	if w.lanes == nil {
		w.lanes = newLaneSolver(j.n, j.m)
	}
	e := w.equation(j)
	w.lanes.fast = w.lanes.regulator != nil && j.arguments[2].shared() && e.isFastRegulator()
}

// solveBundle solves a problem in each lane, from first on, and returns those that it leaves open.
// Unless fresh, it keeps the matrices that all problems share.
func (w *workspace) solveBundle(j *job, first int, fresh bool) (open laneSet) {
	s := w.lanes
	for i := range j.arguments {
		switch a := &j.arguments[i]; {
		case !a.absent() && !a.shared():
			open |= a.loadLanes(s.arguments[i], first)
		case fresh && a.absent():
			s.arguments[i].Zero()
		case fresh:
			s.arguments[i].repeat(w.arguments[i])
		}
	}
	failed := s.solve()
	// Up to a quarter of the lanes are solved sooner alone than by a second kernel.
	if s.fast && bits.OnesCount8(uint8(failed)) > BundleSize/4 {
		s.fast = false
		if s.ready() {
			failed = s.solve()
		}
	}
	open |= failed
	s.x.Scatter(j.x[first*j.n*j.n:], BundleSize)
	if j.k == nil {
		return open
	}
	s.k.Scatter(j.k[first*j.m*j.n:], BundleSize)
	for lane := range BundleSize {
		s.curvature.Lane(w.curvature, lane)
		if !w.minimises() {
			open |= 1 << lane
		}
	}
	return open
}

func (w *workspace) solvePlain(e equation) (near, accurate bool) {
	if w.riccati == nil {
		accurate = w.lyapunov.solvePlain(w.x, e.a, e.q)
		return accurate, accurate
	}
	return w.riccati.solvePlain(w.x, w.k, e)
}

// minimises reports whether w.curvature, a copy of R + BᵀX B, is positive definite.
func (w *workspace) minimises() bool {
	for i := range w.curvature.rows {
		// Without a margin, round-off would decide for a singular matrix.
		w.curvature.Row(i)[i] *= 1 - 1e-14
	}
	return w.cholesky.Factor(w.curvature)
}
