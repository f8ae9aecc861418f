// Package fault holds the kinds of error that mflq reports. The public
// packages re-export them, so that errors.Is gives one answer everywhere.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrInput marks an argument or file that is malformed.
	ErrInput = errors.New("bad input")
	// ErrNoSolution marks a well-formed problem that has no answer.
	ErrNoSolution = errors.New("no solution")
	// ErrNotConverged marks training that stopped short of an answer.
	ErrNotConverged = errors.New("not converged")
)

// kinded matches a sentinel without putting the sentinel's words in the message.
type kinded struct {
	error
	kind error
}

func (e kinded) Unwrap() []error { return []error{e.kind, e.error} }

// Input formats an error that matches ErrInput.
func Input(format string, args ...any) error {
	return kinded{Errorf(format, args...), ErrInput}
}

// keyed is an error about one key of a file, or one argument.
type keyed struct {
	error
	key   string
	leads bool // the message starts with the key
}

func (e keyed) Unwrap() error { return e.error }

// Key formats an error that matches ErrInput, and that starts with and carries a key.
func Key(key, format string, args ...any) error {
	return keyed{Input("%s %v", key, Errorf(format, args...)), key, true}
}

// At makes err carry a key that its message does not start with. It passes nil on.
func At(key string, err error) error {
	if err == nil {
		return nil
	}
	return keyed{error: err, key: key}
}

// KeyOf returns the key that err carries, or "".
func KeyOf(err error) string {
	e, _ := errors.AsType[keyed](err)
	return e.key
}

// Rename words an error from [Key] with another name of its key, and leaves any other as it is.
func Rename(err error, name string) error {
	if e, _ := errors.AsType[keyed](err); e.leads && e.key != name {
		return Key(name, "%s", strings.TrimPrefix(err.Error(), e.key+" "))
	}
	return err
}

// NoSolution formats an error that matches ErrNoSolution.
func NoSolution(format string, args ...any) error {
	return kinded{Errorf(format, args...), ErrNoSolution}
}

// NotConverged formats an error that matches ErrNotConverged.
func NotConverged(format string, args ...any) error {
	return kinded{Errorf(format, args...), ErrNotConverged}
}

// AtStep says at which step of a horizon err arose, and keeps its kind and key.
func AtStep(t int, err error) error { return At(KeyOf(err), fmt.Errorf("%w (at step %d)", err, t)) }

// Finite is the refusal of a game or policy with a horizon, by whatever needs one without.
func Finite(holder string) error {
	return Key("horizon", "is in this %s, but a stationary one is needed here; with a horizon there are solve, evaluate, cost, best_response, breakdown_level, simulate and Controller", holder)
}
