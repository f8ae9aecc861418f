package sim

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/recording"
	"github.com/mflq/mflq/train/game"
)

// Dims returns the numbers of states and of each player's inputs.
func (t *Trajectory) Dims() (states, inputs1, inputs2 int) {
	rows := t.Steps * t.Agents
	return len(t.X) / (rows + t.Agents), len(t.U1) / rows, len(t.U2) / rows
}

// WriteCSV writes the run as a recording, with player 2's inputs as the last
// columns. The inputs beside the final state are blank.
func (r *Run) WriteCSV(w io.Writer) error {
	n, m1, m2 := r.Dims()
	header := recording.Header(n, m1)
	for i := range m2 {
		header = append(header, recording.Column(recording.Adversary, i))
	}
	out := bufio.NewWriter(w) // keeps its first error for Flush
	_, _ = out.WriteString(strings.Join(header, ",") + "\n")

	// cells appends one row of a table, or blanks if it has no such row.
	cells := func(line []byte, table []float64, row, width int) []byte {
		for e := row * width; e < (row+1)*width; e++ {
			if line = append(line, ','); e < len(table) {
				line = strconv.AppendFloat(line, table[e], 'g', -1, 64)
			}
		}
		return line
	}
	var place, mean, line []byte
	for t := range r.Steps + 1 {
		place = append(strconv.AppendInt(place[:0], int64(t), 10), ',')
		place = append(strconv.AppendFloat(place, float64(t)*cmp.Or(r.Dt, 1), 'g', 12, 64), ',')
		mean = cells(mean[:0], r.Mean, t, n)
		for agent := range r.Agents {
			row := t*r.Agents + agent
			line = strconv.AppendInt(append(line[:0], place...), int64(agent), 10)
			line = cells(cells(line, r.X, row, n), r.U1, row, m1)
			line = cells(append(line, mean...), r.U2, row, m2)
			line = append(line, '\n')
			_, _ = out.Write(line)
		}
	}
	return out.Flush()
}

// ReadSignal sets Signal from CSV with the columns step, w1, w2, ... and, to
// give each agent its own, agent. If Steps is zero it becomes the signal's
// length. Name is for its messages.
func (sc *Scenario) ReadSignal(g *game.Game, name string, csv io.Reader) error {
	_, _, m2 := g.Sizes()
	if m2 == 0 {
		return errNoAdversary
	}
	reader, err := recording.NewReader(name, csv, recording.Sizes{Adversary: m2})
	if err != nil {
		return err
	}
	var signal []float64
	var steps, rows int
	for next := int64(0); sc.Steps == 0 || steps < sc.Steps; steps++ {
		frame, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		rows = cmp.Or(rows, len(frame.Agents))
		switch {
		case steps > 0 && frame.Step != next:
			return fault.Input("%s:%d: step %d is missing from the signal", name, frame.Line, next)
		case len(frame.Agents) != rows || rows != 1 && rows != sc.Agents:
			return fault.Input("%s:%d: step %d has %d rows, but every step needs one, or one for each of the %d agents", name, frame.Line, frame.Step, len(frame.Agents), sc.Agents)
		case len(signal) > MaxRecorded:
			return fault.Input("%s has more than %d numbers", name, MaxRecorded)
		}
		signal, next = append(signal, frame.W...), frame.Step+1
	}
	if steps < max(sc.Steps, 1) {
		return fault.Input("%s has %d steps, which is fewer than the run", name, steps)
	}
	sc.Signal, sc.Steps = signal, steps
	return nil
}
