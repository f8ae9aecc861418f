package train

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/train/game"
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

// keptEntries is how many entries of gains a history keeps before it thins them out.
const keptEntries = 8 << 20

type history struct {
	records []Record
	spare   []float64 // room for the next records' gains
	kept    int
}

func (h *history) add(iteration int) *Record {
	if h.records == nil {
		h.records = make([]Record, 0, 8)
	}
	h.records = append(h.records, Record{Iteration: iteration})
	return h.last()
}

func (h *history) last() *Record { return &h.records[len(h.records)-1] }

// keepGains copies the run's gains into the last record, if there is room.
func (h *history) keepGains(r *run, final bool) {
	record := h.last()
	n, m1, m2 := r.game.Sizes()
	size := 2 * n * (m1 + m2)
	if h.kept >= keptEntries && !final && record.Iteration&(record.Iteration-1) != 0 {
		if math.IsNaN(record.GradientNorm) && !r.opts.sampled() {
			record.GradientNorm = newGradientMeter(r.game).norm(r.gains)
		}
		return
	}
	if len(h.spare) < size {
		h.spare = make([]float64, size*min(cap(h.records)-len(h.records)+1, 1+(1<<16)/size))
	}
	record.Gains, h.spare, h.kept = flatten(h.spare[:0:size], r.gains), h.spare[size:], h.kept+size
}

// eachRow visits the rows of K1, L1, K2 and L2.
func eachRow(gains [2]block.Gains, visit func(row []float64)) {
	for _, p := range players {
		for _, k := range gains {
			rows, _ := k[p].Dims()
			for i := range rows {
				visit(k[p].Row(i))
			}
		}
	}
}

func unflatten(g *game.Game, flat []float64) [2]block.Gains {
	gains := [2]block.Gains{block.Of(g).Blocks[block.Deviation].NewGains(), block.Of(g).Blocks[block.Mean].NewGains()}
	eachRow(gains, func(row []float64) { flat = flat[copy(row, flat):] })
	return gains
}

// A gradientMeter measures the gradient that training on the model follows.
type gradientMeter struct {
	blocks    [2]*block.Block
	evaluator *block.Evaluator
	half      block.Gains
}

func newGradientMeter(g *game.Game) gradientMeter {
	b := block.Of(g).Blocks[block.Deviation]
	return gradientMeter{block.Of(g).Reduced(), block.NewEvaluator(b), b.NewGains()}
}

func (m gradientMeter) norm(gains [2]block.Gains) float64 {
	squares := 0.0
	for i, b := range m.blocks {
		if m.evaluator.Use(b); !m.evaluator.Evaluate(gains[i]) {
			return math.Inf(1)
		}
		sigma := m.evaluator.Covariance(b.Excitation())
		for _, p := range players {
			m.half[p].Mul(m.evaluator.E(p), sigma)
			squares += fastmat.Dot(m.half[p], m.half[p])
		}
	}
	return 2 * math.Sqrt(squares)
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
				record.GradientNorm = meter.norm(unflatten(r.game, record.Gains))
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
	return r.policy(unflatten(r.game, records[iteration].Gains))
}

// WriteCSV writes the history, one row an iterate. A gain's column is named as
// K1_2_3 is, for row 2 and column 3 of K1. A cell without a value is empty.
func (r *Result) WriteCSV(w io.Writer) error {
	header := []string{"iteration", "samples", "cost", "gradient_norm", "mapping_norm", "residual", "step_deviation", "step_mean"}
	n, m1, m2 := r.game.Sizes()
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
