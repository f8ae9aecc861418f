package control

import (
	"math"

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
	low, high := t.extremes[:width], t.extremes[width:]
	copy(low, t.demands.Low)
	copy(high, t.demands.High)
	var small []float64
	for which, share := range [...]float64{1, 1 / float64(agents)} {
		first := which * inputs
		if t.withinLimits(low[first:], high[first:], share) {
			continue
		}
		if small == nil {
			small = t.sample(t.small, min(agents, smallSample), agents, zeros, sources)
			t.centreOn(small)
		}
		greatest := max(t.size(low, first), t.size(high, first))
		if t.mostExceed(small, first, greatest/((t.factor-1)/2)) {
			continue
		}
		if agents <= smallSample {
			return false
		}
		if large := t.sample(t.large, min(agents, largeSample), agents, zeros, sources); !t.mostExceed(large, first, greatest/(largeSampleShare*t.factor)) {
			return false
		}
	}
	return true
}

// sample returns the demands of count agents, spread over the whole population.
func (t *strayTest) sample(room []float64, count, agents int, zeros law.Rows, sources []law.Rows) []float64 {
	width := t.demands.Width
	if agents <= largeSample {
		for i := range count {
			copy(law.Row(room, i, width), law.Row(t.large, i*agents/count, width))
		}
		return room[:count*width]
	}
	step := simd.Parts(agents, count)
	count = simd.Parts(agents, step)
	var spaced [allSources]law.Rows
	for i, source := range sources {
		spaced[i] = law.Each(source.Data, source.Stride*step)
	}
	t.demands.Apply(count, law.Each(room, width), zeros, spaced[:len(sources)]...)
	return room[:count*width]
}

// withinLimits reports whether demands between these extremes are too close together for a stray's to pass a limit.
// Such a demand is within r of some agent's, and (factor − 1)·r is less than the widest spread.
func (t *strayTest) withinLimits(low, high []float64, share float64) bool {
	widest := 0.0
	for j, span := range t.ranges {
		widest = max(widest, (high[j]-low[j])/span)
	}
	for j, span := range t.ranges {
		if reach := share * (high[j] - low[j] + span*widest/(t.factor-1)); !(reach <= t.above[j] && -reach >= t.below[j]) {
			return false
		}
	}
	return true
}

func (t *strayTest) centreOn(sample []float64) {
	width := t.demands.Width
	sorted, count := append(t.sorted[:0], sample...), len(sample)/width
	law.SortColumns(sorted, width)
	for j := range t.centre {
		t.centre[j] = (sorted[(count-1)/2*width+j] + sorted[count/2*width+j]) / 2
	}
}

// size is the greatest share of its range that any input, from the first on, lies from the centre.
func (t *strayTest) size(demand []float64, first int) (size float64) {
	for j, span := range t.ranges {
		size = max(size, math.Abs(demand[first+j]-t.centre[first+j])/span)
	}
	return size
}

// mostExceed reports whether more than half of a sample is larger than a size.
func (t *strayTest) mostExceed(sample []float64, first int, size float64) bool {
	width := t.demands.Width
	lacking := len(sample)/width/2 + 1
	for ; len(sample) > 0 && lacking > 0; sample = sample[width:] {
		if t.size(sample, first) > size {
			lacking--
		}
	}
	return lacking == 0
}
