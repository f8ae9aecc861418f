package fastmat

import (
	"testing"

	"gonum.org/v1/gonum/mat"
)

// Masses on springs, pushed at one end and weighed at the other. Sampled finely,
// A and B have entries down to dt to the power of the chain's length.
func TestLongChainsAreSolved(t *testing.T) {
	for _, c := range []struct {
		masses        int
		growth, price float64
	}{{8, 0, 1}, {16, 0, 1}, {10, 0.1, 0}} {
		const dt = 0.01
		masses := c.masses
		n := 2 * masses
		rates, q := mat.NewDense(n+1, n+1, nil), mat.NewDense(n, n, nil)
		for i := range masses {
			rates.Set(i, masses+i, dt)
			for j := max(i-1, 0); j < min(i+2, masses); j++ {
				rates.Set(masses+i, j, dt)
			}
			rates.Set(masses+i, i, -2*dt)
			rates.Set(masses+i, masses+i, c.growth*dt)
		}
		rates.Set(n-1, n, dt)
		q.Set(0, 0, c.price)
		var held mat.Dense
		held.Exp(rates)
		p := problem{a: mat.DenseCopyOf(held.Slice(0, n, 0, n)), b: mat.DenseCopyOf(held.Slice(0, n, n, n+1)), q: q, r: square(1)}
		x, err := p.dare()
		if err != nil {
			t.Fatalf("%d masses: %v", masses, err)
		}
		p.verify(t, x, 1e-14)
	}
}
