// Package simd chooses the kernel set for this processor, and lays out memory for it.
package simd

import (
	"os"
	"runtime"
	"unsafe"
)

// A Set is the form in which a kernel runs. A processor that has one has all before it.
// Every kernel takes one as its first argument, and its generated entry knows these values.
type Set int

const (
	Generic Set = iota // the Go twins
	Narrow             // four lanes: AVX2 with FMA, or NEON
	Wide               // eight lanes: AVX-512
)

const (
	NarrowLen  = 4 // float64 values in a narrow vector
	WideLen    = 8 // and in a wide one
	EntryBytes = 8
	// LargestByLane is the size up to which problems are grouped, to be solved one in each lane. A larger one fills the vectors well alone.
	LargestByLane = 8
)

// Active is the widest set in use. It is settled at start-up, and only tests change it.
var Active = func() Set {
	switch os.Getenv("MFLQ_KERNELS") {
	case "generic":
		return Generic
	case "avx2":
		return min(Supported(), Narrow)
	}
	return Supported()
}()

// For returns the set for rows of so many values. Short rows gain nothing from a wide vector.
func For(values int) Set {
	if values <= NarrowLen {
		return min(Active, Narrow)
	}
	return Active
}

// Len returns the number of values in the set's vector. The twins use the narrow layout.
func (s Set) Len() int {
	if s == Wide {
		return WideLen
	}
	return NarrowLen
}

func (s Set) String() string {
	if s == Narrow && runtime.GOARCH == "arm64" {
		return "neon"
	}
	return [...]string{"generic", "avx2", "avx2+avx512"}[s]
}

// Floats returns zeros that start on a wide vector's boundary, so that no load straddles cache lines.
func Floats(n int) []float64 {
	// Go's size classes align most multiples of a vector already.
	data := make([]float64, n)
	if misalignment(data) != 0 {
		data = make([]float64, n+WideLen)
		data = data[(WideLen-misalignment(data))%WideLen:][:n]
	}
	return data
}

func misalignment(data []float64) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(data))) / EntryBytes % WideLen)
}

// Parts returns how many parts of a given size it takes to hold count things.
func Parts(count, size int) int { return (count + size - 1) / size }

// Split cuts [from, to) into the fewest parts of at most the given length. It
// keeps them even, since a small tile waits on the latency of its sums.
func Split(from, to, longest int, visit func(start, length int)) {
	for parts := Parts(to-from, longest); parts > 0; parts-- {
		length := Parts(to-from, parts)
		visit(from, length)
		from += length
	}
}
