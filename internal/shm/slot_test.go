package shm

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
)

// No other processor shows the reordering, so the test reads the code for ARMv8.0.
func TestWriteHasABarrierBeforeItsCopyOnARM(t *testing.T) {
	build := exec.Command("go", "build", "-gcflags=-S", "slot.go")
	build.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "GOARM64=v8.0", "CGO_ENABLED=0")
	code, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, code)
	}
	beforeCopy := regexp.MustCompile(`(?s)\(\*Slot\)\.Write STEXT.*?memmove`).Find(code)
	if !regexp.MustCompile(`(?s)\tSTLXR\t.*\tLDAR\t`).Match(beforeCopy) {
		t.Errorf("no load-acquire follows the swap:\n%s", beforeCopy)
	}
}
