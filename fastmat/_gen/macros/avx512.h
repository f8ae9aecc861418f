#define KERNEL(narrow, wide) wide(SB)
// FAILING sets a bit of R14 for each lane that is false, and the flags by that.
#define FAILING(v) VPMOVQ2M v, K1; KMOVB K1, R14; XORQ $255, R14
#define ATMOST(d, a, b) VCMPPD $0x12, b, a, K1; VPMOVM2Q K1, d
#define NOTATMOST(d, a, b) VCMPPD $0x16, b, a, K1; VPMOVM2Q K1, d
#define FMULS(d, a, o, p) VMULPD.BCST (UNIT*o)(p), a, d
#define FMAS(d, a, o, p) VFMADD231PD.BCST (UNIT*o)(p), a, d
#define FNMAS(d, a, o, p) VFNMADD231PD.BCST (UNIT*o)(p), a, d
