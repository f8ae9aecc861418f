package loop

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// logBacklog is some minutes of the lines that a troubled loop gives.
	logBacklog = 1024
	// lastLog is how long a blocked log may hold up the exit.
	lastLog = time.Second
)

// A logQueue stands before a handler that may block, as one on a full pipe does.
// Lines that do not fit are dropped and counted.
type logQueue struct {
	slog.Handler
	records chan slog.Record
	dropped atomic.Uint64
}

func newLogQueue(handler slog.Handler) *logQueue {
	return &logQueue{Handler: handler, records: make(chan slog.Record, logBacklog)}
}

func (q *logQueue) Handle(_ context.Context, record slog.Record) error {
	select {
	case q.records <- record.Clone():
	default:
		q.dropped.Add(1)
	}
	return nil
}

// run passes lines on until silent is closed and none is left.
func (q *logQueue) run(silent <-chan struct{}) {
	for {
		select {
		case record := <-q.records:
			_ = q.Handler.Handle(context.Background(), record) // a failing log has nowhere to say so
			if count := q.dropped.Swap(0); count > 0 {
				slog.New(q.Handler).Warn("lines dropped while the log was blocked", "count", count)
			}
		case <-silent:
			if len(q.records) == 0 {
				return
			}
		}
	}
}
