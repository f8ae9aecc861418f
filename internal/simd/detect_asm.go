//go:build (amd64 || arm64) && !noasm

package simd

import (
	"runtime"

	"github.com/klauspost/cpuid/v2"
)

// Supported returns the widest set that this build can run on this processor.
func Supported() Set {
	switch {
	case runtime.GOARCH == "arm64": // every arm64 that Go runs on has NEON
		return Narrow
	case !cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3):
		return Generic
	// VBMI2 leaves out the first processors with AVX-512, which lower their clock to run it.
	case cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512DQ, cpuid.AVX512VL, cpuid.AVX512VBMI2):
		return Wide
	}
	return Narrow
}
