package fastmat

// From splitStates up, a Transition runs half of its lanes at a time, in tiles
// of up to splitWidth columns. That halves what must stay in the nearest cache.
const splitStates, splitWidth = 9, 12

// Transition is a square matrix F for each lane, packed to be applied many times.
type Transition struct {
	ft     Bundle
	tiles  tiling
	halves [2][][BundleSize / 2]float64 // Fᵀ tile by tile, in the order of use
}

// NewTransition returns a Transition of n states.
func NewTransition(n int) *Transition {
	t := &Transition{ft: NewBundle(n, n), tiles: tileColumns(n, rowWidth)}
	if useAssembly && n >= splitStates {
		t.tiles = tileColumns(n, splitWidth)
		for h := range t.halves {
			t.halves[h] = make([][BundleSize / 2]float64, n*n)
		}
	}
	return t
}

// Load sets F = alpha·ftᵀ.
func (t *Transition) Load(alpha float64, ft Bundle) {
	t.ft.Zero()
	t.ft.AddScaled(alpha, ft)
	if t.halves[0] == nil {
		return
	}
	n, width, packed := ft.cols, t.tiles.width, 0
	for first := 0; first < n; first += width {
		if first == t.tiles.wide*t.tiles.width {
			width--
		}
		for k := range n {
			row := t.ft.data[k*n+first:][:width]
			low, high := t.halves[0][packed:][:width], t.halves[1][packed:][:width]
			for j := range row {
				e := &row[j]
				low[j], high[j] = [4]float64{e[0], e[1], e[2], e[3]}, [4]float64{e[4], e[5], e[6], e[7]}
			}
			packed += width
		}
	}
}

// Propagate runs x' = Fx + e down the rows of path. The first row is the
// starting state; each later row holds its e beforehand, and its x afterwards.
// It cannot be preempted, so pass a long run in stretches.
func (t *Transition) Propagate(path Bundle) {
	t.ft.mustBe(path.cols, path.cols)
	n, steps := path.cols, path.rows-1
	switch {
	case !useAssembly || n == 0 || steps < 1:
		t.propagateGo(path)
	case n < splitStates:
		propagateAsm(&path.data[0][0], &t.ft.data[0][0], n, steps, t.tiles.width, t.tiles.wide, t.tiles.narrow)
	default:
		for h, half := range t.halves {
			propagateHalfAsm(&path.data[0][h*BundleSize/2], &half[0][0], n, steps, t.tiles.width, t.tiles.wide, t.tiles.narrow)
		}
	}
}

func (t *Transition) propagateGo(path Bundle) {
	for i := 1; i < path.rows; i++ {
		path.Rows(i, i+1).addProductGo(path.Rows(i-1, i).data, 0, 1, t.ft, false)
	}
}
