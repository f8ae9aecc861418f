// Package simdtest runs a test under each kernel set, and on memory that shows a stray access.
package simdtest

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/mflq/mflq/internal/simd"
)

// Under calls f with another set active.
func Under(set simd.Set, f func()) {
	defer func(old simd.Set) { simd.Active = old }(simd.Active)
	simd.Active = set
	f()
}

// EachSet runs a subtest under each set of this architecture, and skips those that cannot run here.
// Whatever was made under one set must not be used under another.
func EachSet(t *testing.T, test func(t *testing.T)) {
	for set := simd.Generic; set <= simd.Wide; set++ {
		if set == simd.Wide && runtime.GOARCH != "amd64" {
			continue
		}
		t.Run(set.String(), func(t *testing.T) {
			if set > simd.Supported() {
				t.Skipf("the %v kernels go untested: this build or processor lacks them", set)
			}
			Under(set, func() { test(t) })
		})
	}
}

// Agree runs the active set's kernels and the twins on equal inputs, and compares all that they return.
func Agree(t *testing.T, name string, seed int, run func(g *Guards) []float64) {
	t.Helper()
	guarded := func() []float64 {
		g := NewGuards(seed)
		result := slices.Clone(run(g))
		g.Check(t)
		return result
	}
	var twin []float64
	Under(simd.Generic, func() { twin = guarded() })
	for i, got := range guarded() {
		if want := twin[i]; !(math.Abs(got-want) <= 1e-11*(1+math.Abs(want))) {
			t.Fatalf("%s: value %d is %v, but the twin has %v", name, i, got, want)
		}
	}
}

// Sizes has every size to 40, and some that cross the looped kernels' own boundaries.
func Sizes() []int {
	sizes := []int{47, 64, 65, 97, 130}
	for n := 1; n <= 40; n++ {
		sizes = append(sizes, n)
	}
	return sizes
}

// Guards hands out memory between NaNs of a known pattern: reading one spoils a result, and writing one is seen.
type Guards struct {
	*rand.Rand
	fences [][]float64
}

const fenceBits, fenceLen = 0x7ff8dead0000beef, 8

// NewGuards returns Guards whose random numbers follow from the seed.
func NewGuards(seed int) *Guards { return &Guards{Rand: rand.New(rand.NewPCG(uint64(seed), 1))} }

// Zeros returns n guarded zeros.
func (g *Guards) Zeros(n int) []float64 {
	all := make([]float64, n+2*fenceLen)
	for _, fence := range [][]float64{all[:fenceLen], all[fenceLen+n:]} {
		for i := range fence {
			fence[i] = math.Float64frombits(fenceBits)
		}
		g.fences = append(g.fences, fence)
	}
	return all[fenceLen:][:n:n]
}

// Normals returns n guarded normal variates.
func (g *Guards) Normals(n int) []float64 {
	values := g.Zeros(n)
	for i := range values {
		values[i] = g.NormFloat64()
	}
	return values
}

// Check fails the test if a guard has been overwritten.
func (g *Guards) Check(t *testing.T) {
	t.Helper()
	for _, fence := range g.fences {
		for _, v := range fence {
			if math.Float64bits(v) != fenceBits {
				t.Fatal("a kernel wrote outside its destination")
			}
		}
	}
}
