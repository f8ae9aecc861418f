//go:build !(amd64 || arm64) || noasm

package fastmat

const noAssembly = "fastmat: this build has no assembly"

func assemblyName() string { return "" }

func hasWide() bool { return false }
