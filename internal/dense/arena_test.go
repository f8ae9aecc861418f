package dense

import (
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestArenaClonesShareNothing(t *testing.T) {
	var arena Arena
	var originals, clones []*mat.Dense
	for n := 1; n <= 30; n++ {
		m := mat.NewDense(n+1, n+1, nil)
		m.Apply(func(i, j int, _ float64) float64 { return float64(n + 100*i + 10000*j) }, m)
		for _, each := range []*mat.Dense{m, Part(m, 1, 1, n, n), Part(m, 0, 0, 1, n+1)} {
			originals, clones = append(originals, each), append(clones, arena.Clone(each))
		}
	}
	for i, clone := range clones {
		if !mat.Equal(clone, originals[i]) {
			t.Fatalf("clone %d differs from its original once the earlier ones are overwritten", i)
		}
		// A caller may reuse a matrix at a greater size, which takes all of its capacity.
		data := clone.RawMatrix().Data
		clear(data[:cap(data)])
	}
}
