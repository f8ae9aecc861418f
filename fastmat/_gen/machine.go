package main

import (
	"fmt"
	"strings"
)

// A machine has sixteen vector registers of four float64 lanes, and thirteen
// integer registers; a wide one has thirty-two of eight lanes. Each kernel is written once
// against it; a back end turns the calls into one processor's assembly. Destinations come first.
type machine interface {
	vectorLen() int
	// narrow is the same machine working on four lanes, and on its first sixteen registers.
	// Operations on halves, and storeFirst, need it.
	narrow() machine
	// halve combines a wide vector's two halves into four lanes.
	halve(op binary, v, spare vec)

	// ret returns from the function. It may appear more than once.
	ret()
	arg(dst gpr, name string)
	argSplat(dst vec, name string)
	result(src gpr)
	// resultFloat returns lane 0.
	resultFloat(src vec)

	label(name string)
	jump(to string)
	jumpIf(a gpr, c condition, b operand, to string)
	// jumpUnlessGreater compares lane 0, and jumps if either is NaN.
	jumpUnlessGreater(a, b vec, to string)
	// jumpIfAny jumps if a mask of four lanes has one set. It may overwrite the mask and spare.
	jumpIfAny(mask vec, spare gpr, to string)
	// countDown decrements the counter, and jumps unless that leaves zero.
	countDown(counter gpr, to string)

	set(dst gpr, src operand)
	add(dst gpr, src operand)
	sub(dst gpr, src operand)
	mul(dst, src gpr)
	and(dst gpr, mask imm)
	address(dst gpr, src mem)
	loadInt(dst gpr, src mem)
	storeInt(dst mem, src gpr)

	load(dst vec, src mem)
	store(dst mem, src vec)
	prefetch(src mem)
	// loadFirst and storeFirst touch only count lanes of memory; a load zeroes the rest.
	// loadFirst may overwrite spare.
	loadFirst(dst vec, src mem, count int, spare vec)
	// storeFirst may overwrite src.
	storeFirst(dst mem, src vec, count int)
	splat(dst vec, src mem)
	splatBits(dst vec, bits uint64)
	// splatLane needs dst to differ from src.
	splatLane(dst, src vec, lane int)
	// fmaSplat and fmaLoad add to sum the product of a and what splat or load would read. They may overwrite spare.
	fmaSplat(sum, a vec, b mem, spare vec)
	fmaLoad(sum, a vec, b mem, spare vec)
	// scaleAndAdd sets v to factor·v plus what load would read. It may overwrite spare.
	scaleAndAdd(v, factor vec, term mem, spare vec)
	zero(dst vec)
	move(dst, src vec)
	do(op binary, dst, a, b vec)
	// doLoad is do, for arithmetic whose b is what load would read. It may overwrite spare.
	doLoad(op binary, dst, a vec, b mem, spare vec)
	sqrt(dst, src vec)
	shiftLeft(dst, src vec, bits int)
	shiftRight(dst, src vec, bits int)
}

const (
	lanes     = 4
	wideLanes = 8
	wordBytes = 8
	vecBytes  = lanes * wordBytes
	// lanesBytes is the size of an entry of a Bundle. The narrow machine takes half of it at a time.
	lanesBytes = wideLanes * wordBytes
	// prefetchBytes is how far ahead a kernel that streams from memory asks for it.
	prefetchBytes = 2048
	absBits       = 1<<63 - 1
)

type (
	vec int
	gpr int
	imm int
	// An operand is a gpr or an imm.
	operand any
)

// mem is the address base + index·scale + offset, in bytes. A zero scale means no index.
type mem struct {
	base, index   gpr
	scale, offset int
}

func at(base gpr, offset int) mem { return mem{base: base, offset: offset} }

func indexed(base, index gpr, scale int) mem { return mem{base: base, index: index, scale: scale} }

func (m mem) plus(bytes int) mem {
	m.offset += bytes
	return m
}

type condition int

const (
	equal condition = iota
	notEqual
	less
	atLeast
)

// binary is a lane-wise operation of a and b, or a shuffle of them.
type binary int

const (
	fadd    binary = iota
	fsub           // a − b
	fmul           //
	fdiv           // a / b
	fmax           // unspecified where a lane is NaN
	fmin           // likewise
	fma            // dst + a·b
	fnma           // dst − a·b
	fless          // all ones where a < b
	fdiffer        // all ones where a ≠ b, or either is NaN
	bitAnd
	bitAndNot // a &^ b
	bitOr
	bitXor
	intAdd
	intSub
	evenLanes  // a0 b0 a2 b2
	oddLanes   // a1 b1 a3 b3
	lowHalves  // a0 a1 b0 b1
	highHalves // a2 a3 b2 b3
)

// A function is one kernel. Every parameter, and the result, is one word wide.
type function struct {
	name, doc string
	// params is a Go parameter list, such as "dst, a *float64, n int".
	params string
	// returns is "", "int" or "float64".
	returns string
	body    func(m machine)
	forms   forms
	// fused marks a kernel that has no twin. For the sets that it lacks, its caller uses other kernels.
	fused bool
}

// forms says for which machines a kernel is written. Only amd64 has the wide one.
type forms int

const (
	bothForms  forms = iota
	narrowOnly       // which serves the wide set too
	wideOnly
)

// bytesOf returns the size of a machine's vector.
func bytesOf(m machine) int { return m.vectorLen() * wordBytes }

func (f function) signature() string {
	return fmt.Sprintf("(set simd.Set, %s) %s", f.params, f.returns)
}

func (f function) paramNames() []string {
	names := []string{"set"}
	for param := range strings.SplitSeq(f.params, ",") {
		names = append(names, strings.Fields(param)[0])
	}
	return names
}

// twin names the Go function, in the kernel's package, that has its signature and serves the generic set.
func (f function) twin() string { return strings.ToLower(f.name[:1]) + f.name[1:] + "Go" }

var labelCount int

// newLabel returns a name that no other label of the function has.
func newLabel(hint string) string {
	labelCount++
	return fmt.Sprintf("%s%d", hint, labelCount)
}

// repeat runs body counter times, which must be at least once.
func repeat(m machine, counter gpr, body func()) {
	top := newLabel("loop")
	m.label(top)
	body()
	m.countDown(counter, top)
}

// while runs body for as long as a compares with b as c says.
func while(m machine, a gpr, c condition, b operand, body func()) {
	top, done := newLabel("while"), newLabel("done")
	m.jumpIf(a, c^1, b, done)
	m.label(top)
	body()
	m.jumpIf(a, c, b, top)
	m.label(done)
}

// choose runs arm(v) for the value v of selector, which lies in [low, high].
// An arm must end in a jump or a return.
func choose(m machine, selector gpr, low, high int, arm func(v int)) {
	if low == high {
		arm(low)
		return
	}
	middle, upper := (low+high+1)/2, newLabel("upper")
	m.jumpIf(selector, atLeast, imm(middle), upper)
	choose(m, selector, low, middle-1, arm)
	m.label(upper)
	choose(m, selector, middle, high, arm)
}

// foldLanes combines the lanes of v with op, and leaves the result in lane 0.
func foldLanes(m machine, op binary, v, spare vec) {
	m.halve(op, v, spare)
	m = m.narrow()
	m.do(highHalves, spare, v, v)
	m.do(op, v, v, spare)
	m.do(oddLanes, spare, v, v)
	m.do(op, v, v, spare)
}

// transpose4 transposes the four registers from v, using the four from spare.
func transpose4(m machine, v, spare vec) {
	for i := vec(0); i < 4; i += 2 {
		m.do(evenLanes, spare+i, v+i, v+i+1)
		m.do(oddLanes, spare+i+1, v+i, v+i+1)
	}
	for i := range vec(2) {
		m.do(lowHalves, v+i, spare+i, spare+i+2)
		m.do(highHalves, v+i+2, spare+i, spare+i+2)
	}
}
