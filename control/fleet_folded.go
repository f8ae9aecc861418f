package control

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/observer"
	"github.com/mflq/mflq/internal/simd"
)

// A foldedLaw serves a sound population straight from its memory w, with the prediction and the
// target folded into the gains. With ρ the references as an aim, and Ay and Az the blocks' maps to one:
//
//	u     = clamp(own − the mean of shift)
//	own   = uRef − K(Ay·w − ρ)
//	shift = L(Az·w + offset − ρ) − K(Ay·w − ρ)
type foldedLaw struct {
	// both gives [shift; own] from the sources, and common what references for all add to the shift.
	both, common *law.Map
	limits       *law.Limits
	// Each of these starts a row of both: with no references, with the policy's, and with a step's.
	offset, atRest, moved []float64
	rows, zeros           []float64
}

// onMemory returns the gains of own and of shift on w.
func onMemory(w *observer.Law) (own, shift *mat.Dense) {
	aimed := w.Sizes().Aimed()
	own = dense.Scaled(-1, dense.Product(w.Gain(0, aimed), w.Aim(0)))
	return own, dense.Plus(own, 1, dense.Product(w.Gain(1, aimed), w.Aim(1)))
}

// carriedLaw is nil if the law depends on the inputs already sent.
func carriedLaw(w *observer.Law, agents int) *observer.Carried {
	s := w.Sizes()
	if s.Delay() > 0 {
		return nil
	}
	own, shift := onMemory(w)
	if agents == 1 { // which is its own mean
		own, shift = dense.Scaled(-1, dense.Product(w.Gain(1, s.Aimed()), w.Aim(1))), dense.Scaled(0, shift)
	}
	return &observer.Carried{
		Own: dense.Part(own, 0, 0, s.Inputs, s.Estimated()), OnMean: dense.Part(shift, 0, 0, s.Inputs, s.Estimated()), Low: w.Low, High: w.High,
	}
}

// parts splits a gain on the memory, and one on the references as an aim, among a step's sources.
func (f *Fleet) parts(onMemory, onReferences *mat.Dense) []law.Part {
	s, rows := f.sizes, onMemory.RawMatrix().Rows
	onURef := mat.NewDense(rows, s.Inputs, nil)
	if s.Fraction > 0 {
		onURef.Copy(dense.Part(onReferences, 0, s.States, rows, s.Inputs))
	}
	parts := []law.Part{law.Whole(dense.Part(onMemory, 0, 0, rows, s.States)), {}}
	if f.observer != nil {
		parts = f.observer.Parts(onMemory)
	}
	return append(parts, law.Whole(dense.Part(onReferences, 0, 0, rows, s.States)), law.Whole(onURef))
}

// A step's sources are these, of which the references count only if some are an agent's own.
const (
	estimateSource = iota
	sentSource
	xRefSource
	uRefSource
	allSources
)

func (f *Fleet) sources(all *[allSources]law.Rows, r *Reading) []law.Rows {
	if f.observer != nil {
		all[estimateSource], all[sentSource] = f.observer.Rows()
	} else {
		all[estimateSource] = law.Each(r.Y, f.sizes.States)
	}
	if !f.separateReferences(r) {
		return all[:xRefSource]
	}
	all[xRefSource], all[uRefSource] = oneOrEach(r.XRef, f.setpoint.XRef), oneOrEach(r.URef, f.setpoint.URef)
	return all[:]
}

func oneOrEach(given, fallback []float64) law.Rows {
	if len(given) > len(fallback) {
		return law.Each(given, len(fallback))
	}
	return law.Same(law.Or(given, fallback))
}

func (f *Fleet) newFoldedLaw(w *observer.Law, agents int) foldedLaw {
	s, m := f.sizes, f.sizes.Inputs
	k, l := w.Gain(0, s.Aimed()), w.Gain(1, s.Aimed())
	own, shift := onMemory(w)
	both, none := dense.Stacked(shift, own), mat.NewDense(m, s.Aimed(), nil)
	each, common := f.parts(both, dense.Stacked(dense.Plus(k, -1, l), k)), f.parts(both, dense.Stacked(dense.Scaled(-1, l), none))
	dense.AddAt(each[uRefSource].Gain, m, 0, 1, dense.Identity(m))
	dense.AddAt(common[uRefSource].Gain, 0, 0, -1, dense.Identity(m))
	d := foldedLaw{
		both: law.NewMap(law.Mean, each...), common: law.NewMap(law.NoSummary, common[xRefSource:]...),
		limits: law.NewLimits(m, w.Low, w.High),
	}
	width := d.both.Width
	d.offset, d.atRest, d.moved = simd.Floats(width), simd.Floats(width), simd.Floats(width)
	d.rows, d.zeros = simd.Floats(agents*width), simd.Floats(max(width, s.Sensors))
	offset := observer.NewAffine(w.Aim(0), w.Aim(1), w.Rest(), w.RestAim()).Offset
	mat.NewVecDense(m, d.offset[:m]).MulVec(l, mat.NewVecDense(len(offset), offset))
	d.common.Apply(1, law.Same(d.atRest), law.Same(d.offset), law.Same(w.XRest), law.Same(w.URest))
	return d
}

// start returns what starts a row of both, under references that are for all.
func (f *Fleet) start(r *Reading) []float64 {
	if r.XRef == nil && r.URef == nil {
		return f.folded.atRest
	}
	return f.moveStart(r)
}

func (f *Fleet) moveStart(r *Reading) []float64 {
	d := &f.folded
	d.common.Apply(1, law.Same(d.moved), law.Same(d.offset), law.Same(law.Or(r.XRef, f.setpoint.XRef)), law.Same(law.Or(r.URef, f.setpoint.URef)))
	return d.moved
}

// serveFolded also reports whether it has committed the inputs.
func (f *Fleet) serveFolded(u []float64, r *Reading) (outcome law.Outcome, committed bool) {
	d, agents, inputs := &f.folded, f.roster.count, f.sizes.Inputs
	start := d.offset
	if !f.separateReferences(r) {
		start = f.start(r)
		if f.observer.CanShift() {
			return f.observer.Shift(u, start), true
		}
	}
	var all [allSources]law.Rows
	d.both.Apply(agents, law.Each(d.rows, d.both.Width), law.Same(start), f.sources(&all, r)...)
	return d.limits.Difference(agents, law.Each(u, inputs), law.Each(d.rows[inputs:], d.both.Width), law.Same(d.both.Mean)), false
}
