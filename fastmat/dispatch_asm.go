//go:build (amd64 || arm64) && !noasm

package fastmat

import (
	"runtime"

	"github.com/klauspost/cpuid/v2"
)

func assemblyName() string {
	switch {
	case cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3):
		return "avx2"
	case runtime.GOARCH == "arm64": // every arm64 that Go runs on has NEON
		return "neon"
	}
	return ""
}

// VBMI2 leaves out the first processors with AVX-512, which lower their clock to run it.
func hasWide() bool {
	return cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512DQ, cpuid.AVX512VL, cpuid.AVX512VBMI2)
}
