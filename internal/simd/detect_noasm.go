//go:build !(amd64 || arm64) || noasm

package simd

// Supported returns the widest set that this build can run on this processor.
func Supported() Set { return Generic }
