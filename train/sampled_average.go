package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/block"
)

// trail remembers the iterates in bounded memory, so that any tail of them can
// be averaged. The average is far nearer the equilibrium than any one of them.
type trail struct {
	stretches []stretch
	held      stretch
	length    float64 // of a stretch that is full
}

// stretch sums consecutive iterates, each weighted by the samples behind it.
type stretch struct {
	sum    []float64
	weight float64
	// decay is by how many factors of e the steps shrank an error in each
	// gain's slowest direction.
	decay [4]float64
}

func (s *stretch) absorb(other stretch) {
	if s.sum == nil {
		s.sum = make([]float64, len(other.sum))
	}
	floats.Add(s.sum, other.sum)
	floats.Add(s.decay[:], other.decay[:])
	s.weight += other.weight
}

func (s stretch) mean() []float64 {
	return floats.ScaleTo(make([]float64, len(s.sum)), 1/s.weight, s.sum)
}

// add holds an iterate back until the next, in case it is withdrawn.
func (t *trail) add(gains [2]block.Gains, weight float64, decay [4]float64) {
	if t.held.weight > 0 {
		t.keep(t.held)
	}
	t.held = stretch{flatten(t.held.sum[:0], gains), weight, decay}
	floats.Scale(weight, t.held.sum)
}

func (t *trail) withdraw() { t.held.weight = 0 }

func flatten(dst []float64, gains [2]block.Gains) []float64 {
	eachRow(gains, func(row []float64) { dst = append(dst, row...) })
	return dst
}

func (t *trail) keep(iterate stretch) {
	const most = 256
	if len(t.stretches) == most {
		for i := range most / 2 {
			t.stretches[2*i].absorb(t.stretches[2*i+1])
			t.stretches[i] = t.stretches[2*i]
			t.length = max(t.length, t.stretches[i].weight)
		}
		t.stretches = t.stretches[:most/2]
	}
	if last := len(t.stretches) - 1; last < 0 || t.stretches[last].weight >= t.length {
		t.stretches = append(t.stretches, stretch{})
	}
	t.stretches[len(t.stretches)-1].absorb(iterate)
}

// tailGroups is how many groups a tail is cut into, to judge its average.
const tailGroups = 12

// tail is the trail after a burn-in.
type tail struct {
	whole  stretch
	mean   []float64
	groups [][]float64 // the means of equal parts
}

// tail returns nil if too few iterates follow the burn-in, a share of the samples.
func (t *trail) tail(burnIn float64) *tail {
	var total, passed float64
	for _, s := range t.stretches {
		total += s.weight
	}
	var groups [tailGroups]stretch
	result := &tail{}
	for _, s := range t.stretches {
		if place := ((passed+s.weight/2)/total - burnIn) / (1 - burnIn); place >= 0 {
			groups[int(place*tailGroups)].absorb(s)
			result.whole.absorb(s)
		}
		passed += s.weight
	}
	if slices.ContainsFunc(groups[:], func(s stretch) bool { return s.weight == 0 }) {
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
	return stdErr*(1+2/math.Sqrt(float64(last-first))) + floats.Norm(drift, 2)*2/decay, jumps >= squares
}
