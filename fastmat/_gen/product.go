package main

import "fmt"

func init() {
	const params = "dst, add, a, b *float64, plan *int, tiles, depth, aRow, aStep, stride int, alpha float64"
	families["product"] = []function{
		{
			name: "productAsm", params: params,
			doc:  "equals productGo on the tiles of a plan. Strides are in bytes.",
			body: func(m machine) { plannedProduct(m, m.splat) },
		},
		{
			name: "productLanesAsm", params: params,
			doc:  "is productAsm for matrices that hold one problem a lane.",
			body: func(m machine) { plannedProduct(m, m.load) },
		},
	}
}

// A tile is a block of the result that stays in registers: rows by vectors.
type tile struct{ rows, vectors int }

// tileShapes is indexed by a plan's kinds; tileKind in layout.go is its inverse.
var tileShapes = func() (shapes []tile) {
	for vectors, tallest := range []int{1: 6, 2: 6, 3: 4} {
		for rows := 1; rows <= tallest; rows++ {
			shapes = append(shapes, tile{rows, vectors})
		}
	}
	return shapes
}()

// Registers beside the at most twelve sums of a tile.
const (
	firstOfB = vec(12)
	entryOfA = vec(15)
)

func (t tile) each(visit func(sum vec, row, vector int)) {
	for row := range t.rows {
		for vector := range t.vectors {
			visit(vec(row*t.vectors+vector), row, vector)
		}
	}
}

// accumulate adds one column of a, times one row of b, to the sums, with op.
func (t tile) accumulate(m machine, op binary, fetch func(vec, mem), a func(row int) mem, b mem) {
	for vector := range t.vectors {
		m.load(firstOfB+vec(vector), b.plus(vector*vecBytes))
	}
	t.each(func(sum vec, row, vector int) {
		if vector == 0 {
			fetch(entryOfA, a(row))
		}
		m.do(op, sum, entryOfA, firstOfB+vec(vector))
	})
}

// plannedProduct computes the tiles of a plan in turn. fetch reads one entry of a.
func plannedProduct(m machine, fetch func(vec, mem)) {
	const (
		plan gpr = iota
		tiles
		aRow
		aRow3
		aRow5
		aStep
		stride
		a
		b
		count
		offset
		kind
	)
	m.arg(plan, "plan")
	m.arg(tiles, "tiles")
	m.arg(aRow, "aRow")
	m.arg(aStep, "aStep")
	m.arg(stride, "stride")
	m.address(aRow3, indexed(aRow, aRow, 2))
	m.address(aRow5, indexed(aRow, aRow, 4))
	rowOfA := func(row int) mem {
		return []mem{
			at(a, 0), indexed(a, aRow, 1), indexed(a, aRow, 2),
			indexed(a, aRow3, 1), indexed(a, aRow, 4), indexed(a, aRow5, 1),
		}[row]
	}

	// A plan has four words a tile: kind, first row, offset in b, offset in dst.
	m.label("tile")
	m.loadInt(kind, at(plan, 0))
	m.loadInt(offset, at(plan, wordBytes))
	m.mul(offset, aRow)
	m.arg(a, "a")
	m.add(a, offset)
	m.loadInt(offset, at(plan, 2*wordBytes))
	m.arg(b, "b")
	m.add(b, offset)
	m.loadInt(offset, at(plan, 3*wordBytes))
	m.arg(count, "depth")
	choose(m, kind, 0, len(tileShapes)-1, func(kind int) {
		t := tileShapes[kind]
		t.each(func(sum vec, _, _ int) { m.zero(sum) })
		repeat(m, count, func() {
			t.accumulate(m, fma, fetch, rowOfA, at(b, 0))
			m.add(a, aStep)
			m.add(b, stride)
		})

		const dst, add = a, b
		plain := fmt.Sprintf("store%dx%d", t.rows, t.vectors)
		m.arg(dst, "dst")
		m.arg(add, "add")
		m.jumpIf(add, equal, imm(0), plain)
		m.argSplat(entryOfA, "alpha")
		walk := func(write func(sum vec, in func(base gpr) mem)) {
			t.each(func(sum vec, row, vector int) {
				if row > 0 && vector == 0 {
					m.add(offset, stride)
				}
				write(sum, func(base gpr) mem { return indexed(base, offset, 1).plus(vector * vecBytes) })
			})
			m.jump("next")
		}
		walk(func(sum vec, in func(gpr) mem) {
			m.load(firstOfB, in(add))
			m.do(fma, firstOfB, sum, entryOfA)
			m.store(in(dst), firstOfB)
		})
		m.label(plain)
		walk(func(sum vec, in func(gpr) mem) { m.store(in(dst), sum) })
	})
	m.label("next")
	m.add(plan, imm(4*wordBytes))
	m.countDown(tiles, "tile")
	m.ret()
}
