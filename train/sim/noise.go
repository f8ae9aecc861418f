package sim

import (
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/variate"
)

// Distribution is the shape of a disturbance. Either has the game's covariance.
type Distribution string

// The distributions. Where a covariance is not diagonal, Uniform mixes
// independent uniform variates by a square root of it.
const (
	Gaussian Distribution = "gaussian"
	Uniform  Distribution = "uniform"
)

func (d Distribution) check(name string) error {
	if d != "" && d != Gaussian && d != Uniform {
		return fault.Input("%s is %q, but must be %q or %q", name, d, Gaussian, Uniform)
	}
	return nil
}

// source draws row vectors of mean zero and a given covariance.
type source struct {
	deviation     []float64      // of each independent variate
	mix           fastmat.Bundle // from variates to states, if mixed
	mixed, silent bool
	uniform       bool
	last          atomic.Pointer[scaleTable]
}

func newSource(cov mat.Matrix, d Distribution) *source {
	deviation, root := law.CovarianceRoot(cov)
	s := &source{deviation: deviation, mixed: root != nil, silent: slices.Max(deviation) == 0, uniform: d == Uniform}
	if !s.mixed {
		return s
	}
	s.mix = fastmat.Repeat(root)
	for i := range s.deviation {
		s.deviation[i] = 1
	}
	return s
}

// scales returns the deviations of rows of variates, the first as they are and
// each later one shrink times the one before.
func (s *source) scales(rows int, shrink float64) []float64 {
	if s.silent {
		return nil
	}
	n := len(s.deviation)
	table := make([]float64, rows*n)
	for row, factor := 0, 1.0; row < rows && factor > negligible; row, factor = row+1, factor*shrink {
		for i, d := range s.deviation {
			table[row*n+i] = factor * d
		}
	}
	return table
}

// draw fills the rows of dst, using the table of scales from row first on.
// Scratch has at least as many rows as dst.
func (s *source) draw(dst, scratch fastmat.Bundle, streams *variate.Streams, scales []float64, first int) {
	if s.silent {
		dst.Zero()
		return
	}
	rows, n := dst.Dims()
	variates := dst
	if s.mixed {
		variates = scratch.Rows(0, rows)
	}
	if s.uniform {
		streams.Uniform(variates, scales[first*n:])
	} else {
		streams.Normal(variates, scales[first*n:])
	}
	if s.mixed {
		dst.Zero()
		dst.AddMul(variates, s.mix)
	}
}
