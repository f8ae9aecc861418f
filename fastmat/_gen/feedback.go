package main

func init() {
	families["feedback"] = withWide(
		function{
			name: "lawAsm", params: "terms **float64, u, x, center *float64, agents int", returns: "int",
			doc:  "equals lawGo. terms points at the start of a law.",
			body: func(m machine) { law(m, false) },
		},
		function{
			name: "wholeLawAsm", params: "terms **float64, u, x, center *float64", returns: "int",
			doc:  "is lawAsm for one agent, and a law that holds both gains.",
			body: func(m machine) { law(m, true) },
		},
	)
	families["mean"] = []function{{
		name: "addDeviationsAsm", params: "sums, x, origin *float64, vectors, blocks int",
		doc:  "equals addDeviationsGo.",
		body: addDeviations,
	}}
}

// The words of fastmat's law. Its first four fields are slices.
const (
	lawGains = 3 * wordBytes * iota
	lawBase
	lawLimits
	lawReference
	lawStates
	lawInputs = lawStates + wordBytes
)

// law takes four inputs at a time, each a dot product along the state. Gains
// are packed in the order read: four rows of K, then of L if whole, for each
// vector of the state. The last vector ends where the state does, and has zero
// gains where it overlaps the one before.
func law(m machine, whole bool) {
	const (
		terms gpr = iota
		u
		x
		center
		reference
		gains
		base
		limits
		agents
		offset
		lastOffset // negative for a state shorter than a vector
		inputsLeft
	)
	const (
		sums      vec = 0 // and the next three
		deviation vec = 4
		mean      vec = 5
		t, spare  vec = 6, 7
		poison    vec = 8 // NaN once an input is not finite
		changed   vec = 9 // set once an input is not the law's own value
	)
	const group = lanes
	narrow := m.narrow()
	m.arg(terms, "terms")
	m.arg(u, "u")
	m.arg(x, "x")
	m.arg(center, "center")
	m.loadInt(lastOffset, at(terms, lawStates))
	m.sub(lastOffset, imm(m.vectorLen()))
	if whole {
		m.loadInt(reference, at(terms, lawReference))
	} else {
		m.arg(agents, "agents")
	}
	m.zero(poison)
	m.zero(changed)

	weigh := func(by vec, block int) {
		for i := range group {
			m.fmaLoad(sums+vec(i), by, at(gains, (block*group+i)*bytesOf(m)), t)
		}
	}
	accumulate := func(offset gpr, count int) {
		m.loadFirst(deviation, indexed(x, offset, wordBytes), count, spare)
		m.loadFirst(mean, indexed(center, offset, wordBytes), count, spare)
		m.do(fsub, deviation, deviation, mean)
		weigh(deviation, 0)
		if !whole {
			m.add(gains, imm(group*bytesOf(m)))
			return
		}
		m.load(t, indexed(reference, offset, wordBytes))
		m.do(fsub, mean, mean, t)
		weigh(mean, 1)
		m.add(gains, imm(2*group*bytesOf(m)))
	}

	m.label("agent")
	m.loadInt(gains, at(terms, lawGains))
	m.loadInt(base, at(terms, lawBase))
	m.loadInt(limits, at(terms, lawLimits))
	m.loadInt(inputsLeft, at(terms, lawInputs))
	m.label("group")
	for i := range vec(group) {
		m.zero(sums + i)
	}
	m.set(offset, imm(0))
	m.jumpIf(lastOffset, less, imm(0), "few")
	while(m, offset, less, lastOffset, func() {
		accumulate(offset, m.vectorLen())
		m.add(offset, imm(m.vectorLen()))
	})
	accumulate(lastOffset, m.vectorLen())
	m.label("summed")

	// Lane i of the first sum becomes the total of sum i.
	fold := func(m machine, first, second binary, a, b vec) {
		m.do(first, t, a, b)
		m.do(second, a, a, b)
		m.do(fadd, a, a, t)
		m.halve(fadd, a, t)
	}
	fold(m, evenLanes, oddLanes, sums, sums+1)
	fold(m, evenLanes, oddLanes, sums+2, sums+3)
	fold(narrow, lowHalves, highHalves, sums, sums+2)
	const free, clamped = sums, sums + 1
	narrow.load(t, at(base, 0))
	narrow.do(fsub, free, t, sums)
	narrow.load(t, at(limits, 0))
	narrow.do(fmax, clamped, free, t)
	narrow.load(t, at(limits, vecBytes))
	narrow.do(fmin, clamped, clamped, t)
	narrow.do(fsub, t, free, free)
	narrow.do(bitOr, poison, poison, t)
	narrow.do(fdiffer, t, free, clamped)
	narrow.do(bitOr, changed, changed, t)

	m.jumpIf(inputsLeft, less, imm(group), "short")
	narrow.store(at(u, 0), clamped)
	m.add(u, imm(vecBytes))
	m.add(base, imm(vecBytes))
	m.add(limits, imm(2*vecBytes))
	m.sub(inputsLeft, imm(group))
	m.jumpIf(inputsLeft, notEqual, imm(0), "group")
	m.label("stored")
	if !whole {
		m.address(x, indexed(x, lastOffset, wordBytes).plus(bytesOf(m)))
		m.countDown(agents, "agent")
	}

	// The outcomes are Free, Clamped and NotFinite. The limits are finite, so the last implies the second.
	const outcome = offset
	finish := func(value int) {
		m.set(outcome, imm(value))
		m.result(outcome)
		m.ret()
	}
	narrow.jumpIfAny(changed, outcome, "changed")
	finish(0)
	m.label("changed")
	narrow.do(fdiffer, t, poison, poison)
	narrow.jumpIfAny(t, outcome, "spoiled")
	finish(1)
	m.label("spoiled")
	finish(2)

	m.label("few")
	// The wide machine gets only states that overflow a narrow vector.
	choose(m, lastOffset, 1-lanes, -1, func(lacking int) {
		accumulate(offset, m.vectorLen()+lacking)
		m.jump("summed")
	})
	m.label("short")
	choose(m, inputsLeft, 1, group-1, func(count int) {
		narrow.storeFirst(at(u, 0), clamped, count)
		m.add(u, imm(count*wordBytes))
		m.jump("stored")
	})
}

// addDeviations takes blocks of four stretches, each of the given number of vectors.
func addDeviations(m machine) {
	const (
		sums gpr = iota
		x
		origin
		blocks
		count
		stretch
		triple
	)
	const sum, start = vec(4), vec(5)
	m.arg(x, "x")
	m.arg(blocks, "blocks")
	m.arg(count, "vectors")
	m.set(stretch, imm(bytesOf(m)))
	m.mul(stretch, count)
	m.address(triple, indexed(stretch, stretch, 2))
	repeat(m, blocks, func() {
		m.arg(sums, "sums")
		m.arg(origin, "origin")
		m.arg(count, "vectors")
		repeat(m, count, func() {
			m.load(start, at(origin, 0))
			loadRows(m, 0, rowsOf(x, stretch, triple))
			for i := range vec(4) {
				m.do(fsub, i, i, start)
			}
			m.do(fadd, 0, 0, 1)
			m.do(fadd, 2, 2, 3)
			m.do(fadd, 0, 0, 2)
			m.load(sum, at(sums, 0))
			m.do(fadd, sum, sum, 0)
			m.store(at(sums, 0), sum)
			for _, p := range []gpr{sums, x, origin} {
				m.add(p, imm(bytesOf(m)))
			}
		})
		m.add(x, triple)
	})
	m.ret()
}
