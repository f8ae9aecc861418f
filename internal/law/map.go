package law

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

// A Part is a linear map's gain on the entries of one source from First to before End.
type Part struct {
	Gain       *mat.Dense
	First, End int
}

// Whole reads every entry, so that any which is not finite spoils the result.
func Whole(gain *mat.Dense) Part { return Part{gain, 0, gain.RawMatrix().Cols} }

// Trimmed leaves out the columns of zeros at either end.
func Trimmed(gain *mat.Dense) Part {
	p := Whole(gain)
	unused := func(column int) bool { return mat.Norm(gain.ColView(column), 1) == 0 }
	for p.End > 0 && unused(p.End-1) {
		p.End--
	}
	for p.First < p.End && unused(p.First) {
		p.First++
	}
	return p
}

// A Summary is what a [Map] gathers over the rows that it sets.
type Summary int

// The summaries.
const (
	NoSummary Summary = kernel.NoSummary
	Mean      Summary = kernel.Mean
	Extremes  Summary = kernel.Extremes
)

// A Map is linear in each agent's rows of a few sources.
type Map struct {
	// Width is that of a result, from [Padded]. The padding of a result is its start's.
	Width int
	// Mean, or Low and High, hold the summary of the last call. The extremes are of finite rows only.
	Mean, Low, High []float64

	set    simd.Set
	panels []kernel.Panel // from the last entries to the first
	ends   []int          // of each part
}

// NewMap copies a gain for each source. All have the same number of rows.
func NewMap(summary Summary, parts ...Part) *Map {
	outputs, _ := parts[0].Gain.Dims()
	return newMap(simd.For(outputs), summary, parts)
}

func newMap(set simd.Set, summary Summary, parts []Part) *Map {
	outputs, _ := parts[0].Gain.Dims()
	m := &Map{Width: simd.Parts(outputs, set.Len()) * set.Len(), set: set}
	m.Mean, m.High = simd.Floats(m.Width), simd.Floats(m.Width)
	m.Low = m.Mean
	var spans []int
	columns, vector := 0, m.set.Len()
	for _, p := range parts {
		spans, m.ends = append(spans, p.First, p.End-p.First), append(m.ends, p.End)
		columns += p.End - p.First
	}
	simd.Split(0, m.Width/vector, kernel.PanelVectors, func(start, vectors int) {
		from, width := start*vector, vectors*vector
		gains := simd.Floats(columns * width)
		column := gains
		for _, p := range parts {
			for j := p.First; j < p.End; j++ {
				for i := from; i < min(from+width, outputs); i++ {
					column[i-from] = p.Gain.At(i, j)
				}
				column = column[width:]
			}
		}
		m.panels = append(m.panels, kernel.Panel{
			Gains: gains, Spans: spans, Totals: m.Mean[from:], Highest: m.High[from:], First: from, Vectors: vectors, Summary: int(summary),
		})
	})
	slices.Reverse(m.panels)
	return m
}

// Apply sets count rows of dst to start + Σ gain·source, over the first parts: as many as there are sources.
//
// It reads and writes Width entries of each row. Rows of dst may lie closer than that, since
// their padding is written first. They may be start's if they do not, but never a source's.
func (m *Map) Apply(count int, dst, start Rows, sources ...Rows) {
	mustHold(&dst, count, m.Width)
	mustHold(&start, count, m.Width)
	for i := range sources {
		mustHold(&sources[i], count, m.ends[i])
	}
	for i := range m.panels {
		kernel.MapRows(m.set, &m.panels[i], &dst, &start, &sources[0], len(sources), count, 1/float64(count))
	}
}
