// The macros of x86.h on NEON. Vector v is the registers 2v and 2v+1. Go's assembler cannot
// compute a register's name, so registers are numbers here, and instructions are encoded.
#define p0 0
#define p1 1
#define p2 2
#define p3 3
#define p4 4
#define p5 5
#define p6 6
#define p7 7
#define p8 8
#define s 9
#define t 10

#define ONE(code, d, a, b) WORD $((code)+(d)+((a)<<5)+((b)<<16))
#define BOTH(code, d, a, b) ONE(code, 2*d, 2*a, 2*b); ONE(code, 2*d+1, 2*a+1, 2*b+1)
#define ACCESS(code, r, index, p) WORD $((code)+(r)+((p)<<5)+((index)<<10))
#define COPY(d, a) ONE(0x4ea01c00, d, a, a)
// BYNUMBER takes its last factor from lane 0 of register 30.
#define BYNUMBER(code, d, a, o, p) ACCESS(0xfd400000, 30, o*UNIT/8, p); ONE(code, 2*d, 2*a, 30); ONE(code, 2*d+1, 2*a+1, 30)
#define FAILINGLANE(lane, bit) VMOV lane, R13; MVN R13, R13; AND $bit, R13; ORR R13, R12
// FAILING sets a bit of R12 for each lane that is false.
#define FAILING(v) MOVE(z, v); MOVD $0, R12; FAILINGLANE(V30.D[0], 1); FAILINGLANE(V30.D[1], 2); FAILINGLANE(V31.D[0], 4); FAILINGLANE(V31.D[1], 8)

#define KERNEL(narrow, wide) narrow(SB)
#define ARG(from, p) MOVD from, R13; ONE(0xaa0003e0, p, 0, 13)
#define POINTER(p, o) ACCESS(0xf9400000, p, o, p0)
#define CONSTANTS(table) MOVD $table, R10
#define COUNT(n) MOVD $n, R11
#define RESULT(to) MOVD R11, to
#define RETURN RET
#define LEAVE(v) ONE(0x4e201c00, 30, 2*v, 2*v+1); VMOV V30.D[0], R12; VMOV V30.D[1], R13; TST R12, R13; BNE done; SUBS $1, R11; BEQ done
#define DONE() RET
#define VERDICT(v, shift) FAILING(v); ORR R12<<shift, R11

#define MOVE(d, a) BITOR(d, a, a)
#define LD(d, o, p) ACCESS(0x3dc00000, 2*d, o*UNIT/16, p); ACCESS(0x3dc00000, 2*d+1, o*UNIT/16+1, p)
#define SPLAT(d, o, p) ACCESS(0xfd400000, 30, o*UNIT/8, p); ONE(0x4e080400, 2*d, 30, 0); ONE(0x4e080400, 2*d+1, 30, 0)
#define ST(a, o, p) ACCESS(0x3d800000, 2*a, o*UNIT/16, p); ACCESS(0x3d800000, 2*a+1, o*UNIT/16+1, p)
#define STFIRST(a, o, p) ACCESS(0xfd000000, 2*a, o*UNIT/8, p)

#define FADD(d, a, b) BOTH(0x4e60d400, d, a, b)
#define FSUB(d, a, b) BOTH(0x4ee0d400, d, a, b)
#define FMUL(d, a, b) BOTH(0x6e60dc00, d, a, b)
#define FDIV(d, a, b) BOTH(0x6e60fc00, d, a, b)
#define FMAX(d, a, b) BOTH(0x4e60f400, d, a, b)
#define FMIN(d, a, b) BOTH(0x4ee0f400, d, a, b)
#define FMA(d, a, b) BOTH(0x4e60cc00, d, a, b)
#define FNMA(d, a, b) BOTH(0x4ee0cc00, d, a, b)
#define FSQRT(d, a) ONE(0x6ee1f800, 2*d, 2*a, 0); ONE(0x6ee1f800, 2*d+1, 2*a+1, 0)
#define FMULM(d, a, o, p) LD(z, o, p); FMUL(d, a, z)
#define FMAM(d, a, o, p) LD(z, o, p); FMA(d, a, z)
#define FNMAM(d, a, o, p) LD(z, o, p); FNMA(d, a, z)
#define FMULS(d, a, o, p) BYNUMBER(0x4fc09000, d, a, o, p)
#define FMAS(d, a, o, p) BYNUMBER(0x4fc01000, d, a, o, p)
#define FNMAS(d, a, o, p) BYNUMBER(0x4fc05000, d, a, o, p)
#define ATMOST(d, a, b) BOTH(0x6e60e400, d, b, a)
#define NOTATMOST(d, a, b) ATMOST(d, a, b); ONE(0x6e205800, 2*d, 2*d, 0); ONE(0x6e205800, 2*d+1, 2*d+1, 0)
#define BITAND(d, a, b) BOTH(0x4e201c00, d, a, b)
#define BITOR(d, a, b) BOTH(0x4ea01c00, d, a, b)
#define BITCLEAR(d, a, b) BOTH(0x4e601c00, d, a, b)
#define EVENLANES(d, a, b) BOTH(0x4ec03800, d, a, b)
#define ODDLANES(d, a, b) BOTH(0x4ec07800, d, a, b)
#define LOWHALVES(d, a, b) COPY(2*d+1, 2*b); COPY(2*d, 2*a)
#define HIGHHALVES(d, a, b) COPY(2*d, 2*a+1); COPY(2*d+1, 2*b+1)
#define OUTERHALVES(d, a, b) COPY(2*d, 2*a); COPY(2*d+1, 2*b+1)
#define INNERHALVES(d, a, b) COPY(30, 2*b); COPY(2*d, 2*a+1); COPY(2*d+1, 30)
