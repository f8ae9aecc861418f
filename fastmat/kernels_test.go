package fastmat

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// testSizes has every size to 40, and some that cross the looped kernels' own boundaries.
func testSizes() []int {
	sizes := []int{47, 64, 65, 97, 130}
	for n := 1; n <= 40; n++ {
		sizes = append(sizes, n)
	}
	return sizes
}

// A level is one choice of kernels.
type level struct{ assembly, wide bool }

// levels lists what this processor runs, the twins last.
func levels() (all []level) {
	if hasWide() {
		all = append(all, level{true, true})
	}
	if assemblyName() != "" {
		all = append(all, level{true, false})
	}
	return append(all, level{})
}

// run calls f with the level's kernels. Matrices made under another level must not be used in it.
func (l level) run(f func()) {
	choose := func(l level) {
		useAssembly, useWide = l.assembly, l.wide
		clear(sharedLayouts[:])
		clear(pools)
	}
	defer choose(level{useAssembly, useWide})
	choose(l)
	f()
}

func onEachKernel(t *testing.T, test func(t *testing.T)) {
	for _, l := range levels() {
		l.run(func() { t.Run(Kernels(), test) })
	}
}

// guards hands out memory between NaNs of a known pattern: reading one spoils a result, and writing one is seen.
type guards struct {
	*rand.Rand
	fences [][]float64
}

const fenceBits, fenceLen = 0x7ff8dead0000beef, 8

func newGuards(seed int) *guards { return &guards{Rand: rand.New(rand.NewPCG(uint64(seed), 1))} }

func (g *guards) zeros(n int) []float64 {
	all := make([]float64, n+2*fenceLen)
	for _, fence := range [][]float64{all[:fenceLen], all[fenceLen+n:]} {
		for i := range fence {
			fence[i] = math.Float64frombits(fenceBits)
		}
		g.fences = append(g.fences, fence)
	}
	return all[fenceLen:][:n:n]
}

func (g *guards) normals(n int) []float64 {
	values := g.zeros(n)
	for i := range values {
		values[i] = g.NormFloat64()
	}
	return values
}

// matrix has normal entries. Lanes past the fourth repeat the first four, so that all levels draw alike.
func (g *guards) matrix(rows, cols int, byLane bool) *Matrix {
	m := New(rows, cols)
	if byLane {
		m = newMatrix(rows, cols, widestVector())
	}
	m.data = g.zeros(m.capacity)
	for i := range rows {
		row := m.Row(i)
		for j := range row {
			if j%m.problems < vectorLen {
				row[j] = g.NormFloat64()
			} else {
				row[j] = row[j-vectorLen]
			}
		}
	}
	return m
}

func (g *guards) check(t *testing.T) {
	t.Helper()
	for _, fence := range g.fences {
		for _, v := range fence {
			if math.Float64bits(v) != fenceBits {
				t.Fatal("a kernel wrote outside its destination")
			}
		}
	}
}

// agree runs each level's kernel and the twin on equal inputs, and compares all that they return.
func agree(t *testing.T, name string, seed int, run func(g *guards) []float64) {
	t.Helper()
	var results [][]float64
	for _, l := range levels() {
		g := newGuards(seed)
		l.run(func() { results = append(results, slices.Clone(run(g))) })
		g.check(t)
	}
	for l, result := range results {
		for i, want := range results[len(results)-1] {
			if got := result[i]; !(math.Abs(got-want) <= 1e-11*(1+math.Abs(want))) {
				t.Fatalf("%s at level %+v: value %d is %v, but the twin has %v", name, levels()[l], i, got, want)
			}
		}
	}
}

// entries lists the first four problems of m, and then the size of its padding, which must stay zero.
func entries(m *Matrix) (values []float64) {
	padding := 0.0
	for i, v := range m.data {
		if i/m.stride >= m.rows || i%m.stride >= m.width {
			padding += math.Abs(v)
		} else if i%m.problems < vectorLen {
			values = append(values, v)
		}
	}
	return append(values, padding)
}

// eachShape visits every test size, and the small ones again with one problem a lane.
func eachShape(visit func(n int, byLane bool)) {
	for _, n := range testSizes() {
		visit(n, false)
		if n <= largestByLane {
			visit(n, true)
		}
	}
}

func TestProductsMatchTwins(t *testing.T) {
	eachShape(func(n int, byLane bool) {
		for _, dims := range [][3]int{{n, n, n}, {n, 3, 7}, {5, n, 2}, {6, 1, n}, {n, 0, n}, {0, n, n}} {
			rows, depth, cols := dims[0], dims[1], dims[2]
			agree(t, fmt.Sprint(dims, byLane), n, func(g *guards) (all []float64) {
				a, aT, b := g.matrix(rows, depth, byLane), g.matrix(depth, rows, byLane), g.matrix(depth, cols, byLane)
				c, m := g.matrix(rows, cols, byLane), g.matrix(rows, cols, byLane)
				products := []func(){
					func() { m.Mul(a, b) }, func() { m.TMul(aT, b) },
					func() { m.MulAdd(c, -0.7, a, b) }, func() { m.TMulAdd(m, 0.3, aT, b) },
				}
				if rows == cols {
					products = append(products, func() { m.Zero(); m.SymTMulAdd(m, -1, b, b) }, func() { aT.Transpose(a); m.SymMulAdd(m, 2, a, aT) })
				}
				for _, product := range products {
					product()
					all = append(all, entries(m)...)
				}
				return all
			})
		}
	})
}

func TestEntrywiseKernelsMatchTwins(t *testing.T) {
	eachShape(func(n int, byLane bool) {
		for _, cols := range []int{n, 3} {
			agree(t, fmt.Sprint(n, cols, byLane), n, func(g *guards) (all []float64) {
				a, b, m, mT := g.matrix(n, cols, byLane), g.matrix(n, cols, byLane), g.matrix(n, cols, byLane), g.matrix(cols, n, byLane)
				m.AddScaled(a, -1.5, b)
				mT.Transpose(m)
				if n == cols {
					m.Symmetrize()
				}
				return append(append(append(all, Dot(a, b)/float64(max(1, a.problems/vectorLen)), a.MaxAbs()), entries(m)...), entries(mT)...)
			})
		}
	})
}

func TestSweepMatchesTwin(t *testing.T) {
	eachShape(func(n int, byLane bool) {
		for _, rule := range []pivotRule{largePivots, positivePivots} {
			for _, shift := range []float64{3 * float64(n), -3 * float64(n)} {
				agree(t, fmt.Sprint(n, byLane, rule, shift), n, func(g *guards) []float64 {
					m := g.matrix(n, n, byLane)
					m.AddDiagonal(shift)
					if !byLane && n%3 == 0 {
						m.Set(n/2, n/2, 0.001)
					}
					stopped := (&inverter{scales: g.matrix(1, n, byLane)}).sweep(m, 0, rule)
					return append([]float64{float64(stopped)}, entries(m)...)
				})
			}
		}
	})
}

func TestFeedbackMatchesTwin(t *testing.T) {
	for _, n := range testSizes() {
		for _, m := range []int{1, 2, 3, 4, 7, 8, 11, n} {
			agree(t, fmt.Sprint(n, m), n, func(g *guards) []float64 {
				agents := []int{3, 8, 16, 37}[(n+m)%4]
				limit := g.normals(m)
				for i := range limit {
					limit[i] = 2 * math.Sqrt(float64(n)) * (1 + math.Abs(limit[i]))
				}
				f := NewFeedback(g.matrix(m, n, false), g.matrix(m, n, false), g.normals(n), g.normals(m), nil, limit)
				u, all, x := g.zeros(m), g.zeros(agents*m), g.normals(agents*n)
				one := f.Step(u, g.normals(n), g.normals(n))
				mean := f.Mean(x)
				many := f.StepAround(all, x, mean)
				return append(append(append([]float64{float64(one), float64(many)}, u...), all...), mean...)
			})
		}
	}
}

func TestProductsMatchGonum(t *testing.T) {
	onEachKernel(t, func(t *testing.T) {
		for _, n := range testSizes() {
			g := newGuards(n)
			a, b, c := g.matrix(n, 5, false), g.matrix(5, n, false), g.matrix(n, n, false)
			c.Symmetrize()
			var ab, gram mat.Dense
			ab.Mul(a, b)
			gram.Mul(b.T(), b)
			gram.Scale(-2, &gram)
			gram.Add(c, &gram)

			got := New(n, n)
			got.Mul(a, b)
			if !mat.EqualApprox(got, &ab, 1e-12) {
				t.Errorf("Mul is wrong at size %d", n)
			}
			got.SymTMulAdd(c, -2, b, b)
			if !mat.EqualApprox(got, &gram, 1e-12) || !mat.Equal(got, got.T()) {
				t.Errorf("SymTMulAdd is wrong at size %d", n)
			}
		}
	})
}

func TestInfinityInPaddingReachesNoResult(t *testing.T) {
	onEachKernel(t, func(t *testing.T) {
		a, spoiled, back := New(1, 1), New(1, 1), New(1, 1)
		a.Set(0, 0, math.Inf(1))
		spoiled.Mul(a, a)
		spoiled.Set(0, 0, -3)
		back.Transpose(spoiled)
		a.Mul(back, spoiled)
		if got := [3]float64{spoiled.MaxAbs(), Dot(spoiled, back), a.At(0, 0)}; got != [3]float64{3, 9, 9} {
			t.Errorf("got %v", got)
		}
		if !NewCholesky(1).Factor(a) {
			t.Error("the padding failed a pivot")
		}
		// A clean product must leave nothing of the NaN behind.
		spoiled.Symmetrize()
		spoiled.Mul(back, From(square(1)))
		spoiled.Symmetrize()
		if padding := entries(spoiled)[1]; padding != 0 {
			t.Errorf("the padding holds %v", padding)
		}
	})
}

func TestFeedbackMatchesGonumAndRefusesWhatIsNotFinite(t *testing.T) {
	onEachKernel(t, func(t *testing.T) {
		for seed := range 200 {
			g := newGuards(seed)
			n, m, agents := 1+g.IntN(20), 1+g.IntN(20), 1+g.IntN(40)
			k, l, xRef, uRef, x, u := g.matrix(m, n, false), g.matrix(m, n, false), g.normals(n), g.normals(m), g.normals(agents*n), g.zeros(agents*m)
			f := NewFeedback(k, l, xRef, uRef, slices.Repeat([]float64{-3}, m), nil)
			outcome, want := f.StepAround(u, x, f.Mean(x)), Free
			mean := product(mat.NewDense(1, agents, slices.Repeat([]float64{1 / float64(agents)}, agents)), mat.NewDense(agents, n, x)).T()
			for agent := range agents {
				free := sum(sum(column(uRef...), -1, product(k, sum(column(x[agent*n:][:n]...), -1, mean))), -1, product(l, sum(mean, -1, column(xRef...))))
				for i, v := range free.RawMatrix().Data {
					if v < -3 {
						want = Clamped
					}
					if !(math.Abs(u[agent*m+i]-max(v, -3)) < 1e-12) {
						t.Fatalf("seed %d: input %d of agent %d is wrong", seed, i, agent)
					}
				}
			}
			xbar := g.normals(n)
			x[g.IntN(len(x))] = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[seed%3]
			if outcome != want || f.StepAround(u, x, xbar) != NotFinite || u[len(u)-1] != max(uRef[m-1], -3) {
				t.Fatalf("seed %d: wrong outcome", seed)
			}
			g.check(t)
		}
	})
}
