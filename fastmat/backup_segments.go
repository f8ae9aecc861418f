package fastmat

import (
	"math/bits"

	"github.com/mflq/mflq/fastmat/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A step of a small backup only waits for the one before it. So a long run is cut into a segment for each lane.
// Their starts come from the map of a whole segment, and each must agree with where the segment before it ends.

const (
	// A segment is whole blocks of the transposing kernel. A short one saves less than its start costs.
	// A long one would put off the next look for a fixed point.
	segmentBlock, shortestSegment, longestSegment = simd.NarrowLen, 48, 128
	// joinTolerance is the round-off that a segment's steps may add up to, relative to P's diagonal.
	joinTolerance = longestSegment * 0x1p-50
)

// A segmentedBackup runs the recursion of a [Backup] with a segment a lane.
type segmentedBackup struct {
	run     kernel.BackupLanesFunc
	scratch []float64
	// data are A, B, Q, R and Sᵀ. gains has those of one block of steps.
	data                 [5]Bundle
	starts, ends, values Bundle
	gains                Bundle
	reduction            *plainRiccati
	segment              stages
	s, p, next           *Matrix
}

func newSegmentedBackup(n, m int) *segmentedBackup {
	run, words := kernel.BackupLanes.For(n, m)
	w := &segmentedBackup{
		run: run, scratch: simd.Floats(words), reduction: newPlainRiccati(n, m),
		data:   [5]Bundle{NewBundle(n, n), NewBundle(n, m), NewBundle(n, n), NewBundle(m, m), NewBundle(m, n)},
		starts: NewBundle(n, n), ends: NewBundle(n, n), values: NewBundle(n, n), gains: NewBundle(segmentBlock*m, n),
	}
	allocate(shape{&w.segment.a, n, n}, shape{&w.segment.g, n, n}, shape{&w.segment.h, n, n}, shape{&w.s, n, m}, shape{&w.p, n, n}, shape{&w.next, n, n})
	return w
}

// stepThrough is that of Backup, for a segment in each lane. If it fails, p is as it was.
func (w *segmentedBackup) stepThrough(gains []float64, p, a, b, q, r, sT *Matrix) bool {
	size := sT.rows * sT.cols
	steps := len(gains) / size / BundleSize
	w.s.Transpose(sT)
	if !w.reduction.reduce(equation{a, b, q, r, w.s}) || !w.findStarts(p, steps) {
		return false
	}
	for i, m := range [...]*Matrix{a, b, q, r, sT} {
		w.data[i].repeat(m)
	}
	if !w.runLanes(gains, steps, size) {
		return false
	}
	for lane := BundleSize - 1; lane > 0; lane-- {
		w.ends.Lane(w.p, lane)
		w.starts.Lane(w.next, lane-1)
		w.next.Sub(w.next, w.p)
		if !w.next.smallBeside(w.p, joinTolerance) {
			return false
		}
	}
	w.ends.Lane(p, 0)
	return true
}

// findStarts gives the last lane p, and each other lane the value of a segment earlier.
func (w *segmentedBackup) findStarts(p *Matrix, steps int) (regular bool) {
	d, s := w.reduction.doubling, w.segment
	s.a.Copy(d.a)
	s.g.Copy(d.g)
	s.h.Copy(d.h)
	regular = true
	for bit := bits.Len(uint(steps)) - 2; bit >= 0; bit-- {
		regular = regular && w.lengthen(s) && (steps>>bit&1 == 0 || w.lengthen(stages{d.a, d.g, d.h}))
	}
	w.p.Copy(p)
	for lane := BundleSize - 1; lane >= 0 && regular; lane-- {
		w.starts.SetLane(lane, w.p)
		regular = lane == 0 || w.back(w.p, s)
	}
	return regular
}

// back applies some stages to p. It leaves W = (I + GP)⁻¹ and W A in the doubling, and reports whether they exist.
func (w *segmentedBackup) back(p *Matrix, s stages) bool {
	d := w.reduction.doubling
	d.w.MulAdd(d.identity, 1, s.g, p)
	regular := d.invert(d.w)
	d.wa.Mul(d.w, s.a)
	d.ha.Mul(p, s.a)
	p.SymTMulAdd(s.h, 1, d.ha, d.wa)
	return regular
}

// lengthen puts some stages, which may be the segment's own, before the segment.
func (w *segmentedBackup) lengthen(earlier stages) bool {
	d, s := w.reduction.doubling, w.segment
	regular := w.back(s.h, earlier)
	d.ga.Mul(d.w, earlier.g)
	d.t1.Mul(s.a, d.ga)
	d.ha.Transpose(s.a)
	s.g.MulAdd(s.g, 1, d.t1, d.ha)
	d.t1.Mul(s.a, d.wa)
	s.a.swap(d.t1)
	return regular
}

// runLanes takes the starts to the ends, and reports whether every step was sound.
func (w *segmentedBackup) runLanes(gains []float64, steps, size int) bool {
	w.ends.Copy(w.starts)
	next, value, d, set := w.ends.data, w.values.data, &w.data, w.ends.set
	var failures simd.Failures
	for t := steps - 1; t >= 0; t-- {
		k := w.gains.data[t%segmentBlock*size*BundleSize:]
		for i := 0; i < BundleSize; i += set.Len() {
			failures |= w.run(&next[i], &d[0].data[i], &d[1].data[i], &d[2].data[i], &d[3].data[i], &d[4].data[i], &value[i], &k[i], &w.scratch[0])
		}
		next, value = value, next
		if t%segmentBlock == 0 {
			kernel.Transpose(set, &gains[t*size], w.gains.first(), size, BundleSize/simd.NarrowLen, steps*size*simd.EntryBytes, kernel.LanesBytes)
		}
	}
	return failures == 0
}

// stepInSegments takes p back over as many of the last steps as fill the lanes, and returns the gains that it leaves.
// It reports false if there were too few steps, or if they need the plain recursion.
func stepInSegments(gains []float64, p, a, b, q, r, sT *Matrix) (rest []float64, ok bool) {
	m, n := sT.Dims()
	steps := min(len(gains)/(m*n)/BundleSize, longestSegment) / segmentBlock * segmentBlock
	if steps < shortestSegment {
		return gains, false
	}
	w := borrow(n, m)
	defer w.release()
	if w.segments == nil {
		w.segments = newSegmentedBackup(n, m)
	}
	first := len(gains) - BundleSize*steps*m*n
	if !w.segments.stepThrough(gains[first:], p, a, b, q, r, sT) {
		return gains, false
	}
	return gains[:first], true
}
