package main

func init() {
	const propagateParams = "path, ft *float64, n, steps, width, wideTiles, narrowTiles int"
	families["bundle"] = []function{
		{
			name: "bundleTilesAsm", params: "dst, a, b *float64, kind, tiles, depth, aRow, aDepth, stride int",
			doc: "equals addProductGo on a run of tiles side by side. Strides are in bytes.", body: bundleTiles,
		},
		{
			name: "propagateAsm", params: propagateParams,
			doc: "equals propagateGo. The narrow tiles have one column fewer than width.", body: propagateWhole,
		},
		{
			name: "propagateHalfAsm", params: propagateParams,
			doc: "is propagateAsm on the four lanes at path, with their packed half of ft.", body: propagateHalf,
		},
	}
}

// An entry of a Bundle is two vectors.
const lanesBytes = 2 * vecBytes

// As in bundle_product.go and transition.go.
const pairWidth, rowWidth, splitWidth = 3, 6, 12

// chainWidth is the largest state that stays in registers between steps.
const chainWidth = 3

// A bundleTile is a block of entries whose sums stay in registers.
type bundleTile struct{ rows, cols int }

func (t bundleTile) sum(row, col, half int) vec { return vec(2*(row*t.cols+col) + half) }

// transfer loads or stores the sums, given the address of each row.
func (t bundleTile) transfer(rows []mem, move func(sum vec, place mem)) {
	for row := range t.rows {
		for v := range 2 * t.cols {
			move(t.sum(row, v/2, v%2), rows[row].plus(v*vecBytes))
		}
	}
}

// addProduct adds to the tile at dst the products of a column of a and a row
// of b, depth times. Advance moves on to the next column and row.
func (t bundleTile) addProduct(m machine, dst, a []mem, b, depth gpr, advance func()) {
	const ofA, ofB = vec(12), vec(14)
	t.transfer(dst, m.load)
	repeat(m, depth, func() {
		for half := range 2 {
			for row := range t.rows {
				m.load(ofA+vec(row), a[row].plus(half*vecBytes))
			}
			for col := range t.cols {
				m.load(ofB, at(b, col*lanesBytes+half*vecBytes))
				for row := range t.rows {
					m.do(fma, t.sum(row, col, half), ofA+vec(row), ofB)
				}
			}
		}
		advance()
	})
	t.transfer(dst, func(sum vec, place mem) { m.store(place, sum) })
}

// bundleTiles takes a kind that is the width of one row, or rowWidth more than that of two.
func bundleTiles(m machine) {
	const (
		dst gpr = iota
		a
		b
		firstB
		kind
		tiles
		depth
		aRow
		aDepth
		stride
	)
	m.arg(dst, "dst")
	m.arg(firstB, "b")
	m.arg(kind, "kind")
	m.arg(tiles, "tiles")
	m.arg(aRow, "aRow")
	m.arg(aDepth, "aDepth")
	m.arg(stride, "stride")
	choose(m, kind, 1, rowWidth+pairWidth, func(kind int) {
		t := bundleTile{1, kind}
		if kind > rowWidth {
			t = bundleTile{2, kind - rowWidth}
		}
		repeat(m, tiles, func() {
			m.arg(a, "a")
			m.arg(depth, "depth")
			m.set(b, firstB)
			t.addProduct(m, []mem{at(dst, 0), indexed(dst, stride, 1)}, []mem{at(a, 0), indexed(a, aRow, 1)}, b, depth, func() {
				m.add(a, aDepth)
				m.add(b, stride)
			})
			m.add(dst, imm(t.cols*lanesBytes))
			m.add(firstB, imm(t.cols*lanesBytes))
		})
		m.ret()
	})
}

// The registers of the two propagation kernels.
const (
	pathState gpr = iota
	pathNext
	pathEntry
	pathF
	pathFirstF
	pathSteps
	pathTiles
	pathDepth
	pathStride
)

// chooseWidth loads the arguments, and runs the arm for the tiles' width.
func chooseWidth(m machine, low, high int, arm func(width int)) {
	m.arg(pathState, "path")
	m.arg(pathSteps, "steps")
	m.arg(pathStride, "n")
	m.set(pathNext, imm(lanesBytes))
	m.mul(pathStride, pathNext)
	m.address(pathNext, indexed(pathState, pathStride, 1))
	m.arg(pathTiles, "width")
	choose(m, pathTiles, low, high, func(width int) {
		arm(width)
		m.ret()
	})
}

// eachTile visits the tiles of every step in turn.
func eachTile(m machine, width int, tile func(cols int)) {
	repeat(m, pathSteps, func() {
		m.arg(pathFirstF, "ft")
		for narrower, count := range []string{"wideTiles", "narrowTiles"} {
			m.arg(pathTiles, count)
			while(m, pathTiles, notEqual, imm(0), func() {
				m.set(pathEntry, pathState)
				m.arg(pathDepth, "n")
				tile(width - narrower)
				m.add(pathNext, imm((width-narrower)*lanesBytes))
				m.sub(pathTiles, imm(1))
			})
		}
		m.add(pathState, pathStride)
	})
}

func propagateWhole(m machine) {
	chooseWidth(m, 1, rowWidth, func(width int) {
		if width <= chainWidth {
			m.arg(pathF, "ft")
			propagateInRegisters(m, width, pathState, pathF, pathSteps)
			return
		}
		eachTile(m, width, func(cols int) {
			m.set(pathF, pathFirstF)
			bundleTile{1, cols}.addProduct(m, []mem{at(pathNext, 0)}, []mem{at(pathEntry, 0)}, pathF, pathDepth, func() {
				m.add(pathEntry, imm(lanesBytes))
				m.add(pathF, pathStride)
			})
			m.add(pathFirstF, imm(cols*lanesBytes))
		})
	})
}

func propagateHalf(m machine) {
	const x, f, packed = vec(splitWidth), vec(splitWidth + 1), pathFirstF
	chooseWidth(m, splitWidth/2+1, splitWidth, func(width int) {
		eachTile(m, width, func(cols int) {
			for col := range cols {
				m.load(vec(col), at(pathNext, col*lanesBytes))
			}
			repeat(m, pathDepth, func() {
				m.load(x, at(pathEntry, 0))
				for col := range cols {
					m.load(f, at(packed, col*vecBytes))
					m.do(fma, vec(col), x, f)
				}
				m.add(pathEntry, imm(lanesBytes))
				m.add(packed, imm(cols*vecBytes))
			})
			for col := range cols {
				m.store(at(pathNext, col*lanesBytes), vec(col))
			}
		})
	})
}

// propagateInRegisters spares a small state the trip through memory between steps.
func propagateInRegisters(m machine, n int, path, ft, steps gpr) {
	const x, next, entry = vec(0), vec(2 * chainWidth), vec(15)
	for v := range 2 * n {
		m.load(x+vec(v), at(path, v*vecBytes))
	}
	repeat(m, steps, func() {
		m.add(path, imm(n*lanesBytes))
		for v := range 2 * n {
			m.load(next+vec(v), at(path, v*vecBytes))
			for k := range n {
				m.load(entry, at(ft, k*n*lanesBytes+v*vecBytes))
				m.do(fma, next+vec(v), x+vec(2*k+v%2), entry)
			}
			m.store(at(path, v*vecBytes), next+vec(v))
		}
		for v := range vec(2 * n) {
			m.move(x+v, next+v)
		}
	})
}
