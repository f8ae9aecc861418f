package loop

import (
	"context"
	"net"
	"path/filepath"
	"testing"
	"time"
)

func TestStuckLoopStarvesTheWatchdog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notify")
	systemd, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", path)
	t.Setenv("WATCHDOG_USEC", "3000")
	r := newRig(t, Config{})
	r.running() // it advances once, and never again
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go r.feedWatchdog(ctx)
	fed := func(within time.Duration) bool {
		_ = systemd.SetDeadline(time.Now().Add(within))
		_, _, err := systemd.ReadFrom(make([]byte, 64))
		return err == nil
	}
	if !fed(20*time.Second) || fed(50*ms) {
		t.Error("the watchdog must be fed exactly once")
	}
}
