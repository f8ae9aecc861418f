package simd

// Traced holds the kernels of one traced routine, whose signature is F, by set and sizes.
type Traced[F any] map[form]tracedKernel[F]

type form struct {
	set   Set
	sizes [3]int
}

type tracedKernel[F any] struct {
	run          F
	scratchWords int
}

func formOf(set Set, sizes []int) form {
	f := form{set: set}
	copy(f.sizes[:], sizes)
	return f
}

// Add is for generated code.
func (t Traced[F]) Add(set Set, run F, scratchWords int, sizes ...int) {
	t[formOf(set, sizes)] = tracedKernel[F]{run, scratchWords}
}

// For returns the widest active kernel for some sizes, and the length of its scratch space.
// The kernel is nil if there is none, and the routine's source must then serve.
func (t Traced[F]) For(sizes ...int) (run F, scratchWords int) {
	for set := Active; set > Generic; set-- {
		if k, ok := t[formOf(set, sizes)]; ok {
			return k.run, k.scratchWords
		}
	}
	return run, 0
}

// Failures is a traced kernel's result. Each test has a byte, with a bit set for each lane that failed it.
type Failures uint64

// Passed reports whether every lane passed a test, counted from 0.
func (f Failures) Passed(test int) bool { return uint8(f>>(8*test)) == 0 }
