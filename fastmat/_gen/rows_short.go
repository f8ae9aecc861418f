package main

import "fmt"

// short is a filter and a law for estimates of one vector. What concerns the inputs is repeated to fill a vector.
type short struct {
	Start     [lanes]float64        `doc:"the prediction's constant term"`
	OnState   [lanes][lanes]float64 `doc:"the prediction's columns, from entry First on"`
	OnSent    [2][lanes]float64     `doc:"and those on the inputs"`
	Gain      [2][lanes]float64     `doc:"a column for each sensor"`
	OnMean    [2][lanes]float64     `doc:"the shift's rows"`
	Low       [lanes]float64        `doc:"finite"`
	High      [lanes]float64        `doc:"finite"`
	Bounds    [2]float64            `doc:"the square of each gate"`
	First     int                   `doc:"the first entry of an estimate that the prediction reads"`
	CarriedAt int                   `doc:"the place of the agent's own input in its estimate"`
	Shape     int                   `doc:"a place in ShortShapes"`
}

type shortShape struct {
	States  int `doc:"that the prediction reads"`
	Inputs  int `doc:"one or two"`
	Sensors int `doc:"one or two"`
}

// shortShapes have straight code with the gains in registers, since the loops of a tile would take longer than its work.
var shortShapes = []shortShape{{2, 1, 1}, {2, 1, 2}, {4, 1, 1}, {4, 1, 2}, {4, 2, 2}}

func shortSource() string {
	text := structSource[short]("Short", "is a filter and a law for estimates of one vector. What concerns the inputs is repeated to fill a vector.") +
		structSource[shortShape]("Shape", "has the sizes of a Short.") +
		"// ShortShapes has those that StepShort takes, with the fewest states first.\nvar ShortShapes = []Shape{"
	for _, s := range shortShapes {
		text += fmt.Sprintf("{%d, %d, %d},", s.States, s.Inputs, s.Sensors)
	}
	return text + "}\n\n"
}

const (
	shortTerms gpr = iota
	shortX
	shortSent
	shortY
	shortLeft
	shortEntry // an offset into an estimate
	shortU     = shortY
)

const shortTotal, shortSpare = vec(0), vec(1)

func shortField(name string, vector int) mem {
	return at(shortTerms, offsetOf[short](name)+vector*vecBytes)
}

func stepShort(m machine) {
	for p, name := range []string{shortTerms: "terms", shortX: "x", shortSent: "sent", shortY: "y", shortLeft: "count"} {
		m.arg(gpr(p), name)
	}
	m.zero(shortTotal)
	m.loadInt(shortEntry, shortField("Shape", 0))
	choose(m, shortEntry, 0, len(shortShapes)-1, func(shape int) {
		filterShort(m, shortShapes[shape])
		m.jump(fmt.Sprint("shift", shortShapes[shape].Inputs))
	})
	m.label("stop")
	m.set(shortEntry, imm(0))
	m.sub(shortEntry, shortLeft)
	m.result(shortEntry)
	m.ret()
	for inputs := 2; inputs > 0; inputs-- {
		m.label(fmt.Sprint("shift", inputs))
		shiftShort(m, inputs)
		if inputs > 1 {
			m.jump("shifted")
		}
	}
	m.label("shifted")
	returnOutcome(m, shortEntry)
}

func filterShort(m machine, s shortShape) {
	const next, start, innovations, bounds, columns = vec(2), vec(3), vec(4), vec(6), vec(8)
	var sources []mem
	column := columns
	for i, name := range []string{"OnState", "OnSent", "Gain"} {
		for j := range []int{s.States, s.Inputs, s.Sensors}[i] {
			m.load(column, shortField(name, j))
			column++
			sources = append(sources, []mem{indexed(shortX, shortEntry, wordBytes), at(shortSent, 0), at(shortY, 0)}[i].plus(j*wordBytes))
		}
	}
	predicting := s.States + s.Inputs
	for j := range s.Sensors {
		m.splat(bounds+vec(j), shortField("Bounds", 0).plus(j*wordBytes))
	}
	m.load(start, shortField("Start", 0))
	m.loadInt(shortEntry, shortField("First", 0))
	repeat(m, shortLeft, func() {
		m.move(next, start)
		for j, source := range sources[:predicting] {
			m.fmaSplat(next, columns+vec(j), source, shortSpare)
		}
		for j, reading := range sources[predicting:] {
			e := innovations + vec(j)
			m.splat(e, reading)
			m.splatLane(shortSpare, next, j)
			m.do(fsub, e, e, shortSpare)
			m.do(fmul, shortSpare, e, e)
			m.jumpUnlessGreater(bounds+vec(j), shortSpare, "stop")
		}
		for j := range vec(s.Sensors) {
			m.do(fma, next, innovations+j, columns+vec(predicting)+j)
		}
		m.store(at(shortX, 0), next)
		m.do(fadd, shortTotal, shortTotal, next)
		m.add(shortX, imm(vecBytes))
		m.add(shortSent, imm(s.Inputs*wordBytes))
		m.add(shortY, imm(s.Sensors*wordBytes))
	})
}

// shiftShort fills a vector with several agents' inputs, or at the end with copies of one's.
func shiftShort(m machine, inputs int) {
	const shift, free, other, clamped, low, high = vec(2), vec(3), vec(4), vec(5), vec(6), vec(7)
	repeated := func(dst vec, from mem) {
		if inputs == 1 {
			m.splat(dst, from)
			return
		}
		m.loadFirst(dst, from, inputs, shortSpare)
		m.do(lowHalves, dst, dst, dst)
	}
	// Only the last product waits for the total.
	m.arg(shortX, "start")
	m.argSplat(free, "weight")
	for row, sum := range []vec{shift, other} {
		m.loadFirst(sum, at(shortX, row%inputs*wordBytes), 1, shortSpare)
		m.doLoad(fmul, clamped, free, shortField("OnMean", row), shortSpare)
		m.do(fma, sum, clamped, shortTotal)
	}
	addShuffles(m, evenLanes, oddLanes, shift, other)
	addShuffles(m, lowHalves, highHalves, shift, shift)
	m.load(low, shortField("Low", 0))
	m.load(high, shortField("High", 0))
	for p, name := range []string{shortX: "x", shortSent: "sent", shortU: "u", shortLeft: "count"}[shortX:] {
		m.arg(shortX+gpr(p), name)
	}
	m.loadInt(shortEntry, shortField("CarriedAt", 0))
	m.address(shortX, indexed(shortX, shortEntry, wordBytes))
	m.zero(notFinite)
	m.zero(changed)
	for _, agents := range []int{lanes / inputs, 1} {
		while(m, shortLeft, atLeast, imm(agents), func() {
			if agents == 1 {
				repeated(free, at(shortX, 0))
			}
			for half, v := range []vec{free, other}[:min(2, 2*(agents-1))] {
				first := half * agents / 2
				m.loadFirst(v, at(shortX, first*vecBytes), inputs, shortSpare)
				if inputs == 1 {
					m.loadFirst(clamped, at(shortX, (first+1)*vecBytes), inputs, shortSpare)
					m.do(evenLanes, v, v, clamped)
				}
			}
			if agents > 1 {
				m.do(lowHalves, free, free, other)
			}
			m.do(fsub, free, free, shift)
			m.do(fmax, clamped, free, low)
			m.do(fmin, clamped, clamped, high)
			recordOutcome(m, free, clamped, shortSpare)
			for _, p := range []gpr{shortSent, shortU} {
				m.storeFirst(at(p, 0), clamped, agents*inputs)
				m.add(p, imm(agents*inputs*wordBytes))
			}
			m.add(shortX, imm(agents*vecBytes))
			m.sub(shortLeft, imm(agents))
		})
	}
}
