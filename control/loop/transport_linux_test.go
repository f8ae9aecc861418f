//go:build !race

package loop

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The race detector runs atomic loads in C, where Go cannot recover a fault.
func TestTruncatedSharedMemoryIsAnError(t *testing.T) {
	for _, config := range []Config{{}, {Dedicated: true}, {Dedicated: true, Rate: 1000}} {
		path := filepath.Join(t.TempDir(), "region")
		config.Listen, config.Logger = "shm:"+path, slog.New(slog.DiscardHandler)
		_, _, ended := embed(t, config, func(*Loop) {})
		if err := os.Truncate(path, 0); err != nil {
			t.Fatal(err)
		}
		if err := <-ended; err == nil || !strings.Contains(err.Error(), "panic") {
			t.Error(err)
		}
	}
}
