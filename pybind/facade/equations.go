package facade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/pybind/internal/bridge"
)

func init() {
	bridge.Direct = map[string]func(bridge.Args) any{
		"game": newGame, "dare": dare, "dlqr": dlqr, "dlyap": dlyap,
		"set_reference": setReference, "reset": resetFleet, "sent": sent,
	}
}

// An equation is the matrices of a Riccati equation, or of a Lyapunov equation,
// which has only a and q. Each may be a stack, and is Python's memory.
type equation struct {
	a, b, q, r, s fastmat.Stack
}

func lyapunovOf(args bridge.Args) (e equation) {
	e.a = matrices(args.Get("A"))
	bridge.Must(0, check.Size("A", max(e.a.Rows, e.a.Cols), "states"))
	e.q = weights(args.Get("Q"), e.a.Rows)
	return e
}

func riccatiOf(args bridge.Args, cross string) equation {
	e := lyapunovOf(args)
	e.b = columns(args.Get("B"), e.a.Rows)
	bridge.Must(0, check.Size("B", e.b.Cols, "inputs"))
	e.r = weights(args.Get("R"), e.b.Cols)
	if s := args.Get(cross); s.Given() {
		e.s = columns(s, e.a.Rows)
	}
	return e
}

// matrices reads a matrix or a stack of them. A number or flat array is a row.
func matrices(v *bridge.Value) fastmat.Stack {
	shape, entries := v.Array()
	s := fastmat.Stack{Rows: 1, Cols: len(entries), Data: entries}
	if len(shape) >= 2 {
		s.Rows, s.Cols = shape[len(shape)-2], shape[len(shape)-1]
	}
	if s.Rows == 0 || s.Cols == 0 {
		v.Refuse("is empty")
	}
	return s
}

// columns is matrices, but a flat array with an entry for each state is a column.
func columns(v *bridge.Value, states int) fastmat.Stack {
	s := matrices(v)
	if v.Rank() == 1 && s.Cols == states {
		s.Rows, s.Cols = states, 1
	}
	return s
}

// weights is matrices, but a number or flat array is a diagonal.
func weights(v *bridge.Value, size int) fastmat.Stack {
	s := matrices(v)
	if v.Rank() >= 2 || v.Rank() == 1 && s.Cols != size {
		return s
	}
	square := fastmat.Stack{Rows: size, Cols: size, Data: make([]float64, size*size)}
	for i := range size {
		square.Data[i*size+i] = s.Data[i%s.Cols]
	}
	return square
}

func (e equation) brief() bool { return bridge.Brief(e.a.Rows, e.b.Cols) }

// each returns the equation with every matrix changed.
func (e equation) each(change func(s fastmat.Stack) []float64) equation {
	for _, s := range [...]*fastmat.Stack{&e.a, &e.b, &e.q, &e.r, &e.s} {
		s.Data = change(*s)
	}
	return e
}

// owned returns a copy that may outlast the call.
func (e equation) owned() equation {
	return e.each(func(s fastmat.Stack) []float64 { return slices.Clone(s.Data) })
}

func (e equation) solveInto(ctx context.Context, x []float64, workers int) ([]fastmat.FreeMode, error) {
	if e.b.Cols == 0 {
		return nil, fastmat.DLyapStack(ctx, x, e.a, e.q, workers)
	}
	return fastmat.RiccatiStack(ctx, nil, x, e.a, e.b, e.q, e.r, e.s, workers)
}

// freeWarnings words the free modes of the first problem that has any, for mflq._warnings.
func freeWarnings(free []fastmat.FreeMode, count int) []any {
	if free == nil {
		return nil
	}
	var states []int
	problems := map[int]bool{}
	for _, mode := range free {
		problems[mode.Problem] = true
		if mode.Problem == free[0].Problem {
			states = append(states, mode.State)
		}
	}
	slices.Sort(states)
	message := "the optimal gain leaves a free mode on the unit circle: " + fault.FromZero(fault.Drift(fault.States(states)))
	if count > 1 {
		message = fmt.Sprintf("problem %d: %s (%d of %d have free modes)", free[0].Problem, message, len(problems), count)
	}
	return []any{[]any{"FreeModeWarning", message}}
}

func zeros(rows, cols int) bridge.Array {
	return bridge.Array{Shape: []int{rows, cols}, Data: make([]float64, rows*cols)}
}

func (e equation) solution() any {
	n := e.a.Rows
	if e.brief() {
		return bridge.Unfilled{Rows: n, Cols: n, Fill: e.fill}
	}
	owned, x := e.owned(), zeros(n, n)
	return bridge.Aside(false, func() (any, error) {
		warnings, err := owned.fill(x.Data)
		if warnings != nil {
			return []any{x, warnings}, err
		}
		return x, err
	})
}

func (e equation) fill(x []float64) (warnings []any, err error) {
	defer bridge.Recover(&err)
	free, err := e.solveInto(context.Background(), x, 1)
	return freeWarnings(free, 1), err
}

// regulator returns K, X, A − BK and the warnings.
func (e equation) regulator() (any, error) {
	n, m := e.a.Rows, e.b.Cols
	k, x := zeros(m, n), zeros(n, n)
	free, err := fastmat.RiccatiStack(context.Background(), k.Data, x.Data, e.a, e.b, e.q, e.r, e.s, 1)
	if err != nil {
		return nil, err
	}
	loop := mat.NewDense(n, n, nil)
	loop.Mul(mat.NewDense(n, m, e.b.Data), mat.NewDense(m, n, k.Data))
	loop.Sub(mat.NewDense(n, n, e.a.Data), loop)
	return []any{k, x, loop, freeWarnings(free, 1)}, nil
}

// stacked returns an argument that is a stack, if any is.
func stacked(args bridge.Args) *bridge.Value {
	for i := range args {
		if args[i].Rank() > 2 {
			return &args[i]
		}
	}
	return nil
}

// dare and dlyap return None for a stack, which Python broadcasts and passes to DareStack or DlyapStack.
func dare(args bridge.Args) any {
	if stacked(args) != nil {
		return nil
	}
	return riccatiOf(args, "S").solution()
}

func dlyap(args bridge.Args) any {
	if stacked(args) != nil {
		return nil
	}
	return lyapunovOf(args).solution()
}

func dlqr(args bridge.Args) any {
	if v := stacked(args); v != nil {
		v.Refuse("must be a matrix; dare takes stacks, but dlqr does not")
	}
	e := riccatiOf(args, "N")
	if !e.brief() {
		e = e.owned()
	}
	return bridge.Aside(e.brief(), e.regulator)
}

// DareStack solves a stack of Riccati equations.
func DareStack(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) { return riccatiOf(a, "S").solveStack(a) })
}

// DlyapStack solves a stack of Lyapunov equations.
func DlyapStack(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) { return lyapunovOf(a).solveStack(a) })
}

// solveStack solves into the argument X, and returns the failures and warnings. The caller has released the GIL.
func (e equation) solveStack(args bridge.Args) (any, error) {
	shape, out := args.Get("X").Array()
	count, size, workers := shape[0], shape[1]*shape[2], args.Get("workers").Count()
	x := out
	if !e.brief() {
		e, x = e.owned(), make([]float64, len(out))
	}
	outcome, err := bridge.Run(e.brief(), args.Get("progress").Callable(), func(c *bridge.Call) (any, error) {
		var failures []fastmat.Failure
		var free []fastmat.FreeMode
		err := c.InParts(count, e.a.Rows+e.b.Cols, func(from, to int) error {
			modes, err := e.part(from, to).solveInto(c, x[from*size:to*size], workers)
			for _, mode := range modes {
				mode.Problem += from
				free = append(free, mode)
			}
			failed, ok := errors.AsType[*fastmat.StackError](err)
			if !ok {
				return err
			}
			for _, f := range failed.Failures {
				failures = append(failures, fastmat.Failure{Index: from + f.Index, Err: f.Err})
			}
			return nil
		})
		return []any{failures, freeWarnings(free, count)}, err
	})
	if err == nil && !e.brief() {
		copy(out, x)
	}
	return outcome, err
}

// part returns some consecutive problems of a stack.
func (e equation) part(from, to int) equation {
	return e.each(func(s fastmat.Stack) []float64 {
		if size := s.Rows * s.Cols; len(s.Data) > size {
			return s.Data[from*size : to*size]
		}
		return s.Data
	})
}
