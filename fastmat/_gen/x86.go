package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is the machine on x86-64, assembled through avo: AVX2 with FMA, or AVX-512 if wide.
type x86 struct {
	*build.Context
	wide        bool
	labelPrefix string
	constants   map[uint64]op.Mem
}

func newX86() *x86 {
	m := &x86{Context: build.NewContext(), constants: map[uint64]op.Mem{}}
	m.ConstraintExpr("!noasm")
	return m
}

func (m *x86) source() ([]byte, error) {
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
	reg.Y16, reg.Y17, reg.Y18, reg.Y19, reg.Y20, reg.Y21, reg.Y22, reg.Y23,
	reg.Y24, reg.Y25, reg.Y26, reg.Y27, reg.Y28, reg.Y29, reg.Y30, reg.Y31,
}

func (m *x86) full(v vec) reg.Register {
	if m.wide {
		return x86Vectors[v].AsZ()
	}
	return x86Vectors[v]
}

func (m *x86) vectorLen() int {
	if m.wide {
		return wideLanes
	}
	return lanes
}

func (m *x86) narrow() machine {
	return &x86{Context: m.Context, labelPrefix: m.labelPrefix, constants: m.constants}
}

func (m *x86) halve(o binary, v, spare vec) {
	if m.wide {
		m.VEXTRACTF64X4(op.U8(1), m.full(v), x86Vectors[spare])
		m.narrow().do(o, v, v, spare)
	}
}

func xmm(v vec) reg.Register { return x86Vectors[v].AsX() }

func x86Operand(o operand) op.Op {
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

func (m *x86) begin(f function) {
	m.Function(f.name)
	m.Attributes(attr.NOSPLIT)
	// avo knows only the built-in types, and needs only their sizes.
	m.SignatureExpr("func" + strings.Replace(pointerType.ReplaceAllString(f.signature(), "uintptr"), "simd.Set", "int", 1))
}

var pointerType = regexp.MustCompile(`\*\w+`)

func (m *x86) hasWide() bool { return true }

func (m *x86) form(wide bool) {
	m.wide, m.labelPrefix = wide, map[bool]string{false: "narrow_", true: "wide_"}[wide]
}

func (m *x86) tailCall(name string) {
	m.Instruction(&ir.Instruction{Opcode: "JMP", Operands: []op.Op{op.LabelRef("·" + name + "(SB)")}, IsTerminal: true})
}

func (m *x86) ret() {
	m.VZEROUPPER()
	m.RET()
}

func (m *x86) arg(dst gpr, name string) { m.Load(m.Param(name), x86Integers[dst]) }

func (m *x86) argSplat(dst vec, name string) {
	param, err := m.Param(name).Resolve()
	must(err)
	m.VBROADCASTSD(param.Addr, m.full(dst))
}

func (m *x86) result(src gpr) { m.Store(x86Integers[src], m.ReturnIndex(0)) }

func (m *x86) resultFloat(src vec) {
	result, err := m.ReturnIndex(0).Resolve()
	must(err)
	m.VMOVSD(xmm(src), result.Addr)
}

func (m *x86) target(label string) op.Op { return op.LabelRef(m.labelPrefix + label) }

func (m *x86) label(name string) { m.Label(m.labelPrefix + name) }
func (m *x86) jump(to string)    { m.JMP(m.target(to)) }

func (m *x86) jumpIf(a gpr, c condition, b operand, to string) {
	m.CMPQ(x86Operand(a), x86Operand(b))
	[]func(op.Op){equal: m.JEQ, notEqual: m.JNE, less: m.JLT, atLeast: m.JGE}[c](m.target(to))
}

func (m *x86) jumpUnlessGreater(a, b vec, to string) {
	m.VUCOMISD(xmm(b), xmm(a))
	m.JLS(m.target(to))
}

func (m *x86) jumpIfAny(mask vec, _ gpr, to string) {
	m.VTESTPD(m.full(mask), m.full(mask))
	m.JNE(m.target(to))
}

func (m *x86) countDown(counter gpr, to string) {
	m.DECQ(x86Operand(counter))
	m.JNE(m.target(to))
}

func (m *x86) set(dst gpr, src operand)  { m.MOVQ(x86Operand(src), x86Operand(dst)) }
func (m *x86) add(dst gpr, src operand)  { m.ADDQ(x86Operand(src), x86Operand(dst)) }
func (m *x86) sub(dst gpr, src operand)  { m.SUBQ(x86Operand(src), x86Operand(dst)) }
func (m *x86) mul(dst, src gpr)          { m.IMULQ(x86Operand(src), x86Operand(dst)) }
func (m *x86) and(dst gpr, mask imm)     { m.ANDQ(x86Operand(mask), x86Operand(dst)) }
func (m *x86) address(dst gpr, src mem)  { m.LEAQ(x86Operand(src), x86Operand(dst)) }
func (m *x86) loadInt(dst gpr, src mem)  { m.MOVQ(x86Operand(src), x86Operand(dst)) }
func (m *x86) storeInt(dst mem, src gpr) { m.MOVQ(x86Operand(src), x86Operand(dst)) }
func (m *x86) load(dst vec, src mem)     { m.VMOVUPD(x86Operand(src), m.full(dst)) }
func (m *x86) store(dst mem, src vec)    { m.VMOVUPD(m.full(src), x86Operand(dst)) }
func (m *x86) splat(dst vec, src mem)    { m.VBROADCASTSD(x86Operand(src), m.full(dst)) }
func (m *x86) zero(dst vec)              { m.VXORPD(xmm(dst), xmm(dst), xmm(dst)) }
func (m *x86) move(dst, src vec)         { m.VMOVAPD(m.full(src), m.full(dst)) }
func (m *x86) sqrt(dst, src vec)         { m.VSQRTPD(m.full(src), m.full(dst)) }

func (m *x86) shiftLeft(dst, src vec, bits int)  { m.VPSLLQ(op.U8(bits), m.full(src), m.full(dst)) }
func (m *x86) shiftRight(dst, src vec, bits int) { m.VPSRLQ(op.U8(bits), m.full(src), m.full(dst)) }

func (m *x86) loadFirst(dst vec, src mem, count int, spare vec) {
	switch count {
	case 1:
		m.VMOVSD(x86Operand(src), xmm(dst))
	case 2:
		m.VMOVUPD(x86Operand(src), xmm(dst))
	case 3:
		m.loadFirst(dst, src, 2, spare)
		m.loadFirst(spare, src.plus(2*wordBytes), 1, spare)
		m.narrow().do(lowHalves, dst, dst, spare)
	case lanes:
		m.narrow().load(dst, src)
	case wideLanes:
		m.load(dst, src)
	default:
		m.KMOVB(m.constant(1<<count-1), reg.K1)
		m.VMOVUPD_Z(x86Operand(src), reg.K1, m.full(dst))
	}
}

func (m *x86) storeFirst(dst mem, src vec, count int) {
	switch count {
	case 1:
		m.VMOVSD(xmm(src), x86Operand(dst))
	case 2:
		m.VMOVUPD(xmm(src), x86Operand(dst))
	case 3:
		m.storeFirst(dst, src, 2)
		m.VEXTRACTF128(op.U8(1), m.full(src), xmm(src))
		m.storeFirst(dst.plus(2*wordBytes), src, 1)
	default:
		m.store(dst, src)
	}
}

func (m *x86) splatBits(dst vec, bits uint64) { m.VBROADCASTSD(m.constant(bits), m.full(dst)) }

func (m *x86) constant(bits uint64) op.Mem {
	constant, ok := m.constants[bits]
	if !ok {
		constant = m.ConstData(fmt.Sprintf("bits%016x", bits), op.U64(bits))
		m.constants[bits] = constant
	}
	return constant
}

func (m *x86) splatLane(dst, src vec, lane int) {
	if m.wide {
		m.splatBits(dst, uint64(lane))
		m.VPERMPD(m.full(src), m.full(dst), m.full(dst))
	} else {
		m.VPERMPD(op.U8(lane*0x55), m.full(src), m.full(dst))
	}
}

func (m *x86) fmaSplat(sum, a vec, b mem, spare vec) {
	if m.wide {
		m.VFMADD231PD_BCST(x86Operand(b), m.full(a), m.full(sum))
	} else {
		m.splat(spare, b)
		m.do(fma, sum, a, spare)
	}
}

func (m *x86) scaleAndAdd(v, factor vec, term mem, _ vec) {
	m.VFMADD213PD(x86Operand(term), m.full(factor), m.full(v))
}

func (m *x86) prefetch(src mem) { m.PREFETCHT0(x86Operand(src)) }

func (m *x86) fmaLoad(sum, a vec, b mem, _ vec) { m.VFMADD231PD(x86Operand(b), m.full(a), m.full(sum)) }

var x86Opcodes = map[binary]string{
	fadd: "VADDPD", fsub: "VSUBPD", fmul: "VMULPD", fdiv: "VDIVPD", fmax: "VMAXPD", fmin: "VMINPD",
	fma: "VFMADD231PD", fnma: "VFNMADD231PD",
	bitAnd: "VANDPD", bitOr: "VORPD", bitXor: "VXORPD", intAdd: "VPADDQ", intSub: "VPSUBQ",
	evenLanes: "VUNPCKLPD", oddLanes: "VUNPCKHPD",
}

func (m *x86) do(o binary, dst, a, b vec) {
	switch o {
	case fless, fdiffer:
		predicate := map[binary]op.U8{fless: 0x11, fdiffer: 0x04}[o]
		if m.wide {
			m.VCMPPD(predicate, m.full(b), m.full(a), reg.K1)
			m.VPMOVM2Q(reg.K1, m.full(dst))
		} else {
			m.VCMPPD(predicate, m.full(b), m.full(a), m.full(dst))
		}
	case bitAndNot:
		m.VANDNPD(m.full(a), m.full(b), m.full(dst))
	case lowHalves:
		m.VINSERTF128(op.U8(1), xmm(b), m.full(a), m.full(dst))
	case highHalves:
		m.VPERM2F128(op.U8(0x31), m.full(b), m.full(a), m.full(dst))
	default:
		m.arithmetic(o, dst, a, m.full(b))
	}
}

func (m *x86) doLoad(o binary, dst, a vec, b mem, _ vec) { m.arithmetic(o, dst, a, x86Operand(b)) }

func (m *x86) arithmetic(o binary, dst, a vec, b op.Op) {
	operands := []op.Op{b, m.full(a), m.full(dst)}
	m.Instruction(&ir.Instruction{Opcode: x86Opcodes[o], Operands: operands, Inputs: operands, Outputs: operands[2:]})
}
