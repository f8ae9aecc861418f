package law

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

// eachCase runs a test under each kernel set, on rows between guards.
func eachCase(t *testing.T, test func(t *testing.T, g *simdtest.Guards, agents int)) {
	t.Helper()
	simdtest.EachSet(t, func(t *testing.T) {
		for seed := range 300 {
			g := simdtest.NewGuards(seed)
			test(t, g, 1+seed%11)
			g.Check(t)
		}
	})
}

// normalRows returns a matrix whose rows lie some stride apart, with zeros between them, and its storage.
func normalRows(g *simdtest.Guards, rows, cols, stride int) (*mat.Dense, []float64) {
	data := g.Zeros(rows * stride)
	m := dense.Part(mat.NewDense(rows, stride, data), 0, 0, rows, cols)
	m.Apply(func(int, int, float64) float64 { return g.NormFloat64() }, m)
	return m, data
}

func normal(g *simdtest.Guards, rows, cols int) *mat.Dense {
	return mat.NewDense(rows, cols, g.Normals(rows*cols))
}

// affine returns rows of start + a·x + b·u.
func affine(start []float64, x, a, u, b *mat.Dense) *mat.Dense {
	result := dense.Product(x, a.T())
	result.Add(result, dense.Product(u, b.T()))
	for i := range result.RawMatrix().Rows {
		floats.Add(result.RawRowView(i), start[:a.RawMatrix().Rows])
	}
	return result
}

func wantClose(t *testing.T, name string, got, want mat.Matrix) {
	t.Helper()
	if !mat.EqualApprox(got, want, 1e-11) {
		t.Fatalf("%s: got\n%v\nwant\n%v", name, mat.Formatted(got), mat.Formatted(want))
	}
}

func TestMapMatchesGonum(t *testing.T) {
	eachCase(t, func(t *testing.T, g *simdtest.Guards, agents int) {
		outputs, n, m := 1+g.IntN(40), 1+g.IntN(20), 1+g.IntN(9)
		a, b, x, u := normal(g, outputs, n), normal(g, outputs, m), normal(g, agents, n), normal(g, agents, m)
		b.SetCol(0, make([]float64, outputs))
		for _, summary := range []Summary{NoSummary, Mean, Extremes} {
			by := NewMap(summary, Whole(a), Trimmed(b))
			got, dst := normalRows(g, agents, outputs, by.Width)
			start := g.Normals(by.Width)
			by.Apply(agents, Each(dst, by.Width), Same(start), Each(x.RawMatrix().Data, n), Each(u.RawMatrix().Data, m))
			wantClose(t, "rows", got, affine(start, x, a, u, b))
			for j := range outputs {
				column := mat.Col(nil, j, got)
				if summary == Mean && !(math.Abs(by.Mean[j]-floats.Sum(column)/float64(agents)) < 1e-12) ||
					summary == Extremes && (by.Low[j] != slices.Min(column) || by.High[j] != slices.Max(column)) {
					t.Fatalf("summary %d of column %d is wrong", summary, j)
				}
			}
		}
	})
}

func TestFilterMatchesGonumAndStopsAtABadReading(t *testing.T) {
	eachCase(t, func(t *testing.T, g *simdtest.Guards, agents int) {
		const gate = 1000
		n, m := 1+g.IntN(LongestFiltered), 1+g.IntN(9)
		sensors := 1 + g.IntN(n)
		a, b, gain, sent, y := normal(g, n, n), normal(g, n, m), normal(g, n, sensors), normal(g, agents, m), normal(g, agents, sensors)
		_, start := normalRows(g, 1, n, Padded(n))
		x, rows := normalRows(g, agents, n, Padded(n))
		f := NewFilter(start, Whole(a), Whole(b), gain, slices.Repeat([]float64{gate}, sensors))
		want := affine(start, x, a, sent, b)
		var e mat.Dense
		e.Sub(y, dense.Part(want, 0, 0, agents, sensors))
		want.Add(want, dense.Product(&e, gain.T()))
		if done := f.Correct(agents, rows, sent.RawMatrix().Data, y.RawMatrix().Data); done != agents {
			t.Fatalf("%d of %d agents were corrected", done, agents)
		}
		wantClose(t, "estimates", x, want)
		wantClose(t, "sum", mat.NewDense(1, n, f.Sum[:n]), dense.Product(mat.NewDense(1, agents, slices.Repeat([]float64{1}, agents)), want))

		clear(rows)
		bad := g.IntN(agents)
		y.Set(bad, g.IntN(sensors), []float64{math.NaN(), math.Inf(-1), 1e300, 1.1 * gate, -1.1 * gate}[g.IntN(5)])
		if done := f.Correct(agents, rows, sent.RawMatrix().Data, y.RawMatrix().Data); done > bad || done < bad-3 || floats.Norm(rows[done*Padded(n):], 1) != 0 {
			t.Fatalf("with row %d bad, %d were corrected, and the rest are %v", bad, done, rows[done*Padded(n):])
		}
	})
}

func TestShiftAndDifferenceClamp(t *testing.T) {
	eachCase(t, func(t *testing.T, g *simdtest.Guards, agents int) {
		n := 1 + g.IntN(20)
		m := 1 + g.IntN(n)
		low, gain, start := slices.Repeat([]float64{-4}, m), normal(g, m, n), g.Normals(Padded(m))
		sum, sumRow := normalRows(g, 1, n, Padded(n))
		own, ownRows := normalRows(g, agents, m, Padded(n))
		shift := floats.AddScaledTo(make([]float64, m), start[:m], 1/float64(agents), dense.Product(sum, gain.T()).RawRowView(0))
		want, wanted := mat.NewDense(agents, m, nil), Free
		want.Apply(func(_, j int, v float64) float64 {
			if v-shift[j] < low[j] {
				wanted = Clamped
			}
			return max(v-shift[j], low[j])
		}, own)
		u, sent, direct := normal(g, agents, m), normal(g, agents, m), normal(g, agents, m)
		outcomes := func() [2]Outcome {
			return [2]Outcome{
				NewShift(gain, low, nil).Apply(agents, u.RawMatrix().Data, sent.RawMatrix().Data, ownRows, start, sumRow),
				NewLimits(m, low, nil).Difference(agents, Each(direct.RawMatrix().Data, m), Each(ownRows, Padded(n)), Same(shift)),
			}
		}
		if got := outcomes(); got != [2]Outcome{wanted, wanted} {
			t.Fatalf("the outcomes are %v, want %v", got, wanted)
		}
		for _, got := range []*mat.Dense{u, sent, direct} {
			wantClose(t, "inputs", got, want)
		}
		own.Set(g.IntN(agents), g.IntN(m), math.NaN())
		if got := outcomes(); got != [2]Outcome{NotFinite, NotFinite} {
			t.Fatalf("with a NaN, the outcomes are %v", got)
		}
	})
}

func TestSortColumns(t *testing.T) {
	eachCase(t, func(t *testing.T, g *simdtest.Guards, agents int) {
		width := Padded(1 + g.IntN(12))
		rows := normal(g, agents+1, width)
		want := dense.Clone(rows)
		for j := range width {
			want.SetCol(j, slices.Sorted(slices.Values(mat.Col(nil, j, rows))))
		}
		first := g.IntN(width)
		count := 1 + g.IntN(width-first)
		SortColumns(rows.RawMatrix().Data, width, first, first+count)
		wantClose(t, "columns", dense.Part(rows, 0, first, agents+1, count), dense.Part(want, 0, first, agents+1, count))
	})
}
