package loop

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/recording"
)

const (
	flushInterval = 20 * time.Millisecond
	flushSize     = 256 << 10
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
	log     *slog.Logger
	header  string
	size    int64 // of the whole steps in the file
	values  []float64
	mean    []float64
	text    []byte
	pending uint64 // steps in text
	failing bool
}

func newRecorder(path string, states, inputs, agents int, log *slog.Logger) (*recorder, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		flags = os.O_WRONLY
	}
	file, err := os.OpenFile(path, flags, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil, fault.Input("%s exists, and a recording is never overwritten; remove it or choose another name", path)
	} else if err != nil {
		return nil, err
	}
	largest := agents * (states + inputs)
	return &recorder{
		ring: newRing(max(1<<20, 4*(largest+states))), states: states, inputs: inputs,
		file: file, log: log, header: strings.Join(recording.Header(states, inputs), ",") + "\n",
		values: make([]float64, largest), mean: make([]float64, states),
	}, nil
}

// add queues a step. Unless it follows from the last one, it skips a number.
func (r *recorder) add(now time.Duration, request *wire.Request, u []float64, follows bool) {
	rows := len(u) / r.inputs
	if r.rows != 0 && (!follows || rows != r.rows) {
		r.step++
	}
	lead := [...]float64{float64(r.step), now.Seconds(), float64(rows), float64(len(request.Mean))}
	if !r.ring.put(lead[:], request.X, u, request.Mean) {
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
			if len(r.text) >= flushSize {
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

// format turns the oldest step into rows of text.
func (r *recorder) format() {
	var lead [4]float64
	r.ring.take(lead[:])
	step, seconds, rows, hasMean := uint64(lead[0]), lead[1], int(lead[2]), lead[3] != 0
	x, u := r.values[:rows*r.states], r.values[rows*r.states:][:rows*r.inputs]
	r.ring.take(x)
	r.ring.take(u)
	if hasMean {
		r.ring.take(r.mean)
	} else {
		clear(r.mean)
		for row := range slices.Chunk(x, r.states) {
			floats.AddScaled(r.mean, 1/float64(rows), row)
		}
	}
	var mean []byte // the first row's text, which the others repeat
	for agent := range rows {
		r.text = append(strconv.AppendUint(r.text, step, 10), ',')
		r.text = append(strconv.AppendFloat(r.text, seconds, 'f', 6, 64), ',')
		r.text = strconv.AppendInt(r.text, int64(agent), 10)
		r.appendValues(x[agent*r.states:][:r.states])
		r.appendValues(u[agent*r.inputs:][:r.inputs])
		if start := len(r.text); agent == 0 {
			r.appendValues(r.mean)
			mean = r.text[start:]
		} else {
			r.text = append(r.text, mean...)
		}
		r.text = append(r.text, '\n')
	}
	r.pending++
}

func (r *recorder) appendValues(values []float64) {
	for _, v := range values {
		r.text = strconv.AppendFloat(append(r.text, ','), v, 'g', -1, 64)
	}
}

// flush writes the pending steps. If that fails it cuts the file back to its last
// whole step, so that the file stays readable and can go on when there is room.
func (r *recorder) flush() {
	if r.size == 0 {
		r.text = slices.Insert(r.text, 0, []byte(r.header)...)
	}
	if len(r.text) == 0 {
		return
	}
	written, err := r.file.Write(r.text)
	if err == nil {
		r.size += int64(written)
		r.recorded.Add(r.pending)
	} else {
		// A pipe or device cannot be cut, and has nothing to keep readable.
		_ = r.file.Truncate(r.size)
		_, _ = r.file.Seek(r.size, io.SeekStart)
		r.dropped.Add(r.pending)
		if !r.failing {
			r.log.Error("cannot record; control goes on, and steps are dropped", "error", err)
		}
	}
	r.text, r.pending, r.failing = r.text[:0], 0, r.failing || err != nil
}
