package train

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
)

// A Record describes one iterate. The first is the start.
type Record struct {
	Iteration int
	Samples   int64 // spent so far
	Cost      float64
	// GradientNorm is the Frobenius norm over all four gains. On the model it
	// needs a covariance that most rules do not, so [Result.History] works it out,
	// and Options.Progress sees NaN.
	GradientNorm float64
	// MappingNorm is ‖ΔK‖/η for the leader's step that led here, projection
	// included, over both blocks. Step is that η in each block. Both are zero
	// where no step was taken.
	MappingNorm float64
	Step        [2]float64
	// Residual is the certificate's residual.
	Residual float64
	// Gains holds K1, L1, K2 and L2, each row by row. Once a run has kept 64 MiB of
	// them, it is nil but at powers of two and at the end.
	Gains []float64
}

const (
	keptEntries   = 8 << 20 // of gains, before a history thins them out: 64 MiB
	firstRecords  = 6       // enough for most runs of the default rule
	sharedEntries = 128     // records with fewer gains share an allocation, which costs more than their copy
)

type history struct {
	records []Record
	first   [firstRecords]Record // their storage, until there are more
	kept    int
	room    []float64 // for the gains of the next records
}

// record adds the run's iterate to the history, with its gains if there is room.
func (r *Result) record(run *step.Run, seen step.Observation, final bool) *Record {
	h := &r.history
	if h.records == nil {
		h.records = h.first[:0]
	}
	h.records = append(h.records, Record{})
	record := &h.records[len(h.records)-1]
	record.Iteration, record.Samples, record.Cost, record.Residual = run.Iteration, seen.Samples, seen.Cost, seen.Residual
	record.GradientNorm, record.MappingNorm, record.Step[0], record.Step[1] = seen.GradientNorm, seen.MappingNorm, seen.Step[0], seen.Step[1]
	r.Cost, r.Samples = seen.Cost, seen.Samples
	if powerOfTwo := run.Iteration&(run.Iteration-1) == 0; h.kept >= keptEntries && !final && !powerOfTwo {
		if !r.sampled {
			record.GradientNorm = newGradientMeter(r.game).norm(run.Gains)
		}
		return record
	}
	n, m1, m2 := block.Of(r.game).Blocks[block.Deviation].Sizes()
	size := 2 * n * (m1 + m2)
	if len(h.room) < size {
		h.room = make([]float64, size*min(firstRecords, 1+sharedEntries/size))
	}
	record.Gains, h.room, h.kept = block.Flatten(h.room[:0:size], run.Gains), h.room[size:], h.kept+size
	return record
}

// A gradientMeter measures the gradient that training on the model follows.
type gradientMeter struct {
	blocks    [2]*block.Block
	evaluator *block.Evaluator
	gradient  block.Gains
}

func newGradientMeter(g *game.Game) gradientMeter {
	b := block.Of(g).Blocks[block.Deviation]
	return gradientMeter{block.Of(g).Reduced(), block.NewEvaluator(b), b.NewGains()}
}

func (m gradientMeter) norm(gains [2]block.Gains) (norm float64) {
	for i, b := range m.blocks {
		m.evaluator.Use(b)
		admissible := m.evaluator.Evaluate(gains[i])
		if !admissible {
			return math.Inf(1)
		}
		m.evaluator.Gradient(m.gradient, b.Excitation())
		for _, gradient := range m.gradient {
			norm = math.Hypot(norm, step.Norm(gradient))
		}
	}
	return norm
}

// History returns a record of every iterate.
func (r *Result) History() []Record {
	r.measured.Do(func() {
		if r.sampled {
			return
		}
		meter := newGradientMeter(r.game)
		for i := range r.history.records {
			if record := &r.history.records[i]; record.Gains != nil {
				record.GradientNorm = meter.norm(block.Of(r.game).Unflatten(record.Gains))
			}
		}
	})
	return r.history.records
}

// PolicyAt returns the policy of an iteration, or nil if its gains were not kept.
func (r *Result) PolicyAt(iteration int) *control.Policy {
	records := r.history.records
	if iteration < 0 || iteration >= len(records) || records[iteration].Gains == nil {
		return nil
	}
	return r.policy(block.Of(r.game).Unflatten(records[iteration].Gains))
}

// WriteCSV writes the history, one row an iterate. A gain's column is named as
// K1_2_3 is, for row 2 and column 3 of K1. A cell without a value is empty.
func (r *Result) WriteCSV(w io.Writer) error {
	header := []string{"iteration", "samples", "cost", "gradient_norm", "mapping_norm", "residual", "step_deviation", "step_mean"}
	n, m1, m2 := block.Of(r.game).Blocks[block.Deviation].Sizes()
	for g, name := range []string{"K1", "L1", "K2", "L2"} {
		for entry := range n * []int{m1, m1, m2, m2}[g] {
			header = append(header, fmt.Sprintf("%s_%d_%d", name, entry/n+1, entry%n+1))
		}
	}
	table := csv.NewWriter(w)
	if err := table.Write(header); err != nil {
		return err
	}
	row := make([]string, len(header))
	for _, record := range r.History() {
		clear(row)
		row[0], row[1] = strconv.Itoa(record.Iteration), strconv.FormatInt(record.Samples, 10)
		numbers := []float64{record.Cost, record.GradientNorm, record.MappingNorm, record.Residual, record.Step[0], record.Step[1]}
		for i, v := range append(numbers, record.Gains...) {
			if !math.IsNaN(v) {
				row[2+i] = strconv.FormatFloat(v, 'g', -1, 64)
			}
		}
		if err := table.Write(row); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}
