package sim

import (
	"math"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
)

// affineTerms is what offsets, a drift and linear costs add to a roller's mean block. Each bundle is a row.
type affineTerms struct {
	offsets, scratch fastmat.Bundle
	push             fastmat.Bundle // what each step adds to the state
	// A step costs 2·slopeᵀx + constant more, and states is Σ γᵗxₜ.
	slope, states fastmat.Bundle
	constant      fastmat.Lanes
	weight        float64 // Σ γᵗ
}

// rootsOf returns γ^(t/2) for some steps, and zero where that is negligible.
func rootsOf(gamma float64, steps int) []float64 {
	roots := make([]float64, steps)
	for t, root := 0, 1.0; t < steps && root > negligible; t, root = t+1, root*math.Sqrt(gamma) {
		roots[t] = root
	}
	return roots
}

// loadOffsets takes a bundle's offsets, once the mean's loop has been closed.
func (r *roller) loadOffsets(first, count int) {
	if r.affine == nil {
		inputs, states := func() fastmat.Bundle { return fastmat.NewBundle(1, r.m1+r.m2) }, func() fastmat.Bundle { return fastmat.NewBundle(1, r.n) }
		r.affine = &affineTerms{offsets: inputs(), scratch: inputs(), push: states(), slope: states(), states: states()}
	}
	if r.job.shared {
		first, count = 0, fastmat.BundleSize
	}
	a := r.affine
	a.offsets.Zero()
	for p, given := range [2][]float64{r.job.Offset1, r.job.Offset2} {
		inputs, entries := [2]int{r.m1, r.m2}[p], a.offsets.Entries()[p*r.m1:]
		for e := 0; given != nil && e < count*inputs; e++ {
			entries[e%inputs][e/inputs] = block.Player(p).Sign() * given[first*inputs+e]
		}
	}
	a.constant, a.weight = r.blocks[block.Mean].Offset(a.push, a.slope, a.scratch, r.k, a.offsets), 0
	a.states.Zero()
}

// push adds to the mean's discounted noise, from step t on. Step 0 is the initial state.
func (r *roller) push(rows fastmat.Bundle, t int) {
	steps, _ := rows.Dims()
	for i := max(0, 1-t); i < steps; i++ {
		rows.Rows(i, i+1).AddScaled(r.job.roots[t+i], r.affine.push)
	}
}

// sumStates takes in the mean's discounted states from step t on.
func (r *roller) sumStates(rows fastmat.Bundle, t int) {
	steps, _ := rows.Dims()
	for i, root := range r.job.roots[t : t+steps] {
		r.affine.states.AddScaled(root, rows.Rows(i, i+1))
		r.affine.weight += root * root
	}
}

func (r *roller) addAffineCost() {
	r.addCost(2, r.affine.slope.Dot(r.affine.states))
	r.addCost(r.affine.weight, r.affine.constant)
}
