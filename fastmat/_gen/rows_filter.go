package main

import "math"

// A filter's panel has gains on the estimate, the inputs sent and the innovation.
type filter struct {
	Start       []float64 `doc:"the prediction's constant term"`
	Bounds      []float64 `doc:"the square of each gate, and infinite past the last"`
	Innovations []float64 `doc:"room for a tile's"`
	Stride      int       `doc:"of the estimates"`
	SentStride  int       `doc:"of the inputs"`
	Sensors     int       `doc:"the length of a reading"`
}

const filterTerms, filterX, filterSent, filterY = mapOperand, mapRow, mapParts, mapFirst

func filterField(name string) mem { return at(filterTerms, offsetOf[filter](name)) }

// filterRows keeps a tile of estimates in registers from the prediction to the correction.
func filterRows(m machine) {
	m.arg(filterTerms, "filter")
	m.arg(filterX, "x")
	m.arg(filterSent, "sent")
	m.arg(filterY, "y")
	m.arg(mapLeft, "count")
	m.arg(mapPanel, "panel")
	m.loadInt(mapSpan, panelField("Spans"))
	m.loadInt(mapColumns, panelField("Vectors"))
	choose(m, mapColumns, 1, panelVectors, func(vectors int) {
		fillTotals(m, "Totals", vectors, 0)
		eachRowTile(m, vectors, func(t rowTile) { filterTile(m, t) })
		m.jump("stop")
	})
	m.label("stop")
	m.result(mapLeft)
	m.ret()
}

// filterRowsOf returns the addresses of the tile's rows of an operand.
func filterRowsOf(m machine, t rowTile, operand gpr, stride string) []mem {
	m.set(mapEntry, operand)
	m.loadInt(mapStride, filterField(stride))
	return tileRows(m, t.agents)
}

func filterTile(m machine, t rowTile) {
	pass := func(operand gpr) { m.address(operand, indexed(operand, mapStride, wordBytes)) }
	if t.agents > 1 {
		pass = func(operand gpr) {
			m.address(operand, indexed(operand, mapStride2, wordBytes))
			m.address(operand, indexed(operand, mapStride2, wordBytes))
		}
	}
	addPart := func(part int, entries []mem) {
		m.loadInt(mapColumns, at(mapSpan, 2*part*wordBytes))
		m.address(mapEntry, indexed(mapEntry, mapColumns, wordBytes))
		m.loadInt(mapColumns, at(mapSpan, (2*part+1)*wordBytes))
		t.addColumns(m, entries)
	}
	m.loadInt(mapEntry, filterField("Start"))
	for v := range t.vectors {
		m.load(t.sum(0, v), at(mapEntry, v*vecBytes))
		for agent := 1; agent < t.agents; agent++ {
			m.move(t.sum(agent, v), t.sum(0, v))
		}
	}
	if t.agents > 1 {
		prefetchTile(m, t)
	}
	m.loadInt(mapGains, panelField("Gains"))
	addPart(0, filterRowsOf(m, t, filterX, "Stride"))
	addPart(1, filterRowsOf(m, t, filterSent, "SentStride"))
	pass(filterSent)

	innovations := innovate(m, t)
	pass(filterY)
	m.loadInt(mapEntry, filterField("Innovations"))
	m.set(mapColumns, mapStride)
	t.addColumns(m, innovations)

	t.each(m, filterRowsOf(m, t, filterX, "Stride"), func(v vec, to mem) { m.store(to, v) })
	pass(filterX)
	t.gather(m, fadd, "Totals")
}

// prefetchTile asks for a later tile's rows. Readings and inputs are taken to be half as long as an estimate.
func prefetchTile(m machine, t rowTile) {
	const lineBytes = 64
	for line := 0; line < t.agents*t.vectors*vecBytes; line += lineBytes {
		m.prefetch(at(filterX, prefetchBytes+line))
		if line%(2*lineBytes) == 0 {
			m.prefetch(at(filterY, (prefetchBytes+line)/2))
			m.prefetch(at(filterSent, (prefetchBytes+line)/2))
		}
	}
}

// innovate stores the tile's innovations, and returns their places from mapEntry.
// It stops the kernel unless each sensor's squares add up to less than its bound.
func innovate(m machine, t rowTile) (places []mem) {
	const e, squares, table = mapColumn, mapColumn + 1, mapColumns
	readings, done := filterRowsOf(m, t, filterY, "Sensors"), newLabel("innovated")
	for agent := range t.agents {
		places = append(places, at(mapEntry, agent*panelVectors*vecBytes))
	}
	for v := range t.vectors {
		take := func(count int) {
			for agent, reading := range readings {
				m.loadFirst(e, reading.plus(v*vecBytes), count, mapSpare)
				m.do(fsub, e, e, t.sum(agent, v))
				m.store(at(table, places[agent].offset+v*vecBytes), e)
				m.do(fma, squares, e, e)
			}
		}
		m.zero(squares)
		m.loadInt(table, filterField("Innovations"))
		whole, taken := newLabel("whole"), newLabel("taken")
		m.jumpIf(mapStride, atLeast, imm((v+1)*lanes), whole)
		choose(m, mapStride, v*lanes+1, (v+1)*lanes-1, func(sensors int) {
			take(sensors - v*lanes)
			m.jump(taken)
		})
		m.label(whole)
		take(lanes)
		m.label(taken)
		m.loadInt(table, filterField("Bounds"))
		m.load(e, at(table, v*vecBytes))
		m.do(fless, squares, squares, e)
		m.splatBits(e, math.MaxUint64)
		m.do(bitXor, squares, squares, e)
		m.jumpIfAny(squares, table, "stop")
		m.jumpIf(mapStride, less, imm((v+1)*lanes+1), done)
	}
	m.label(done)
	return places
}
