package fastmat

import (
	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// newUnpivoted returns a function that inverts an n×n matrix in place, or nil if the size has none.
// It is twice as fast as a sweep, but does not pivot, so a residual must check what comes of it.
func newUnpivoted(n int) func(m *Matrix) {
	invert, words := kernel.Invert.For(n)
	if invert != nil && layoutOf(n, n).stride == n {
		scratch := simd.Floats(words)
		return func(m *Matrix) { invert(m.first(), m.first(), &scratch[0]) }
	}
	if n == 0 || n%(2*simd.NarrowLen) != 0 {
		return nil
	}
	half := n / 2
	invertHalf := newUnpivoted(half)
	if invertHalf == nil {
		return nil
	}
	var a, b, c, d, ab, ca *Matrix
	allocate(shape{&a, half, half}, shape{&b, half, half}, shape{&c, half, half}, shape{&d, half, half}, shape{&ab, half, half}, shape{&ca, half, half})
	blocks := half / simd.NarrowLen
	// The transposing kernel moves the quarters, so [A B; C D] is mᵀ.
	return func(m *Matrix) {
		whole, part := m.stride*simd.EntryBytes, a.stride*simd.EntryBytes
		corners := [4]int{0, half * m.stride, half, half*m.stride + half}
		for i, quarter := range [4]*Matrix{a, b, c, d} {
			kernel.Transpose(m.set, quarter.first(), &m.data[corners[i]], blocks, blocks, part, whole)
		}
		invertHalf(a)
		ab.Mul(a, b)
		ca.Mul(c, a)
		// With S = (D − C A⁻¹B)⁻¹, the inverse is [A⁻¹ + A⁻¹B S C A⁻¹, −A⁻¹B S; −S C A⁻¹, S].
		d.MulAdd(d, -1, c, ab)
		invertHalf(d)
		b.Zero()
		c.MulAdd(b, -1, d, ca)
		b.MulAdd(b, -1, ab, d)
		a.MulAdd(a, -1, ab, c)
		for i, quarter := range [4]*Matrix{a, b, c, d} {
			kernel.Transpose(m.set, &m.data[corners[i]], quarter.first(), blocks, blocks, whole, part)
		}
	}
}
