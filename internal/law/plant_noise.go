package law

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// Variates fills dst with independent random numbers of mean 0 and variance 1.
type Variates func(dst []float64)

// CovarianceRoot returns each entry's standard deviation, and a root with rootᵀ·root = cov.
// The root is nil if the entries are uncorrelated.
func CovarianceRoot(cov mat.Matrix) (deviations []float64, root *mat.Dense) {
	n, _ := cov.Dims()
	deviations = dense.Diagonal(cov)
	for i, variance := range deviations {
		deviations[i] = math.Sqrt(max(variance, 0))
	}
	// The root is taken of the correlations, so that units do not matter.
	correlation, mixed := mat.NewSymDense(n, nil), false
	for i, di := range deviations {
		for j, dj := range deviations[:i+1] {
			if di > 0 && dj > 0 && cov.At(i, j) != 0 {
				correlation.SetSym(i, j, cov.At(i, j)/di/dj)
				mixed = mixed || i != j
			}
		}
	}
	if !mixed {
		return deviations, nil
	}
	var scaled mat.Dense
	values, vectors := dense.SymmetricEigen(correlation)
	scaled.Apply(func(_, j int, v float64) float64 {
		if values[j] < dense.ZeroEigenvalue*values[n-1] { // round-off must not excite a silent direction
			return 0
		}
		return v * math.Sqrt(values[j])
	}, vectors)
	root = dense.Product(&scaled, vectors.T())
	root.Apply(func(_, j int, v float64) float64 { return v * deviations[j] }, root)
	return deviations, root
}

// A Noise disturbs rows, each with mean zero and a given covariance. A nil Noise is none.
type Noise struct {
	deviations []float64
	mix        *Feedback // from variates to rows; nil if the entries are uncorrelated
	// Scratch for a batch of rows.
	variates, mixed []float64
	origin          []float64
}

// noiseRows is how many rows are drawn at once.
const noiseRows = 64

// NewNoise returns nil for a covariance that is nil or zero.
func NewNoise(cov *mat.Dense) *Noise {
	if cov == nil || mat.Trace(cov) == 0 {
		return nil
	}
	deviations, root := CovarianceRoot(cov)
	width := len(deviations)
	n := &Noise{deviations: deviations, variates: make([]float64, noiseRows*width)}
	if root != nil {
		n.mix = Term{M: mat.DenseCopyOf(root.T())}.feedback()
		n.mixed, n.origin = make([]float64, noiseRows*width), make([]float64, width)
	}
	return n
}

// Add adds an independent draw to each row.
func (n *Noise) Add(rows []float64, draw Variates) {
	for n != nil && len(rows) > 0 {
		batch := n.batch(min(len(rows), len(n.variates)), draw)
		floats.Add(rows[:len(batch)], batch)
		rows = rows[len(batch):]
	}
}

// AddCommon adds one draw to every row.
func (n *Noise) AddCommon(rows []float64, draw Variates) {
	if n != nil {
		AddToRows(rows, n.batch(len(n.deviations), draw))
	}
}

// batch draws whole rows, of so many entries in all.
func (n *Noise) batch(entries int, draw Variates) []float64 {
	variates := n.variates[:entries]
	draw(variates)
	if n.mix != nil {
		n.mix.StepAround(n.mixed[:entries], variates, n.origin)
		return n.mixed[:entries]
	}
	for at := 0; at < entries; at += len(n.deviations) {
		for j, deviation := range n.deviations {
			variates[at+j] *= deviation
		}
	}
	return variates
}

// AddToRows adds v, which is empty, one row for all, or a row each.
func AddToRows(rows, v []float64) {
	for at := 0; len(v) > 0 && at < len(rows); at += len(v) {
		for j, entry := range v {
			rows[at+j] += entry
		}
	}
}
