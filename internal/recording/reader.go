package recording

import (
	"cmp"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxAgents is the most rows that one step may have.
const MaxAgents = 10_000_000

// Sizes says how many columns of each kind a game calls for. A recording may
// leave out all of the adversary's. With no states, the file is a signal, and
// only the adversary's columns are read.
type Sizes struct {
	States, Inputs, Adversary int
	// Sensors, for a game with a C, puts the columns y1, y2, … in place of the states.
	Sensors int
	// Apart says that the agents do not move each other, so some make a transition without the rest.
	Apart bool
}

// Frame is one step of a recording, with a row for each agent.
type Frame struct {
	Step int64
	Line int // where it starts in the file
	// Agents are the rows' labels, in a fixed order whatever the file's.
	Agents []string
	// X is the states, or the sensors. U and W are each player's inputs, and are empty
	// where they were left blank, as they are beside a run's last state.
	X, U, W []float64
	// Mean is the first row's xbar, if the file has it and X is the states.
	Mean []float64

	rows       int  // in the file, with those whose readings did not count
	incomplete bool // it lacks agents that move these ones
}

// Follows reports whether f and the frame before it form a transition.
func (f *Frame) Follows(before *Frame) bool {
	return f.Step == before.Step+1 && len(before.U) > 0 && !before.incomplete && slices.Equal(f.Agents, before.Agents)
}

// Reader reads a recording a step at a time.
type Reader struct {
	*table
	sizes               Sizes
	step, agent, status int // columns; the last two are −1 if there is none
	x, u, w, mean       []int
	row                 []string // read, and not yet part of a frame
	width               int      // cells in the row before it
	frames              [2]Frame
	returned            int   // frames
	started             bool  // a step has been read,
	last                int64 // and this was the last
}

// NewReader reads the header of a recording. Name is for its messages.
func NewReader(name string, source io.Reader, sizes Sizes) (*Reader, error) {
	t, err := newTable(name, source)
	if err != nil {
		return nil, err
	}
	r := &Reader{table: t, sizes: sizes, step: slices.Index(t.header, Step), agent: slices.Index(t.header, Agent), status: slices.Index(t.header, Status)}
	seen := map[string]bool{}
	for _, column := range t.header {
		if seen[column] && (column == Step || column == Agent || numbered.MatchString(column) && (sizes.Sensors > 0 || !strings.HasPrefix(column, Sensor))) {
			return nil, t.errorf("the column %s appears twice", column)
		}
		seen[column] = true
	}
	signal := sizes.States == 0
	r.w, err = r.columns(Adversary, sizes.Adversary, "inputs of player 2", signal)
	if err != nil || signal {
		return r, err
	}
	var errs [3]error
	switch {
	case sizes.Sensors > 0:
		r.x, errs[0] = r.columns(Sensor, sizes.Sensors, "sensors", true)
	case seen[Column(Sensor, 0)] && !seen[Column(State, 0)]:
		return nil, t.errorf("there is no column x1, but there is y1; a recording of sensors needs a game with their C")
	default:
		r.x, errs[0] = r.columns(State, sizes.States, "states", true)
	}
	r.u, errs[1] = r.columns(Input, sizes.Inputs, "inputs of player 1", true)
	r.mean, errs[2] = r.columns(Mean, sizes.States, "states", false)
	return r, cmp.Or(errs[:]...)
}

var numbered = regexp.MustCompile(`^(` + State + `|` + Sensor + `|` + Input + `|` + Adversary + `|` + Mean + `)(\d+)$`)

// columns finds the columns of a vector. Unless required, it may be wholly absent.
func (r *Reader) columns(stem string, count int, of string, required bool) ([]int, error) {
	columns := slices.Repeat([]int{-1}, count)
	for i, name := range r.header {
		parts := numbered.FindStringSubmatch(name)
		if parts == nil || parts[1] != stem {
			continue
		}
		entry, err := strconv.Atoi(parts[2])
		if err != nil || entry < 1 || entry > count || columns[entry-1] >= 0 {
			return nil, r.errorf("there is a column %.40s, but the game has %d %s, numbered from 1", name, count, of)
		}
		columns[entry-1], required = i, true
	}
	if !required {
		return nil, nil
	}
	if missing := slices.Index(columns, -1); missing >= 0 {
		return nil, r.errorf("there is no column %s, but the game has %d %s", Column(stem, missing), count, of)
	}
	return columns, nil
}

// Next returns the next step, or io.EOF. It leaves out the rows whose status is [Unread], a step that
// has no other, and a last step whose final row was cut short. A frame stays valid through one more call.
func (r *Reader) Next() (*Frame, error) {
	f := &r.frames[r.returned%2]
	for {
		if err := r.readStep(f); err != nil {
			return nil, err
		}
		if len(f.Agents) > 0 {
			r.returned++
			return f, r.sortAgents(f)
		}
	}
}

func (r *Reader) readStep(f *Frame) error {
	*f = Frame{Agents: f.Agents[:0], X: f.X[:0], U: f.U[:0], W: f.W[:0], Mean: f.Mean[:0]}
	for {
		var err error
		if r.row == nil {
			r.row, err = r.next()
			if errors.Is(err, io.EOF) && f.rows > 0 {
				break
			} else if err != nil {
				return err
			}
		}
		step, err := r.stepNumber()
		if err == nil && f.rows > 0 && step != f.Step {
			break
		}
		if err == nil && r.started && step <= r.last {
			err = r.errorf("step %d comes after step %d; sort the rows by step, and number a later run on from the one before, leaving a gap", step, r.last)
		}
		if err == nil {
			f.Step, f.Line = step, cmp.Or(f.Line, r.line)
			err = r.addRow(f)
		}
		// A row that is cut inside a number can still parse, but has fewer cells than the one before.
		// A status that is cut may have been one that leaves the row out.
		suspect := err != nil || len(r.row) < r.width || r.statusIsCut()
		r.row, r.width = nil, len(r.row)
		if suspect && r.started && r.x != nil && r.unfinished() {
			return io.EOF
		} else if err != nil {
			return err
		}
	}
	r.started, r.last = true, f.Step
	return nil
}

func (r *Reader) filled(column int) bool {
	return column >= 0 && column < len(r.row) && r.row[column] != ""
}

func (r *Reader) statusIsCut() bool {
	return r.status == len(r.row)-1 && slices.ContainsFunc(unread, func(status string) bool {
		return status != r.row[r.status] && strings.HasPrefix(status, r.row[r.status])
	})
}

func (r *Reader) stepNumber() (int64, error) {
	step, err := r.number(r.row, r.step)
	if err == nil && (step != math.Trunc(step) || math.Abs(step) > 1<<53) {
		err = r.errorf("step is %q, but must be a whole number that rises by 1 from one step to the next", r.row[r.step])
	}
	return int64(step), err
}

func (r *Reader) addRow(f *Frame) (err error) {
	f.rows++
	if r.x != nil && r.filled(r.status) && Unread(r.row[r.status]) {
		f.incomplete = !r.sizes.Apart
		return nil
	}
	read := func(values *[]float64, columns []int) {
		for i := 0; i < len(columns) && err == nil; i++ {
			var v float64
			v, err = r.number(r.row, columns[i])
			*values = append(*values, v)
		}
	}
	first, label := len(f.Agents) == 0, ""
	switch {
	case r.filled(r.agent):
		label = r.row[r.agent]
	case r.agent >= 0:
		return r.errorf("agent is missing")
	case !first:
		return r.errorf("step %d has a second row, but there is no %q column to tell them apart", f.Step, Agent)
	}
	if len(f.Agents) == MaxAgents {
		return r.errorf("step %d has more than %d agents", f.Step, MaxAgents)
	}
	f.Agents = append(f.Agents, label)
	read(&f.X, r.x)
	if acted := slices.ContainsFunc(r.u, r.filled); !first && acted && len(f.U) == 0 {
		return r.errorf("this row has inputs, but the row on line %d of the same step has none", f.Line)
	} else if acted || len(f.U) > 0 || r.x == nil {
		read(&f.U, r.u)
		read(&f.W, r.w)
	}
	switch {
	case !first || !slices.ContainsFunc(r.mean, r.filled):
	case r.sizes.Sensors == 0:
		read(&f.Mean, r.mean)
	case r.status >= 0:
		// Beside sensors the daemon writes xbar only where it was given that of a wider population.
		f.incomplete = !r.sizes.Apart
	}
	return err
}

// byLabel orders numbers by value, and is a total order on any other text.
func byLabel(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) }

// sortAgents orders a frame's rows by label, and refuses one that is repeated.
func (r *Reader) sortAgents(f *Frame) error {
	if !slices.IsSortedFunc(f.Agents, byLabel) {
		order := make([]int, len(f.Agents))
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(i, j int) int { return byLabel(f.Agents[i], f.Agents[j]) })
		f.Agents, f.X, f.U, f.W = reorder(f.Agents, order), reorder(f.X, order), reorder(f.U, order), reorder(f.W, order)
	}
	for i, label := range f.Agents[1:] {
		if label == f.Agents[i] {
			r.line = f.Line
			return r.errorf("step %d has two rows for agent %.40q", f.Step, label)
		}
	}
	return nil
}

func reorder[T any](rows []T, order []int) []T {
	width, sorted := len(rows)/len(order), make([]T, 0, len(rows))
	for _, i := range order {
		sorted = append(sorted, rows[i*width:][:width]...)
	}
	return sorted
}
