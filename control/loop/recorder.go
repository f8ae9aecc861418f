package loop

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/internal/recording"
)

const (
	flushInterval = 20 * time.Millisecond
	flushSize     = 256 << 10
	// The ring holds ringValues, 8 MiB, or ringSteps of the largest frame if that is more.
	ringValues, ringSteps = 1 << 20, 4
	// leadValues open each step in the ring: its number, time and rows, and the lengths of xbar, x_ref and u_ref.
	leadValues = 6
	// lastFlush is how long a stalled pipe may hold up the exit.
	lastFlush = 2 * time.Second
)

// A recorder writes steps as CSV. The loop only copies them into a ring; when
// the ring or the disk is full, whole steps are dropped and counted.
type recorder struct {
	shape
	ring              *ring[float64]
	recorded, dropped atomic.Uint64

	// The loop's side.
	step  uint64
	marks []float64 // for each row the bits of its id, and its status

	// The writer's side.
	file           *os.File
	onDisk         bool // not a pipe, socket or device
	log            *slog.Logger
	csv            recording.Writer // into text
	text           bytes.Buffer
	values         []float64
	rows           recording.Rows
	roster, before []int64   // the sorted ids of the last step written, and of the one before
	skips          uint64    // step numbers left out for changes of roster
	read           []float64 // the rows whose readings counted
	averager       *law.Averager
	pending        uint64 // steps in text
	started        bool   // the file has its header
	failing        bool
}

func newRecorder(path string, s shape, sensed bool, names control.Names, log *slog.Logger) (*recorder, error) {
	file, err := document.OpenNew(path)
	if errors.Is(err, fs.ErrExist) {
		return nil, fault.Input("%s exists, and a recording is never overwritten; remove it or choose another name", path)
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	largest := s.request() + s.agents*(s.inputs+1)
	r := &recorder{
		shape: s, ring: newRing[float64](max(ringValues, ringSteps*(leadValues+largest))), marks: make([]float64, 0, 2*s.agents),
		file: file, onDisk: err == nil && info.Mode().IsRegular(), log: log, values: make([]float64, largest), averager: law.NewAverager(s.sensors),
	}
	r.csv = recording.Writer{Out: &r.text, States: s.states, Inputs: s.inputs, Measured: true, Served: true, StateNames: names.StateNames, InputNames: names.InputNames}
	if sensed {
		r.csv.Sensors = s.sensors
	}
	return r, r.csv.WriteHeader()
}

// add queues a step, whose reading has both references. Unless it follows from the last one, it skips a number.
func (r *recorder) add(now time.Duration, reading *control.Reading, u []float64, statuses []control.Status, follows bool) {
	if r.step != 0 && !follows {
		r.step++
	}
	marks := r.marks
	for row, status := range statuses {
		marks = append(marks, math.Float64frombits(uint64(idOf(reading.IDs, row))), float64(status))
	}
	lead := [leadValues]float64{float64(r.step), now.Seconds(), float64(len(statuses)), float64(len(reading.Mean)), float64(len(reading.XRef)), float64(len(reading.URef))}
	queued := r.ring.put(lead[:], marks, reading.Y, u, reading.Mean, reading.XRef, reading.URef)
	if !queued {
		r.dropped.Add(1)
	}
	r.step++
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
	var lead [leadValues]float64
	r.ring.take(lead[:])
	rest := r.values
	take := func(count int) (part []float64) {
		part, rest = rest[:count], rest[count:]
		r.ring.take(part)
		return part
	}
	rows, agents := &r.rows, int(lead[2])
	marks := take(2 * agents)
	rows.X, rows.U = take(agents*r.sensors), take(agents*r.inputs)
	rows.Mean, rows.XRef, rows.URef = take(int(lead[3])), take(int(lead[4])), take(int(lead[5]))
	rows.IDs, rows.Statuses, r.read = rows.IDs[:0], rows.Statuses[:0], r.read[:0]
	for row := range agents {
		status := control.Status(marks[2*row+1]).String()
		rows.IDs, rows.Statuses = append(rows.IDs, int64(math.Float64bits(marks[2*row]))), append(rows.Statuses, status)
		if !recording.Unread(status) {
			r.read = append(r.read, law.Row(rows.X, row, r.sensors)...)
		}
	}
	if len(rows.Mean) == 0 && r.csv.Sensors == 0 && len(r.read) > 0 {
		rows.Mean = r.averager.Mean(r.read)
	}
	r.roster, r.before = append(r.before[:0], rows.IDs...), r.roster
	slices.Sort(r.roster)
	if uint64(lead[0])+r.skips == rows.Step+1 && len(r.before) > 0 && !slices.Equal(r.roster, r.before) {
		r.skips++
	}
	rows.Step, rows.Seconds = uint64(lead[0])+r.skips, lead[1]
	_ = r.csv.WriteRows(rows) // a bytes.Buffer has no errors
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
