// What AVX2 and AVX-512 share. A destination comes first, and memory is an offset, of UNIT bytes, and a pointer.
// The suffixes M and S take the last factor from memory: a vector, or one number for every lane.
#define p0 AX
#define p1 BX
#define p2 CX
#define p3 DX
#define p4 SI
#define p5 DI
#define p6 R8
#define p7 R9
#define p8 R10
#define s R11
#define t R12

#define ARG(from, p) MOVQ from, p
#define POINTER(p, o) MOVQ (8*o)(p0), p
#define CONSTANTS(table) LEAQ table, t
#define COUNT(n) MOVQ $n, R13
#define RESULT(to) MOVQ R13, to
#define RETURN VZEROUPPER; RET
#define LEAVE(v) FAILING(v); JEQ done; DECQ R13; JEQ done
#define DONE() RET
#define VERDICT(v, shift) FAILING(v); SHLQ $shift, R14; ORQ R14, R13

#define MOVE(d, a) VMOVAPD a, d
#define LD(d, o, p) VMOVUPD (UNIT*o)(p), d
#define SPLAT(d, o, p) VBROADCASTSD (UNIT*o)(p), d
#define ST(a, o, p) VMOVUPD a, (UNIT*o)(p)
#define STFIRST(a, o, p) MOVE(z, a); VMOVSD X15, (UNIT*o)(p)

#define FADD(d, a, b) VADDPD b, a, d
#define FSUB(d, a, b) VSUBPD b, a, d
#define FMUL(d, a, b) VMULPD b, a, d
#define FDIV(d, a, b) VDIVPD b, a, d
#define FMAX(d, a, b) VMAXPD b, a, d
#define FMIN(d, a, b) VMINPD b, a, d
#define FMA(d, a, b) VFMADD231PD b, a, d
#define FNMA(d, a, b) VFNMADD231PD b, a, d
#define FSQRT(d, a) VSQRTPD a, d
#define FMULM(d, a, o, p) FMUL(d, a, (UNIT*o)(p))
#define FMAM(d, a, o, p) FMA(d, a, (UNIT*o)(p))
#define FNMAM(d, a, o, p) FNMA(d, a, (UNIT*o)(p))
#define BITAND(d, a, b) VANDPD b, a, d
#define BITOR(d, a, b) VORPD b, a, d
#define BITCLEAR(d, a, b) VANDNPD a, b, d
