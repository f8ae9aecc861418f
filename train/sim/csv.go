package sim

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/recording"
	"github.com/mflq/mflq/train/game"
)

// csvBuffer is large enough that system calls cost little beside the formatting.
const csvBuffer = 256 << 10

// Dims returns the numbers of states and of each player's inputs.
func (t *Trajectory) Dims() (states, inputs1, inputs2 int) {
	rows := t.Steps * t.Agents
	return len(t.X) / (rows + t.Agents), len(t.U1) / rows, len(t.U2) / rows
}

// WriteCosts writes each rollout's cost as CSV.
func (r *Run) WriteCosts(w io.Writer) error {
	out := bufio.NewWriterSize(w, csvBuffer)
	fmt.Fprintln(out, "rollout,cost")
	for i, cost := range r.Costs {
		fmt.Fprintf(out, "%d,%v\n", i, cost)
	}
	return out.Flush()
}

// WriteCSV writes the run as a recording, with player 2's inputs as the last
// columns. The inputs beside the final state are blank. Where there are
// readings, it holds those in place of the states and their mean, as the daemon's would.
func (r *Run) WriteCSV(w io.Writer) error {
	n, m1, m2 := r.Dims()
	out := bufio.NewWriterSize(w, csvBuffer)
	csv := recording.Writer{Out: out, States: n, Inputs: m1, Adversary: m2, StateNames: r.StateNames, InputNames: r.InputNames}
	read, width, means := r.X, n, r.Mean
	if r.Y != nil {
		read, width, means = r.Y, len(r.Y)/((r.Steps+1)*r.Agents), nil
		if r.throughC {
			csv.Sensors = width
		}
	}
	err := csv.WriteHeader()
	for t := 0; t <= r.Steps && err == nil; t++ {
		row := t * r.Agents
		err = csv.WriteStep(uint64(t), float64(t)*cmp.Or(r.Dt, 1), read[row*width:][:r.Agents*width], means[min(t*n, len(means)):], r.U1[row*m1:], r.U2[row*m2:])
	}
	return cmp.Or(err, out.Flush())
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
