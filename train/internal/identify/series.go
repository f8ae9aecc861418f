package identify

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/internal/block"
)

const (
	// maxStored bounds the numbers that a block keeps for the fits that pass over the data more than once: 16 MiB.
	maxStored = 1 << 21
	// trackOverhead is about what a track takes besides its rows, in numbers.
	trackOverhead = 16
	// trackRows is the longest track. That is several time constants of the slowest useful filter.
	trackRows = 1024
	// thinning is the share of its tracks that a full block keeps.
	thinning = 0.8
	// maxValue keeps sums of products finite. A larger value counts as missing.
	maxValue = 1e100
	// centreRows are enough for a median.
	centreRows = 512
)

// A link says how a row follows the one before it.
type link uint8

const (
	linked  link = iota
	unread       // a reading on one side is missing, but the inputs are known
	outlier      // likewise, but for a reading or an input that is not believed
	gap          // steps are missing
)

// A track is successive rows (y, u) of one signal of a block.
type track struct {
	rows     []float64
	links    []link
	priority float64
}

// A series is a block's data. The mean block has one signal, and the deviation block one fewer than there are agents.
type series struct {
	shape
	block int
	// all has every transition. The tracks are a random sample once they outgrow maxStored.
	all       *regression
	tracks    []*track
	open      []*track // by signal; nil if it is not kept
	age       int      // of the open tracks, in rows
	stored    int
	threshold float64 // the priority below which a track is kept
	random    *rand.Rand

	origin []float64 // of the tracks, once they are centred
	// floor is, for each sensor, a variance of error too small to matter.
	floor []float64
}

func newSeries(s shape, blk int) *series {
	return &series{shape: s, block: blk, all: newRegression(s, blk), threshold: 1, random: rand.New(rand.NewPCG(1, 1))}
}

func (s *series) width() int { return s.p + s.m }

func known(values []float64) bool { return floats.Norm(values, 1) <= maxValue }

// add takes a step's row of each signal. Before holds those of the step before, or is nil if they were other signals.
func (s *series) add(before, rows []float64, follows bool) {
	width := s.width()
	for e := 0; follows && e < len(rows); e += width {
		if known(before[e:][:width]) && known(rows[e:][:s.p]) {
			s.all.add(before[e:][:width], rows[e:][:s.p])
		}
	}
	if before == nil || s.age == trackRows {
		s.open, s.age = s.open[:0], 0
	}
	s.age++
	for signal := range len(rows) / width {
		if signal == len(s.open) {
			s.open = append(s.open, s.newTrack())
		}
		if t := s.open[signal]; t != nil {
			how := gap
			if follows && known(before[signal*width+s.p:][:s.m]) {
				how = unread
				if known(before[signal*width:][:s.p]) && known(rows[signal*width:][:s.p]) {
					how = linked
				}
			}
			s.store(t, rows[signal*width:][:width], how)
		}
	}
}

func (s *series) newTrack() *track {
	priority := s.random.Float64()
	if priority >= s.threshold {
		return nil
	}
	s.tracks, s.stored = append(s.tracks, &track{priority: priority}), s.stored+trackOverhead
	return s.tracks[len(s.tracks)-1]
}

// store appends a row. A missing value repeats the one before, as a plant holds its last input.
func (s *series) store(t *track, row []float64, how link) {
	if len(t.links) == 0 {
		how = gap
	}
	for _, v := range row {
		if !(math.Abs(v) <= maxValue) {
			v = 0
			if len(t.links) > 0 {
				v = t.rows[len(t.rows)-len(row)]
			}
		}
		t.rows = append(t.rows, v)
	}
	t.links, s.stored = append(t.links, how), s.stored+len(row)
	for s.stored > maxStored {
		s.thin()
	}
}

func (s *series) thin() {
	s.threshold *= thinning
	dropped := func(t *track) bool { return t != nil && t.priority >= s.threshold }
	s.tracks, s.stored = slices.DeleteFunc(s.tracks, dropped), 0
	for _, t := range s.tracks {
		s.stored += len(t.rows) + trackOverhead
	}
	for signal, t := range s.open {
		if dropped(t) {
			s.open[signal] = nil
		}
	}
}

// centre measures the mean block's tracks from an origin, or from their median if that is nil.
func (s *series) centre(origin []float64) {
	s.origin = make([]float64, s.width())
	if s.block == block.Deviation {
		return
	}
	copy(s.origin, origin)
	if origin == nil {
		values := make([][]float64, s.width())
		for p, t := range s.sample(s.pieces(cutting{}), centreRows) {
			for j, v := range s.row(p, t) {
				values[j] = append(values[j], v)
			}
		}
		for j := 0; j < s.width() && values[j] != nil; j++ {
			s.origin[j] = quantile(values[j], 0.5)
		}
	}
	for _, t := range s.tracks {
		for row := range slices.Chunk(t.rows, s.width()) {
			floats.Sub(row, s.origin)
		}
	}
}

// A piece is the rows of a track from first to last, each of which leads to the next.
type piece struct {
	*track
	first, last int
}

func (p piece) transitions() int { return p.last - p.first }

func transitions(pieces []piece) (count int) {
	for _, p := range pieces {
		count += p.transitions()
	}
	return count
}

// A cutting says how tracks are cut into pieces.
type cutting struct {
	// lead is how many inputs before a piece must be known.
	lead int
	// bridged takes the inputs before a gap for the last that were sent.
	bridged bool
	// wary counts an outlier as a gap, for it may be in an input.
	wary bool
}

// lags is how many rows show the state.
func (s shape) lags() int {
	if s.hidden {
		return (s.n+s.p-1)/s.p + 1
	}
	return 1
}

func (s *series) pieces(how cutting) (pieces []piece) {
	for _, t := range s.tracks {
		first := how.lead
		for row := 1; row <= len(t.links); row++ {
			if row < len(t.links) && t.links[row] == linked {
				continue
			}
			if p := (piece{t, first, row - 1}); p.transitions() >= 2*s.lags()-1 {
				pieces = append(pieces, p)
			}
			first = max(first, row)
			if row < len(t.links) && (t.links[row] == gap && !how.bridged || t.links[row] == outlier && how.wary) {
				first = row + how.lead
			}
		}
	}
	return pieces
}

// sample yields a random choice of about count transitions, each as a piece and its row, or all if they are fewer.
func (s *series) sample(pieces []piece, count int) iter.Seq2[piece, int] {
	return func(yield func(piece, int) bool) {
		random, total := rand.New(rand.NewPCG(1, 1)), transitions(pieces)
		for _, p := range pieces {
			for t := p.first + s.lags() - 1; t < p.last; t++ {
				if random.IntN(total) < count && !yield(p, t) {
					return
				}
			}
		}
	}
}

// someOf returns a random choice of pieces with at least count transitions, or all of them.
func someOf(pieces []piece, count int) []piece {
	pieces = slices.Clone(pieces)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
	for i, p := range pieces {
		count -= p.transitions()
		if count <= 0 {
			return pieces[:i+1]
		}
	}
	return pieces
}

func (s *series) row(p piece, t int) []float64 { return p.rows[max(t, 0)*s.width():][:s.width()] }

// acting writes the inputs that act at row t.
func (s *series) acting(dst []float64, p piece, t int, delay float64) {
	whole, fraction := splitDelay(delay)
	u, old := s.row(p, t-whole)[s.p:], s.row(p, t-whole-1)[s.p:]
	for j := range s.m1 {
		dst[j] = u[j] + fraction*(old[j]-u[j])
	}
	copy(dst[s.m1:s.m], s.row(p, t)[s.p+s.m1:])
}

// slope writes the derivative of player 1's acting inputs with respect to the delay.
func (s *series) slope(dst []float64, p piece, t int, delay float64) {
	whole, _ := splitDelay(delay)
	u, old := s.row(p, t-whole)[s.p:], s.row(p, t-whole-1)[s.p:]
	for j := range s.m1 {
		dst[j] = old[j] - u[j]
	}
}

// contrast turns agents' rows, in place, into their mean and then orthonormal contrasts, which are
// Haar's wavelets. Each contrast follows the deviation block, and has one agent's noise. Unlike
// deviations from the mean they are independent, and one agent's outlier spoils only a few.
func contrast(rows []float64, width int) {
	agents := len(rows) / width
	for size := 1; size < agents; size *= 2 {
		for i := 0; i+size < agents; i += 2 * size {
			left, right := rows[i*width:][:width], rows[(i+size)*width:][:width]
			others := float64(min(size, agents-i-size))
			share := others / (float64(size) + others)
			norm := math.Sqrt(float64(size) * share)
			for j, v := range right {
				difference := v - left[j]
				left[j], right[j] = left[j]+share*difference, norm*difference
			}
		}
	}
}
