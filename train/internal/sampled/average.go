package sampled

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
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
	sum      []float64
	weight   float64
	rollouts float64 // the weight over the horizon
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
	s.weight, s.rollouts = s.weight+other.weight, s.rollouts+other.rollouts
}

func (s segment) mean() []float64 {
	return floats.ScaleTo(make([]float64, len(s.sum)), 1/s.weight, s.sum)
}

// add holds an iterate back until the next, in case it is withdrawn.
func (t *averager) add(gains [2]block.Gains, weight float64, horizon int, decay [4]float64) {
	if t.held.weight > 0 {
		t.keep(t.held)
	}
	t.held = segment{block.Flatten(t.held.sum[:0], gains), weight, weight / float64(horizon), decay}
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
	// standardErrors is the margin on a norm, whose own scatter falls as 1/√directions.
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

// error bounds the distance from the mean of what view shows to where the iteration
// is heading: the groups' standard error with a margin, plus what the drift between the
// halves leaves to go at the given decay. It also reports whether the groups look
// independent, by von Neumann's ratio.
func (t *tail) error(view func([]float64) []float64, decay float64) (bound float64, independent bool) {
	var groups [][]float64
	var jumps float64
	drift := make([]float64, len(view(t.mean)))
	for i, group := range t.groups {
		groups = append(groups, view(group))
		jumps += math.Pow(floats.Distance(groups[i], groups[max(i-1, 0)], 2), 2)
		floats.AddScaled(drift, math.Copysign(2.0/tailGroups, float64(2*i+1-tailGroups)), groups[i])
	}
	squares, margin := scatter(groups)
	if squares == 0 {
		return 0, true
	}
	return margin*math.Sqrt(squares/(tailGroups*(tailGroups-1))) + floats.Norm(drift, 2)*2/decay, jumps >= squares
}

// scatter returns the sum of some vectors' squared distances from their mean, and by how many
// standard errors such a distance is bounded. That falls with the number of directions in which
// they scatter, which is (tr C)²/tr(C²) for the covariance C.
func scatter(vectors [][]float64) (squares, margin float64) {
	mean := make([]float64, len(vectors[0]))
	for _, v := range vectors {
		floats.AddScaled(mean, 1/float64(len(vectors)), v)
	}
	deviations := mat.NewDense(len(vectors), len(mean), nil)
	for i, v := range vectors {
		floats.SubTo(deviations.RawRowView(i), v, mean)
	}
	gram := dense.Product(deviations, deviations.T())
	squares = mat.Trace(gram)
	if squares == 0 {
		return 0, 0
	}
	return squares, 1 + standardErrors*mat.Norm(gram, 2)/squares
}
