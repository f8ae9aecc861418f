package loop

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/recording"
)

const (
	flushInterval = 20 * time.Millisecond
	flushSize     = 256 << 10
	// The ring holds ringValues, 8 MiB, or ringSteps of the largest frame if that is more.
	ringValues, ringSteps = 1 << 20, 4
	// lastFlush is how long a stalled pipe may hold up the exit.
	lastFlush = 2 * time.Second
)

// A recorder writes steps as CSV. The loop only copies them into a ring; when
// the ring or the disk is full, whole steps are dropped and counted.
type recorder struct {
	ring              *ring
	states, inputs    int
	recorded, dropped atomic.Uint64

	// The loop's side.
	step uint64
	rows int

	// The writer's side.
	file    *os.File
	onDisk  bool // not a pipe, socket or device
	log     *slog.Logger
	csv     recording.Writer // into text
	text    bytes.Buffer
	values  []float64
	pending uint64 // steps in text
	started bool   // the file has its header
	failing bool
}

func newRecorder(path string, states, inputs, agents int, log *slog.Logger) (*recorder, error) {
	file, err := document.OpenNew(path)
	if errors.Is(err, fs.ErrExist) {
		return nil, fault.Input("%s exists, and a recording is never overwritten; remove it or choose another name", path)
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	largest := agents*(states+inputs) + states
	r := &recorder{
		ring: newRing(max(ringValues, ringSteps*largest)), states: states, inputs: inputs,
		file: file, onDisk: err == nil && info.Mode().IsRegular(), log: log, values: make([]float64, largest),
	}
	r.csv = recording.Writer{Out: &r.text, States: states, Inputs: inputs, Measured: true}
	return r, r.csv.WriteHeader()
}

// add queues a step. Unless it follows from the last one, it skips a number.
func (r *recorder) add(now time.Duration, request *wire.Request, u []float64, follows bool) {
	rows := len(u) / r.inputs
	if r.rows != 0 && (!follows || rows != r.rows) {
		r.step++
	}
	lead := [...]float64{float64(r.step), now.Seconds(), float64(rows)}
	queued := r.ring.put(lead[:], request.Mean, request.X, u)
	if !queued {
		r.dropped.Add(1)
	}
	r.step, r.rows = r.step+1, rows
}

// run writes what is queued until the loop has ended, and closes the file.
func (r *recorder) run(ended <-chan struct{}) {
	defer r.close()
	go func() {
		<-ended
		_ = r.file.SetWriteDeadline(time.Now().Add(lastFlush)) // only pipes have deadlines
	}()
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-ended:
			last = true
		}
		for !r.ring.empty() {
			r.format()
			if r.text.Len() >= flushSize {
				r.flush()
			}
		}
		r.flush()
	}
}

func (r *recorder) close() {
	if err := r.file.Close(); err != nil {
		r.log.Error("the recording may be incomplete", "error", err)
	}
}

// wait returns once run has closed done. A blocking socket takes no deadline, so it is given up instead.
func (r *recorder) wait(done <-chan struct{}) {
	var timeout <-chan time.Time
	if !r.onDisk {
		timeout = time.After(lastFlush + time.Second)
	}
	select {
	case <-done:
	case <-timeout:
	}
}

// format turns the oldest step into rows of text.
func (r *recorder) format() {
	var lead [3]float64
	r.ring.take(lead[:])
	step, seconds, rows := uint64(lead[0]), lead[1], int(lead[2])
	values := r.values[:r.states+rows*(r.states+r.inputs)]
	r.ring.take(values)
	mean, x, u := values[:r.states], values[r.states:][:rows*r.states], values[(1+rows)*r.states:]
	_ = r.csv.WriteStep(step, seconds, x, mean, u, nil) // a bytes.Buffer has no errors
	r.pending++
}

// flush writes the pending steps. If that fails it cuts the file back to its last
// whole step, so that the file stays readable and can go on when there is room.
func (r *recorder) flush() {
	if r.text.Len() == 0 {
		return
	}
	written, err := r.file.Write(r.text.Bytes())
	r.text.Reset()
	if err == nil {
		r.recorded.Add(r.pending)
		r.started, r.pending = true, 0
		return
	}
	if r.onDisk && written > 0 {
		if end, err := r.file.Seek(-int64(written), io.SeekCurrent); err == nil {
			_ = r.file.Truncate(end) // the write's own error is the one to log
		}
	}
	if !r.started {
		_ = r.csv.WriteHeader()
	}
	if !r.failing {
		r.log.Error("cannot record; control goes on, and steps are dropped", "error", err)
	}
	r.dropped.Add(r.pending)
	r.pending, r.failing = 0, true
}
