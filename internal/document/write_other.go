//go:build !linux && !darwin

package document

import "os"

// write is a plain write, as Windows cannot replace a file in one step.
func write(target string, data []byte) error { return os.WriteFile(target, data, 0o666) }
