// Package gametest makes games for tests.
package gametest

import (
	"cmp"
	"encoding/json"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/train/game"
)

// Must returns value, and panics on err.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Parse makes a game from its file's text.
func Parse(text string) *game.Game { return Must(game.Parse("game.yaml", []byte(text))) }

// Normal returns a matrix of normal variates.
func Normal(random *rand.Rand, rows, cols int, deviation float64) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(int, int, float64) float64 { return deviation * random.NormFloat64() }, m)
	return m
}

// Positive returns a random positive definite matrix, with eigenvalues from floor up.
func Positive(random *rand.Rand, n int, floor float64) *mat.Dense {
	root := Normal(random, n, n, math.Sqrt(0.5/float64(n)))
	var m mat.Dense
	m.Mul(root, root.T())
	for i := range n {
		m.Set(i, i, m.At(i, i)+floor)
	}
	return &m
}

// SpectralRadius returns the largest magnitude of an eigenvalue.
func SpectralRadius(m mat.Matrix) (radius float64) {
	var eigen mat.Eigen
	eigen.Factorize(m, mat.EigenNone)
	for _, value := range eigen.Values(nil) {
		radius = max(radius, cmplx.Abs(value))
	}
	return radius
}

// A Recipe describes a kind of random mean-field game.
type Recipe struct {
	States, Inputs1, Inputs2 int
	Radius                   float64 // of A, and of A + Ā
	Gamma                    float64
	Level                    float64 // R₂ as a multiple of the least that has a saddle point
}

// Random returns a game with every barred term, and with noise if it is discounted.
func (r Recipe) Random(random *rand.Rand) *game.Game {
	n := r.States
	dynamics := func() *mat.Dense {
		a := Normal(random, n, n, 1)
		a.Scale(r.Radius/SpectralRadius(a), a)
		return a
	}
	// pair draws a term for each block, and returns the first and their difference.
	pair := func(draw func() *mat.Dense) (plain, barred *mat.Dense) {
		plain, barred = draw(), draw()
		barred.Sub(barred, plain)
		return plain, barred
	}
	weight := func(size int) func() *mat.Dense { return func() *mat.Dense { return Positive(random, size, 0.5) } }
	inputs := func(count int) func() *mat.Dense { return func() *mat.Dense { return Normal(random, n, count, 1) } }

	s := game.Spec{Gamma: r.Gamma, InitCov: weight(n)(), InitCovCommon: weight(n)()}
	if r.Gamma < 1 {
		s.NoiseCov, s.NoiseCovCommon = weight(n)(), weight(n)()
		s.NoiseCov.Scale(0.01, s.NoiseCov)
		s.NoiseCovCommon.Scale(0.01, s.NoiseCovCommon)
	}
	s.A, s.ABar = pair(dynamics)
	s.Q, s.QBar = pair(weight(n))
	s.B1, s.B1Bar = pair(inputs(r.Inputs1))
	s.R1, s.R1Bar = pair(weight(r.Inputs1))
	if r.Inputs2 > 0 {
		s.B2, s.B2Bar = pair(inputs(r.Inputs2))
		s.R2, s.R2Bar = pair(weight(r.Inputs2))
		scale := r.Level * Must(game.BreakdownLevel(Must(game.New(s))))
		s.R2.Scale(scale, s.R2)
		s.R2Bar.Scale(scale, s.R2Bar)
	}
	return Must(game.New(s))
}

// Near returns policy with normal variates added to its gains, halved until
// the result is admissible.
func Near(random *rand.Rand, g *game.Game, policy *control.Policy, deviation float64) *control.Policy {
	for ; ; deviation /= 2 {
		moved := *policy
		for _, k := range []**mat.Dense{&moved.K1, &moved.L1, &moved.K2, &moved.L2} {
			if *k != nil {
				rows, cols := (*k).Dims()
				change := Normal(random, rows, cols, deviation)
				change.Add(change, *k)
				*k = change
			}
		}
		if Must(game.Stability(g, &moved)).Admissible {
			return &moved
		}
	}
}

// Distance returns ‖got − want‖/‖want‖, or ‖got‖ if want is zero. Two nil matrices agree.
// A NaN is infinitely far, as it would pass a test for too great a distance.
func Distance(got, want *mat.Dense) float64 {
	if got == nil && want == nil {
		return 0
	}
	distance := mat.Norm(dense.Plus(got, -1, want), 2) / cmp.Or(mat.Norm(want, 2), 1)
	if math.IsNaN(distance) {
		return math.Inf(1)
	}
	return distance
}

// GainError returns the largest Distance between like gains.
func GainError(got, want *control.Policy) float64 {
	return max(Distance(got.K1, want.K1), Distance(got.L1, want.L1), Distance(got.K2, want.K2), Distance(got.L2, want.L2))
}

// Rows is a matrix as JSON holds it.
type Rows [][]float64

// Dense returns the matrix, or nil if it is absent.
func (r Rows) Dense() *mat.Dense { return dense.FromRows(r) }

// Outside decodes a file from the folder that MFLQ_CASES names, and skips the test if that is unset.
func Outside(t *testing.T, name string, into any) {
	folder := os.Getenv("MFLQ_CASES")
	if folder == "" {
		t.Skip("MFLQ_CASES is not set")
	}
	if err := json.Unmarshal(Must(os.ReadFile(filepath.Join(folder, name))), into); err != nil {
		t.Fatal(err)
	}
}

// Terms says what [Terms.Add] gives a game.
type Terms struct{ Cross, Affine, Indefinite bool }

// Add returns a game from [Recipe.Random] with random further terms, and R2 raised until it has a saddle point.
func (t Terms) Add(random *rand.Rand, g *game.Game) *game.Game {
	n, m1, m2 := g.Sizes()
	vector := func(size int) []float64 { return Normal(random, size, 1, 1).RawMatrix().Data }
	// Within this size the weights, whose eigenvalues are at least 0.5, keep the cost definite.
	small := func(cols int) *mat.Dense {
		m := Normal(random, n, cols, 1)
		m.Scale(0.2/mat.Norm(m, 2), m)
		return m
	}
	s := g.Spec()
	if t.Cross {
		s.S1, s.S1Bar = small(m1), small(m1)
	}
	if t.Cross && m2 > 0 {
		s.S2, s.S2Bar = small(m2), small(m2)
	}
	if t.Affine {
		s.Drift, s.QLin, s.R1Lin, s.InitMean = vector(n), vector(n), vector(m1), vector(n)
	}
	if t.Indefinite {
		s = withStorage(s, Positive(random, n, 3))
	}
	if m2 > 0 {
		scale := max(1, 2*Must(game.BreakdownLevel(Must(game.New(s)))))
		s.R2.Scale(scale, s.R2)
		s.R2Bar.Scale(scale, s.R2Bar)
	}
	return Must(game.New(s))
}

// withStorage adds γx′ᵀXx′ − xᵀXx to the cost, with player 2 silent. That sums to a constant, so
// player 1's own problem keeps its gains, while its weights and P − X become indefinite.
func withStorage(s game.Spec, x *mat.Dense) game.Spec {
	n, m1 := s.B1.Dims()
	if s.S1 == nil {
		s.S1, s.S1Bar = mat.NewDense(n, m1, nil), mat.NewDense(n, m1, nil)
	}
	var meanA, meanB mat.Dense
	meanA.Add(s.A, s.ABar)
	meanB.Add(s.B1, s.B1Bar)
	add := func(term, bar, left, right, meanLeft, meanRight *mat.Dense) {
		own := dense.Product(left.T(), x, right)
		dense.AddAt(term, 0, 0, s.Gamma, own)
		dense.AddAt(bar, 0, 0, -s.Gamma, own)
		dense.AddAt(bar, 0, 0, s.Gamma, dense.Product(meanLeft.T(), x, meanRight))
	}
	add(s.Q, s.QBar, s.A, s.A, &meanA, &meanA)
	add(s.S1, s.S1Bar, s.A, s.B1, &meanA, &meanB)
	add(s.R1, s.R1Bar, s.B1, s.B1, &meanB, &meanB)
	s.Q.Sub(s.Q, x)
	s.Indefinite = true
	return s
}
