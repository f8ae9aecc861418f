// These are the commonest lines of a listing, so they are short. They use the scratch space.
#define L(d, o) LD(d, o, s)
#define S(a, o) ST(a, o, s)
#define P(d, o) SPLAT(d, o, s)

// These load one number into x, and use it twice.
#define FMUL2(x, o, p, d, a, e, b) SPLAT(x, o, p); FMUL(d, x, a); FMUL(e, x, b)
#define FMA2(x, o, p, d, a, e, b) SPLAT(x, o, p); FMA(d, x, a); FMA(e, x, b)
#define FNMA2(x, o, p, d, a, e, b) SPLAT(x, o, p); FNMA(d, x, a); FNMA(e, x, b)
