package main

func init() {
	const params = "u, x, center, reference, gains, base, limits *float64, agents, states, inputs int"
	families["feedback"] = []function{
		{
			name: "lawAsm", params: params, returns: "float64",
			doc:  "equals lawGo.",
			body: func(m machine) { law(m, false) },
		},
		{
			name: "wholeLawAsm", params: params, returns: "float64",
			doc:  "equals lawGo with both gains, for one agent.",
			body: func(m machine) { law(m, true) },
		},
		{
			name: "addDeviationsAsm", params: "sums, x, origin *float64, vectors, blocks int",
			doc:  "equals addDeviationsGo.",
			body: addDeviations,
		},
	}
}

// law takes four inputs at a time, each a dot product along the state.
// Gains are packed in the order read: four rows of K, then of L if whole, for each vector of the state.
func law(m machine, whole bool) {
	const (
		u gpr = iota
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
	m.arg(u, "u")
	m.arg(x, "x")
	m.arg(center, "center")
	m.arg(lastCount, "states")
	m.address(lastOffset, at(lastCount, -1))
	m.and(lastOffset, -lanes)
	m.sub(lastCount, lastOffset)
	if whole {
		m.arg(reference, "reference")
	} else {
		m.arg(agents, "agents")
	}
	m.zero(poison)
	m.zero(excess)

	weigh := func(first, by vec) {
		for i := range lanes {
			m.load(t, at(gains, (int(first)+i)*vecBytes))
			m.do(fma, first+vec(i), t, by)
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
			m.add(gains, imm(lanes*vecBytes))
			return
		}
		m.load(t, indexed(reference, offset, wordBytes))
		m.do(fsub, mean, mean, t)
		weigh(meanSums, mean)
		m.add(gains, imm(2*lanes*vecBytes))
	}

	m.label("agent")
	m.arg(gains, "gains")
	m.arg(base, "base")
	m.arg(limits, "limits")
	m.arg(inputsLeft, "inputs")
	m.label("group")
	for i := range vec(lanes) {
		m.zero(sums + i)
		if whole {
			m.zero(meanSums + i)
		}
	}
	m.set(offset, imm(0))
	while(m, offset, less, lastOffset, func() {
		gather(lanes)
		accumulate()
		m.add(offset, imm(lanes))
	})
	choose(m, lastCount, 1, lanes, func(count int) {
		gather(count)
		m.jump("gathered")
	})
	m.label("gathered")
	accumulate()

	for i := range vec(lanes) {
		if whole {
			m.do(fadd, sums+i, sums+i, meanSums+i)
		}
	}
	// Lane i of the first sum becomes the total of sum i.
	fold := func(first, second binary, a, b vec) {
		m.do(first, t, a, b)
		m.do(second, a, a, b)
		m.do(fadd, a, a, t)
	}
	fold(evenLanes, oddLanes, sums, sums+1)
	fold(evenLanes, oddLanes, sums+2, sums+3)
	fold(lowHalves, highHalves, sums, sums+2)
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

	m.jumpIf(inputsLeft, less, imm(lanes), "short")
	m.store(at(u, 0), clamped)
	m.add(u, imm(vecBytes))
	m.add(base, imm(vecBytes))
	m.add(limits, imm(2*vecBytes))
	m.sub(inputsLeft, imm(lanes))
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
	choose(m, inputsLeft, 1, lanes-1, func(count int) {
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
	m.set(stretch, imm(vecBytes))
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
				m.add(p, imm(vecBytes))
			}
		})
		m.add(x, triple)
	})
	m.ret()
}
