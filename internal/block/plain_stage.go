package block

import (
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/trace"
)

// This file is also traced into kernels, so it may use only what fastmat/_gen has too.

// Inputs are the columns of B, and the block of R, of one player or of both.
type Inputs struct {
	B, R *fastmat.Matrix
	signedTerms
	// weight = sign·R is positive for a player, as its H is at a saddle point.
	weight *fastmat.Matrix
	sign   trace.Scalar
}

// Close sets f = a + BK, the loop a closed by the gain k.
func (in *Inputs) Close(f, a, k *fastmat.Matrix) { f.MulAdd(a, 1, in.B, k) }

// Cost sets dst = q + KᵀRK, the stage cost q with the gain k applied but no cross term, and rk = RK.
func (in *Inputs) Cost(dst, rk, q, k *fastmat.Matrix) {
	rk.Mul(in.R, k)
	dst.TMulAdd(q, 1, k, rk)
}

// A Backup is what the next step's value matrix P makes of some inputs: changing
// their gain by D for one step adds DᵀE + EᵀD ± DᵀHD to the cost.
type Backup struct {
	BP       *fastmat.Matrix // BᵀP
	H        *fastmat.Matrix // ±(R + BᵀPB), negated for player 2 alone
	Definite trace.Truth     // H is positive definite
	cholesky *fastmat.Cholesky
}

// NewBackup returns a backup of the inputs' sizes.
func (in *Inputs) NewBackup() Backup {
	n, m := in.B.Dims()
	return Backup{BP: fastmat.New(m, n), H: fastmat.New(m, m), cholesky: fastmat.NewCholesky(m)}
}

// Backup takes the value matrix p one step back, into dst.
func (in *Inputs) Backup(dst *Backup, p *fastmat.Matrix) {
	dst.BP.TMul(in.B, p)
	dst.H.MulAdd(in.weight, in.sign, dst.BP, in.B)
	dst.Definite = dst.cholesky.Factor(dst.H)
}

// Slope sets e = RK + Sᵀ + BᵀPF, from what [Inputs.Cost], addCross and [Inputs.Close] gave for a gain.
func (b *Backup) Slope(e, rk, f *fastmat.Matrix) { e.MulAdd(rk, 1, b.BP, f) }
