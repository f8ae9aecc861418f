package main

import (
	"fmt"
	"math"
	"unsafe"
)

func init() {
	register(family{
		owner: "internal/law", name: "rows",
		shared: structSource[rows]("Rows", "locates a row for each agent.") +
			structSource[panel]("Panel", "is a few vectors' worth of a linear map's outputs.") +
			structSource[filter]("Filter", "is what a steady Kalman filter needs besides a panel of gains.") + shortSource() +
			fmt.Sprintf("// PanelVectors is the most vectors in a panel.\nconst PanelVectors = %d\n\n", panelVectors) +
			fmt.Sprintf("// PanelAgents is how many rows a kernel takes at once.\nconst PanelAgents = %d\n\n", panelAgents) +
			fmt.Sprintf("// What MapRows gathers over the rows.\nconst (\nNoSummary = %d\nMean = %d\nExtremes = %d\n)\n", summaryNone, summaryMean, summaryExtremes),
		kernels: []function{{
			name: "MapRows", params: "panel *Panel, dst, start, sources *Rows, parts, count int, weight float64",
			doc:  "sets the panel's entries of count rows of dst, in order, to those of start plus the gains times the sources.\nThe mean that it gathers is weight times the sum.",
			body: mapRows,
		}, {
			name: "FilterRows", params: "filter *Filter, panel *Panel, x, sent, y *float64, count int", returns: "int",
			doc: "sets count rows of x, in order, to their prediction plus the gain times y less the prediction's first entries.\n" +
				"It stops before a row whose innovation is past a gate, or sooner if one is past half of it, and returns how many rows are left.\n" +
				"If none is, the panel's totals are the sum of the rows.",
			body: filterRows, forms: narrowOnly,
		}, {
			name: "ShiftRows", params: "terms *Terms, u, sent, own, start, sum *float64, stride, count int, weight float64", returns: "int",
			doc:  "sets count rows of u and of sent to clamp(own − start − weight·gains·sum), and returns the outcome.\nIt leaves what it took from own in the terms' base. The rows of own lie stride apart. Each of the three points to its last row.",
			body: shiftRows, forms: narrowOnly,
		}, {
			name: "StepShort", params: "terms *Short, u, x, sent, y, start *float64, count int, weight float64", returns: "int",
			doc:  "is FilterRows and then ShiftRows, whose outcome it returns. If the first stops, it returns minus the rows that are left.",
			body: stepShort, forms: narrowOnly, fused: true,
		}, {
			name: "ClampRows", params: "terms *Terms, dst, a, b *Rows, count int", returns: "int",
			doc:  "sets count rows of dst, each of terms.Inputs entries, to clamp(a − b), and returns the outcome.",
			body: clampRows, forms: narrowOnly,
		}, {
			name: "SortColumns", params: "x *float64, stride, count int",
			doc:  "sorts each of the first four columns of count rows, of which there are at least two.",
			body: sortColumns, forms: narrowOnly,
		}},
	})
}

type rows struct {
	Data   []float64 `doc:"from the first row on"`
	Stride int       `doc:"from one row to the next; zero gives every agent the same"`
}

type panel struct {
	Gains   []float64 `doc:"column by column"`
	Spans   []int     `doc:"for each source, the first entry that is read, and how many are"`
	Totals  []float64 `doc:"the panel's mean, or its least entries"`
	Highest []float64 `doc:"its greatest entries"`
	First   int       `doc:"the place of its first entry in a row"`
	Vectors int       `doc:"from 1 to PanelVectors"`
	Summary int       `doc:"what to gather"`
}

const (
	// A tile of four agents by three vectors, a column of gains and one entry fill the narrow machine's registers.
	panelVectors, panelAgents = 3, 4
)

const (
	summaryNone = iota
	summaryMean
	summaryExtremes
)

var rowsData, rowsStride = offsetOf[rows]("Data"), offsetOf[rows]("Stride")

const (
	mapPanel gpr = iota
	mapRow       // the tile's first
	mapLeft
	mapOperand
	mapEntry // of the tile's first row
	mapStride
	mapStride2
	mapStride3
	mapGains
	mapSpan
	mapParts
	mapColumns
	mapFirst
)

const mapColumn, mapSpare = vec(panelAgents * panelVectors), vec(15)

func panelField(name string) mem { return at(mapPanel, offsetOf[panel](name)) }

func mapRows(m machine) {
	m.arg(mapPanel, "panel")
	m.arg(mapLeft, "count")
	m.set(mapRow, imm(0))
	m.loadInt(mapFirst, panelField("First"))
	m.loadInt(mapColumns, panelField("Vectors"))
	choose(m, mapColumns, 1, panelVectors, func(vectors int) {
		bySummary(m, func() { fillTotals(m, "Totals", vectors, 0) }, func() {
			fillTotals(m, "Totals", vectors, math.Inf(1))
			fillTotals(m, "Highest", vectors, math.Inf(-1))
		})
		eachRowTile(m, vectors, func(t rowTile) {
			mapTile(m, t)
			m.add(mapRow, imm(t.agents))
		})
		bySummary(m, func() { weighTotals(m, vectors) }, func() {})
		m.ret()
	})
}

// eachRowTile takes mapLeft agents by whole tiles, and then singly.
func eachRowTile(m machine, vectors int, body func(rowTile)) {
	for _, agents := range []int{panelAgents, 1} {
		while(m, mapLeft, atLeast, imm(agents), func() {
			body(rowTile{agents, vectors})
			m.sub(mapLeft, imm(agents))
		})
	}
}

func fillTotals(m machine, field string, vectors int, value float64) {
	m.splatBits(mapSpare, math.Float64bits(value))
	eachTotal(m, field, vectors, func(total mem, _ int) { m.store(total, mapSpare) })
}

func weighTotals(m machine, vectors int) {
	m.argSplat(mapSpare, "weight")
	eachTotal(m, "Totals", vectors, func(total mem, _ int) {
		m.load(mapColumn, total)
		m.do(fmul, mapColumn, mapColumn, mapSpare)
		m.store(total, mapColumn)
	})
}

func bySummary(m machine, mean, extremes func()) {
	other, done := newLabel("extremes"), newLabel("gathered")
	m.loadInt(mapColumns, panelField("Summary"))
	m.jumpIf(mapColumns, equal, imm(summaryNone), done)
	m.jumpIf(mapColumns, equal, imm(summaryExtremes), other)
	mean()
	m.jump(done)
	m.label(other)
	extremes()
	m.label(done)
}

func eachTotal(m machine, field string, vectors int, visit func(total mem, vector int)) {
	m.loadInt(mapEntry, panelField(field))
	for v := range vectors {
		visit(at(mapEntry, v*bytesOf(m)), v)
	}
}

// locateTile returns the address of an entry in each of the tile's rows of the operand.
func locateTile(m machine, agents int, entry gpr) []mem {
	m.loadInt(mapStride, at(mapOperand, rowsStride))
	m.set(mapStride2, mapRow)
	m.mul(mapStride2, mapStride)
	m.add(mapStride2, entry)
	m.loadInt(mapEntry, at(mapOperand, rowsData))
	m.address(mapEntry, indexed(mapEntry, mapStride2, wordBytes))
	return tileRows(m, agents)
}

// tileRows returns the addresses of rows that start at mapEntry, and lie mapStride entries apart.
func tileRows(m machine, agents int) []mem {
	addresses := []mem{at(mapEntry, 0)}
	if agents > 1 {
		m.address(mapStride2, indexed(mapStride, mapStride, 1))
		m.address(mapStride3, indexed(mapStride, mapStride, 2))
		for _, stride := range []gpr{mapStride, mapStride2, mapStride3} {
			addresses = append(addresses, indexed(mapEntry, stride, wordBytes))
		}
	}
	return addresses
}

// A rowTile holds a few vectors of a few agents' rows in registers.
type rowTile struct{ agents, vectors int }

func (t rowTile) sum(agent, vector int) vec { return vec(agent*t.vectors + vector) }

func (t rowTile) each(m machine, rows []mem, visit func(vec, mem)) {
	for agent, row := range rows {
		for v := range t.vectors {
			visit(t.sum(agent, v), row.plus(v*bytesOf(m)))
		}
	}
}

// addColumns adds mapColumns columns of gains, if any, each times the next of an agent's entries.
func (t rowTile) addColumns(m machine, entries []mem) {
	if t.agents == 1 {
		t.addColumnPairs(m, entries[0])
	}
	skip := newLabel("skip")
	m.jumpIf(mapColumns, equal, imm(0), skip)
	repeat(m, mapColumns, func() {
		for v := range t.vectors {
			m.load(mapColumn+vec(v), at(mapGains, v*bytesOf(m)))
		}
		for agent, entry := range entries {
			m.splat(mapSpare, entry)
			for v := range t.vectors {
				m.do(fma, t.sum(agent, v), mapColumn+vec(v), mapSpare)
			}
		}
		m.add(mapGains, imm(t.vectors*bytesOf(m)))
		m.add(mapEntry, imm(wordBytes))
	})
	m.label(skip)
}

// addColumnPairs leaves at most one column. A lone agent waits on each sum, so every other column goes to a second one.
func (t rowTile) addColumnPairs(m machine, entry mem) {
	for v := range t.vectors {
		m.zero(t.sum(1, v))
	}
	while(m, mapColumns, atLeast, imm(2), func() {
		for column := range 2 {
			m.splat(mapSpare, entry.plus(column*wordBytes))
			for v := range t.vectors {
				m.fmaLoad(t.sum(column, v), mapSpare, at(mapGains, (column*t.vectors+v)*bytesOf(m)), mapColumn)
			}
		}
		m.add(mapGains, imm(2*t.vectors*bytesOf(m)))
		m.add(mapEntry, imm(2*wordBytes))
		m.sub(mapColumns, imm(2))
	})
	for v := range t.vectors {
		m.do(fadd, t.sum(0, v), t.sum(0, v), t.sum(1, v))
	}
}

// gather folds the tile's rows into a field of the panel.
func (t rowTile) gather(m machine, op binary, field string) {
	eachTotal(m, field, t.vectors, func(total mem, v int) {
		m.load(mapColumn, total)
		folded := t.sum(0, v)
		if t.agents > 1 {
			m.do(op, mapSpare, t.sum(0, v), t.sum(1, v))
			m.do(op, mapColumn+1, t.sum(2, v), t.sum(3, v))
			m.do(op, mapSpare, mapSpare, mapColumn+1)
			folded = mapSpare
		}
		m.do(op, mapColumn, mapColumn, folded)
		m.store(total, mapColumn)
	})
}

func mapTile(m machine, t rowTile) {
	m.arg(mapOperand, "start")
	t.each(m, locateTile(m, t.agents, mapFirst), m.load)

	m.loadInt(mapGains, panelField("Gains"))
	m.loadInt(mapSpan, panelField("Spans"))
	m.arg(mapOperand, "sources")
	m.arg(mapParts, "parts")
	repeat(m, mapParts, func() {
		m.loadInt(mapColumns, at(mapSpan, 0))
		entries := locateTile(m, t.agents, mapColumns)
		m.loadInt(mapColumns, at(mapSpan, wordBytes))
		t.addColumns(m, entries)
		m.add(mapSpan, imm(2*wordBytes))
		m.add(mapOperand, imm(unsafe.Sizeof(rows{})))
	})

	m.arg(mapOperand, "dst")
	t.each(m, locateTile(m, t.agents, mapFirst), func(v vec, to mem) { m.store(to, v) })
	bySummary(m, func() { t.gather(m, fadd, "Totals") }, func() {
		t.gather(m, fmin, "Totals")
		t.gather(m, fmax, "Highest")
	})
}
