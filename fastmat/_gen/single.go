package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/ir"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A singleMachine can also treat a vector register as twice as many lanes of 32 bits.
type singleMachine interface {
	machine
	do32(o single, dst, a, b vec)
	unary32(o single, dst, src vec)
	shift32(o single, dst, src vec, bits int)
	// rotateLeft turns each 64-bit lane. It may overwrite spare.
	rotateLeft(v vec, bits int, spare vec)
	// words packs the low (0) or high (1) words of a's 64-bit lanes, and then of
	// b's. Dst must differ from both, and it may overwrite spare.
	words(dst, a, b vec, high int, spare vec)
	// widen converts the low (0) or high (1) half of the float32 lanes to float64.
	// The two registers must differ.
	widen(dst, src vec, half int)
}

// single is an operation on 32-bit lanes, as each processor spells it.
type single struct {
	x86 string
	arm armWord
}

var (
	fmul32   = single{"VMULPS", armWord{"fmul.4s", 0x6e20dc00}}
	fsub32   = single{"VSUBPS", armWord{"fsub.4s", 0x4ea0d400}}
	fma32    = single{"VFMADD231PS", armWord{"fmla.4s", 0x4e20cc00}}
	intAdd32 = single{"VPADDD", armWord{"add.4s", 0x4ea08400}}
	intSub32 = single{"VPSUBD", armWord{"sub.4s", 0x6ea08400}}

	sqrt32      = single{"VSQRTPS", armWord{"fsqrt.4s", 0x6ea1f800}}
	intToFloat  = single{"VCVTDQ2PS", armWord{"scvtf.4s", 0x4e21d800}}
	left32      = single{"VPSLLD", armWord{"shl.4s", 0x4f005400}}
	right32     = single{"VPSRLD", armWord{"ushr.4s", 0x6f000400}}
	signedRight = single{"VPSRAD", armWord{"sshr.4s", 0x4f000400}}
)

func (m *x86) emit32(o single, operands ...op.Op) {
	m.Instruction(&ir.Instruction{Opcode: o.x86, Operands: operands, Inputs: operands, Outputs: operands[len(operands)-1:]})
}

func (m *x86) do32(o single, dst, a, b vec) { m.emit32(o, m.full(b), m.full(a), m.full(dst)) }

func rotateByShifts(m machine, v vec, bits int, spare vec) {
	m.shiftLeft(spare, v, bits)
	m.shiftRight(v, v, 64-bits)
	m.do(bitOr, v, v, spare)
}

func (m *neon) rotateLeft(v vec, bits int, spare vec) { rotateByShifts(m, v, bits, spare) }

func (m *x86) rotateLeft(v vec, bits int, spare vec) {
	if m.wide {
		m.VPROLQ(op.U8(bits), m.full(v), m.full(v))
	} else {
		rotateByShifts(m, v, bits, spare)
	}
}

// words shuffles within 128 bits, which leaves a's and b's pairs interleaved, and then parts them.
func (m *x86) words(dst, a, b vec, high int, spare vec) {
	m.VSHUFPS(op.U8(0x88+0x55*high), m.full(b), m.full(a), m.full(dst))
	if m.wide {
		m.VPMOVZXBQ(m.constant(0x0705030106040200), m.full(spare))
		m.VPERMQ(m.full(dst), m.full(spare), m.full(dst))
	} else {
		m.VPERMQ(op.U8(0xd8), m.full(dst), m.full(dst))
	}
}

func (m *x86) unary32(o single, dst, src vec) { m.emit32(o, m.full(src), m.full(dst)) }

func (m *x86) shift32(o single, dst, src vec, bits int) {
	m.emit32(o, op.U8(bits), m.full(src), m.full(dst))
}

func (m *x86) widen(dst, src vec, half int) {
	lowHalf, extract := xmm, m.VEXTRACTF128
	if m.wide {
		lowHalf = func(v vec) reg.Register { return x86Vectors[v] }
		extract = func(i, from, to op.Op) { m.VEXTRACTF64X4(i, from, to) }
	}
	if half == 1 {
		extract(op.U8(1), m.full(src), lowHalf(dst))
		src = dst
	}
	m.VCVTPS2PD(lowHalf(src), m.full(dst))
}

func (m *neon) words(dst, a, b vec, high int, _ vec) {
	for i, src := range []vec{a, b} {
		m.emit("VUZP%d V%d.S4, V%d.S4, V%d.S4", 1+high, low(src)+1, low(src), low(dst)+i)
	}
}

func (m *neon) do32(o single, dst, a, b vec)   { m.encode(o.arm, dst, a, b) }
func (m *neon) unary32(o single, dst, src vec) { m.encode(o.arm, dst, src, -1) }

func (m *neon) shift32(o single, dst, src vec, bits int) {
	field := 64 - bits
	if o == left32 {
		field = 32 + bits
	}
	m.encode(armWord{fmt.Sprintf("%s #%d", o.arm.name, bits), o.arm.bits | uint32(field)<<16}, dst, src, -1)
}

func (m *neon) widen(dst, src vec, half int) {
	for i, w := range []armWord{{"fcvtl", 0x0e617800}, {"fcvtl2", 0x4e617800}} {
		to, from := low(dst)+i, low(src)+half
		m.emit("WORD $%#08x // %s v%d, v%d", w.bits|uint32(to|from<<5), w.name, to, from)
	}
}
