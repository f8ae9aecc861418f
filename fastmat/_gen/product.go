package main

import (
	"fmt"
	"slices"
)

func init() {
	const params = "dst, add, a, b *float64, plan *int, tiles, depth, aRow, aStep, stride int, alpha float64"
	families["product"] = withWide(
		function{
			name: "productAsm", params: params,
			doc:  "equals productGo on the tiles of a plan. Strides are in bytes.",
			body: func(m machine) { plannedProduct(m, false, bytesOf(m)) },
		},
		function{
			name: "productLanesAsm", params: params,
			doc:  "is productAsm for matrices that hold one problem a lane.",
			body: func(m machine) { plannedProduct(m, true, bytesOf(m)) },
		},
	)
	families["product"] = append(families["product"], function{
		name: "productHalfLanesAsm", params: params,
		doc:  "is productLanesWide on four of the eight lanes.",
		body: func(m machine) { plannedProduct(m, true, lanesBytes) },
	})
}

// A tile is a block of the result that stays in registers: rows by vectors.
type tile struct{ rows, vectors int }

// tileShapes is indexed by a plan's kinds; tileKind in layout.go is its inverse.
func tileShapes(m machine) (shapes []tile) {
	for vectors, tallest := range map[int][]int{lanes: {1: 6, 2: 6, 3: 4}, wideLanes: {1: 8, 2: 8, 3: 8}}[m.vectorLen()] {
		for rows := 1; rows <= tallest; rows++ {
			shapes = append(shapes, tile{rows, vectors})
		}
	}
	return shapes
}

func (t tile) each(visit func(sum vec, row, vector int)) {
	for row := range t.rows {
		for vector := range t.vectors {
			visit(vec(row*t.vectors+vector), row, vector)
		}
	}
}

// spare is the first of the four registers after the sums.
func (t tile) spare() vec { return vec(t.rows * t.vectors) }

// accumulate adds one column of a, times one row of b, to the sums.
func (t tile) accumulate(m machine, byLane bool, a func(row int) mem, b mem, pitch int) {
	entryOfA, rowOfB := t.spare(), t.spare()+1
	fetch, fetchAndAdd := m.splat, m.fmaSplat
	if byLane {
		fetch, fetchAndAdd = m.load, m.fmaLoad
	}
	for vector := range t.vectors {
		m.load(rowOfB+vec(vector), b.plus(vector*pitch))
	}
	t.each(func(sum vec, row, vector int) {
		if t.vectors == 1 {
			fetchAndAdd(sum, rowOfB, a(row), entryOfA)
			return
		}
		if vector == 0 {
			fetch(entryOfA, a(row))
		}
		m.do(fma, sum, entryOfA, rowOfB+vec(vector))
	})
}

// plannedProduct computes the tiles of a plan in turn. A row's vectors lie pitch bytes apart.
func plannedProduct(m machine, byLane bool, pitch int) {
	const (
		plan gpr = iota
		tiles
		aRow
		aRow3
		aRow5
		aRow7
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
	m.address(aRow7, indexed(aRow3, aRow, 4))
	rowOfA := func(row int) mem {
		return []mem{
			at(a, 0), indexed(a, aRow, 1), indexed(a, aRow, 2), indexed(a, aRow3, 1),
			indexed(a, aRow, 4), indexed(a, aRow5, 1), indexed(a, aRow3, 2), indexed(a, aRow7, 1),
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
	shapes, paired := tileShapes(m), pairedShapes(m, byLane)
	choose(m, kind, 0, len(shapes)+len(paired)-1, func(i int) {
		t, isPaired := slices.Concat(shapes, paired)[i], i >= len(shapes)
		summed, scaled := fmt.Sprintf("summed%dx%d", t.rows, t.vectors), fmt.Sprintf("scaled%dx%d", t.rows, t.vectors)
		sum := func(accumulate func()) {
			t.each(func(sum vec, _, _ int) { m.zero(sum) })
			repeat(m, count, func() {
				accumulate()
				m.add(a, aStep)
				m.add(b, stride)
			})
		}
		if wide, _ := m.(*x86); isPaired {
			// Addressing reaches eight rows, so a taller tile counts from two.
			const half, lowerHalf = 6, kind
			wide.maskUpperHalf()
			sum(func() {
				if t.rows <= 8 {
					t.accumulatePaired(wide, rowOfA, at(b, 0))
					return
				}
				m.address(lowerHalf, rowOfA(half))
				t.accumulatePaired(wide, func(row int) mem {
					place := rowOfA(row % half)
					place.base = []gpr{a, lowerHalf}[row/half]
					return place
				}, at(b, 0))
			})
			t.unpair(wide)
			if slices.Contains(shapes, t) {
				m.jump(summed)
				return
			}
		} else {
			sum(func() { t.accumulate(m, byLane, rowOfA, at(b, 0), pitch) })
		}

		alpha, total := t.spare(), t.spare()+1
		walk := func(base gpr, visit func(sum vec, place mem)) {
			t.each(func(sum vec, row, vector int) {
				if vector == 0 {
					m.add(base, []gpr{offset, stride}[min(row, 1)])
				}
				visit(sum, at(base, vector*pitch))
			})
		}
		m.label(summed)
		m.arg(b, "add")
		m.jumpIf(b, equal, imm(0), scaled)
		m.argSplat(alpha, "alpha")
		walk(b, func(sum vec, place mem) { m.scaleAndAdd(sum, alpha, place, total) })
		m.label(scaled)
		m.arg(a, "dst")
		walk(a, func(sum vec, place mem) { m.store(place, sum) })
		m.jump("next")
	})
	m.label("next")
	m.add(plan, imm(4*wordBytes))
	m.countDown(tiles, "tile")
	m.ret()
}
