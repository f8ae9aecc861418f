package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// avx2 is the machine on x86-64 with AVX2 and FMA, assembled through avo.
type avx2 struct {
	*build.Context
	constants map[uint64]op.Mem
}

func newAVX2() *avx2 {
	m := &avx2{Context: build.NewContext(), constants: map[uint64]op.Mem{}}
	m.ConstraintExpr("!noasm")
	return m
}

func (m *avx2) source() ([]byte, error) {
	file, err := m.Result()
	if err != nil {
		return nil, err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	return printer.NewGoAsm(printer.Config{Name: generatorName}).Print(file)
}

// R15 is left out because dynamic linking overwrites it.
var x86Integers = []reg.GPPhysical{
	reg.RAX, reg.RBX, reg.RCX, reg.RDX, reg.RSI, reg.RDI,
	reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14,
}

var x86Vectors = []reg.VecPhysical{
	reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
	reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15,
}

func ymm(v vec) reg.Register { return x86Vectors[v] }
func xmm(v vec) reg.Register { return x86Vectors[v].AsX() }

func x86(o operand) op.Op {
	switch o := o.(type) {
	case gpr:
		return x86Integers[o]
	case imm:
		return op.I32(o)
	case mem:
		address := op.Mem{Base: x86Integers[o.base], Disp: o.offset}
		if o.scale != 0 {
			address = address.Idx(x86Integers[o.index], uint8(o.scale))
		}
		return address
	}
	panic(fmt.Sprintf("no operand of type %T", o))
}

func (m *avx2) begin(f function) {
	m.Function(f.name)
	m.Attributes(attr.NOSPLIT)
	m.SignatureExpr("func" + f.signature())
}

func (m *avx2) ret() {
	m.VZEROUPPER()
	m.RET()
}

func (m *avx2) arg(dst gpr, name string) { m.Load(m.Param(name), x86Integers[dst]) }

func (m *avx2) argSplat(dst vec, name string) {
	param, err := m.Param(name).Resolve()
	must(err)
	m.VBROADCASTSD(param.Addr, ymm(dst))
}

func (m *avx2) result(src gpr) { m.Store(x86Integers[src], m.ReturnIndex(0)) }

func (m *avx2) resultFloat(src vec) {
	result, err := m.ReturnIndex(0).Resolve()
	must(err)
	m.VMOVSD(xmm(src), result.Addr)
}

func (m *avx2) label(name string) { m.Label(name) }
func (m *avx2) jump(to string)    { m.JMP(op.LabelRef(to)) }

func (m *avx2) jumpIf(a gpr, c condition, b operand, to string) {
	m.CMPQ(x86(a), x86(b))
	[]func(op.Op){equal: m.JEQ, notEqual: m.JNE, less: m.JLT, atLeast: m.JGE}[c](op.LabelRef(to))
}

func (m *avx2) jumpUnlessGreater(a, b vec, to string) {
	m.VUCOMISD(xmm(b), xmm(a))
	m.JLS(op.LabelRef(to))
}

func (m *avx2) countDown(counter gpr, to string) {
	m.DECQ(x86(counter))
	m.JNE(op.LabelRef(to))
}

func (m *avx2) set(dst gpr, src operand)  { m.MOVQ(x86(src), x86(dst)) }
func (m *avx2) add(dst gpr, src operand)  { m.ADDQ(x86(src), x86(dst)) }
func (m *avx2) sub(dst gpr, src operand)  { m.SUBQ(x86(src), x86(dst)) }
func (m *avx2) mul(dst, src gpr)          { m.IMULQ(x86(src), x86(dst)) }
func (m *avx2) and(dst gpr, mask imm)     { m.ANDQ(x86(mask), x86(dst)) }
func (m *avx2) address(dst gpr, src mem)  { m.LEAQ(x86(src), x86(dst)) }
func (m *avx2) loadInt(dst gpr, src mem)  { m.MOVQ(x86(src), x86(dst)) }
func (m *avx2) storeInt(dst mem, src gpr) { m.MOVQ(x86(src), x86(dst)) }
func (m *avx2) load(dst vec, src mem)     { m.VMOVUPD(x86(src), ymm(dst)) }
func (m *avx2) store(dst mem, src vec)    { m.VMOVUPD(ymm(src), x86(dst)) }
func (m *avx2) splat(dst vec, src mem)    { m.VBROADCASTSD(x86(src), ymm(dst)) }
func (m *avx2) zero(dst vec)              { m.VXORPD(xmm(dst), xmm(dst), xmm(dst)) }
func (m *avx2) move(dst, src vec)         { m.VMOVAPD(ymm(src), ymm(dst)) }
func (m *avx2) sqrt(dst, src vec)         { m.VSQRTPD(ymm(src), ymm(dst)) }

func (m *avx2) shiftLeft(dst, src vec, bits int)  { m.VPSLLQ(op.U8(bits), ymm(src), ymm(dst)) }
func (m *avx2) shiftRight(dst, src vec, bits int) { m.VPSRLQ(op.U8(bits), ymm(src), ymm(dst)) }

func (m *avx2) loadFirst(dst vec, src mem, count int, spare vec) {
	switch count {
	case 1:
		m.VMOVSD(x86(src), xmm(dst))
	case 2:
		m.VMOVUPD(x86(src), xmm(dst))
	case 3:
		m.loadFirst(dst, src, 2, spare)
		m.loadFirst(spare, src.plus(2*wordBytes), 1, spare)
		m.do(lowHalves, dst, dst, spare)
	default:
		m.load(dst, src)
	}
}

func (m *avx2) storeFirst(dst mem, src vec, count int) {
	switch count {
	case 1:
		m.VMOVSD(xmm(src), x86(dst))
	case 2:
		m.VMOVUPD(xmm(src), x86(dst))
	case 3:
		m.storeFirst(dst, src, 2)
		m.VEXTRACTF128(op.U8(1), ymm(src), xmm(src))
		m.storeFirst(dst.plus(2*wordBytes), src, 1)
	default:
		m.store(dst, src)
	}
}

func (m *avx2) splatBits(dst vec, bits uint64) {
	constant, ok := m.constants[bits]
	if !ok {
		constant = m.ConstData(fmt.Sprintf("bits%016x", bits), op.U64(bits))
		m.constants[bits] = constant
	}
	m.VBROADCASTSD(constant, ymm(dst))
}

func (m *avx2) splatLane(dst, src vec, lane int) { m.VPERMPD(op.U8(lane*0x55), ymm(src), ymm(dst)) }

var x86Opcodes = map[binary]string{
	fadd: "VADDPD", fsub: "VSUBPD", fmul: "VMULPD", fdiv: "VDIVPD", fmax: "VMAXPD", fmin: "VMINPD",
	fma: "VFMADD231PD", fnma: "VFNMADD231PD",
	bitAnd: "VANDPD", bitOr: "VORPD", bitXor: "VXORPD", intAdd: "VPADDQ", intSub: "VPSUBQ",
	evenLanes: "VUNPCKLPD", oddLanes: "VUNPCKHPD",
}

func (m *avx2) do(o binary, dst, a, b vec) {
	switch o {
	case fless:
		const orderedLess = 0x11
		m.VCMPPD(op.U8(orderedLess), ymm(b), ymm(a), ymm(dst))
	case bitAndNot:
		m.VANDNPD(ymm(a), ymm(b), ymm(dst))
	case lowHalves:
		m.VINSERTF128(op.U8(1), xmm(b), ymm(a), ymm(dst))
	case highHalves:
		m.VPERM2F128(op.U8(0x31), ymm(b), ymm(a), ymm(dst))
	default:
		operands := []op.Op{ymm(b), ymm(a), ymm(dst)}
		m.Instruction(&ir.Instruction{Opcode: x86Opcodes[o], Operands: operands, Inputs: operands, Outputs: operands[2:]})
	}
}
