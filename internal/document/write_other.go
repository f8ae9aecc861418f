//go:build !linux && !darwin

package document

import "os"

// write works in place, as Windows cannot replace a file in one step.
func write(target string, content Content) error {
	old, statErr := os.Stat(target)
	if statErr == nil && old.Mode().IsRegular() {
		return overwrite(target, content)
	}
	err := writeThrough(create, target, content)
	if err != nil && os.IsNotExist(statErr) {
		_ = os.Remove(target) // the write's own error is the one to report
	}
	return err
}

func openDescriptor(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
}
