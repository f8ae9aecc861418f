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
