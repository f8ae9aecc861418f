// Package kernel holds the variates' kernels. The files z* are generated. Here are their
// twins, which serve the generic set and give the same bits.
package kernel

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/mflq/mflq/internal/simd"
)

// Constants is the table that the kernels take, with a vector for each constant.
var Constants = func() *uint64 {
	table := new([32][simd.WideLen]uint64) // the heap aligns it to cache lines
	for i, word := range constantWords {
		for lane := range table[i] {
			table[i][lane] = word
		}
	}
	return &table[0][0]
}()

func normalGo(_ simd.Set, dst, scale *float64, state *State, _ *uint64, units int) {
	state.fill(dst, scale, 2*units, true)
}

func uniformGo(_ simd.Set, dst, scale *float64, state *State, _ *uint64, units int) {
	state.fill(dst, scale, 2*units, false)
}

// fill sets an even number of entries.
func (s *State) fill(dst, scale *float64, count int, normal bool) {
	entries, scales := unsafe.Slice((*[simd.WideLen]float64)(unsafe.Pointer(dst)), count), unsafe.Slice(scale, count)
	for e := 0; e < count; e += 2 {
		for lane := range simd.WideLen {
			word := s.next(lane)
			x, y := float32(int32(word))*uniformUnit, float32(int32(word>>32))*uniformUnit
			if normal {
				x, y = boxMuller(uint32(word), uint32(word>>32))
			}
			entries[e][lane], entries[e+1][lane] = float64(x)*scales[e], float64(y)*scales[e+1]
		}
		s.Counter++
	}
}

// next is one step of SFC64, but for the counter, which the lanes share.
func (s *State) next(i int) uint64 {
	word := s.A[i] + s.B[i] + s.Counter
	s.A[i], s.B[i], s.C[i] = s.B[i]^s.B[i]>>11, s.C[i]+s.C[i]<<3, bits.RotateLeft64(s.C[i], 24)+word
	return word
}

// boxMuller returns r·cos θ and r·sin θ, with r = ±√(−2 ln u). The upper 31
// bits of radius give u and its lowest bit the sign, so θ needs half a circle.
func boxMuller(radius, angle uint32) (x, y float32) {
	// u = 2ᵏ(1+f)
	split := math.Float32bits(float32(int32(radius>>1|lowestBit))) - logBias
	k, f := float32(int32(split)>>23), math.Float32frombits(split&mantissaBits+rootHalfBits)-floatOne
	r := float32(math.Sqrt(float64(fma32(k, minusTwoLn2, float32(f*horner(logSeries, f))))))
	r = math.Float32frombits(math.Float32bits(r) ^ radius<<31)

	t := float32(int32(angle)) * angleUnit
	return r * horner(cosSeries, t*t), r * float32(t*horner(sinSeries, t*t))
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
