package recording

import (
	"io"
	"strconv"
	"strings"
)

// A Writer writes a recording with one call to Out for each row, so Out should buffer.
type Writer struct {
	Out                       io.Writer
	States, Inputs, Adversary int
	// Measured says that times are a clock's, and are written to the microsecond.
	// Otherwise they are multiples of a step, and are written without its round-off.
	Measured bool

	place, mean, line []byte
}

// WriteHeader writes the columns' names.
func (w *Writer) WriteHeader() error {
	header := []string{Step, Time, Agent}
	add := func(stem string, count int) {
		for i := range count {
			header = append(header, Column(stem, i))
		}
	}
	add(State, w.States)
	add(Input, w.Inputs)
	add(Mean, w.States)
	add(Adversary, w.Adversary)
	_, err := io.WriteString(w.Out, strings.Join(header, ",")+"\n")
	return err
}

// WriteStep writes a row for each agent in x. The cells of inputs that u1 or u2 lacks are blank.
func (w *Writer) WriteStep(step uint64, seconds float64, x, mean, u1, u2 []float64) error {
	format, digits := byte('g'), 12
	if w.Measured {
		format, digits = 'f', 6
	}
	w.place = append(strconv.AppendUint(w.place[:0], step, 10), ',')
	w.place = append(strconv.AppendFloat(w.place, seconds, format, digits, 64), ',')
	w.mean = appendCells(w.mean[:0], mean, 0, w.States)
	for agent := range len(x) / w.States {
		line := strconv.AppendInt(append(w.line[:0], w.place...), int64(agent), 10)
		line = appendCells(line, x, agent, w.States)
		line = appendCells(line, u1, agent, w.Inputs)
		line = appendCells(append(line, w.mean...), u2, agent, w.Adversary)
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
