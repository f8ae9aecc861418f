package block

import (
	"unsafe"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// sideKernels do a side's products in one call each. A kernel is nil unless the sizes have it.
type sideKernels struct {
	include       kernel.IncludeFunc
	differentiate kernel.DifferentiateFunc
	react         kernel.ReactFunc
	scratch       *float64
	// signed is R over a row that starts with H's sign, since a kernel has no pointer to spare for that.
	signed *fastmat.Matrix
}

func newSideKernels(n, m, others int) (k sideKernels) {
	var words [3]int
	k.include, words[0] = kernel.Include.For(n, m)
	if k.include == nil {
		return k
	}
	k.differentiate, words[1] = kernel.Differentiate.For(n, m)
	k.react, words[2] = kernel.React.For(n, m, others)
	k.scratch, k.signed = &simd.Floats(max(words[0], words[1], words[2]))[0], fastmat.New(m+1, m)
	return k
}

func (k *sideKernels) use(in *Inputs) {
	if k.signed == nil {
		return
	}
	m, _ := in.R.Dims()
	for i := range m {
		copy(k.signed.Row(i), in.R.Row(i))
	}
	k.signed.Set(m, 0, in.sign)
}

// data returns where a kernel finds m.
func data(m *fastmat.Matrix) *float64 {
	entries, _ := m.Raw()
	return unsafe.SliceData(entries)
}
