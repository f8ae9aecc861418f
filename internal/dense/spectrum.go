// Package dense holds what mflq asks of gonum's dense algebra, which allocates
// and so stays off the hot paths: shorthands, eigenvalues, and the test of stability.
package dense

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
)

// normalised returns m/scale, whose largest entry is near 1. gonum's iterations
// can hang or panic on entries that are not finite, or whose squares are not.
func normalised(m mat.Matrix) (scaled *mat.Dense, scale float64, ok bool) {
	scaled = mat.DenseCopyOf(m)
	largest := check.Largest(scaled)
	if !check.IsFinite(largest) {
		return nil, 0, false
	}
	_, exponent := math.Frexp(largest)
	scaled.Apply(func(_, _ int, v float64) float64 { return math.Ldexp(v, 1-exponent) }, scaled)
	return scaled, math.Ldexp(1, exponent-1), true
}

// converged runs one of gonum's QR iterations. Where the first attempt does not
// converge, Dhseqr of gonum 0.17 retries with arguments on which it panics.
func converged(iterate func() bool) (ok bool) {
	defer func() {
		cause := recover()
		if text, _ := cause.(string); cause != nil && !strings.HasPrefix(text, "lapack:") {
			panic(cause)
		}
	}()
	return iterate()
}

// Schur returns an orthogonal U and a quasi-triangular T with a = U T Uᵀ, or nil if they cannot be computed.
func Schur(a mat.Matrix) (u, t *mat.Dense) {
	t, scale, ok := normalised(a)
	if !ok {
		return nil, nil
	}
	n, _ := t.Dims()
	const blockSize = 64 // the most columns that LAPACK reduces at once
	lapack64, reflectors, work := gonum.Implementation{}, make([]float64, n-1), make([]float64, blockSize*n)
	lapack64.Dgehrd(n, 0, n-1, t.RawMatrix().Data, n, reflectors, work, len(work))
	u = mat.DenseCopyOf(t)
	lapack64.Dorghr(n, 0, n-1, u.RawMatrix().Data, n, reflectors, work, len(work))
	if !converged(func() bool {
		return lapack64.Dhseqr(lapack.EigenvaluesAndSchur, lapack.SchurOrig, n, 0, n-1, t.RawMatrix().Data, n,
			make([]float64, n), make([]float64, n), u.RawMatrix().Data, n, work, len(work)) == 0
	}) {
		return nil, nil
	}
	for i := 2; i < n; i++ {
		clear(t.RawRowView(i)[:i-1])
	}
	t.Scale(scale, t)
	return u, t
}

// eigen is Eigenvalues, and fills vectors unless that is nil.
func eigen(a mat.Matrix, vectors *mat.CDense) []complex128 {
	kind := mat.EigenNone
	if vectors != nil {
		kind = mat.EigenRight
	}
	var decomposition mat.Eigen
	scaled, scale, ok := normalised(a)
	if !ok || !converged(func() bool { return decomposition.Factorize(scaled, kind) }) {
		return nil
	}
	if vectors != nil {
		decomposition.VectorsTo(vectors)
	}
	poles := decomposition.Values(nil)
	for i, pole := range poles {
		poles[i] = complex(scale*real(pole), scale*imag(pole))
	}
	return poles
}

// Eigenvalues returns a's eigenvalues, or nil if they cannot be computed.
func Eigenvalues(a mat.Matrix) []complex128 { return eigen(a, nil) }

// Slowest returns the eigenvalue of greatest modulus. It reports false if a is
// not finite, or its eigenvalues cannot be computed.
func Slowest(a mat.Matrix) (pole complex128, ok bool) {
	poles := Eigenvalues(a)
	if poles == nil {
		return cmplx.NaN(), false
	}
	return slices.MaxFunc(poles, func(x, y complex128) int { return cmp.Compare(cmplx.Abs(x), cmplx.Abs(y)) }), true
}

// Radius returns a's spectral radius, or +Inf if that cannot be computed.
func Radius(a mat.Matrix) float64 {
	if pole, ok := Slowest(a); ok {
		return cmplx.Abs(pole)
	}
	return math.Inf(1)
}

// NullSpace returns the right singular vectors of a tall m whose singular values are at most tolerance, the least first.
func NullSpace(m mat.Matrix, tolerance float64) (vectors [][]float64) {
	var svd mat.SVD
	scaled, scale, ok := normalised(m)
	if !ok || !svd.Factorize(scaled, mat.SVDThinV) {
		return nil
	}
	var v mat.Dense
	svd.VTo(&v)
	for j, value := range slices.Backward(svd.Values(nil)) {
		if value*scale <= tolerance {
			vectors = append(vectors, mat.Col(nil, j, &v))
		}
	}
	return vectors
}

// A Mode is an eigenvalue, and how much of its eigenvector an output sees.
type Mode struct {
	Pole complex128
	Seen float64
}

// Modes returns a's eigenvalues on and above the real axis, those that c sees least coming first.
func Modes(a, c mat.Matrix) (modes []Mode) {
	var vectors mat.CDense
	outputs, n := c.Dims()
	for k, pole := range eigen(a, &vectors) {
		if imag(pole) < 0 {
			continue
		}
		mode := Mode{Pole: pole}
		for i := range outputs {
			var output complex128
			for j := range n {
				output += complex(c.At(i, j), 0) * vectors.At(j, k)
			}
			mode.Seen += cmplx.Abs(output)
		}
		modes = append(modes, mode)
	}
	slices.SortStableFunc(modes, func(x, y Mode) int { return cmp.Compare(x.Seen, y.Seen) })
	return modes
}

// Pencil returns [a − λI; c], whose null vectors are the eigenvectors that c does
// not see (the Popov-Belevitch-Hautus test). For a complex λ it is the real form,
// which acts on a vector's real and imaginary parts, end to end.
func Pencil(a, c mat.Matrix, pole complex128) *mat.Dense {
	outputs, n := c.Dims()
	parts := 2
	if imag(pole) == 0 {
		parts = 1
	}
	pencil := mat.NewDense(parts*(n+outputs), parts*n, nil)
	for part, sign := range []float64{1, -1}[:parts] {
		top, left := part*(n+outputs), part*n
		pencil.Slice(top, top+n+outputs, left, left+n).(*mat.Dense).Stack(a, c)
		for j := range n {
			pencil.Set(top+j, left+j, a.At(j, j)-real(pole))
			if parts == 2 {
				pencil.Set(top+j, n-left+j, sign*imag(pole))
			}
		}
	}
	return pencil
}

// SymmetricEigen returns m's eigenvalues in rising order, and its eigenvectors as
// columns. Both are nil if they cannot be computed.
func SymmetricEigen(m mat.Matrix) (values []float64, vectors *mat.Dense) {
	var decomposition mat.EigenSym
	n, _ := m.Dims()
	scaled, scale, ok := normalised(m)
	if !ok || !decomposition.Factorize(mat.NewSymDense(n, scaled.RawMatrix().Data), true) {
		return nil, nil
	}
	values, vectors = decomposition.Values(nil), new(mat.Dense)
	floats.Scale(scale, values)
	decomposition.VectorsTo(vectors)
	return values, vectors
}
