package fastmat

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/parallel"
	"github.com/mflq/mflq/internal/simd"
)

// A Stack is matrices of one shape, end to end, each row by row. A stack of
// one matrix serves every problem of a call. The zero Stack is an absent matrix.
type Stack struct {
	Rows, Cols int
	Data       []float64
}

// StackOf returns a stack of the one matrix m, sharing its memory where it can. m may be nil.
func StackOf(m *mat.Dense) Stack {
	if m == nil {
		return Stack{}
	}
	raw := m.RawMatrix()
	if raw.Stride != raw.Cols {
		raw = mat.DenseCopyOf(m).RawMatrix()
	}
	return Stack{raw.Rows, raw.Cols, raw.Data[:raw.Rows*raw.Cols]}
}

func (s Stack) absent() bool { return s.Rows == 0 && s.Cols == 0 && len(s.Data) == 0 }

func (s Stack) shared() bool { return len(s.Data) == s.Rows*s.Cols }

// at returns the matrix of a problem.
func (s Stack) at(index int) []float64 {
	if s.shared() {
		return s.Data
	}
	return s.Data[index*s.Rows*s.Cols:][:s.Rows*s.Cols]
}

// An argument is a stack with what is needed to check it.
type argument struct {
	Stack
	name string
	// symmetric says that round-off in its symmetry is removed, and weight that more is an error.
	symmetric, weight bool
}

// validate says what is wrong with one problem's matrix.
func (a *argument) validate(index int) error {
	if a.absent() {
		return nil
	}
	m := mat.NewDense(a.Rows, a.Cols, a.at(index))
	if err := check.Finite(a.name, m); err != nil || !a.weight {
		return err
	}
	return check.Symmetric(a.name, m)
}

// exactlySymmetric is the quick test that spares most weights from validate.
func (a *argument) exactlySymmetric(index int) bool {
	data, n := a.at(index), a.Rows
	for i := 1; i < n; i++ {
		for j, v := range data[i*n:][:i] {
			if v != data[j*n+i] {
				return false
			}
		}
	}
	return true
}

func (a *argument) nearlySymmetric(index int) bool {
	if a.weight {
		return a.validate(index) == nil
	}
	_, _, found := check.Asymmetry(mat.NewDense(a.Rows, a.Cols, a.at(index)), 0)
	return !found
}

// load fills m with a problem's matrix, and reports whether that is symmetric where the
// plain solvers need it. An entry that is not finite is left to fail the solve.
func (a *argument) load(m *Matrix, index int) (symmetric bool) {
	m.loadRows(a.at(index), a.Cols)
	if !a.symmetric || a.exactlySymmetric(index) {
		return true
	}
	symmetric = a.nearlySymmetric(index)
	if symmetric {
		m.Symmetrize()
	}
	return symmetric
}

// loadLanes is load for the problems from first on. It returns those that are not symmetric.
func (a *argument) loadLanes(b Bundle, first int) (asymmetric laneSet) {
	b.Gather(a.Data[first*a.Rows*a.Cols:], BundleSize)
	for lane := 0; a.symmetric && lane < BundleSize; lane++ {
		switch {
		case a.exactlySymmetric(first + lane):
		case a.nearlySymmetric(first + lane):
			b.symmetrize(lane)
		default:
			asymmetric |= 1 << lane
		}
	}
	return asymmetric
}

// problemCount checks that the stacks agree in length, and returns it.
func problemCount(arguments []argument) (int, error) {
	count, setBy := 1, ""
	for _, a := range arguments {
		if a.absent() || a.shared() {
			continue
		}
		size := a.Rows * a.Cols
		if len(a.Data)%size != 0 {
			return 0, fault.Input("%s has %d values, which do not make whole %d×%d matrices", a.name, len(a.Data), a.Rows, a.Cols)
		}
		if setBy != "" && len(a.Data)/size != count {
			return 0, fault.Input("%s stacks %d matrices, but %s stacks %d", a.name, len(a.Data)/size, setBy, count)
		}
		count, setBy = len(a.Data)/size, a.name
	}
	return count, nil
}

// A Failure is the error of one problem in a stack.
type Failure struct {
	Index int
	Err   error
}

// StackError lists, in order, the problems of a stack that failed. Their
// results are NaN; the others' are good.
type StackError struct {
	Failures []Failure
	// Count is the number of problems in the stack.
	Count int
}

func (e *StackError) Error() string {
	first := e.Failures[0]
	if e.Count == 1 {
		return first.Err.Error()
	}
	return fmt.Sprintf("%d of %d problems failed; at index %d: %v", len(e.Failures), e.Count, first.Index, first.Err)
}

// Unwrap returns the first failure's error.
func (e *StackError) Unwrap() error { return e.Failures[0].Err }

// A job is one call on a stack.
type job struct {
	// arguments has A first, and B second if the equation has one.
	arguments [5]argument
	// x and k receive the solutions and gains; k is nil unless the gain must be a minimiser.
	x, k  []float64
	n, m  int
	count int
}

// validate says what is wrong with one problem's data.
func (j *job) validate(index int) error {
	for _, a := range j.arguments {
		if err := a.validate(index); err != nil {
			return err
		}
	}
	return nil
}

// findings is what some problems of a stack gave, besides their solutions.
type findings struct {
	failures []Failure
	free     []FreeMode
	// alone counts the problems that were not solved in a lane.
	alone int
}

// run solves every problem, on up to workers goroutines.
func (j *job) run(ctx context.Context, workers int) ([]FreeMode, error) {
	// A chunk is some 100 µs of work, or one problem. It does not depend on the
	// workers, so neither do the results.
	size := j.n + j.m
	chunk := max(1, 100_000/(200+size*size*size))
	if j.count >= BundleSize && hasLaneKernel(j.n, j.m) {
		chunk = simd.Parts(chunk, simd.WideLen) * simd.WideLen
	}
	var found findings
	if j.count <= chunk {
		found = j.solveRange(0, j.count)
	} else {
		found = j.share(ctx, chunk, workers)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	if found.failures == nil {
		return found.free, nil
	}
	return found.free, &StackError{found.failures, j.count}
}

// share hands out chunks. Its receiver is a copy, so that a call on one problem keeps its job off the heap.
func (j job) share(ctx context.Context, chunk, workers int) (all findings) {
	var lock sync.Mutex
	parallel.Spread(workers, simd.Parts(j.count, chunk), 1, func(next func() (int, bool)) {
		for i, ok := next(); ok && ctx.Err() == nil; i, ok = next() {
			found := j.solveRange(i*chunk, min((i+1)*chunk, j.count))
			if found.failures != nil || found.free != nil {
				lock.Lock()
				all.failures, all.free = append(all.failures, found.failures...), append(all.free, found.free...)
				lock.Unlock()
			}
		}
	})
	slices.SortFunc(all.failures, func(a, b Failure) int { return cmp.Compare(a.Index, b.Index) })
	slices.SortStableFunc(all.free, func(a, b FreeMode) int { return cmp.Compare(a.Problem, b.Problem) })
	return all
}

// solveRange takes a problem a lane where it can, and solves alone each that this leaves open.
func (j *job) solveRange(from, to int) (found findings) {
	if from == to {
		return found
	}
	w := borrow(j.n, j.m)
	defer w.release()
	// The shared matrices are loaded with the first problem, and again only after one that was not symmetric.
	symmetric := w.load(j, from, true)
	loaded := from
	alone := func(index int) {
		if index != loaded {
			symmetric, loaded = w.load(j, index, !symmetric), index
		}
		free, err := w.solveLoaded(j, index, symmetric)
		found.free, found.alone = append(found.free, free...), found.alone+1
		if err != nil {
			found.failures = append(found.failures, Failure{index, err})
			j.fillWithNaN(index)
		}
	}
	if to-from >= BundleSize && hasLaneKernel(j.n, j.m) && j.sharesSymmetric() {
		w.prepareLanes(j)
		for fresh := true; from+BundleSize <= to && w.lanes.ready(); from, fresh = from+BundleSize, false {
			for open := w.solveBundle(j, from, fresh); open != 0; open &= open - 1 {
				alone(from + bits.TrailingZeros8(uint8(open)))
			}
		}
	}
	for ; from < to; from++ {
		alone(from)
	}
	return found
}

// sharesSymmetric reports whether the matrices that all problems share are symmetric where the plain solvers need that.
func (j *job) sharesSymmetric() bool {
	return !slices.ContainsFunc(j.arguments[:], func(a argument) bool {
		return a.symmetric && a.shared() && !a.exactlySymmetric(0) && !a.nearlySymmetric(0)
	})
}

func (j *job) fillWithNaN(index int) {
	for _, result := range [][]float64{j.x, j.k} {
		size := len(result) / j.count
		for i := range size {
			result[index*size+i] = math.NaN()
		}
	}
}
