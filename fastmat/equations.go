package fastmat

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// DARE returns the stabilising solution of
//
//	AᵀX A − X − (AᵀX B + S)(R + BᵀX B)⁻¹(BᵀX A + Sᵀ) + Q = 0.
//
// A and Q are n×n, B and S are n×m, and R is m×m. S may be nil. Q and R must be
// symmetric to round-off, but may be singular or indefinite. An error matches
// [ErrInput] or [ErrNoSolution], and names the cause.
//
// A [FreeMode] is left where it is, on the unit circle. It may be a forgotten
// weight, so ask [FreeModes] before you run the gain on a machine.
func DARE(a, b, q, r, s *mat.Dense) (*mat.Dense, error) {
	j := riccatiJob(StackOf(a), StackOf(b), StackOf(q), StackOf(r), StackOf(s), "S")
	_, x, err := j.solveSingle(false)
	return x, err
}

// DLQR returns the gain of u = −Kx that minimises Σ xᵀQx + uᵀRu + 2xᵀNu for
// x′ = Ax + Bu among stabilising gains, and the cost matrix X. Its arguments
// are those of [DARE]. It also refuses a gain that is stationary but no minimiser.
func DLQR(a, b, q, r, n *mat.Dense) (k, x *mat.Dense, err error) {
	j := riccatiJob(StackOf(a), StackOf(b), StackOf(q), StackOf(r), StackOf(n), "N")
	return j.solveSingle(true)
}

// FreeModes returns the modes that [DARE] and [DLQR] leave on the unit circle, given the same arguments.
// It also finds a long chain of them, such as four integrators in mixed coordinates, that round-off lets those stabilise.
func FreeModes(a, b, q, r, s *mat.Dense) ([]FreeMode, error) {
	j := riccatiJob(StackOf(a), StackOf(b), StackOf(q), StackOf(r), StackOf(s), "S")
	if err := j.checkShapes(); err != nil {
		return nil, err
	}
	if err := j.validate(0); err != nil {
		return nil, err
	}
	w := borrow(j.n, j.m)
	defer w.release()
	w.load(&j, 0, true)
	e := w.equation(&j)
	if w.riccati.SeesEveryMode(e.a, e.q) {
		return nil, nil
	}
	near, _ := w.solvePlain(e)
	if near && w.riccati.quick() && w.riccati.heldByCost(w.x) {
		return nil, nil
	}
	found := w.riccati.solveWithFreeStates(w.x, w.k, e)
	if found.Directions == nil {
		found = w.riccati.findFree(w.x, w.k, e)
	}
	return freeModesOf(found, 0), nil
}

// DLyap returns the solution of A X Aᵀ − X + Q = 0 for a stable A and any square Q.
// An error matches [ErrInput] or [ErrNoSolution], and names the cause.
func DLyap(a, q *mat.Dense) (*mat.Dense, error) {
	j := lyapunovJob(StackOf(a), StackOf(q))
	_, x, err := j.solveSingle(false)
	return x, err
}

// DAREStack solves [DARE] for each problem of a stack, into x, which holds n×n
// values a problem. Zero workers means all cores; the results do not depend on
// their number. If only some problems fail, the error is a [*StackError].
func DAREStack(ctx context.Context, x []float64, a, b, q, r, s Stack, workers int) error {
	_, err := RiccatiStack(ctx, nil, x, a, b, q, r, s, workers)
	return err
}

// DLQRStack solves [DLQR] for each problem, as [DAREStack] does. k holds m×n values a problem.
func DLQRStack(ctx context.Context, k, x []float64, a, b, q, r, n Stack, workers int) error {
	if k == nil {
		k = []float64{}
	}
	_, err := RiccatiStack(ctx, k, x, a, b, q, r, n, workers)
	return err
}

// RiccatiStack is [DAREStack] if k is nil, and otherwise [DLQRStack]. It also
// returns the free modes of the problems that it solved, in their order.
func RiccatiStack(ctx context.Context, k, x []float64, a, b, q, r, s Stack, workers int) ([]FreeMode, error) {
	crossName := "S"
	if k != nil {
		crossName = "N"
	}
	j := riccatiJob(a, b, q, r, s, crossName)
	return j.solveStack(ctx, k, x, workers)
}

// DLyapStack solves [DLyap] for each problem, as [DAREStack] does.
func DLyapStack(ctx context.Context, x []float64, a, q Stack, workers int) error {
	j := lyapunovJob(a, q)
	_, err := j.solveStack(ctx, nil, x, workers)
	return err
}

func riccatiJob(a, b, q, r, s Stack, crossName string) job {
	return job{
		arguments: [5]argument{{Stack: a, name: "A"}, {Stack: b, name: "B"}, {q, "Q", true, true}, {r, "R", true, true}, {Stack: s, name: crossName}},
		n:         a.Rows, m: b.Cols,
	}
}

func lyapunovJob(a, q Stack) job {
	return job{arguments: [5]argument{0: {Stack: a, name: "A"}, 2: {Stack: q, name: "Q", symmetric: true}}, n: a.Rows}
}

// checkShapes refuses arguments that do not fit together, and counts the problems.
func (j *job) checkShapes() (err error) {
	n, m := j.n, j.m
	if err := check.Size("A", n, "states"); err != nil {
		return err
	}
	if err := check.Size("B", m, "inputs"); err != nil {
		return err
	}
	for i, want := range [5][2]int{{n, n}, {n, m}, {n, n}, {m, m}, {n, m}} {
		a := &j.arguments[i]
		switch {
		case a.name == "" || i == 4 && a.absent():
		case a.Rows <= 0 || a.Cols <= 0:
			return fault.Input("%s is empty", a.name)
		case a.Rows == want[0] && a.Cols == want[1]:
		case i == 0:
			return fault.Input("A must be square, but is %d×%d", a.Rows, a.Cols)
		case i == 1:
			return fault.Input("B has %d rows, but A has %d", a.Rows, n)
		case i == 2:
			return fault.Input("Q is %d×%d, but A is %d×%[3]d", a.Rows, a.Cols, n)
		default:
			return fault.Input("%s is %d×%d, but B is %d×%d, so it must be %d×%d", a.name, a.Rows, a.Cols, n, m, want[0], want[1])
		}
	}
	j.count, err = problemCount(j.arguments[:])
	return err
}

func (j *job) solveSingle(withGain bool) (k, x *mat.Dense, err error) {
	if err := j.checkShapes(); err != nil {
		return nil, nil, err
	}
	j.x = make([]float64, j.n*j.n)
	if withGain {
		j.k = make([]float64, j.m*j.n)
		k = mat.NewDense(j.m, j.n, j.k)
	}
	if failures := j.solveRange(0, 1).failures; failures != nil {
		return nil, nil, failures[0].Err
	}
	return k, mat.NewDense(j.n, j.n, j.x), nil
}

func (j *job) solveStack(ctx context.Context, k, x []float64, workers int) ([]FreeMode, error) {
	if err := j.checkShapes(); err != nil {
		return nil, err
	}
	if len(x) != j.count*j.n*j.n || k != nil && len(k) != j.count*j.m*j.n {
		return nil, fault.Input("the results have the wrong length for %d problems with %d states", j.count, j.n)
	}
	j.x, j.k = x, k
	return j.run(ctx, workers)
}
