package control

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/simd"
)

const (
	// fewestWithStrays is three, since of two agents neither is nearer the median.
	fewestWithStrays = 3
	// A population of up to smallSample is screened whole. A larger one's median agent comes from that
	// many, evenly spaced, and if need be from up to largeSample, where its error is under a tenth of its size.
	smallSample, largeSample = 15, 255
	// largeSampleShare of the factor leaves room for that error, and is above the 6 that 10,000 normal errors reach.
	largeSampleShare = 0.7
)

// A strayScreen clears most populations without the rule itself. Its demands are shares of each input's range.
type strayScreen struct {
	// demands gives [own; pull] from a step's sources, up to a term that is common to all. spaced is the same for a sample.
	demands, spaced *law.Map
	// room is the least from u_ref to a limit of each input.
	room []float64
	// small and large hold the demands of two samples, sorted columns of the small one in order, and centre its median.
	small, large, sorted, centre []float64
}

func (f *Fleet) newStrayScreen(t *strayTest, aim *mat.Dense, agents int) strayScreen {
	inputs, fed := t.own.Dims()
	gain := dense.Stacked(t.own, t.pull)
	gain.Apply(func(i, _ int, v float64) float64 { return v / t.ranges[i%inputs] }, gain)
	parts := f.parts(dense.Product(gain, dense.Part(aim, 0, 0, fed, aim.RawMatrix().Cols)), dense.Scaled(-1, gain))
	s := strayScreen{demands: law.NewMap(law.Extremes, parts...), spaced: law.NewMap(law.NoSummary, parts...), centre: make([]float64, inputs)}
	for j, span := range t.ranges {
		room := min(t.above[j], -t.below[j])
		if !math.IsInf(room, 1) {
			room /= span
		}
		s.room = append(s.room, room)
	}
	width := s.demands.Width
	s.small, s.large, s.sorted = simd.Floats(smallSample*width), simd.Floats(min(agents, largeSample)*width), simd.Floats(smallSample*width)
	return s
}

// rulesOut reports whether a sound population clearly has no stray. That takes
// one product for each agent, where the rule itself takes a median for each state.
//
// The rule measures demands from those of the median state, and half of the agents lie within its median size r of
// them. So each input's own median does too. About that centre, then, a stray's size is over (factor − 1)·r, and
// the median size at most 2r.
func (t *strayTest) rulesOut(f *Fleet, r *Reading) bool {
	agents, width, inputs := f.roster.count, t.demands.Width, len(t.ranges)
	if agents < fewestWithStrays {
		return true
	}
	var all [allSources]law.Rows
	sources, zeros := f.sources(&all, r), law.Same(f.folded.zeros)
	// Without room for all agents' demands, only their extremes are kept.
	kept := law.Each(t.large, width)
	if agents > largeSample {
		kept = law.Same(t.large)
	}
	t.demands.Apply(agents, kept, zeros, sources...)
	var small []float64
	for which, share := range [...]float64{1, 1 / float64(agents)} {
		first := which * inputs
		low, high := t.demands.Low[first:][:inputs], t.demands.High[first:][:inputs]
		if t.withinLimits(low, high, share) {
			continue
		}
		if small == nil {
			small = t.sample(t.small, smallSample, agents, zeros, sources)
		}
		greatest := t.centreOn(small, first, low, high)
		if t.mostExceed(small, first, greatest/((t.factor-1)/2)) {
			continue
		}
		if agents <= smallSample {
			return false
		}
		if large := t.sample(t.large, largeSample, agents, zeros, sources); !t.mostExceed(large, first, greatest/(largeSampleShare*t.factor)) {
			return false
		}
	}
	return true
}

// sample returns the demands of up to count agents, spread over the whole population.
func (s *strayScreen) sample(room []float64, count, agents int, zeros law.Rows, sources []law.Rows) []float64 {
	width := s.demands.Width
	if agents <= count {
		return s.large[:agents*width]
	}
	if agents <= largeSample {
		for i := range smallSample {
			copy(law.Row(room, i, width), law.Row(s.large, i*agents/smallSample, width))
		}
		return room
	}
	step := simd.Parts(agents, count)
	count = simd.Parts(agents, step)
	var spaced [allSources]law.Rows
	for i, source := range sources {
		spaced[i] = law.Each(source.Data, source.Stride*step)
	}
	s.spaced.Apply(count, law.Each(room, width), zeros, spaced[:len(sources)]...)
	return room[:count*width]
}

// withinLimits reports whether demands between these extremes are too close together for a stray's to pass a limit.
// Such a demand is within r of some agent's, and (factor − 1)·r is less than the widest spread.
func (t *strayTest) withinLimits(low, high []float64, share float64) bool {
	widest := 0.0
	for j, room := range t.room {
		spread := high[j] - low[j]
		if !(share*spread <= room) {
			return false
		}
		widest = larger(widest, spread)
	}
	beyond := widest / (t.factor - 1)
	for j, room := range t.room {
		if !(share*(high[j]-low[j]+beyond) <= room) {
			return false
		}
	}
	return true
}

// larger is max, unless both are negative. Comparing the bits spares max's slow care for NaN and −0.
func larger(a, b float64) float64 {
	return math.Float64frombits(uint64(max(int64(math.Float64bits(a)), int64(math.Float64bits(b)))))
}

// centreOn takes a sample's median of each input, from the first on, and returns how far the extremes lie from it.
func (s *strayScreen) centreOn(sample []float64, first int, low, high []float64) (greatest float64) {
	width := s.demands.Width
	count := len(sample) / width
	copy(s.sorted, sample)
	law.SortColumns(s.sorted[:len(sample)], width, first, first+len(s.centre))
	lower, upper := s.sorted[(count-1)/2*width+first:], s.sorted[count/2*width+first:]
	for j := range s.centre {
		centre := (lower[j] + upper[j]) / 2
		s.centre[j], greatest = centre, larger(greatest, larger(centre-low[j], high[j]-centre))
	}
	return greatest
}

// mostExceed reports whether more than half of a sample has an input, from the first on, farther than a size from the centre.
func (s *strayScreen) mostExceed(sample []float64, first int, size float64) bool {
	width, centre := s.demands.Width, s.centre
	lacking := len(sample)/width/2 + 1
	for at := first; at < len(sample) && lacking > 0; at += width {
		far := 0
		for j, demand := range sample[at:][:len(centre)] {
			if math.Abs(demand-centre[j]) > size {
				far = 1
			}
		}
		lacking -= far
	}
	return lacking == 0
}
