package fastmat

import "os"

// These are settled once, at start-up.
var (
	useAssembly = assemblyName() != "" && os.Getenv("MFLQ_KERNELS") != "generic"
	// useWide adds the eight-lane forms of the kernels that have one.
	useWide = useAssembly && hasWide() && os.Getenv("MFLQ_KERNELS") != "avx2"
)

// Kernels names the kernels in use: "avx2", "avx2+avx512", "neon" or "generic".
func Kernels() string {
	switch {
	case useWide:
		return assemblyName() + "+avx512"
	case useAssembly:
		return assemblyName()
	}
	return "generic"
}

// widestVector returns the most float64 values that a kernel takes at once.
func widestVector() int {
	if useWide {
		return wideLen
	}
	return vectorLen
}

// vectorFor returns the vector length for rows of so many values. Short rows gain nothing from a wide one.
func vectorFor(values int) int {
	if values <= vectorLen {
		return vectorLen
	}
	return widestVector()
}
