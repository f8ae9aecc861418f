package fastmat

import "github.com/mflq/mflq/internal/trace"

// This file is also traced into kernels, so it may use only what _gen/fastmat has too.

// mostCoupling bounds each Hᵢᵢ(H⁻¹)ᵢᵢ, and so the digits that a gain loses by an explicit inverse.
const mostCoupling = 1e4

// A plainBackup takes a regulator's value matrix one step back.
type plainBackup struct {
	inputs       *gainSolver
	pa, pb, h, g *Matrix
}

func newPlainBackup(n, m int) *plainBackup {
	w := &plainBackup{inputs: newGainSolver(m)}
	allocate(shape{&w.pa, n, n}, shape{&w.pb, n, m}, shape{&w.h, m, m}, shape{&w.g, m, n})
	return w
}

// step overwrites p, and sets k. It reports whether H is positive definite and well conditioned.
//
//	H = R + BᵀP B      G = Sᵀ + BᵀP A      K = H⁻¹G      P ← Q + AᵀP A − GᵀK
func (w *plainBackup) step(p, k, a, b, q, r, sT *Matrix) trace.Truth {
	w.pb.urgentProduct(nil, p, b, 0)
	w.h.urgentProduct(r, b, w.pb, transposed)
	w.inputs.factor(w.h)
	w.pa.urgentProduct(nil, p, a, 0)
	w.g.urgentProduct(sT, b, w.pa, transposed)
	// This runs while H is factored. With H symmetric too, no asymmetry is carried from step to step.
	p.lowerProduct(q, 1, a, w.pa)
	p.symmetrizeDiagonalBlocks()
	w.inputs.solve(k, p, w.g)
	return w.inputs.firm()
}
