package step

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

// spread returns a positive definite matrix whose eigenvalues span some decades.
func spread(random *rand.Rand, n int, decades float64) *mat.Dense {
	var qr mat.QR
	var rotation mat.Dense
	qr.Factorize(Normal(random, n, n, 1))
	qr.QTo(&rotation)
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Pow(10, decades*random.Float64())
	}
	return dense.Product(&rotation, game.Diag(values...), rotation.T())
}

// The set is R^-½·Z·C^½ over all ‖Z‖₂ ≤ 1, where C = Q − ζI. A point K in it is the
// nearest to K⁰ exactly when it maximises ⟨G, ·⟩ over the set, for G = M(K⁰ − K)N.
// That maximum is a nuclear norm, which gives a test that owes nothing to the method.
func TestProjectionsAreNearestPoints(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 8))
		n, m, decades := 1+random.IntN(9), 1+random.IntN(5), float64(random.IntN(5))
		q, r := spread(random, n, decades/2), spread(random, m, decades/2)
		g := Must(game.New(game.Spec{A: q, B1: q, R1: q, Q: q, B2: Normal(random, n, m, 1), R2: r}))
		p := Must(newProjector(block.Of(g).Blocks[block.Deviation], 0.1))
		in := []metric{
			{}, {states: fastmat.From(spread(random, n, decades))},
			{fastmat.From(spread(random, m, decades)), fastmat.From(spread(random, n, decades))},
		}[seed%3]
		given := Normal(random, m, n, math.Pow(10, 3*random.Float64()-1))
		k := fastmat.From(given)
		moved, ok := p.project(k, in)

		room, _ := dense.Cholesky(p.limit)
		weight, _ := dense.Cholesky(r)
		var roomInverse, weightInverse, pull mat.Dense
		Must(0, roomInverse.Inverse(room.RawU()))
		Must(0, weightInverse.Inverse(weight.RawU()))
		singular := func(m mat.Matrix) []float64 {
			var svd mat.SVD
			svd.Factorize(m, mat.SVDNone)
			return svd.Values(nil)
		}
		if outside := singular(dense.Product(weight.RawU(), given, &roomInverse))[0] > 1; !ok || moved != outside {
			t.Fatalf("seed %d: moved is %v and ok is %v", seed, moved, ok)
		}
		pull.Sub(given, k)
		normal := dense.Product(orIdentity(in.inputs, m), &pull, orIdentity(in.states, n))
		most := 0.0
		for _, value := range singular(dense.Product(weightInverse.T(), normal, room.RawU().T())) {
			most += value
		}
		size, reached := singular(dense.Product(weight.RawU(), k, &roomInverse))[0], fastmat.Dot(fastmat.From(normal), k)
		if !(size <= 1+1e-10) || !(most-reached <= 1e-7*most) {
			t.Errorf("seed %d, %d×%d: the norm is 1%+.2g, and the support falls short by %.2g", seed, m, n, size-1, 1-reached/most)
		}
	}
}

func TestEigenBound(t *testing.T) {
	for n := 1; n <= 40; n++ {
		m := spread(rand.New(rand.NewPCG(uint64(n), 9)), n, float64(n%3))
		m.Scale(math.Pow(10, float64(10*n-200)), m)
		if ratio := newEigenBound(n).largest(fastmat.From(m)) / SpectralRadius(m); !(ratio > 1-1e-12 && ratio < 1.05) {
			t.Errorf("at size %d the bound is %v times the eigenvalue", n, ratio)
		}
	}
}
