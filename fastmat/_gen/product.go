package main

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"
)

func init() {
	const params = "dst, add, a, b *float64, plan *Tile, tiles, depth, aRow, aStep, stride int, alpha float64"
	register(family{
		owner: "fastmat", name: "product", shared: tileSource(),
		kernels: []function{{
			name: "Product", params: params,
			doc: "sets dst = add + α a b, or dst = a b if add is nil, on the tiles of a plan.\n" +
				"Entry (i, p) of a lies i·aRow + p·aStep bytes into it, the others' rows lie stride bytes apart, and depth is at least 1.",
			body: func(m machine) { plannedProduct(m, false, bytesOf(m)) },
		}, {
			name: "ProductLanes", params: params,
			doc:  "is Product for Bundles. A tile takes one vector of lanes: those at IntoB, in a as well.",
			body: func(m machine) { plannedProduct(m, true, lanesBytes) },
		}},
	})
}

// A tile is a block of the result that stays in registers: rows by vectors.
type tile struct{ rows, vectors int }

// A plannedTile is one entry of a plan.
type plannedTile struct {
	Kind    int `doc:"its shape, from a TileKinds"`
	Row     int `doc:"its first row"`
	IntoB   int `doc:"bytes from the start of b to its first column"`
	IntoDst int `doc:"bytes from the start of dst to its first entry"`
}

// tileShapes is indexed by a plan's kinds. Each leaves four registers spare.
func tileShapes(vectorLen int) (shapes []tile) {
	for vectors, tallest := range map[int][]int{lanes: {1: 6, 2: 6, 3: 4}, wideLanes: {1: 8, 2: 8, 3: 8}}[vectorLen] {
		for rows := 1; rows <= tallest; rows++ {
			shapes = append(shapes, tile{rows, vectors})
		}
	}
	return shapes
}

func tileSource() string {
	// A later shape replaces an earlier one of its size.
	kindsOf := func(shapes []tile) string {
		var kinds [4][]int
		for kind, t := range shapes {
			if t.rows > len(kinds[t.vectors]) {
				kinds[t.vectors] = append(kinds[t.vectors], kind)
			}
			kinds[t.vectors][t.rows-1] = kind
		}
		return strings.ReplaceAll(fmt.Sprintf("TileKinds{1: %#v, 2: %#v, 3: %#v}", kinds[1], kinds[2], kinds[3]), "[]int", "")
	}
	return structSource[plannedTile]("Tile", "is a block of a product that stays in registers.") + fmt.Sprintf(`
// TileKinds holds at [vectors][rows-1] the kind of each shape of tile that a kernel has.
type TileKinds [4][]int

var (
NarrowTiles = %s
WideTiles = %s
// PairedTiles serve Product, where the last wide vector of a row is half padding.
PairedTiles = %s
)

// narrowShapes gives the rows and vectors of each kind in NarrowTiles.
var narrowShapes = [...]struct{ rows, vectors int }%s
`, kindsOf(tileShapes(lanes)), kindsOf(tileShapes(wideLanes)), kindsOf(append(tileShapes(wideLanes), pairedShapes()...)),
		strings.NewReplacer("[]main.tile", "", "main.tile", "").Replace(fmt.Sprintf("%#v", tileShapes(lanes))))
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

	field := func(name string) mem { return at(plan, offsetOf[plannedTile](name)) }
	m.label("tile")
	m.loadInt(kind, field("Kind"))
	m.loadInt(offset, field("Row"))
	m.mul(offset, aRow)
	m.arg(a, "a")
	m.add(a, offset)
	m.loadInt(offset, field("IntoB"))
	m.arg(b, "b")
	m.add(b, offset)
	if byLane && bytesOf(m) < lanesBytes {
		m.and(offset, lanesBytes-1)
		m.add(a, offset)
	}
	m.loadInt(offset, field("IntoDst"))
	m.arg(count, "depth")
	shapes, paired := tileShapes(m.vectorLen()), []tile(nil)
	if m.vectorLen() == wideLanes && !byLane {
		paired = pairedShapes()
	}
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
	m.add(plan, imm(unsafe.Sizeof(plannedTile{})))
	m.countDown(tiles, "tile")
	m.ret()
}
