package lookahead

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/lookahead/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A screen bounds how far an agent's plan lies from the mean's, for a small part of the plan's own cost.
// Each row of the plan is a mix of a few chosen rows P, with shares whose magnitudes sum to at most 1, and a remainder. So
//
//	max|Plan·e| ≤ max|Pe| + slack·|e|
//
// in units of each channel's room. A coarse bound, with no chosen rows, is tried first.
type screen struct {
	set    simd.Set
	unit   []float64 // for each row of the plan
	groups int
	// These are indexed by a row's width past the fed-back state, and padded for the kernel.
	gains, slack, peaks [][]float64
	meanPeaks           []float64 // of the mean block's plan

	center, scratch, ending []float64
	bounds                  []float64 // by agent
}

const (
	// rowsPerChannel are chosen: four follow the rise and fall of a response.
	rowsPerChannel = 4
	// batchAgents share a call into assembly, and the choice between the two bounds.
	batchAgents = 8 * kernel.ScreenAgents
)

func newScreen(d *Design, agents int) screen {
	widest := d.Fed + d.Channels
	s := screen{
		set: simd.Active, unit: padded(d.Rows(), 1, d.units()), center: padded(widest, 0, nil),
		scratch: simd.Floats(kernel.ScreenAgents * paddedLen(widest)), ending: make([]float64, kernel.ScreenAgents*widest+simd.WideLen),
		bounds: make([]float64, agents+kernel.ScreenAgents),
	}
	// An input without limits needs no bound.
	reach := func(row int) float64 {
		if math.IsInf(d.room(row%d.Channels), 1) {
			return 0
		}
		return s.unit[row]
	}
	var plans [2]mat.Dense
	for i := range plans {
		plans[i].Apply(func(row, _ int, v float64) float64 { return v * reach(row) }, d.Plan[i])
	}
	plan := &plans[0]
	columns := 2 * s.set.Len()
	s.groups = simd.Parts(min(rowsPerChannel*d.Channels, d.Rows()), columns)
	chosen, slack := cover(plan, s.groups*columns)
	peaks := columnPeaks(plan)
	s.meanPeaks = columnPeaks(&plans[1])
	for j := range d.Channels {
		slack, peaks, s.meanPeaks = append(slack, reach(j)), append(peaks, reach(j)), append(s.meanPeaks, reach(j))
	}
	s.meanPeaks = padded(widest, 0, s.meanPeaks)
	for width := d.Fed; width <= widest; width++ {
		gains := simd.Floats(s.groups * width * columns)
		for c, row := range chosen {
			for l, v := range plan.RawRowView(row) {
				gains[(c/columns*width+l)*columns+c%columns] = v
			}
		}
		s.gains, s.slack = append(s.gains, gains), append(s.slack, padded(width, 0, slack[:width]))
		s.peaks = append(s.peaks, padded(width, 0, peaks[:width]))
	}
	return s
}

// units returns the reciprocal of each channel's room. One with none, or without limits, is measured by its cost.
func (d *Design) units() []float64 {
	units := slices.Clone(d.Weight[:d.Channels])
	for j := range units {
		if unit := 1 / d.room(j); unit > 0 && !math.IsInf(unit, 1) {
			units[j] = unit
		}
	}
	return units
}

// coarseRoom returns a lower bound on the room that the mean's plan leaves, without finding that plan.
func (s *screen) coarseRoom(d *Design, t *Tick) float64 {
	room, bases := math.MaxFloat64, t.Reference[d.Fed:]
	units, lows, highs := s.unit[:len(bases)], d.Low[:len(bases)], d.High[:len(bases)]
	for j, base := range bases {
		// The builtin min takes several times as long, to mind NaNs that cannot be here.
		if above := units[j] * (highs[j] - base); above < room {
			room = above
		}
		if below := units[j] * (base - lows[j]); below < room {
			room = below
		}
	}
	for l := d.Fed; l < len(t.Mean); l++ {
		room -= s.meanPeaks[l] * math.Abs(t.Mean[l])
	}
	return room - kernel.Farthest(s.set, &t.Mean[0], &t.Reference[0], &s.meanPeaks[0], d.Fed, d.Fed)
}

// measure sets each agent's bound, and reports whether all are within some room. A batch
// with a coarse bound past that gets close ones. extra is the rows' width past the fed-back state.
func (s *screen) measure(rows, mean []float64, extra int, room float64) (within bool) {
	within = true
	for first := 0; len(rows) > 0; first += batchAgents {
		size := min(len(rows), batchAgents*len(mean))
		if !(s.bound(first, rows, size, mean, s.peaks[extra], nil) <= room) {
			within = s.bound(first, rows, size, mean, s.slack[extra], s.gains[extra]) <= room && within
		}
		rows = rows[size:]
	}
	return within
}

// bound sets the bounds from some agent on, for the first size entries of rows, and returns the greatest. Nil gains are none.
func (s *screen) bound(first int, rows []float64, size int, mean, slack, gains []float64) (greatest float64) {
	width, groups := len(mean), s.groups
	if gains == nil {
		gains, groups = slack, 0
	}
	copy(s.center, mean)
	tile, overrun := kernel.ScreenAgents*width, -width&(s.set.Len()-1)
	tiles := min(size, max(0, len(rows)-overrun)) / tile
	if tiles > 0 {
		greatest = kernel.Screen(s.set, &s.bounds[first], &rows[0], &s.center[0], &slack[0], &gains[0], &s.scratch[0], width, groups, tiles)
	}
	// The kernel would read past the end of the caller's rows, so it gets a copy of the last, filled up with the mean.
	for ; tiles*tile < size; tiles++ {
		for filled := copy(s.ending[:tile], rows[tiles*tile:size]); filled < tile; filled += width {
			copy(s.ending[filled:], mean)
		}
		last := &s.bounds[first+tiles*kernel.ScreenAgents]
		greatest = max(greatest, kernel.Screen(s.set, last, &s.ending[0], &s.center[0], &slack[0], &gains[0], &s.scratch[0], width, groups, 1))
	}
	return greatest
}

// surelyFree reports whether a small population is clear of the limits without the mean's plan, which would be most of the work.
func (s *screen) surelyFree(d *Design, t *Tick) bool {
	if len(t.Rows) > batchAgents*len(t.Mean) {
		return false
	}
	room, extra := s.coarseRoom(d, t), len(t.Mean)-d.Fed
	return kernel.Farthest(s.set, &t.Rows[0], &t.Mean[0], &s.peaks[extra][0], len(t.Mean), len(t.Rows)) <= room ||
		room > 0 && s.bound(0, t.Rows, len(t.Rows), t.Mean, s.slack[extra], s.gains[extra]) <= room
}

func paddedLen(n int) int { return simd.Parts(n, simd.WideLen) * simd.WideLen }

// padded repeats a pattern over n values, and fills up whole vectors with another.
func padded(n int, filling float64, pattern []float64) []float64 {
	values := simd.Floats(paddedLen(n))
	for i := range values {
		values[i] = filling
		if i < n && pattern != nil {
			values[i] = pattern[i%len(pattern)]
		}
	}
	return values
}
