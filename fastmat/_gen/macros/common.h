// These load one number into x, and use it twice.
#define FMUL2(x, d, a, e, b, o, p) SPLAT(x, o, p); FMUL(d, x, a); FMUL(e, x, b)
#define FMA2(x, d, a, e, b, o, p) SPLAT(x, o, p); FMA(d, x, a); FMA(e, x, b)
#define FNMA2(x, d, a, e, b, o, p) SPLAT(x, o, p); FNMA(d, x, a); FNMA(e, x, b)

// The commonest lines of a listing have short names.
#define A FMA
#define M FMUL
#define N FNMA
#define SL SPLAT
#define AD FADD
#define BC BITCLEAR
#define BA BITAND
#define EV EVENLANES
#define OD ODDLANES
#define LO LOWHALVES
#define HI HIGHHALVES

// These use the scratch space.
#define L(d, o) LD(d, o, s)
#define S(a, o) ST(a, o, s)
#define P(d, o) SPLAT(d, o, s)
#define AS(d, a, o) FMAS(d, a, o, s)
#define MS(d, a, o) FMULS(d, a, o, s)
#define NS(d, a, o) FNMAS(d, a, o, s)
#define AM(d, a, o) FMAM(d, a, o, s)
#define A2(x, d, a, e, b, o) FMA2(x, d, a, e, b, o, s)

// These are A, M and N after a load of the first factor (K) or of the second (L), or before a store of the result (T).
#define KA(d, a, b, o) L(a, o); A(d, a, b)
#define LA(d, a, b, o) L(b, o); A(d, a, b)
#define AT(d, a, b, o) A(d, a, b); S(d, o)
#define KM(d, a, b, o) L(a, o); M(d, a, b)
#define LM(d, a, b, o) L(b, o); M(d, a, b)
#define MT(d, a, b, o) M(d, a, b); S(d, o)
#define KN(d, a, b, o) L(a, o); N(d, a, b)
#define LN(d, a, b, o) L(b, o); N(d, a, b)
#define NT(d, a, b, o) N(d, a, b); S(d, o)
