package fastmat

import (
	"sync"

	"github.com/mflq/mflq/internal/fault"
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
	pool      *sync.Pool
}

type workspaceKey struct{ n, m, problems int32 }

var (
	poolsLock sync.RWMutex
	pools     = map[workspaceKey]*sync.Pool{}
)

func borrow(n, m, problems int) *workspace {
	key := workspaceKey{int32(n), int32(m), int32(problems)}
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
	w := &workspace{pool: pool}
	a := &w.arguments
	allocate(problems, shape{&a[0], n, n}, shape{&a[1], n, m}, shape{&a[2], n, n}, shape{&a[3], m, m}, shape{&a[4], n, m},
		shape{&w.x, n, n}, shape{&w.k, m, n})
	if m == 0 {
		w.lyapunov = newCheckedLyapunov(n, problems)
	} else {
		w.riccati, w.curvature, w.cholesky = newRiccati(n, m, problems), New(m, m), NewCholesky(m)
	}
	return w
}

func (w *workspace) release() { w.pool.Put(w) }

// load reads the problems from first on. Unless fresh, it keeps the matrices that all problems share.
func (w *workspace) load(j *job, first int, fresh bool) bool {
	for i := range j.arguments {
		if a := &j.arguments[i]; !a.absent() && (fresh || !a.shared()) && !a.load(w.arguments[i], first) {
			return false
		}
	}
	return true
}

func (w *workspace) equation(j *job) equation {
	e := equation{w.arguments[0], w.arguments[1], w.arguments[2], w.arguments[3], w.arguments[4]}
	if j.arguments[4].absent() {
		e.s = nil
	}
	return e
}

var errNotMinimiser = fault.NoSolution("the cost has no single minimum: R + B'XB is not positive definite at the stabilising solution, so its gain is stationary but no strict minimiser; check the signs of Q, R and N, and give each input a weight")

// solveOne solves a problem with all the means there are.
func (w *workspace) solveOne(j *job, index int) (free []FreeMode, err error) {
	e := w.equation(j)
	symmetric := w.load(j, index, true)
	// An entry that is not finite spoils the residual, so only a failure needs validating.
	if near := symmetric && w.solvePlain(e); !near || w.inaccurate() != 0 {
		if err := j.validate(index); err != nil {
			return nil, err
		}
		if w.riccati == nil {
			err = w.lyapunov.solveCarefully(w.x, e.a, e.q, symmetric)
		} else {
			free, err = w.solveHardRiccati(e, index, near)
		}
		if err != nil {
			return nil, err
		}
	}
	if j.k != nil && !w.minimises(w.riccati, 0) {
		return nil, errNotMinimiser
	}
	w.store(j, index)
	return free, nil
}

// solveHardRiccati takes over from plain doubling, whose answer may have been near.
func (w *workspace) solveHardRiccati(e equation, index int, near bool) ([]FreeMode, error) {
	if !near && !w.riccati.seesEveryMode(e) {
		if found := w.riccati.findFree(w.x, w.k, e); found.Directions != nil {
			return freeModesOf(found, index), w.riccati.solve(w.x, w.k, e.without(found.Directions))
		}
	}
	return nil, w.riccati.refine(w.x, w.k, e, near)
}

// solveByLane solves the loaded problems by plain doubling, and returns those for which that was not enough.
func (w *workspace) solveByLane(j *job, first int, single *workspace) (open problemSet) {
	if !w.solvePlain(w.equation(j)) {
		return allProblems
	}
	open = w.inaccurate()
	for problem := 0; j.k != nil && problem < w.x.problems; problem++ {
		if !single.minimises(w.riccati, problem) {
			open |= 1 << problem
		}
	}
	w.store(j, first)
	return open
}

func (w *workspace) solvePlain(e equation) bool {
	if w.riccati == nil {
		return w.lyapunov.solvePlain(w.x, e.a, e.q)
	}
	return w.riccati.solvePlain(w.x, w.k, e)
}

func (w *workspace) inaccurate() problemSet {
	if w.riccati == nil {
		return w.lyapunov.inaccurate(w.x)
	}
	return w.riccati.inaccurate(w.x)
}

// minimises reports whether R + BᵀX B > 0 for one of the problems that r last solved.
func (w *workspace) minimises(r *Riccati, problem int) bool {
	w.curvature.copyProblem(r.curvature, problem)
	for i := range w.curvature.rows {
		// Without a margin, round-off would decide for a singular matrix.
		w.curvature.Row(i)[i] *= 1 - 1e-14
	}
	return w.cholesky.Factor(w.curvature)
}

func (w *workspace) store(j *job, first int) {
	w.x.storeProblems(j.x[first*j.n*j.n:])
	if j.k != nil {
		w.k.storeProblems(j.k[first*j.m*j.n:])
	}
}
