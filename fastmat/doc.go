// Package fastmat is dense linear algebra for small matrices whose size is
// fixed at construction: products, solves, and Lyapunov and Riccati equations.
//
// A constructor allocates, pads and plans; the methods after it allocate
// nothing. The receiver, or else the first argument, is the destination.
// Entrywise operations may write over an operand. A product or a transpose may
// not, except that the c of MulAdd and its kin may be the destination. Shapes
// that disagree are a bug in the caller, and panic; [DARE], [DLQR] and [DLyap]
// are the entries for unchecked data, and return errors instead.
//
// A [Bundle] holds eight matrices of one shape, one in each vector lane.
//
// A solver holds scratch space, so one goroutine uses it at a time.
//
// Kernels are assembly on amd64 with AVX2 and FMA, and on arm64. Each has a
// plain Go twin, or is traced from Go source. That Go runs elsewhere, under the
// build tag noasm, or when the environment has MFLQ_KERNELS=generic. Some
// kernels also have an AVX-512 form, which MFLQ_KERNELS=avx2 turns off.
package fastmat

import "github.com/mflq/mflq/internal/simd"

// Kernels names the kernels in use: "avx2", "avx2+avx512", "neon" or "generic".
func Kernels() string { return simd.Active.String() }
