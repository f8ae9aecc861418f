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
	// ofMean takes the shift from the mean estimate. It is nil unless each estimate carries own.
	ofMean *law.Shift
	limits *law.Limits
	// Each of these starts a row of both: with no references, with the policy's, and with a step's.
	offset, atRest, moved []float64
	rows, zeros           []float64
}

// carriedInputs returns −K·Ay, or nil if that depends on the inputs already sent.
func carriedInputs(w *observer.Law) *mat.Dense {
	s := w.Sizes()
	if s.Delay() > 0 {
		return nil
	}
	return dense.Scaled(-1, dense.Product(w.Gain(0, s.Aimed()), dense.Part(w.Aim(0), 0, 0, s.Aimed(), s.Estimated())))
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
	own, none := dense.Scaled(-1, dense.Product(k, w.Aim(0))), mat.NewDense(m, s.Aimed(), nil)
	shift := dense.Plus(own, 1, dense.Product(l, w.Aim(1)))
	onMemory := dense.Stacked(shift, own)
	each, common := f.parts(onMemory, dense.Stacked(dense.Plus(k, -1, l), k)), f.parts(onMemory, dense.Stacked(dense.Scaled(-1, l), none))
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
	if f.observer != nil && s.Delay() == 0 {
		d.ofMean = law.NewShift(f.observer.Parts(shift)[estimateSource].Gain, w.Low, w.High)
	}
	return d
}

// serveFolded also reports whether it has committed the inputs.
func (f *Fleet) serveFolded(u []float64, r *Reading) (outcome law.Outcome, committed bool) {
	d, agents, inputs := &f.folded, f.roster.count, f.sizes.Inputs
	start, separate := d.atRest, f.separateReferences(r)
	switch {
	case separate:
		start = d.offset
	case r.XRef != nil || r.URef != nil:
		start = d.moved
		d.common.Apply(1, law.Same(start), law.Same(d.offset), law.Same(law.Or(r.XRef, f.setpoint.XRef)), law.Same(law.Or(r.URef, f.setpoint.URef)))
	}
	if d.ofMean != nil && !separate && f.observer.CanShift() {
		return f.observer.Shift(d.ofMean, u, start), true
	}
	var all [allSources]law.Rows
	d.both.Apply(agents, law.Each(d.rows, d.both.Width), law.Same(start), f.sources(&all, r)...)
	return d.limits.Difference(agents, law.Each(u, inputs), law.Each(d.rows[inputs:], d.both.Width), law.Same(d.both.Mean)), false
}
