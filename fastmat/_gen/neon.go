package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// neon is the machine on arm64. Vector v is the pair of registers 2v and 2v+1.
type neon struct {
	text   bytes.Buffer
	params []string
}

// armScratch holds addresses and constants on their way to a vector register.
const armScratch = "R15"

func newNEON() *neon {
	m := &neon{}
	fmt.Fprintf(&m.text, "%s\n//go:build !noasm\n\n#include \"textflag.h\"\n", generatedHeader)
	return m
}

func (m *neon) source() ([]byte, error) { return m.text.Bytes(), nil }

func (m *neon) emit(format string, args ...any) { fmt.Fprintf(&m.text, "\t"+format+"\n", args...) }

func low(v vec) int  { return 2 * int(v) }
func high(v vec) int { return 2*int(v) + 1 }

func arm(o operand) string {
	if r, ok := o.(gpr); ok {
		return fmt.Sprintf("R%d", r)
	}
	return fmt.Sprintf("$%d", o)
}

func (m *neon) begin(f function) {
	m.params = f.paramNames()
	if f.returns != "" {
		m.params = append(m.params, "ret")
	}
	fmt.Fprintf(&m.text, "\n// func %s\nTEXT ·%s(SB), NOSPLIT, $0-%d\n",
		strings.TrimSpace(f.name+f.signature()), f.name, wordBytes*len(m.params))
}

func (m *neon) hasWide() bool        { return false }
func (m *neon) form(bool)            {}
func (m *neon) tailCall(name string) { m.emit("B ·%s(SB)", name) }

func (m *neon) param(name string) string {
	return fmt.Sprintf("%s+%d(FP)", name, wordBytes*slices.Index(m.params, name))
}

func (m *neon) vectorLen() int         { return lanes }
func (m *neon) narrow() machine        { return m }
func (m *neon) halve(binary, vec, vec) {}

func (m *neon) fmaSplat(sum, a vec, b mem, spare vec) {
	m.splat(spare, b)
	m.do(fma, sum, a, spare)
}

func (m *neon) scaleAndAdd(v, factor vec, term mem, spare vec) {
	m.load(spare, term)
	m.do(fma, spare, v, factor)
	m.move(v, spare)
}

func (m *neon) prefetch(src mem) { m.emit("PRFM (%s), PLDL1KEEP", m.resolve(src, armScratch)) }

func (m *neon) fmaLoad(sum, a vec, b mem, spare vec) { m.doLoad(fma, sum, a, b, spare) }

func (m *neon) doLoad(op binary, dst, a vec, b mem, spare vec) {
	m.load(spare, b)
	m.do(op, dst, a, spare)
}

func (m *neon) ret()                     { m.emit("RET") }
func (m *neon) arg(dst gpr, name string) { m.emit("MOVD %s, %s", m.param(name), arm(dst)) }
func (m *neon) result(src gpr)           { m.emit("MOVD %s, %s", arm(src), m.param("ret")) }
func (m *neon) resultFloat(src vec)      { m.emit("FMOVD F%d, %s", low(src), m.param("ret")) }
func (m *neon) label(name string)        { fmt.Fprintf(&m.text, "%s:\n", name) }
func (m *neon) jump(to string)           { m.emit("B %s", to) }

func (m *neon) argSplat(dst vec, name string) {
	m.emit("FMOVD %s, F%d", m.param(name), low(dst))
	m.splatLane(dst, dst, 0)
}

func (m *neon) jumpIf(a gpr, c condition, b operand, to string) {
	m.emit("CMP %s, %s", arm(b), arm(a))
	m.emit("%s %s", []string{equal: "BEQ", notEqual: "BNE", less: "BLT", atLeast: "BGE"}[c], to)
}

func (m *neon) jumpUnlessGreater(a, b vec, to string) {
	m.emit("FCMPD F%d, F%d", low(b), low(a))
	m.emit("BLE %s", to)
}

func (m *neon) jumpIfAny(mask vec, spare gpr, to string) {
	m.emit("VORR V%d.B16, V%d.B16, V%[2]d.B16", high(mask), low(mask))
	for lane := range 2 {
		m.emit("VMOV V%d.D[%d], %s", low(mask), lane, arm(spare))
		m.emit("TBNZ $63, %s, %s", arm(spare), to)
	}
}

func (m *neon) countDown(counter gpr, to string) {
	m.emit("SUBS $1, %s", arm(counter))
	m.emit("BNE %s", to)
}

func (m *neon) set(dst gpr, src operand) { m.emit("MOVD %s, %s", arm(src), arm(dst)) }
func (m *neon) add(dst gpr, src operand) { m.emit("ADD %s, %s", arm(src), arm(dst)) }
func (m *neon) sub(dst gpr, src operand) { m.emit("SUB %s, %s", arm(src), arm(dst)) }
func (m *neon) mul(dst, src gpr)         { m.emit("MUL %s, %s", arm(src), arm(dst)) }
func (m *neon) and(dst gpr, mask imm)    { m.emit("AND %s, %s", arm(mask), arm(dst)) }

func (m *neon) address(dst gpr, src mem) {
	if base := m.resolve(src, arm(dst)); base != arm(dst) {
		m.emit("MOVD %s, %s", base, arm(dst))
	}
}

// resolve returns a register that holds the whole address: the base, or else into.
func (m *neon) resolve(a mem, into string) string {
	base := arm(a.base)
	if a.scale != 0 {
		m.emit("ADD %s<<%d, %s, %s", arm(a.index), slices.Index([]int{1, 2, 4, 8}, a.scale), base, into)
		base = into
	}
	if a.offset != 0 {
		m.emit("ADD $%d, %s, %s", a.offset, base, into)
		base = into
	}
	return base
}

// locate returns an offset(register) operand within the reach of a pair load.
func (m *neon) locate(a mem) string {
	offset := 0
	if a.offset%16 == 0 && a.offset >= -256 && a.offset < 1024 {
		offset, a.offset = a.offset, 0
	}
	return fmt.Sprintf("%d(%s)", offset, m.resolve(a, armScratch))
}

func (m *neon) loadInt(dst gpr, src mem)  { m.emit("MOVD %s, %s", m.locate(src), arm(dst)) }
func (m *neon) storeInt(dst mem, src gpr) { m.emit("MOVD %s, %s", arm(src), m.locate(dst)) }

func (m *neon) load(dst vec, src mem) {
	m.emit("FLDPQ %s, (F%d, F%d)", m.locate(src), low(dst), high(dst))
}

func (m *neon) store(dst mem, src vec) {
	m.emit("FSTPQ (F%d, F%d), %s", low(src), high(src), m.locate(dst))
}

var armMoves = []string{1: "FMOVD", 2: "FMOVQ"}

func (m *neon) loadFirst(dst vec, src mem, count int, _ vec) {
	m.emit("%s %s, F%d", armMoves[min(count, 2)], m.locate(src), low(dst))
	if count > 2 {
		m.emit("%s %s, F%d", armMoves[count-2], m.locate(src.plus(2*wordBytes)), high(dst))
	} else {
		m.emit("VMOVI $0, V%d.B16", high(dst))
	}
}

func (m *neon) storeFirst(dst mem, src vec, count int) {
	m.emit("%s F%d, %s", armMoves[min(count, 2)], low(src), m.locate(dst))
	if count > 2 {
		m.emit("%s F%d, %s", armMoves[count-2], high(src), m.locate(dst.plus(2*wordBytes)))
	}
}

// halves emits one instruction for each half; its arguments are the registers' numbers.
func (m *neon) halves(format string, vectors ...vec) {
	for _, half := range []func(vec) int{low, high} {
		numbers := make([]any, len(vectors))
		for i, v := range vectors {
			numbers[i] = half(v)
		}
		m.emit(format, numbers...)
	}
}

func (m *neon) splat(dst vec, src mem) {
	m.halves("VLD1R ("+m.resolve(src, armScratch)+"), [V%d.D2]", dst)
}

func (m *neon) splatBits(dst vec, bits uint64) {
	m.emit("MOVD $%#x, %s", bits, armScratch)
	m.halves("VDUP "+armScratch+", V%d.D2", dst)
}

func (m *neon) splatLane(dst, src vec, lane int) {
	m.emit("VDUP V%d.D[%d], V%d.D2", low(src)+lane/2, lane%2, low(dst))
	m.copyHalf(high(dst), low(dst))
}

func (m *neon) copyHalf(dst, src int) {
	if dst != src {
		m.emit("VMOV V%d.B16, V%d.B16", src, dst)
	}
}

func (m *neon) zero(dst vec)      { m.halves("VMOVI $0, V%d.B16", dst) }
func (m *neon) move(dst, src vec) { m.halves("VMOV V%d.B16, V%d.B16", src, dst) }
func (m *neon) sqrt(dst, src vec) { m.encode(armWord{"fsqrt", 0x6ee1f800}, dst, src, -1) }

func (m *neon) shiftLeft(dst, src vec, bits int) {
	m.halves(fmt.Sprintf("VSHL $%d, V%%d.D2, V%%d.D2", bits), src, dst)
}

func (m *neon) shiftRight(dst, src vec, bits int) {
	m.halves(fmt.Sprintf("VUSHR $%d, V%%d.D2, V%%d.D2", bits), src, dst)
}

// An armWord is an instruction that Go's assembler has no name for, with its register fields zero.
type armWord struct {
	name string
	bits uint32
}

var armWords = map[binary]armWord{
	fadd: {"fadd", 0x4e60d400}, fsub: {"fsub", 0x4ee0d400}, fmul: {"fmul", 0x6e60dc00},
	fdiv: {"fdiv", 0x6e60fc00}, fmax: {"fmax", 0x4e60f400}, fmin: {"fmin", 0x4ee0f400},
	fless: {"fcmgt", 0x6ee0e400}, fdiffer: {"fcmeq", 0x4e60e400}, bitAndNot: {"bic", 0x4e601c00},
}

var armOpcodes = map[binary]struct{ name, shape string }{
	fma: {"VFMLA", "D2"}, fnma: {"VFMLS", "D2"}, intAdd: {"VADD", "D2"}, intSub: {"VSUB", "D2"},
	bitAnd: {"VAND", "B16"}, bitOr: {"VORR", "B16"}, bitXor: {"VEOR", "B16"},
	evenLanes: {"VZIP1", "D2"}, oddLanes: {"VZIP2", "D2"},
}

// encode emits w on both halves; a negative b means that it has one source.
func (m *neon) encode(w armWord, dst, a, b vec) {
	for _, half := range []func(vec) int{low, high} {
		bits, text := w.bits|uint32(half(dst)|half(a)<<5), fmt.Sprintf("%s v%d, v%d", w.name, half(dst), half(a))
		if b >= 0 {
			bits, text = bits|uint32(half(b)<<16), fmt.Sprintf("%s, v%d", text, half(b))
		}
		m.emit("WORD $%#08x // %s", bits, text)
	}
}

func (m *neon) do(op binary, dst, a, b vec) {
	switch word, isWord := armWords[op]; {
	case op == lowHalves:
		m.copyHalf(high(dst), low(b))
		m.copyHalf(low(dst), low(a))
	case op == highHalves:
		m.copyHalf(low(dst), high(a))
		m.copyHalf(high(dst), high(b))
	case op == fless:
		m.encode(word, dst, b, a)
	case op == fdiffer:
		m.encode(word, dst, a, b)
		m.encode(armWord{"not", 0x6e205800}, dst, dst, -1)
	case isWord:
		m.encode(word, dst, a, b)
	default:
		code := armOpcodes[op]
		m.halves(fmt.Sprintf("%s V%%d.%s, V%%d.%[2]s, V%%d.%[2]s", code.name, code.shape), b, a, dst)
	}
}
