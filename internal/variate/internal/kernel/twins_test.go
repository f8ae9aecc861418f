package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

// The expected words are those of NumPy's SFC64 from the state 1, 2, 3, 1.
func TestGeneratorIsSFC64(t *testing.T) {
	var s State
	s.A[0], s.B[0], s.C[0] = 1, 2, 3
	var words []uint64
	for s.Counter = 1; s.Counter <= 100; s.Counter++ {
		words = append(words, s.next(0))
	}
	if words[9] != 0xb5194775ed0773c4 || words[99] != 0x9194199ca0671fa1 {
		t.Errorf("got %#x and %#x", words[9], words[99])
	}
}

func TestBoxMullerMatchesTheExactTransform(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for i := range 100_000 {
		radius, angle := rng.Uint32()>>(i%32), rng.Uint32()
		r := math.Sqrt(-2*math.Log(float64(float32(radius>>1|1))/(1<<31))) * (1 - 2*float64(radius&1))
		sin, cos := math.Sincos(math.Pi / 2 * float64(int32(angle)) / (1 << 31))
		x, y := boxMuller(radius, angle)
		if !(math.Hypot(float64(x)-r*cos, float64(y)-r*sin) <= 5e-7*math.Abs(r)) {
			t.Fatalf("bits %#x, %#x gave %v, %v; want %v, %v", radius, angle, x, y, r*cos, r*sin)
		}
	}
	if x, y := boxMuller(math.MaxUint32, 0); x != 0 || y != 0 {
		t.Errorf("u = 1 gave %v, %v", x, y)
	}
}
