package train

import (
	"slices"

	"gonum.org/v1/gonum/mat"
)

// barChance is how often noise alone may make the blocks of a plain game differ.
const barChance = 1e-5

// How far barred terms must move a block's response to be kept.
const (
	// Rounding in a log, or a faint nonlinearity, stays below this.
	minBarMismatch = 0.002
	// Where the fits have a bias, it differs between the blocks by about this.
	minBiasedBarMismatch = 0.05
)

// pool returns the one [A B] that best suits the fits of both blocks, and
// whether they differ by more than chance, which is Wald's test.
func pool(own, mean *estimate) (pooled *mat.Dense, differ bool) {
	pooled = mat.DenseCopyOf(own.ab)
	n, _ := pooled.Dims()
	var shared []int
	for _, j := range mean.fitted {
		if slices.Contains(own.fitted, j) {
			shared = append(shared, j)
		} else {
			pooled.SetCol(j, mat.Col(nil, j, mean.ab))
		}
	}
	for i := range n {
		// θ = θy + Cy (Cy + Cz)⁻¹ (θz − θy), with each entry in units of its spread
		gap, cy, sum := mat.NewVecDense(len(shared), nil), own.covariance(i, shared), mean.covariance(i, shared)
		for a, j := range shared {
			gap.SetVec(a, (mean.ab.At(i, j)-own.ab.At(i, j))*own.spread[j])
			for b, k := range shared[:a+1] {
				cy.SetSym(a, b, cy.At(a, b)*own.spread[j]*own.spread[k])
				sum.SetSym(a, b, sum.At(a, b)*own.spread[j]*own.spread[k]+cy.At(a, b))
			}
		}
		var factor mat.Cholesky
		var weighted, shift mat.VecDense
		if !factor.Factorize(sum) || factor.SolveVecTo(&weighted, gap) != nil {
			differ = true // so the consequences decide
			continue
		}
		differ = differ || exceedsChance(mat.Dot(gap, &weighted), len(shared), mean.freedom, barChance/float64(n))
		shift.MulVec(cy, &weighted)
		for a, j := range shared {
			pooled.Set(i, j, pooled.At(i, j)+shift.AtVec(a)/own.spread[j])
		}
	}
	return pooled, differ
}

// needsBars reports whether the blocks need dynamics of their own. The loops
// are those of the pooled fit, and misfit says that a block's fit has a rival.
func needsBars(loops [2]*closedLoop, differ, misfit bool) bool {
	least := minBarMismatch
	if misfit {
		least = minBiasedBarMismatch
	}
	return slices.ContainsFunc(loops[:], func(loop *closedLoop) bool {
		alone := loop.withFitted(loop.fit.ab)
		return loop.loses(alone) || differ && !(loop.distance(alone, loop.everyImpulse()) <= least)
	})
}
