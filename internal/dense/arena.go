package dense

import (
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
)

// An Arena makes small matrices several to an allocation, as allocating them one
// by one takes longer than a small solve. Its zero value is ready for use.
type Arena struct {
	headers []mat.Dense
	data    []float64
}

const (
	// arenaMatrices is the gains of a policy, and the matrices of most plants.
	arenaMatrices = 4
	// arenaEntries bounds the storage that one matrix can keep alive besides its own.
	arenaEntries = 512
)

// Reserve makes room at once for some matrices of so many entries in all, and for clones of others, which may be nil.
func (a *Arena) Reserve(matrices, entries int, others ...*mat.Dense) {
	for _, m := range others {
		if m != nil {
			rows, cols := m.Dims()
			matrices, entries = matrices+1, entries+rows*cols
		}
	}
	if entries <= arenaEntries {
		a.headers, a.data = make([]mat.Dense, matrices), make([]float64, entries)
	}
}

// New returns a zero matrix with its entries, or nil if it would have none.
func (a *Arena) New(rows, cols int) (m *mat.Dense, entries []float64) {
	size := rows * cols
	switch {
	case size == 0:
		return nil, nil
	case size >= arenaEntries:
		entries = make([]float64, size)
		return mat.NewDense(rows, cols, entries), entries
	}
	if len(a.headers) == 0 {
		a.headers = make([]mat.Dense, arenaMatrices)
	}
	if len(a.data) < size {
		a.data = make([]float64, min(arenaMatrices*size, arenaEntries))
	}
	m, entries = &a.headers[0], a.data[:size:size]
	m.SetRawMatrix(blas64.General{Rows: rows, Cols: cols, Stride: cols, Data: entries})
	a.headers, a.data = a.headers[1:], a.data[size:]
	return m, entries
}

// CloneEach replaces each matrix by a copy. The small ones share an arena of just their size.
func CloneEach(matrices ...**mat.Dense) {
	count, entries := 0, 0
	for _, m := range matrices {
		if rows, cols := (*m).Dims(); rows*cols < arenaEntries {
			count, entries = count+1, entries+rows*cols
		}
	}
	arena := Arena{make([]mat.Dense, count), make([]float64, entries)}
	for _, m := range matrices {
		*m = arena.Clone(*m)
	}
}

// Clone returns a copy of m, or nil for nil.
func (a *Arena) Clone(m *mat.Dense) *mat.Dense {
	if m == nil {
		return nil
	}
	from := m.RawMatrix()
	if from.Stride != from.Cols || m.IsEmpty() {
		return mat.DenseCopyOf(m)
	}
	clone, entries := a.New(from.Rows, from.Cols)
	copy(entries, from.Data)
	return clone
}
