// Package bridge carries values, errors and callbacks between Python and the
// facade. It is plain Go: the cgo that touches Python's objects lives in the
// extension, which installs itself here as the [Interpreter].
package bridge

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// Handle stands for a Go value that Python holds. Zero stands for none.
type Handle int64

// handles is the values that Python holds, each at its handle less one. gopy's own registry counts
// references, which Python does already, and takes a tenth of a small solve's time to do so.
var handles struct {
	sync.RWMutex
	values   []any
	released []Handle
}

// Keep returns a handle that keeps value alive until it is released.
func Keep(value any) Handle {
	handles.Lock()
	defer handles.Unlock()
	if last := len(handles.released) - 1; last >= 0 {
		h := handles.released[last]
		handles.values[h-1], handles.released = value, handles.released[:last]
		return h
	}
	handles.values = append(handles.values, value)
	return Handle(len(handles.values))
}

// Release ends the handle, whose number may then serve again.
func (h Handle) Release() {
	handles.Lock()
	defer handles.Unlock()
	handles.values[h-1], handles.released = nil, append(handles.released, h)
}

// As returns the value behind h, or the zero T for the zero handle.
func As[T any](h Handle) (value T) {
	if h == 0 {
		return value
	}
	handles.RLock()
	defer handles.RUnlock()
	return handles.values[h-1].(T)
}

// With runs the whole of a call from Python, and keeps its result for Python.
func With(address Address, work func(Args) (any, error)) (_ Handle, err error) {
	defer Recover(&err)
	value, err := work(argsAt(address))
	if err != nil {
		return 0, err
	}
	return Keep(value), nil
}

// refusal is the panic by which [Must] ends a call.
type refusal struct{ error }

// Must returns value, or ends the call with err at the nearest [Recover]. It
// lets a call unpack its arguments in expressions.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(refusal{err})
	}
	return value
}

// Recover, when deferred, turns a panic into an error. One that escaped would
// abort the interpreter.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case refusal:
		*err = cause.error
	default:
		*err = fmt.Errorf("internal error in mflq: %v\n%s", cause, debug.Stack())
	}
}
