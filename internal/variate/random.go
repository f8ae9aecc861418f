// Package variate draws normal and uniform variates, on a stream for each lane.
package variate

import (
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/variate/internal/kernel"
)

// Streams is an independent random stream for each lane of a Bundle. A lane's
// numbers depend on its own seed alone, whatever the lane and the kernels.
//
// The generator is Doty-Humphrey's SFC64, and each 64 bits give two variates.
// They are shaped in single precision, which doubles the speed: a normal is
// accurate to about 1e-6 and reaches 6.5 standard deviations.
type Streams struct{ state kernel.State }

// Split derives the seed of a numbered substream, by SplitMix64.
func Split(seed, index uint64) uint64 {
	return mix(mix(seed) + golden*(index+1))
}

const golden = 0x9e3779b97f4a7c15

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Seed starts each lane on the numbered substream of its seed.
func (s *Streams) Seed(seeds *[fastmat.BundleSize]uint64, index uint64) {
	for lane, seed := range seeds {
		key := Split(seed, index)
		s.state.A[lane], s.state.B[lane], s.state.C[lane] = key, mix(key+golden), mix(key-golden)
	}
	s.state.Counter = 1
}

// Normal fills dst with normal variates of mean zero. Entry e, row by row, has
// the standard deviation scale[e]. An odd count discards one variate.
func (s *Streams) Normal(dst fastmat.Bundle, scale []float64) { s.fill(dst.Entries(), scale, true) }

// Uniform is Normal with uniform variates, on ±√3·scale[e].
func (s *Streams) Uniform(dst fastmat.Bundle, scale []float64) { s.fill(dst.Entries(), scale, false) }

func (s *Streams) fill(dst []fastmat.Lanes, scale []float64, normal bool) {
	const most = 1 << 12 // entries a call, since assembly cannot be preempted
	for len(dst) > 1 {
		count := s.draw(dst[:min(len(dst), most)], scale, normal)
		dst, scale = dst[count:], scale[count:]
	}
	if len(dst) == 1 {
		var pair [2]fastmat.Lanes
		s.draw(pair[:], []float64{scale[0], 0}, normal)
		dst[0] = pair[0]
	}
}

// draw fills as many of two or more entries as make whole units of a kernel, and returns their number.
func (s *Streams) draw(dst []fastmat.Lanes, scale []float64, normal bool) int {
	// A unit is four vectors.
	set, unit, units := min(simd.Active, simd.Narrow), 2, len(dst)/2
	if simd.Active == simd.Wide && len(dst) >= 4 {
		set, unit, units = simd.Wide, 4, len(dst)/4
	}
	scale = scale[:units*unit]
	if normal {
		kernel.Normal(set, &dst[0][0], &scale[0], &s.state, kernel.Constants, units)
	} else {
		kernel.Uniform(set, &dst[0][0], &scale[0], &s.state, kernel.Constants, units)
	}
	return len(scale)
}
