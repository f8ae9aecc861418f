package bridge

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// Ranks that mark a Value as something other than an array.
const (
	rankText     = -1
	rankAbsent   = -2
	rankHandle   = -3
	rankCallable = -4
	rankMembers  = -5 // nested Args, or a list of strings or handles
)

// Value is one argument from Python: text, a number, a C-ordered array, a handle,
// a function, or several values. Its memory is Python's, and lasts only as long as the call. The
// extension fills it as the struct of the same layout in extension.h.
//
// An accessor that finds the wrong kind of value ends the call, as [Must] does.
type Value struct {
	name     string
	rank     int
	shape    [3]int
	size     int // entries, or bytes of text
	data     unsafe.Pointer
	whole    uint64 // a handle, or the exact value of a Python int that fits
	unsigned bool   // the entries are uint64, not float64
	boolean  bool   // it is True or False
}

// Args are the named arguments of a call.
type Args []Value

// Address is where Python has laid out a call's Args. It has no methods, since
// gopy would bind them and every type that they mention.
type Address int64

// argsAt returns the arguments at an address.
func argsAt(address Address) Args { return **(**Args)(unsafe.Pointer(&address)) }

// Get returns the named argument. Python passes every name, if only as None.
func (a Args) Get(name string) *Value {
	for i := range a {
		if a[i].name == name {
			return &a[i]
		}
	}
	panic("no argument is named " + name)
}

// Handle returns a handle, or zero if the argument is anything else.
func (v *Value) Handle() Handle {
	if v.rank != rankHandle {
		return 0
	}
	return Handle(v.whole)
}

// Callable returns a function, or nil if the argument is anything else.
func (v *Value) Callable() Callable {
	if v.rank != rankCallable {
		return nil
	}
	return Callable(v.data)
}

// Members returns nested arguments, or the items of a list of strings or handles.
func (v *Value) Members() Args {
	if v.rank != rankMembers {
		v.Refuse("must be a list of strings")
	}
	return unsafe.Slice((*Value)(v.data), v.size)
}

// Given reports whether the argument is other than None.
func (v *Value) Given() bool { return v.rank != rankAbsent }

// Refuse ends the call with an input error about this argument.
func (v *Value) Refuse(format string, args ...any) {
	panic(refusal{fault.Key(strings.Clone(v.name), format, args...)})
}

// Text returns a copy of a string or path, or "" if it is absent.
func (v *Value) Text() string {
	if v.Given() && v.rank != rankText {
		v.Refuse("must be a string")
	}
	return string(unsafe.Slice((*byte)(v.data), v.size))
}

// Array returns the shape and entries of a number or array.
func (v *Value) Array() (shape []int, entries []float64) {
	v.Require()
	return v.shape[:v.rank], v.Entries()
}

// Require refuses anything but a number or array.
func (v *Value) Require() {
	if uint(v.rank) > uint(len(v.shape)) {
		v.refuseKind()
	}
}

func (v *Value) refuseKind() {
	switch v.rank {
	case rankAbsent:
		v.Refuse("is required")
	case rankText:
		v.Refuse("must be numeric, not the string %.40q", v.Text())
	case rankHandle, rankCallable:
		v.Refuse("must be numeric, not a function or other object")
	case rankMembers:
		v.Refuse("must hold real numbers, not strings")
	}
	v.Refuse("has %d dimensions, which is too many", v.rank)
}

// Shape returns an array's shape as Python writes it.
func (v *Value) Shape() string { return tuple(v.shape[:v.rank]) }

// Entries returns an array's entries, row by row, whatever its shape.
func (v *Value) Entries() []float64 {
	if !v.unsigned {
		return unsafe.Slice((*float64)(v.data), v.size)
	}
	entries := make([]float64, v.size)
	for i, whole := range unsafe.Slice((*uint64)(v.data), v.size) {
		entries[i] = float64(whole)
	}
	return entries
}

// Size returns an array's number of entries.
func (v *Value) Size() int { return v.size }

// Seeds returns a copy of a flat array of uint64.
func (v *Value) Seeds() []uint64 {
	v.Vector()
	if !v.unsigned {
		v.Refuse("must be an array of uint64")
	}
	return slices.Clone(unsafe.Slice((*uint64)(v.data), v.size))
}

// IDs returns the entries of a flat array that the extension has described as int64, or nil if it is absent.
func (v *Value) IDs() []int64 {
	if v.rank > 1 {
		v.Refuse("must be flat, with one whole number for each agent")
	}
	return unsafe.Slice((*int64)(v.data), v.size)
}

// Rank returns an array's number of dimensions, and is negative for anything else.
func (v *Value) Rank() int { return v.rank }

// Vector returns the entries of a number, flat array, row or column, or nil if absent.
func (v *Value) Vector() []float64 {
	if v.rank == 1 && !v.unsigned {
		return unsafe.Slice((*float64)(v.data), v.size)
	}
	return v.flatten()
}

func (v *Value) flatten() []float64 {
	if !v.Given() {
		return nil
	}
	shape, entries := v.Array()
	if len(shape) > 2 || len(shape) == 2 && min(shape[0], shape[1]) != 1 {
		v.Refuse("must be a vector, but its shape is %s", v.Shape())
	}
	return entries
}

// Repeated returns a copy of a vector, in which a number stands for all size entries.
func (v *Value) Repeated(size int) []float64 {
	if v.rank == 0 {
		return slices.Repeat(v.Entries(), size)
	}
	return slices.Clone(v.Vector())
}

// limit refuses an array that is too large to be one of a game's, before it is copied.
func (v *Value) limit(k *document.Key) {
	v.Require()
	shape := v.shape[:v.rank]
	if k.MayBeTimed(v.rank) {
		Must(0, check.Deadline(shape[0], 0))
		shape = shape[1:]
	}
	for _, length := range shape {
		if length > check.MaxSize {
			Must(0, check.Size(strings.Clone(v.name), length, "rows or columns"))
		}
	}
}

// Shaped returns the entries of an array that must have the given shape.
func (v *Value) Shaped(want ...int) []float64 {
	shape, entries := v.Array()
	if !slices.Equal(shape, want) {
		v.Refuse("has shape %s, but must have shape %s", v.Shape(), tuple(want))
	}
	return entries
}

func tuple(shape []int) string {
	if len(shape) == 1 {
		return fmt.Sprintf("(%d,)", shape[0])
	}
	return "(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ") + ")"
}

// Positive returns a number above zero, or zero, which is Go's way of asking
// for the default, if it is absent.
func (v *Value) Positive() float64 {
	if !v.Given() {
		return 0
	}
	x := v.number()
	if !(x > 0) || math.IsInf(x, 0) {
		v.Refuse("must be positive and finite, not %v", x)
	}
	return x
}

// Count is Positive for a whole number, which may be written as 2e7.
func (v *Value) Count() int {
	x := v.Positive()
	if x != math.Trunc(x) || x >= 1<<62 {
		v.Refuse("must be a whole number below 2**62, not %v", x)
	}
	return int(x)
}

// Flag returns a bool, or false if it is absent.
func (v *Value) Flag() bool { return v.Given() && v.number() != 0 }

// Seed returns a whole number of up to 64 bits exactly, or zero if it is absent.
func (v *Value) Seed() uint64 {
	if v.Given() && v.number() != float64(v.whole) {
		v.Refuse("must be an int from 0 to 2**64 - 1, not %v", v.number())
	}
	return v.whole
}

func (v *Value) number() float64 {
	shape, entries := v.Array()
	if len(shape) != 0 {
		v.Refuse("must be one number, but its shape is %s", v.Shape())
	}
	return entries[0]
}
