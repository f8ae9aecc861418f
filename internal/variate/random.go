// Package variate draws normal and uniform variates, on a stream for each lane.
package variate

import (
	"math"
	"math/bits"
	"slices"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/simd"
)

// Streams is an independent random stream for each lane of a Bundle. A lane's
// numbers depend on its own seed alone, whatever the lane and the kernels.
//
// The generator is Doty-Humphrey's SFC64, and each 64 bits give two variates.
// They are shaped in single precision, which doubles the speed: a normal is
// accurate to about 1e-6 and reaches 6.5 standard deviations.
type Streams struct { // the kernels rely on this layout
	a, b, c [fastmat.BundleSize]uint64
	counter uint64
}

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
		s.a[lane], s.b[lane], s.c[lane] = key, mix(key+golden), mix(key-golden)
	}
	s.counter = 1
}

// Normal fills dst with normal variates of mean zero. Entry e, row by row, has
// the standard deviation scale[e]. An odd count discards one variate.
func (s *Streams) Normal(dst fastmat.Bundle, scale []float64) { s.fill(dst.Entries(), scale, true) }

// Uniform is Normal with uniform variates, on ±√3·scale[e].
func (s *Streams) Uniform(dst fastmat.Bundle, scale []float64) { s.fill(dst.Entries(), scale, false) }

func (s *Streams) fill(dst []fastmat.Lanes, scale []float64, normal bool) {
	const most = 1 << 12 // entries a call, since assembly cannot be preempted
	for len(dst) > 1 {
		count := min(len(dst)&^1, most)
		s.pairs(dst[:count], scale[:count], normal)
		dst, scale = dst[count:], scale[count:]
	}
	if len(dst) == 1 {
		var pair [2]fastmat.Lanes
		s.pairs(pair[:], []float64{scale[0], 0}, normal)
		dst[0] = pair[0]
	}
}

func (s *Streams) pairs(dst []fastmat.Lanes, scale []float64, normal bool) {
	state, constants := &s.a[0], &variateConstants[0][0]
	if units := len(dst) / 4; simd.Active == simd.Wide && units > 0 {
		if normal {
			normalWide(&dst[0][0], &scale[0], state, constants, units)
		} else {
			uniformWide(&dst[0][0], &scale[0], state, constants, units)
		}
		dst, scale = dst[4*units:], scale[4*units:]
	}
	switch {
	case simd.Active == simd.Generic || len(dst) == 0:
		s.pairsGo(dst, scale, normal)
	case normal:
		normalAsm(&dst[0][0], &scale[0], state, constants, len(dst)/2)
	default:
		uniformAsm(&dst[0][0], &scale[0], state, constants, len(dst)/2)
	}
}

// pairsGo defines the variate kernels, which fill an even number of entries.
func (s *Streams) pairsGo(dst []fastmat.Lanes, scale []float64, normal bool) {
	for e := 0; e < len(dst); e += 2 {
		for lane := range fastmat.BundleSize {
			word := s.next(lane)
			x, y := float32(int32(word))*uniformUnit, float32(int32(word>>32))*uniformUnit
			if normal {
				x, y = boxMuller(uint32(word), uint32(word>>32))
			}
			dst[e][lane], dst[e+1][lane] = float64(x)*scale[e], float64(y)*scale[e+1]
		}
		s.counter++
	}
}

// next is one step of SFC64, but for the counter, which the lanes share.
func (s *Streams) next(i int) uint64 {
	word := s.a[i] + s.b[i] + s.counter
	s.a[i], s.b[i], s.c[i] = s.b[i]^s.b[i]>>11, s.c[i]+s.c[i]<<3, bits.RotateLeft64(s.c[i], 24)+word
	return word
}

const (
	uniformUnit  = 1.7320508075688772 / (1 << 31) // √3 for the largest int32
	angleUnit    = 1.0 / (1 << 31)
	rootHalfBits = 0x3f3504f3 // √½ as a float32
	logBias      = rootHalfBits + 31<<23
	mantissaBits = 1<<23 - 1
)

// Minimax polynomials, highest power first.
var (
	// −2·ln(1+f)/f, for 1+f from √½ to √2
	logSeries = [...]float32{0.207574142, -0.326762846, 0.34424855, -0.397684718, 0.499431204, -0.666712158, 1.00000689, -1.99999984}
	// sin(πt/2)/t and cos(πt/2) in t², for |t| ≤ 1
	sinSeries = [...]float32{0.000151678532, -0.0046741575, 0.0796899269, -0.645963761, 1.57079632}
	cosSeries = [...]float32{0.000858190619, -0.0208106275, 0.253650745, -1.23369821, 0.999999953}
)

// variateConstants are the kernels' constants, each filling a vector, in the
// order in which _gen/random.go names them.
var variateConstants = func() *[32][2 * fastmat.BundleSize]uint32 {
	table := new([32][2 * fastmat.BundleSize]uint32) // the heap aligns it to cache lines
	words := []uint32{math.Float32bits(uniformUnit), math.Float32bits(angleUnit), 1, logBias, mantissaBits, rootHalfBits}
	for _, c := range slices.Concat([]float32{1, -2 * math.Ln2}, logSeries[:], sinSeries[:], cosSeries[:]) {
		words = append(words, math.Float32bits(c))
	}
	for lane := range table[0] {
		table[0][lane] = uint32(1 - lane%2) // 64-bit ones
		for i, word := range words {
			table[1+i][lane] = word
		}
	}
	return table
}()

// boxMuller returns r·cos θ and r·sin θ, with r = ±√(−2 ln u). The upper 31
// bits of radius give u and its lowest bit the sign, so θ needs half a circle.
func boxMuller(radius, angle uint32) (x, y float32) {
	// u = 2ᵏ(1+f)
	split := math.Float32bits(float32(int32(radius>>1|1))) - logBias
	k, f := float32(int32(split)>>23), math.Float32frombits(split&mantissaBits+rootHalfBits)-1
	r := float32(math.Sqrt(float64(fma32(k, -2*math.Ln2, float32(f*horner(logSeries[:], f))))))
	r = math.Float32frombits(math.Float32bits(r) ^ radius<<31)

	t := float32(int32(angle)) * angleUnit
	return r * horner(cosSeries[:], t*t), r * float32(t*horner(sinSeries[:], t*t))
}

func horner(series []float32, x float32) float32 {
	sum := series[0]
	for _, c := range series[1:] {
		sum = fma32(sum, x, c)
	}
	return sum
}

// fma32 is a·b + c with the product unrounded, as the hardware computes it.
func fma32(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }
