package sampled

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/block"
)

// averager remembers the iterates in bounded memory, so that any tail of them can
// be averaged. The average is far nearer the equilibrium than any one of them.
type averager struct {
	segments []segment
	held     segment
	length   float64 // of a segment that is full
}

// segment sums consecutive iterates, each weighted by the samples behind it.
type segment struct {
	sum    []float64
	weight float64
	// decay is by how many factors of e the steps shrank an error in each
	// gain's slowest direction.
	decay [4]float64
}

func (s *segment) absorb(other segment) {
	if s.sum == nil {
		s.sum = make([]float64, len(other.sum))
	}
	floats.Add(s.sum, other.sum)
	floats.Add(s.decay[:], other.decay[:])
	s.weight += other.weight
}

func (s segment) mean() []float64 {
	return floats.ScaleTo(make([]float64, len(s.sum)), 1/s.weight, s.sum)
}

// add holds an iterate back until the next, in case it is withdrawn.
func (t *averager) add(gains [2]block.Gains, weight float64, decay [4]float64) {
	if t.held.weight > 0 {
		t.keep(t.held)
	}
	t.held = segment{block.Flatten(t.held.sum[:0], gains), weight, decay}
	floats.Scale(weight, t.held.sum)
}

func (t *averager) withdraw() { t.held.weight = 0 }

func (t *averager) keep(iterate segment) {
	const most = 256 // so that each group of even the shortest tail has several
	if len(t.segments) == most {
		for i := range most / 2 {
			t.segments[2*i].absorb(t.segments[2*i+1])
			t.segments[i] = t.segments[2*i]
			t.length = max(t.length, t.segments[i].weight)
		}
		t.segments = t.segments[:most/2]
	}
	if last := len(t.segments) - 1; last < 0 || t.segments[last].weight >= t.length {
		t.segments = append(t.segments, segment{})
	}
	t.segments[len(t.segments)-1].absorb(iterate)
}

const (
	// tailGroups is how many batch means judge a tail's average: enough for a
	// variance, and few enough to be nearly independent.
	tailGroups = 12
	// standardErrors is the margin on a norm, whose own scatter falls as 1/√entries.
	standardErrors = 2
)

// tail is the iterates after a burn-in.
type tail struct {
	whole  segment
	mean   []float64
	groups [][]float64 // the means of equal parts
}

// tail returns nil if too few iterates follow the burn-in, a share of the samples.
func (t *averager) tail(burnIn float64) *tail {
	var total, passed float64
	for _, s := range t.segments {
		total += s.weight
	}
	var groups [tailGroups]segment
	result := &tail{}
	for _, s := range t.segments {
		if place := ((passed+s.weight/2)/total - burnIn) / (1 - burnIn); place >= 0 {
			groups[int(place*tailGroups)].absorb(s)
			result.whole.absorb(s)
		}
		passed += s.weight
	}
	if slices.ContainsFunc(groups[:], func(s segment) bool { return s.weight == 0 }) {
		return nil
	}
	result.mean = result.whole.mean()
	for _, group := range groups {
		result.groups = append(result.groups, group.mean())
	}
	return result
}

// error bounds the distance from the mean of the entries [first, last) to where
// the iteration is heading: the groups' standard error with a margin, plus what
// the drift between the halves leaves to go at the given decay. It also reports
// whether the groups look independent, by von Neumann's ratio.
func (t *tail) error(first, last int, decay float64) (bound float64, independent bool) {
	var squares, jumps float64
	drift := make([]float64, last-first)
	for i, group := range t.groups {
		squares += math.Pow(floats.Distance(group[first:last], t.mean[first:last], 2), 2)
		if i > 0 {
			jumps += math.Pow(floats.Distance(group[first:last], t.groups[i-1][first:last], 2), 2)
		}
		floats.AddScaled(drift, math.Copysign(2.0/tailGroups, float64(2*i+1-tailGroups)), group[first:last])
	}
	stdErr := math.Sqrt(squares / (tailGroups * (tailGroups - 1)))
	if squares == 0 {
		return 0, true
	}
	return stdErr*(1+standardErrors/math.Sqrt(float64(last-first))) + floats.Norm(drift, 2)*2/decay, jumps >= squares
}
