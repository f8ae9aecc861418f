// Package trace stands in for the project's package of that name. It records a routine's
// arithmetic as a graph of vectors, and compiles that to a listing for the abstract machine.
package trace

import (
	"fmt"
	"math"
	"slices"
)

// A Layout says how a kernel holds its matrices in vectors.
type Layout int

const (
	Entries  Layout = iota // one problem; an entry fills a vector, so nothing waits for a shuffle
	Rows                   // one problem; a row is vectors of four lanes
	WideRows               // the same with eight lanes
	ByLane                 // a problem a lane, for any length of vector
)

// A Value is a vector that the kernel reads or computes.
type Value = *node

// A node is a value, or a step without one. Its op is a macro of the listing, or one of those below.
type node struct {
	op   string
	args []Value
	// place is where a load or a store goes. A splat has only an offset, from its argument's place.
	place place
	// number is the value of each lane of a constant.
	number   float64
	constant bool
	loop     *Loop
}

const (
	// These two are fetched when they are needed, and again if their register was taken.
	load, splat       = "LD", "SPLAT"
	store, storeFirst = "ST", "STFIRST"
	// carried is a value at the top of a loop. Its arguments are its first value and its next.
	carried                   = "carried"
	enterLoop, leave, endLoop = "enter", "LEAVE", "end"
	verdict                   = "VERDICT"
)

// A place is an address: a pointer register and a number of bytes.
type place struct {
	base   string
	offset int
}

// These pointers lead to the kernel's scratch space and to the table of constants.
const scratchBase, constantBase = "s", "t"

const wordBytes, widestVector = 8, 8

// A graph is one kernel, in the order in which its routine ran.
type graph struct {
	layout   Layout
	steps    []*node
	fetches  map[fetch]Value
	tracked  [][]Value
	pointers []string
	reports  int
	verdicts int
	table    *Constants
	operands *Operands // nil if each matrix has a parameter

	interleaved bool
}

type fetch struct {
	op    string
	of    Value
	place place
}

// current is the graph being recorded. The routines' own signatures have no room for it.
var current *graph

// CurrentLayout returns the layout of the kernel being recorded.
func CurrentLayout() Layout { return current.layout }

// Track has a matrix's values, after a loop, be those that it had at the loop's way out.
func Track(values []Value) { current.tracked = append(current.tracked, values) }

func record(op string, args ...Value) Value {
	n := &node{op: op, args: args}
	current.steps = append(current.steps, n)
	return n
}

func fetched(op string, of Value, at place) Value {
	key := fetch{op, of, at}
	if current.fetches[key] == nil {
		current.fetches[key] = &node{op: op, place: at}
		if of != nil {
			current.fetches[key].args = []Value{of}
		}
	}
	return current.fetches[key]
}

// A Pointer is one of the kernel's parameters.
type Pointer string

// NewPointer adds a parameter, or a field of the operands.
func NewPointer(name string) Pointer {
	if current.operands != nil {
		return Pointer(fmt.Sprint(fieldBase, current.operands.word(name, "*float64")))
	}
	current.pointers = append(current.pointers, name)
	return Pointer(pointerRegister(len(current.pointers) - 1))
}

// Load reads the vector that starts so many words in.
func (p Pointer) Load(word int) Value {
	vector := fetched(load, nil, place{string(p), word * wordBytes})
	if current.layout == Entries {
		return Splat(vector, 0)
	}
	return vector
}

// Store is the inverse of Load. It may happen as soon as v is known.
func (p Pointer) Store(word int, v Value) {
	op := store
	if current.layout == Entries {
		op = storeFirst
	}
	record(op, v).place = place{string(p), word * wordBytes}
}

// StoreFirst stores a Scalar.
func (p Pointer) StoreFirst(word int, v Scalar) {
	record(storeFirst, v).place = place{string(p), word * wordBytes}
}

// Report leaves a Scalar in the next word from the start of the scratch space.
func Report(v Scalar) {
	record(storeFirst, v).place = place{scratchBase, current.reports * wordBytes}
	current.reports++
}

// Left returns a number that the caller has left so many words into the scratch space, where reports go.
func Left(word int) Scalar { return Splat(fetched(load, nil, place{scratchBase, word * wordBytes}), 0) }

// Return gives each test the next byte of the kernel's result, in which it sets a bit for each lane that fails.
func Return(tests ...Truth) {
	for _, test := range tests {
		record(verdict, test).place.offset = 8 * current.verdicts
		current.verdicts++
	}
}

// Constants is the table that the kernels of one package share.
type Constants struct{ Words []uint64 }

// vector finds or adds some words, aligned to their own length.
func (c *Constants) vector(words ...uint64) Value {
	start := 0
	for start+len(words) <= len(c.Words) && !slices.Equal(c.Words[start:start+len(words)], words) {
		start += len(words)
	}
	if start+len(words) > len(c.Words) {
		start = (len(c.Words) + len(words) - 1) / len(words) * len(words)
		c.Words = append(append(c.Words, make([]uint64, start-len(c.Words))...), words...)
	}
	return fetched(load, nil, place{constantBase, start * wordBytes})
}

// Number returns a constant in every lane.
func Number(v float64) Scalar {
	n := Splat(current.table.vector(slices.Repeat([]uint64{math.Float64bits(v)}, OffsetBytes(current.layout)/wordBytes)...), 0)
	n.number, n.constant = v, true
	return n
}

// Mask returns all ones in the lanes from first up to last, and zeros in the others.
func Mask(first, last int) Value {
	var words [widestVector]uint64
	for lane := max(first, 0); lane < min(last, widestVector); lane++ {
		words[lane] = math.MaxUint64
	}
	return current.table.vector(words[:]...)
}

// Unit returns 1 in one lane, and zeros in the others.
func Unit(lane int) Value {
	var words [widestVector]uint64
	words[lane] = math.Float64bits(1)
	return current.table.vector(words[:]...)
}

// Splat returns one lane of v in every lane. It goes through memory, where it costs no arithmetic unit.
func Splat(v Value, lane int) Value {
	if v.op == splat {
		return v
	}
	return fetched(splat, v, place{offset: lane * wordBytes})
}

func (n *node) is(number float64) bool { return n.constant && n.number == number }

// Do records an operation of the listing that has no function of its own.
func Do(op string, args ...Value) Value { return record(op, args...) }

// Add returns a + b. Like the functions below, it drops a constant 0 or 1 that has no effect.
func Add(a, b Value) Value {
	switch {
	case a.is(0):
		return b
	case b.is(0):
		return a
	}
	return record("FADD", a, b)
}

// AddProduct returns sum + sign·a·b, for a sign of 1 or −1.
func AddProduct(sum Value, sign float64, a, b Value) Value {
	switch {
	case a.is(0) || b.is(0):
		return sum
	case b.constant && b.number < 0:
		return AddProduct(sum, -sign, a, Number(-b.number))
	case a.is(1) && !b.is(1):
		return AddProduct(sum, sign, b, a)
	case b.is(1) && sign > 0:
		return Add(sum, a)
	case b.is(1):
		return record("FSUB", sum, a)
	case sign < 0:
		return record("FNMA", a, b, sum)
	case sum.is(0):
		return record("FMUL", a, b)
	}
	return record("FMA", a, b, sum)
}

// Abs returns the magnitude of each lane.
func Abs(a Value) Value { return record("BITCLEAR", a, Number(math.Copysign(0, -1))) }
