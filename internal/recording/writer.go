package recording

import (
	"cmp"
	"encoding/csv"
	"io"
	"strconv"
)

// A Writer writes a recording with one call to Out for each row, so Out should buffer.
type Writer struct {
	Out                       io.Writer
	States, Inputs, Adversary int
	Sensors                   int // unless it is zero, a row holds so many measurements in place of its state
	// StateNames and InputNames head their columns, which are numbered if they are nil.
	StateNames, InputNames []string
	// Served adds the daemon's columns: the references and the status.
	Served bool
	// Measured says that times are a clock's, and are written to the microsecond.
	// Otherwise they are multiples of a step, and are written without its round-off.
	Measured bool

	place, mean, xRef, uRef, line []byte
}

// Rows is one step, with a row for each agent in X. The cells that U, W or Mean lacks are blank.
type Rows struct {
	Step    uint64
	Seconds float64
	IDs     []int64 // nil means the rows' places
	X, U, W []float64
	Mean    []float64
	// Only a served recording has these. A reference is one row, or a row each.
	XRef, URef []float64
	Statuses   []string
}

// WriteHeader writes the columns' names.
func (w *Writer) WriteHeader() error {
	header := []string{Step, Time, Agent}
	add := func(stem string, count int, names ...string) {
		for i := range count {
			if names == nil {
				header = append(header, Column(stem, i))
			} else {
				header = append(header, formula.ReplaceAllString(names[i], "'$0"))
			}
		}
	}
	if w.Sensors > 0 {
		add(Sensor, w.Sensors)
	} else {
		add(State, w.States, w.StateNames...)
	}
	add(Input, w.Inputs, w.InputNames...)
	add(Mean, w.States)
	add(Adversary, w.Adversary)
	if w.Served {
		add(XRef, w.States)
		add(URef, w.Inputs)
		header = append(header, Status)
	}
	return csv.NewWriter(w.Out).WriteAll([][]string{header})
}

// WriteStep writes a row for each agent in x. The cells of inputs that u1 or u2 lacks are blank.
func (w *Writer) WriteStep(step uint64, seconds float64, x, mean, u1, u2 []float64) error {
	return w.WriteRows(&Rows{Step: step, Seconds: seconds, X: x, U: u1, W: u2, Mean: mean})
}

// WriteRows writes one step.
func (w *Writer) WriteRows(r *Rows) error {
	format, digits := byte('g'), 12
	if w.Measured {
		format, digits = 'f', 6
	}
	w.place = append(strconv.AppendUint(w.place[:0], r.Step, 10), ',')
	w.place = append(strconv.AppendFloat(w.place, r.Seconds, format, digits, 64), ',')
	w.mean = appendCells(w.mean[:0], r.Mean, 0, w.States)
	width := cmp.Or(w.Sensors, w.States)
	for agent := range len(r.X) / width {
		id := int64(agent)
		if r.IDs != nil {
			id = r.IDs[agent]
		}
		line := strconv.AppendInt(append(w.line[:0], w.place...), id, 10)
		line = appendCells(line, r.X, agent, width)
		line = appendCells(line, r.U, agent, w.Inputs)
		line = appendCells(append(line, w.mean...), r.W, agent, w.Adversary)
		if w.Served {
			if agent*w.States < len(r.XRef) {
				w.xRef = appendCells(w.xRef[:0], r.XRef, agent, w.States)
			}
			if agent*w.Inputs < len(r.URef) {
				w.uRef = appendCells(w.uRef[:0], r.URef, agent, w.Inputs)
			}
			line = append(append(append(append(line, w.xRef...), w.uRef...), ','), r.Statuses[agent]...)
		}
		w.line = append(line, '\n')
		if _, err := w.Out.Write(w.line); err != nil {
			return err
		}
	}
	return nil
}

// appendCells appends one row of a table, or blanks if it has no such row.
func appendCells(line []byte, table []float64, row, width int) []byte {
	for e := row * width; e < (row+1)*width; e++ {
		line = append(line, ',')
		if e < len(table) {
			line = strconv.AppendFloat(line, table[e], 'g', -1, 64)
		}
	}
	return line
}
