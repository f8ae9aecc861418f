package fastmat

// The largest tiles that stay in registers: two rows by pairWidth columns, or
// one row by rowWidth. A state of up to chainWidth entries stays there from
// one time step to the next.
const (
	pairWidth  = 3
	rowWidth   = 6
	chainWidth = 3
)

// laneProduct describes a run of equal tiles of a product of bundles. The
// assembly reads its fields by offset. Strides count entries.
type laneProduct struct {
	dst, a, b             []Lanes
	dstRow, aRow          int
	aDepth, bDepth, depth int
	repeats               int
	dstNext, aNext, bNext int
}

// tileGo defines the tile kernels, which need depth and repeats of at least 1.
func (p *laneProduct) tileGo(rows, cols int) {
	for r := range p.repeats {
		dst, a, b := p.dst[r*p.dstNext:], p.a[r*p.aNext:], p.b[r*p.bNext:]
		for i := range rows {
			for j := range cols {
				sum := dst[i*p.dstRow+j]
				for k := range p.depth {
					x, y := &a[i*p.aRow+k*p.aDepth], &b[k*p.bDepth+j]
					for lane := range sum {
						sum[lane] += x[lane] * y[lane]
					}
				}
				dst[i*p.dstRow+j] = sum
			}
		}
	}
}

func addScaledLanesGo(dst, src []Lanes, alpha float64) {
	for e := range dst {
		for lane, v := range &src[e] {
			dst[e][lane] += alpha * v
		}
	}
}

// addProduct adds xy to b, where x(i,k) is x[i*xRow+k*xDepth].
func (b Bundle) addProduct(x []Lanes, xRow, xDepth int, y Bundle, upper bool) {
	if y.rows == 0 {
		return
	}
	p := laneProduct{dstRow: b.cols, aRow: xRow, aDepth: xDepth, bDepth: y.cols, depth: y.rows}
	for i := 0; i < b.rows; i += 2 {
		rows, width := 2, pairWidth
		if i+1 == b.rows {
			rows, width = 1, rowWidth
		}
		j := 0
		if upper {
			j = i
		}
		p.a = x[i*xRow:]
		for j < b.cols {
			cols, repeats := nextTiles(b.cols-j, width)
			p.dst, p.b = b.data[i*b.cols+j:], y.data[j:]
			p.repeats, p.dstNext, p.bNext = repeats, cols, cols
			p.tile(rows, cols)
			j += cols * repeats
		}
	}
}

// nextTiles splits columns into tiles of at most width, as evenly as can be,
// since a narrow tile waits on its own sums. It returns the widest of them.
func nextTiles(columns, width int) (cols, repeats int) {
	if columns <= width {
		return columns, 1
	}
	tiles := int(uint32(columns+width-1) / uint32(width))
	cols = int(uint32(columns+tiles-1) / uint32(tiles))
	return cols, columns - tiles*(cols-1)
}

// Propagate runs x' = Fx + e down the rows of b, given Fᵀ. The first row is the
// starting state; each later row holds its e beforehand, and its x afterwards.
func (b Bundle) Propagate(ft Bundle) {
	n, steps := b.cols, b.rows-1
	ft.mustBe(n, n)
	if n == 0 || steps < 1 {
		return
	}
	p := laneProduct{dst: b.data[n:], a: b.data, b: ft.data, aDepth: 1, bDepth: n, depth: n, repeats: steps, dstNext: n, aNext: n}
	if n <= rowWidth {
		p.chain(n)
		return
	}
	wide, wideTiles := nextTiles(n, rowWidth)
	split := wide * wideTiles
	p.repeats, p.dstNext, p.aNext, p.bNext = wideTiles, wide, 0, wide
	rest := p
	rest.b, rest.repeats, rest.dstNext, rest.bNext = ft.data[split:], (n-split)/(wide-1), wide-1, wide-1
	for t := range steps {
		p.a, p.dst = b.data[t*n:], b.data[(t+1)*n:]
		p.tile(1, wide)
		if split < n {
			rest.a, rest.dst = p.a, p.dst[split:]
			rest.tile(1, wide-1)
		}
	}
}
