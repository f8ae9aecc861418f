package facade

import (
	"errors"

	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train"
)

var learnKeys = document.TableOf[train.LearnOptions]()

// Learn learns from an environment. The game has zeros for its dynamics, and the
// result, as Train's, has a part "error" if learning stopped short.
func Learn(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, o := gameOf(a.Get("game")), *bridge.Decode[train.LearnOptions](learnKeys, a.Get("options").Members())
		spec := g.Spec()
		spec.A, spec.B1, spec.B2 = nil, nil, nil
		_, m1, m2 := g.Sizes()
		o.Dither, o.ActionMin, o.ActionMax = a.Get("dither").Repeated(m1+m2), a.Get("low").Repeated(m1+m2), a.Get("high").Repeated(m1+m2)
		env := &pythonEnvironment{reset: a.Get("reset").Callable(), step: a.Get("step").Callable(), copies: a.Get("copies").Count()}
		// The work is inline, as a change of threads would cost more than most steps.
		return bridge.Run(true, a.Get("progress").Callable(), func(c *bridge.Call) (any, error) {
			env.call, o.Progress = c, func(samples int64) { c.Report(samples, o.Samples) }
			l, err := train.Learn(c, env, spec, o)
			if l != nil && (err == nil || errors.Is(err, fault.ErrNotConverged)) {
				return learned{result{l.Result, l.Game, err, worded(l.Warnings()...)}, l}, nil
			}
			return nil, err
		})
	})
}

type learned struct {
	result
	whole *train.Learned
}

func (l learned) Part(name string) any {
	switch name {
	case "game":
		return bridge.Opaque{Value: heldGame{l.whole.Game}}
	case "fit":
		return bridge.Opaque{Value: heldFit{l.whole.Fit}}
	case "error_bounds":
		return l.whole.ErrorBounds
	}
	return l.result.Part(name)
}

// pythonEnvironment is a user's environment, behind the adapters of mflq._environments.
type pythonEnvironment struct {
	call        *bridge.Call
	reset, step bridge.Callable
	copies      int

	x, final []float64
	// ended is empty, or has an entry for each copy: 0 if its episode goes on,
	// 1 if it has restarted, and 2 if it has and final holds its last state.
	ended []float64
}

func (e *pythonEnvironment) Reset(seed uint64) ([]float64, error) {
	// Many environments seed a generator that takes 32 bits, and vector ones add each copy's index.
	err := e.call.Callback(e.reset, bridge.Record{"seed": int64(seed >> 33)}, func(a bridge.Args) {
		e.x = append(e.x[:0], entries(a.Get("observation"))...)
	})
	return e.x, err
}

func (e *pythonEnvironment) Step(u []float64) (x []float64, done bool, err error) {
	err = e.call.Callback(e.step, bridge.Record{"u": u}, func(a bridge.Args) {
		e.x, done = append(e.x[:0], entries(a.Get("observation"))...), a.Get("done").Flag()
		e.ended, e.final = append(e.ended[:0], a.Get("ended").Vector()...), append(e.final[:0], a.Get("final").Vector()...)
	})
	return e.x, done, err
}

func entries(v *bridge.Value) []float64 {
	_, all := v.Array()
	return all
}

func (e *pythonEnvironment) Copies() int { return e.copies }

func (e *pythonEnvironment) Restarted(c int) (restarted bool, final []float64) {
	if len(e.ended) == 0 || e.ended[c] == 0 {
		return false, nil
	}
	if size := len(e.final) / len(e.ended); e.ended[c] == 2 {
		final = e.final[c*size:][:size]
	}
	return true, final
}
