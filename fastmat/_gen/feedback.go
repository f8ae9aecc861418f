package main

func init() {
	families["feedback"] = withWide(
		function{
			name: "lawAsm", params: "terms **float64, u, x, center *float64, agents int", returns: "float64",
			doc:  "equals lawGo. terms points at the start of a law.",
			body: func(m machine) { law(m, false) },
		},
		function{
			name: "wholeLawAsm", params: "terms **float64, u, x, center *float64", returns: "float64",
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

// law takes four inputs at a time, each a dot product along the state.
// Gains are packed in the order read: four rows of K, then of L if whole, for each vector of the state.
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
		lastOffset // of the state's last vector, which may be short
		lastCount
		inputsLeft
	)
	const (
		sums      vec = 0 // and the next three
		meanSums  vec = 4 // likewise
		deviation vec = 8
		mean      vec = 9
		t, spare  vec = 10, 11
		poison    vec = 12 // NaN once an input is not finite
		excess    vec = 13 // has a bit set once an input is clamped
	)
	const group = lanes
	narrow := m.narrow()
	m.arg(terms, "terms")
	m.arg(u, "u")
	m.arg(x, "x")
	m.arg(center, "center")
	m.loadInt(lastCount, at(terms, lawStates))
	m.address(lastOffset, at(lastCount, -1))
	m.and(lastOffset, imm(-m.vectorLen()))
	m.sub(lastCount, lastOffset)
	if whole {
		m.loadInt(reference, at(terms, lawReference))
	} else {
		m.arg(agents, "agents")
	}
	m.zero(poison)
	m.zero(excess)

	weigh := func(first, by vec) {
		for i := range group {
			m.fmaLoad(first+vec(i), by, at(gains, (int(first)+i)*bytesOf(m)), t)
		}
	}
	gather := func(count int) {
		m.loadFirst(deviation, indexed(x, offset, wordBytes), count, spare)
		m.loadFirst(mean, indexed(center, offset, wordBytes), count, spare)
	}
	accumulate := func() {
		m.do(fsub, deviation, deviation, mean)
		weigh(sums, deviation)
		if !whole {
			m.add(gains, imm(group*bytesOf(m)))
			return
		}
		m.load(t, indexed(reference, offset, wordBytes))
		m.do(fsub, mean, mean, t)
		weigh(meanSums, mean)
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
		if whole {
			m.zero(meanSums + i)
		}
	}
	m.set(offset, imm(0))
	while(m, offset, less, lastOffset, func() {
		gather(m.vectorLen())
		accumulate()
		m.add(offset, imm(m.vectorLen()))
	})
	choose(m, lastCount, 1, m.vectorLen(), func(count int) {
		gather(count)
		m.jump("gathered")
	})
	m.label("gathered")
	accumulate()

	for i := range vec(group) {
		if whole {
			m.do(fadd, sums+i, sums+i, meanSums+i)
		}
	}
	// Lane i of the first sum becomes the total of sum i.
	fold := func(m machine, first, second binary, a, b vec) {
		m.do(first, t, a, b)
		m.do(second, a, a, b)
		m.do(fadd, a, a, t)
		m.halve(fadd, a, t)
	}
	fold(m, evenLanes, oddLanes, sums, sums+1)
	fold(m, evenLanes, oddLanes, sums+2, sums+3)
	m = narrow
	fold(m, lowHalves, highHalves, sums, sums+2)
	const free, clamped = sums, sums + 1
	m.load(t, at(base, 0))
	m.do(fsub, free, t, sums)
	m.load(t, at(limits, 0))
	m.do(fmax, clamped, free, t)
	m.load(t, at(limits, vecBytes))
	m.do(fmin, clamped, clamped, t)
	m.do(fsub, t, free, free)
	m.do(bitOr, poison, poison, t)
	m.do(fsub, t, free, clamped)
	m.do(bitOr, excess, excess, t)

	m.jumpIf(inputsLeft, less, imm(group), "short")
	m.store(at(u, 0), clamped)
	m.add(u, imm(vecBytes))
	m.add(base, imm(vecBytes))
	m.add(limits, imm(2*vecBytes))
	m.sub(inputsLeft, imm(group))
	m.jumpIf(inputsLeft, notEqual, imm(0), "group")
	m.label("stored")
	if !whole {
		m.address(x, indexed(x, lastOffset, wordBytes))
		m.address(x, indexed(x, lastCount, wordBytes))
		m.countDown(agents, "agent")
	}

	// Shifted clear of the sign and the top of the exponent, excess cannot pass for a NaN.
	m.shiftLeft(excess, excess, 1)
	m.shiftRight(excess, excess, 2)
	m.do(bitOr, poison, poison, excess)
	foldLanes(m, bitOr, poison, t)
	m.resultFloat(poison)
	m.ret()

	m.label("short")
	choose(m, inputsLeft, 1, group-1, func(count int) {
		m.storeFirst(at(u, 0), clamped, count)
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
