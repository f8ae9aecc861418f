package recording

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
)

// MaxAgents is the most rows that one step may have.
const MaxAgents = 10_000_000

// Sizes says how many columns of each kind a game calls for. A recording may
// leave out all of the adversary's. With no states, the file is a signal, and
// only the adversary's columns are read. With no inputs it is a path of states.
type Sizes struct {
	States, Inputs, Adversary int
	// Sensors, for a game with a C, puts the columns y1, y2, … in place of the states.
	Sensors int
	// Apart says that the agents do not move each other, so some make a transition without the rest.
	Apart bool
	// Dt is the game's step in seconds, or zero.
	Dt float64
	// StateNames and InputNames are the game's own, and are matched where the file has them all.
	StateNames, InputNames []string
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

	rows       int    // in the file, with those whose readings did not count
	first      string // the agent of the first of those
	incomplete bool   // it lacks agents that move these ones
}

// Follows reports whether f and the frame before it form a transition.
func (f *Frame) Follows(before *Frame) bool {
	return f.Step == before.Step+1 && len(before.U) > 0 && !before.incomplete && slices.Equal(f.Agents, before.Agents)
}

// Reader reads a recording a step at a time.
type Reader struct {
	*table
	sizes         Sizes
	unclaimed     []string // the header in lower case, but for the columns in use
	clock         clock
	agent, status int // columns, or −1
	x, u, w, mean []int
	row           []string // read, and not yet part of a frame
	width         int      // cells in the row before it
	frames        [2]Frame
	returned      int  // frames
	started       bool // a step has been read
	// simulated says that the states are there beside any sensors, as in no recording of the daemon's.
	simulated bool
}

// NewReader reads the header of a recording whose columns have the usual names. Name is for its messages.
func NewReader(name string, source io.Reader, sizes Sizes) (*Reader, error) {
	return Columns{}.NewReader(name, source, sizes)
}

// NewReader reads the header of a recording with these columns.
func (c Columns) NewReader(name string, source io.Reader, sizes Sizes) (r *Reader, err error) {
	r = &Reader{sizes: sizes}
	isHeader := func(cells []string) bool { return r.isHeader(cells, c) }
	var surveyed bytes.Buffer
	r.table, err = newTable(name, io.TeeReader(source, &surveyed), isHeader)
	if errors.Is(err, errNoHeader) {
		return nil, r.noHeader(c)
	}
	if err == nil {
		err = r.findColumns(c)
	}
	if err == nil {
		err = r.survey()
	}
	if err == nil {
		r.table, err = newTable(name, io.MultiReader(&surveyed, source), isHeader)
	}
	return r, err
}

// Next returns the next step, or io.EOF. It leaves out the rows whose status is [Unread], a step that
// has no other, and a last step whose final row was cut short. A frame stays valid through one more call.
func (r *Reader) Next() (*Frame, error) {
	f := &r.frames[r.returned%2]
	for {
		if err := r.readStep(f); errors.Is(err, io.EOF) {
			return nil, cmp.Or(r.checkRate(), err)
		} else if err != nil {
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
		at, err := r.readClock()
		if err == nil && f.rows > 0 && !r.clock.continues(at, r.cell(r.agent) != f.first) {
			break
		}
		if err == nil && f.rows == 0 {
			err = r.startStep(at)
			f.Step, f.Line, f.first = r.clock.step, r.line, r.cell(r.agent)
		}
		if err == nil {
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
	r.started = true
	return nil
}

// cell returns one of the current row, which is blank if there is no such column.
func (r *Reader) cell(column int) string {
	if column < 0 || column >= len(r.row) {
		return ""
	}
	return r.row[column]
}

func (r *Reader) filled(column int) bool { return r.cell(column) != "" }

func (r *Reader) statusIsCut() bool {
	return r.status == len(r.row)-1 && slices.ContainsFunc(unread, func(status string) bool {
		return status != r.row[r.status] && strings.HasPrefix(status, r.row[r.status])
	})
}

func (r *Reader) addRow(f *Frame) (err error) {
	f.rows++
	if r.x != nil && Unread(r.cell(r.status)) {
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
	first, label := len(f.Agents) == 0, r.cell(r.agent)
	switch {
	case label != "":
	case r.agent >= 0:
		return r.errorf("%s is missing", r.title(r.agent))
	case !first:
		return r.errorf("%s is %s in a second row, but there is no %q column to tell them apart", r.title(r.clock.column), r.cell(r.clock.column), Agent)
	}
	if len(f.Agents) == MaxAgents {
		return r.errorf("the step has more than %d agents", MaxAgents)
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
	case r.status >= 0 && !r.simulated:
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
			return r.errorf("the step that starts here has two rows for agent %.40q; give each agent one row at each step, in order of time", label)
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
