package loop

import (
	"context"
	"log/slog"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/mflq/mflq/control/wire"
)

// Each loop waits in its own way. One that never yielded would hang a collection, and this test with it.
func TestPinnedLoopsLetTheWorldStop(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var loops []*Loop
	for _, config := range []Config{
		{Listen: ":0"},
		{Listen: ":0", Rate: 0.01, Spin: time.Hour},
		{Listen: "shm:" + filepath.Join(t.TempDir(), "region")},
		{Simulate: true, Rate: 1000},
	} {
		config.Dedicated, config.Logger = true, slog.New(slog.DiscardHandler)
		l, err := New(scalarPolicy(t, "plant: {A: 1, B1: 1}"), config)
		if err != nil {
			t.Fatal(err)
		}
		loops = append(loops, l)
		running.Go(func() {
			if err := l.Run(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	client, err := wire.Dial(loops[0].Address(), 1)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	client.Timeout = time.Minute
	for range 5 {
		if reply, err := client.Step(wire.Request{X: []float64{4}}); err != nil || reply.U[0] != -1 {
			t.Errorf("got %v, %v", reply, err)
		}
		runtime.GC()
	}
	cancel()
	running.Wait()
	if processors := runtime.GOMAXPROCS(0); processors != 1 {
		t.Errorf("GOMAXPROCS is left at %d", processors)
	}
}

// The request to yield that a pinned loop ignores shares its trigger with the growth of a stack.
func TestStackGrowsPinnedWhileTheCollectorWaits(t *testing.T) {
	var descend func(depth int) int
	descend = func(depth int) int {
		var frame [128]int
		frame[depth%len(frame)] = 1
		if depth == 0 {
			return 0
		}
		return descend(depth-1) + frame[depth%len(frame)]
	}
	done := make(chan int, 1)
	go func() {
		runtime.LockOSThread()
		clock, reached := newSystemClock(true), 0
		runPinned(func() {
			for depth := 1; depth <= 1<<12; depth *= 2 {
				sleepFor(5*ms, true)
				reached = descend(depth)
				clock.yieldToCollector(ms)
			}
		})
		done <- reached
	}()
	for len(done) == 0 {
		runtime.GC()
	}
	if reached := <-done; reached != 1<<12 {
		t.Errorf("reached a depth of %d", reached)
	}
}
