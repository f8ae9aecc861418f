package fastmat

import "os"

// useAssembly is settled once, at start-up.
var useAssembly = assemblyName() != "" && os.Getenv("MFLQ_KERNELS") != "generic"

// Kernels names the kernels in use: "avx2", "neon" or "generic".
func Kernels() string {
	if useAssembly {
		return assemblyName()
	}
	return "generic"
}
