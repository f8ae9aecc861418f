#define KERNEL(narrow, wide) narrow(SB)
// FAILING sets a bit of R14 for each lane that is false, and the flags by that.
#define FAILING(v) VMOVMSKPD v, R14; XORQ $15, R14
#define ATMOST(d, a, b) VCMPPD $0x12, b, a, d
#define NOTATMOST(d, a, b) VCMPPD $0x16, b, a, d
#define FMULS(d, a, o, p) SPLAT(z, o, p); FMUL(d, a, z)
#define FMAS(d, a, o, p) SPLAT(z, o, p); FMA(d, a, z)
#define FNMAS(d, a, o, p) SPLAT(z, o, p); FNMA(d, a, z)
#define EVENLANES(d, a, b) VUNPCKLPD b, a, d
#define ODDLANES(d, a, b) VUNPCKHPD b, a, d
// On AMD processors an insertion is quicker than a permutation. Only z has a name for its low half.
#define LOWHALVES(d, a, b) MOVE(z, b); VINSERTF128 $1, X15, a, d
#define HIGHHALVES(d, a, b) VPERM2F128 $0x31, b, a, d
// These take the low half of a and the high half of b, or else the other two.
#define OUTERHALVES(d, a, b) VPBLENDD $0xf0, b, a, d
#define INNERHALVES(d, a, b) VPERM2F128 $0x21, b, a, d
