package loop

import (
	"context"
	"log/slog"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mflq/mflq/control/wire"
)

// embed runs a loop as a host would, after prepare has had its way with it, and makes one step.
func embed(t *testing.T, config Config, prepare func(*Loop)) (*Loop, *wire.Client, <-chan error) {
	config.Timeout = time.Minute
	l, err := New(scalarPolicy(t, ""), config)
	if err != nil {
		t.Fatal(err)
	}
	prepare(l)
	ended := make(chan error, 1)
	go func() { ended <- l.Run(t.Context()) }()
	client, err := wire.Dial(l.Address(), 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	client.Timeout = time.Minute
	if _, err := client.Step(wire.Request{X: []float64{4}}); err != nil {
		t.Fatal(err)
	}
	return l, client, ended
}

// A hook is a log that calls a function with each message.
type hook struct {
	slog.Handler
	call func(message string)
}

func hooked(call func(string)) *slog.Logger { return slog.New(hook{slog.DiscardHandler, call}) }

func (hook) Enabled(context.Context, slog.Level) bool { return true }

func (h hook) Handle(_ context.Context, r slog.Record) error {
	h.call(r.Message)
	return nil
}

// A brittle transport panics when it is read again after a frame.
type brittle struct {
	transport
	used bool
}

func (b *brittle) receive(dst *wire.Buffer, wait time.Duration) (length int, from peer, ok bool) {
	if b.used {
		panic("broken")
	}
	length, from, b.used = b.transport.receive(dst, wait)
	return length, from, b.used
}

func TestEmbeddedLoopLeavesTheSchedulerAlone(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, config := range []Config{{Listen: ":0"}, {Listen: ":0", Rate: 100}, {Listen: "shm:" + filepath.Join(t.TempDir(), "region")}} {
		config.Logger = slog.New(slog.DiscardHandler)
		l, _, ended := embed(t, config, func(*Loop) {})
		runtime.GC()
		if processors := runtime.GOMAXPROCS(0); processors != 1 {
			t.Errorf("GOMAXPROCS is %d", processors)
		}
		l.stopping.Store(true)
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

func TestPanicGivesTheSafeOutputAndAnError(t *testing.T) {
	for where, prepare := range map[string]func(*Loop){
		"brittle":  func(l *Loop) { l.server.transport = &brittle{transport: l.server.transport} },
		"recorder": func(l *Loop) { l.server.recorder.values = nil },
		"logQueue": func(l *Loop) {
			l.log.Handler = hooked(func(message string) {
				if message == "active" {
					panic("broken")
				}
			}).Handler()
		},
	} {
		_, client, ended := embed(t, Config{Listen: ":0", Record: filepath.Join(t.TempDir(), "log"), Logger: hooked(func(string) {})}, prepare)
		if err := <-ended; err == nil || !strings.Contains(err.Error(), where) || client.Status() != wire.Failsafe {
			t.Errorf("%s: status %v, error %v", where, client.Status(), err)
		}
	}
}

func TestBlockedLogDropsLinesAndSaysSo(t *testing.T) {
	var messages []string
	q := newLogQueue(hooked(func(message string) { messages = append(messages, message) }).Handler())
	for range logBacklog + 5 {
		slog.New(q).Info("line")
	}
	silent := make(chan struct{})
	close(silent)
	q.run(silent)
	if len(messages) != logBacklog+1 || !strings.Contains(messages[1], "dropped") {
		t.Errorf("%d lines, starting %q", len(messages), messages[:2])
	}
}
