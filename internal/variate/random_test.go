package variate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

var countingSeeds = [fastmat.BundleSize]uint64{0, 1, 2, 3, 4, 5, 6, 7}

// variates returns count unit variates of each lane.
func variates(fill func(*Streams, fastmat.Bundle, []float64), index uint64, count int) (lanes [][]float64) {
	var s Streams
	s.Seed(&countingSeeds, index)
	b, stack := fastmat.NewBundle(count, 1), make([]float64, fastmat.BundleSize*count)
	fill(&s, b, slices.Repeat([]float64{1}, count))
	b.Scatter(stack, fastmat.BundleSize)
	return slices.Collect(slices.Chunk(stack, count))
}

func TestVariateKernelsMatchTheirTwin(t *testing.T) { simdtest.EachSet(t, testVariateKernels) }

func testVariateKernels(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for _, normal := range []bool{true, false} {
		var kernel, twin Streams
		kernel.Seed(&countingSeeds, 9)
		twin.Seed(&countingSeeds, 9)
		for count := 1; count <= 200; count++ {
			scale := make([]float64, count)
			for e := range scale {
				scale[e] = rng.Float64()
			}
			g := simdtest.NewGuards(count)
			got, want := unsafe.Slice((*fastmat.Lanes)(g.Zeros(count*fastmat.BundleSize)), count), make([]fastmat.Lanes, count)
			kernel.fill(got, scale, normal)
			simdtest.Under(simd.Generic, func() { twin.fill(want, scale, normal) })
			if !slices.Equal(got, want) || kernel != twin {
				t.Fatalf("normal %v, %d entries: got %v, want %v", normal, count, got[count-1], want[count-1])
			}
			g.Check(t)
		}
	}
}

func TestALaneDependsOnItsSeedAlone(t *testing.T) {
	var s Streams
	s.Seed(&[fastmat.BundleSize]uint64{5, 5, 5, 5, 5, 5, 5, 5}, 0)
	b := fastmat.NewBundle(3, 3)
	s.Normal(b, slices.Repeat([]float64{1}, 9))
	for e, want := range variates((*Streams).Normal, 0, 10)[5][:9] {
		if got := b.Entries()[e]; slices.Min(got[:]) != want || slices.Max(got[:]) != want {
			t.Fatalf("entry %d is %v, want %v throughout", e, got, want)
		}
	}
}

func TestVariatesFollowTheirDistributions(t *testing.T) {
	for _, c := range []struct {
		name    string
		fill    func(*Streams, fastmat.Bundle, []float64)
		cdf     func(float64) float64
		moments [13]float64 // E[xᵏ]
		tails   []float64
	}{
		{"normal", (*Streams).Normal, distuv.UnitNormal.CDF, [13]float64{1, 0, 1, 0, 3, 0, 15, 0, 105, 0, 945, 0, 10395}, []float64{2, 3, 3.5, 4}},
		{"uniform", (*Streams).Uniform, distuv.Uniform{Min: -math.Sqrt(3), Max: math.Sqrt(3)}.CDF, [13]float64{1, 0, 1, 0, 9. / 5, 0, 27. / 7, 0, 9, 0, 243. / 11, 0, 729. / 13}, []float64{1.7, 1.7321}},
	} {
		all := slices.Concat(variates(c.fill, 0, 1<<18)...)
		count := float64(len(all))
		var sums [7]float64
		for _, x := range all {
			for k, power := 1, x; k < len(sums); k, power = k+1, power*x {
				sums[k] += power
			}
		}
		for k := 1; k < len(sums); k++ {
			stdErr := math.Sqrt((c.moments[2*k] - c.moments[k]*c.moments[k]) / count)
			if got := sums[k] / count; !(math.Abs(got-c.moments[k]) < 4*stdErr) {
				t.Errorf("%s: moment %d is %v, want %v", c.name, k, got, c.moments[k])
			}
		}

		slices.Sort(all)
		for _, edge := range c.tails {
			below, _ := slices.BinarySearch(all, -edge)
			within, _ := slices.BinarySearch(all, edge)
			want := count * c.cdf(-edge)
			if worst := max(math.Abs(float64(below)-want), math.Abs(count-float64(within)-want)); worst > 4*math.Sqrt(want) {
				t.Errorf("%s: %d and %d beyond ±%v, want %.0f each", c.name, below, len(all)-within, edge, want)
			}
		}
		gap := 0.0
		for i, x := range all {
			gap = max(gap, math.Abs(c.cdf(x)-(float64(i)+0.5)/count))
		}
		if !(gap*math.Sqrt(count) < 1.95) { // Kolmogorov–Smirnov at 0.1%
			t.Errorf("%s: the distribution function is off by %v", c.name, gap)
		}
	}
}

func TestLanesStreamsAndStepsAreUncorrelated(t *testing.T) {
	const count = 1 << 15
	var series [][]float64
	for index := range uint64(2) {
		for _, lane := range variates((*Streams).Normal, index, count+2) {
			series = append(series, lane[:count], lane[1:count+1], lane[2:])
		}
	}
	// The first draws of consecutive substreams are what short rollouts see.
	var firsts, seconds []float64
	for index := range uint64(count / fastmat.BundleSize) {
		for _, lane := range variates((*Streams).Normal, 2+index, 4) {
			firsts, seconds = append(firsts, lane[0]), append(seconds, lane[2])
		}
	}
	series = append(series, firsts, seconds, append(slices.Clone(firsts[1:]), 0), append(slices.Clone(firsts[fastmat.BundleSize:]), make([]float64, fastmat.BundleSize)...))

	squares := make([][]float64, len(series))
	for i, x := range series {
		squares[i] = floats.MulTo(make([]float64, count), x, x)
		for j, y := range series[:i] {
			linear, square := stat.Correlation(x, y, nil), stat.Correlation(squares[i], squares[j], nil)
			if !(max(math.Abs(linear), math.Abs(square)) < 4.8/math.Sqrt(count)) {
				t.Errorf("series %d and %d correlate by %v, and their squares by %v", i, j, linear, square)
			}
		}
	}
}
