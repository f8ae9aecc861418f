// A kernel of single entries needs only half a vector, which some processors take in half the time.
#undef FAILING
#undef SPLAT
#undef STFIRST
#undef RETURN
#define FAILING(v) VMOVMSKPD v, R14; XORQ $3, R14
#define SPLAT(d, o, p) VMOVDDUP (UNIT*o)(p), d
#define STFIRST(a, o, p) VMOVSD a, (UNIT*o)(p)
#define RETURN RET
