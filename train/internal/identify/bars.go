package identify

import (
	"slices"

	"gonum.org/v1/gonum/mat"
)

// barChance is how often noise alone may make the blocks of a plain game differ.
const barChance = 1e-5

// minBarMismatch is how far barred terms must move a block's response to be
// kept. Rounding in a log, or a faint nonlinearity, stays below it.
const minBarMismatch = 0.002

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

// suits reports whether an [A B] is within a fit's uncertainty.
func (e *estimate) suits(ab *mat.Dense) bool {
	_, p := ab.Dims()
	exact := *e
	exact.ab, exact.inverse = ab, mat.NewDense(p, p, nil)
	_, differ := pool(&exact, e)
	return !differ
}

// needsBars reports whether the blocks' own fits are further from the pooled one
// than their bias explains. A rival shows about half of a bias.
func needsBars(own [2]*closedLoop, rivals [2][]*rival, pooled *mat.Dense) bool {
	var bias float64
	for b, loop := range own {
		for _, r := range rivals[b] {
			bias = max(bias, min(2*loop.mismatch(r), loop.biasBound()))
		}
	}
	least := max(minBarMismatch, min(2*bias, maxMismatch/2))
	return slices.ContainsFunc(own[:], func(loop *closedLoop) bool {
		return loop.distance(loop.withFitted(pooled), loop.everyImpulse()) > least
	})
}
