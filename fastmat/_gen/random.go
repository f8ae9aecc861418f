package main

import (
	"fmt"
	"math"
	"strings"
)

func init() {
	const params = "dst, scale *float64, state *State, constants *uint64, units int"
	register(family{
		owner: "internal/variate", name: "random", shared: variateSource(),
		kernels: []function{{
			name: "Normal", params: params, doc: "fills units of four vectors with normal variates, and scales each entry of eight lanes.",
			body: func(m machine) { variates{m.(singleMachine)}.normal() },
		}, {
			name: "Uniform", params: params, doc: "is Normal with uniform variates.",
			body: func(m machine) { variates{m.(singleMachine)}.uniform() },
		}},
	})
}

type sfc64 struct {
	A       [wideLanes]uint64 `doc:"for each lane"`
	B       [wideLanes]uint64 `doc:"for each lane"`
	C       [wideLanes]uint64 `doc:"for each lane"`
	Counter uint64            `doc:"shared by the lanes"`
}

// variateWords are the kernels' constants, which they read from a table with a vector for each.
// variateNames declares them for the twins.
var (
	variateWords []uint64
	variateNames strings.Builder
)

// tabulate adds constants of 32 bits to the table, and returns the place of the first.
func tabulate[T uint32 | float32](name, doc string, values ...T) int {
	if len(values) == 1 {
		fmt.Fprintf(&variateNames, "// %s\nconst %s %T = %#[3]v\n\n", doc, name, values[0])
	} else {
		fmt.Fprintf(&variateNames, "// %s\nvar %s = %#v\n\n", doc, name, values)
	}
	for _, v := range values {
		bits := uint32(v)
		if float, ok := any(v).(float32); ok {
			bits = math.Float32bits(float)
		}
		variateWords = append(variateWords, uint64(bits)<<32|uint64(bits))
	}
	return len(variateWords) - len(values)
}

const rootHalf = 0x3f3504f3 // √½ as a float32

// Minimax polynomials, highest power first.
var (
	logTerms = []float32{0.207574142, -0.326762846, 0.34424855, -0.397684718, 0.499431204, -0.666712158, 1.00000689, -1.99999984}
	sinTerms = []float32{0.000151678532, -0.0046741575, 0.0796899269, -0.645963761, 1.57079632}
	cosTerms = []float32{0.000858190619, -0.0208106275, 0.253650745, -1.23369821, 0.999999953}
)

var (
	uniformUnit  = tabulate[float32]("uniformUnit", "√3 for the largest int32", 1.7320508075688772/(1<<31))
	angleUnit    = tabulate[float32]("angleUnit", "1 for the largest int32", 1.0/(1<<31))
	oneOf32      = tabulate[uint32]("lowestBit", "keeps u above zero", 1)
	logBias      = tabulate[uint32]("logBias", "the bits of 2³¹·√½", rootHalf+31<<23)
	mantissaBits = tabulate[uint32]("mantissaBits", "of a float32", 1<<23-1)
	rootHalfBits = tabulate[uint32]("rootHalfBits", "√½ as a float32", rootHalf)
	floatOne     = tabulate[float32]("floatOne", "1", 1)
	minusTwoLn2  = tabulate[float32]("minusTwoLn2", "−2·ln 2", -2*math.Ln2)
	logSeries    = tabulate("logSeries", "−2·ln(1+f)/f, for 1+f from √½ to √2", logTerms...)
	sinSeries    = tabulate("sinSeries", "sin(πt/2)/t in t², for |t| ≤ 1", sinTerms...)
	cosSeries    = tabulate("cosSeries", "cos(πt/2) in t², for |t| ≤ 1", cosTerms...)
)

func variateSource() string {
	return structSource[sfc64]("State", "is that of an SFC64 generator for each lane.") + variateNames.String() +
		fmt.Sprintf("\n// constantWords are those constants, each twice in a word, in the order of the kernels' table.\nvar constantWords = %#v\n", variateWords)
}

// variates writes the kernels that turn SFC64's words into variates. A unit of
// work fills four vectors: one pair of entries, or two on the wide machine.
type variates struct{ singleMachine }

const (
	variateDst gpr = iota
	variateScale
	variateState
	variateConstants
	variateCount
)

func (m variates) constant(dst vec, index int) vec {
	m.load(dst, at(variateConstants, index*lanesBytes))
	return dst
}

// generate leaves the low halves of a unit's random words in its first vector,
// and the high halves in its second.
func (m variates) generate() {
	const counter, one, word, spare, packed = vec(6), vec(7), vec(8), vec(10), vec(11)
	parts := vec(lanesBytes / bytesOf(m)) // vectors in each of a, b and c
	m.arg(variateDst, "dst")
	m.arg(variateState, "state")
	m.arg(variateConstants, "constants")
	m.arg(variateCount, "units")
	for v := range 3 * parts {
		m.load(v, at(variateState, int(v)*bytesOf(m)))
	}
	m.splat(counter, at(variateState, offsetOf[sfc64]("Counter")))
	m.splatBits(one, 1)
	repeat(m, variateCount, func() {
		for i := range vec(2) {
			a := i % parts
			b, c := a+parts, a+2*parts
			m.do(intAdd, word+i, b, counter)
			m.do(intAdd, word+i, word+i, a)
			m.shiftRight(spare, b, 11)
			m.do(bitXor, a, b, spare)
			m.shiftLeft(spare, c, 3)
			m.do(intAdd, b, c, spare)
			m.rotateLeft(c, 24, spare)
			m.do(intAdd, c, c, word+i)
			if a == parts-1 {
				m.do(intAdd, counter, counter, one)
			}
		}
		for high := range 2 {
			m.words(packed, word, word+1, high, spare)
			m.store(at(variateDst, high*bytesOf(m)), packed)
		}
		m.add(variateDst, imm(4*bytesOf(m)))
	})
	for v := range 3 * parts {
		m.store(at(variateState, int(v)*bytesOf(m)), v)
	}
	m.storeFirst(at(variateState, offsetOf[sfc64]("Counter")), counter, 1)
}

// A chain is the four registers that work on one unit.
type chain struct {
	x, y, s, t vec
	low, high  mem // its words
}

// pass visits every unit, several at a time while it can: each is a long chain
// of dependent operations.
func (m variates) pass(visit func(each func(step func(c *chain)))) {
	m.arg(variateDst, "dst")
	m.arg(variateScale, "scale")
	m.arg(variateCount, "units")
	unitBytes := 4 * bytesOf(m)
	for _, group := range []int{3, 1} {
		while(m, variateCount, atLeast, imm(group), func() {
			chains := make([]chain, group)
			for i := range chains {
				v, unit := vec(4*i), at(variateDst, i*unitBytes)
				chains[i] = chain{v, v + 1, v + 2, v + 3, unit, unit.plus(bytesOf(m))}
			}
			visit(func(step func(c *chain)) {
				for i := range chains {
					step(&chains[i])
				}
			})
			m.add(variateDst, imm(group*unitBytes))
			m.add(variateScale, imm(group*unitBytes/lanesBytes*wordBytes))
			m.sub(variateCount, imm(group))
		})
	}
}

// shared is the register beside the chains' that holds a constant.
const shared = vec(15)

// horner leaves a polynomial of x in c.s, and overwrites c.t.
func (m variates) horner(each func(func(*chain)), series, terms int, x func(c *chain) vec) {
	each(func(c *chain) { m.constant(c.s, series) })
	for i := 1; i < terms; i++ {
		each(func(c *chain) {
			m.do32(fma32, m.constant(c.t, series+i), c.s, x(c))
			c.s, c.t = c.t, c.s
		})
	}
}

// finish scales the float32 variates of the pairs' first and second entries
// into their places. It overwrites c.t.
func (m variates) finish(c *chain, first, second vec) {
	for entry, variate := range []vec{first, second} {
		for half := range 2 {
			// The second half is more lanes of the entry, or else the next pair.
			place := c.low.plus(entry*lanesBytes + half*map[int]int{lanes: vecBytes, wideLanes: 2 * lanesBytes}[m.vectorLen()])
			if place.offset%lanesBytes == 0 {
				m.splat(shared, at(variateScale, place.offset/lanesBytes*wordBytes))
			}
			m.widen(c.t, variate, half)
			m.do(fmul, c.t, c.t, shared)
			m.store(place, c.t)
		}
	}
}

func (m variates) uniform() {
	m.generate()
	m.pass(func(each func(func(*chain))) {
		each(func(c *chain) {
			m.load(c.x, c.low)
			m.load(c.y, c.high)
			m.constant(shared, uniformUnit)
			for _, v := range []vec{c.x, c.y} {
				m.unary32(intToFloat, v, v)
				m.do32(fmul32, v, v, shared)
			}
			m.finish(c, c.x, c.y)
		})
	})
	m.ret()
}

// normal follows boxMuller, with one pass for the radius and one for the angle.
func (m variates) normal() {
	m.generate()
	m.pass(func(each func(func(*chain))) {
		with := func(index int, step func(c *chain)) {
			m.constant(shared, index)
			each(step)
		}
		with(oneOf32, func(c *chain) {
			m.load(c.x, c.low)
			m.shift32(right32, c.x, c.x, 1)
			m.do(bitOr, c.x, c.x, shared)
			m.unary32(intToFloat, c.x, c.x)
		})
		with(logBias, func(c *chain) { m.do32(intSub32, c.y, c.x, shared) })
		with(mantissaBits, func(c *chain) { m.do(bitAnd, c.x, c.y, shared) })
		with(rootHalfBits, func(c *chain) { m.do32(intAdd32, c.x, c.x, shared) })
		with(floatOne, func(c *chain) {
			m.do32(fsub32, c.x, c.x, shared)
			m.shift32(signedRight, c.y, c.y, 23)
			m.unary32(intToFloat, c.y, c.y)
		})
		m.horner(each, logSeries, len(logTerms), func(c *chain) vec { return c.x })
		with(minusTwoLn2, func(c *chain) {
			m.do32(fmul32, c.s, c.s, c.x)
			m.do32(fma32, c.s, c.y, shared)
			m.unary32(sqrt32, c.s, c.s)
			m.load(c.x, c.low)
			m.shift32(left32, c.x, c.x, 31)
			m.do(bitXor, c.s, c.s, c.x)
			m.store(c.low, c.s)
		})
	})
	m.pass(func(each func(func(*chain))) {
		m.constant(shared, angleUnit)
		each(func(c *chain) {
			m.load(c.x, c.high)
			m.unary32(intToFloat, c.x, c.x)
			m.do32(fmul32, c.x, c.x, shared)
			m.do32(fmul32, c.y, c.x, c.x)
		})
		square := func(c *chain) vec { return c.y }
		m.horner(each, sinSeries, len(sinTerms), square)
		each(func(c *chain) { m.do32(fmul32, c.x, c.x, c.s) })
		m.horner(each, cosSeries, len(cosTerms), square)
		each(func(c *chain) {
			m.load(c.y, c.low)
			m.do32(fmul32, c.s, c.s, c.y)
			m.do32(fmul32, c.x, c.x, c.y)
			m.finish(c, c.s, c.x)
		})
	})
	m.ret()
}
