package main

import "fmt"

func init() {
	register(family{
		owner: "internal/law", name: "crowd",
		shared: fmt.Sprintf("// TileAgents is how many agents Crowd takes at once.\nconst TileAgents = %d\n\n", tileAgents) +
			fmt.Sprintf("// AcrossInputs is the most inputs for which Crowd's narrow form writes nothing past the end of u.\nconst AcrossInputs = %d\n", acrossInputs),
		kernels: []function{{
			name: "Crowd", params: "terms *Terms, u, x, center *float64, tiles int", returns: "int",
			doc:  "sets u = clamp(base − K(x − center)) for tiles of agents, and returns the outcome.\nIt writes up to a vector past the end of u. With more than one group of inputs, the terms' reference must be the center four times over.",
			body: crowd,
		}, {
			name: "CrowdPaired", params: "terms *Terms, u, x, center *float64, order *int64, tiles int", returns: "int",
			doc:  "is Crowd for three or four inputs, with the gains of two states in a vector.",
			body: func(m machine) { crowdPaired(m.(*x86)) }, forms: wideOnly, fused: true,
		}},
	})
}

// A tile is eight agents, whose sums are the first eight registers.
const tileAgents = 8

const (
	crowdTerms gpr = iota
	crowdU
	crowdX
	crowdTiles
	crowdGains
	crowdCenter
	crowdCount
	crowdRow   // bytes in a state
	crowdRow3  // and in three
	crowdUpper // the entry at hand of agents 0 to 3
	crowdLower // and of 4 to 7
	crowdAhead
	crowdGroup // byte offset of the inputs at hand
)

const crowdGain, crowdMean, crowdSpare, crowdLow, crowdHigh, crowdNextGain = vec(8), vec(9), vec(10), vec(11), vec(12), vec(13)

// eachTile wraps the work on one tile, which must leave u past that tile's inputs.
func eachTile(m machine, prepare, work func()) {
	m.arg(crowdTerms, "terms")
	m.arg(crowdU, "u")
	m.arg(crowdX, "x")
	m.arg(crowdTiles, "tiles")
	m.loadInt(crowdCount, at(crowdTerms, lawStates))
	m.set(crowdRow, imm(wordBytes))
	m.mul(crowdRow, crowdCount)
	m.address(crowdRow3, indexed(crowdRow, crowdRow, 2))
	m.zero(notFinite)
	m.zero(changed)
	prepare()
	repeat(m, crowdTiles, func() {
		m.loadInt(crowdGains, at(crowdTerms, lawGains))
		work()
		m.address(crowdX, indexed(crowdX, crowdRow, tileAgents))
	})
}

func returnCrowdOutcome(m machine) {
	m.halve(bitOr, notFinite, crowdSpare)
	m.halve(bitOr, changed, crowdSpare)
	returnOutcome(m, crowdCount)
}

func rewindStates(m machine) {
	m.arg(crowdCenter, "center")
	m.set(crowdUpper, crowdX)
	m.address(crowdLower, indexed(crowdX, crowdRow, 4))
	m.address(crowdAhead, indexed(crowdX, crowdRow, tileAgents).plus(prefetchBytes))
	m.loadInt(crowdCount, at(crowdTerms, lawStates))
}

// subtractStates takes the share of the next states, of which fetch reads count, from each agent's sum.
func subtractStates(m machine, count int, fetch func(vec, mem), back int) {
	for line := range count {
		m.prefetch(at(crowdAhead, line*tileAgents*wordBytes))
	}
	m.load(crowdGain, at(crowdGains, 0))
	fetch(crowdMean, at(crowdCenter, -back*wordBytes))
	for agent, state := range tileStates() {
		fetch(crowdSpare, state.plus(-back*wordBytes))
		m.do(fsub, crowdSpare, crowdSpare, crowdMean)
		m.do(fnma, vec(agent), crowdSpare, crowdGain)
	}
	m.add(crowdGains, imm(bytesOf(m)))
	passStates(m, count)
}

func tileStates() []mem {
	return append(rowsOf(crowdUpper, crowdRow, crowdRow3), rowsOf(crowdLower, crowdRow, crowdRow3)...)
}

func passStates(m machine, count int) {
	m.add(crowdAhead, imm(count*tileAgents*wordBytes))
	for _, p := range []gpr{crowdCenter, crowdUpper, crowdLower} {
		m.add(p, imm(count*wordBytes))
	}
}

// storeInputs clamps a vector, stores it, and moves to on by step values.
func storeInputs(m machine, to, step gpr, free vec) {
	m.do(fmax, crowdGain, free, crowdLow)
	m.do(fmin, crowdGain, crowdGain, crowdHigh)
	m.store(at(to, 0), crowdGain)
	recordOutcome(m, free, crowdGain, crowdSpare)
	m.address(to, indexed(to, step, wordBytes))
}

func crowd(m machine) {
	if m.vectorLen() == lanes { // the wide machine never gets so few inputs
		m.arg(crowdTerms, "terms")
		m.loadInt(crowdCount, at(crowdTerms, lawInputs))
		m.jumpIf(crowdCount, atLeast, imm(acrossInputs+1), "byAgent")
		choose(m, crowdCount, 1, acrossInputs, func(inputs int) {
			eachTile(m, func() {}, func() { tileAcross(m, inputs) })
			m.jump("finished")
		})
		m.label("byAgent")
	}
	eachTile(m, func() { centreFirstHalf(m) }, func() { tileByAgent(m) })
	m.label("finished")
	returnCrowdOutcome(m)
}

// tileByAgent has a vector of inputs for each agent, or two, which share the work on its states.
// Stores are whole vectors, so each spills into what a later one writes: the last inputs come first.
func tileByAgent(m machine) {
	vector := bytesOf(m)
	m.loadInt(crowdCount, at(crowdTerms, lawInputs))
	m.set(crowdGroup, imm(-wordBytes))
	m.address(crowdGroup, indexed(crowdGroup, crowdCount, wordBytes))
	m.and(crowdGroup, imm(-vector))
	while(m, crowdGroup, atLeast, imm(vector), func() {
		takeTwoGroups(m, 0)
		takeTwoGroups(m, 1)
		m.address(crowdGains, indexed(crowdGains, crowdRow, m.vectorLen()))
		m.sub(crowdGroup, imm(2*vector))
	})
	m.jumpIf(crowdGroup, less, imm(0), "taken")
	loadBases(m, 1)
	rewindStates(m)
	repeat(m, crowdCount, func() { subtractStates(m, 1, m.splat, 0) })
	storeGroups(m, 1, 0)
	m.label("taken")
	m.loadInt(crowdCount, at(crowdTerms, lawInputs))
	m.add(crowdCount, crowdCount)
	for range tileAgents / 2 {
		m.address(crowdU, indexed(crowdU, crowdCount, wordBytes))
	}
}

func loadBases(m machine, groups int) {
	m.loadInt(crowdCount, at(crowdTerms, lawBase))
	for sum := range tileAgents {
		m.load(vec(sum), indexed(crowdCount, crowdGroup, 1).plus(-(sum%groups)*bytesOf(m)))
	}
}

// The states of half a tile are as many narrow vectors as an agent has states. They are centred from here to there.
const centreFrom, centreTo = crowdAhead, crowdLower

func rewindCentring(m machine) {
	m.loadInt(crowdCenter, at(crowdTerms, lawReference))
	m.loadInt(centreTo, at(crowdTerms, lawDeviations))
	m.set(centreFrom, crowdX)
	m.loadInt(crowdCount, at(crowdTerms, lawStates))
}

func centreVector(m machine) {
	m = m.narrow()
	m.load(crowdMean, at(centreFrom, 0))
	m.doLoad(fsub, crowdMean, crowdMean, at(crowdCenter, 0), crowdSpare)
	m.store(at(centreTo, 0), crowdMean)
	for _, p := range []gpr{centreFrom, crowdCenter, centreTo} {
		m.add(p, imm(vecBytes))
	}
}

func centreFirstHalf(m machine) {
	m.loadInt(crowdCount, at(crowdTerms, lawInputs))
	m.jumpIf(crowdCount, less, imm(m.vectorLen()+1), "centred")
	rewindCentring(m)
	repeat(m, crowdCount, func() { centreVector(m) })
	m.label("centred")
}

// takeTwoGroups sets a group of inputs, and the one before, for a half of the tile. Meanwhile it
// centres the half that comes next, which takes a quarter of the subtractions that it would entry by entry.
func takeTwoGroups(m machine, half int) {
	const agents = tileAgents / 2
	loadBases(m, 2)
	if half == 1 {
		m.set(crowdLower, imm(-m.vectorLen()))
		m.mul(crowdLower, crowdRow)
		m.add(crowdGains, crowdLower)
	}
	rewindCentring(m)
	m.set(crowdUpper, centreTo)
	if half == 0 {
		m.address(centreFrom, indexed(centreFrom, crowdRow, agents))
		m.address(centreTo, indexed(centreTo, crowdRow, agents))
	} else {
		m.address(crowdUpper, indexed(crowdUpper, crowdRow, agents))
		m.jumpIf(crowdGroup, atLeast, imm(3*bytesOf(m)), "sameTile")
		m.jumpIf(crowdTiles, equal, imm(1), "sameTile")
		m.address(centreFrom, indexed(centreFrom, crowdRow, tileAgents))
		m.label("sameTile")
	}
	repeat(m, crowdCount, func() {
		m.prefetch(at(centreFrom, prefetchBytes))
		centreVector(m)
		m.load(crowdGain, at(crowdGains, 0))
		m.load(crowdNextGain, indexed(crowdGains, crowdRow, m.vectorLen()))
		for agent, deviation := range tileStates()[:agents] {
			m.splat(crowdSpare, deviation)
			m.do(fnma, vec(2*agent), crowdSpare, crowdGain)
			m.do(fnma, vec(2*agent+1), crowdSpare, crowdNextGain)
		}
		m.add(crowdGains, imm(bytesOf(m)))
		m.add(crowdUpper, imm(wordBytes))
	})
	storeGroups(m, 2, half)
}

func storeGroups(m machine, groups, half int) {
	const limits, inputs, to = crowdCenter, crowdCount, crowdUpper
	agents, vector := tileAgents/groups, bytesOf(m)
	m.loadInt(limits, at(crowdTerms, lawLimits))
	m.loadInt(inputs, at(crowdTerms, lawInputs))
	for group := range groups {
		m.load(crowdLow, indexed(limits, crowdGroup, 2).plus(-2*group*vector))
		m.load(crowdHigh, indexed(limits, crowdGroup, 2).plus((1-2*group)*vector))
		m.address(to, indexed(crowdU, crowdGroup, 1).plus(-group*vector))
		for range half * agents {
			m.address(to, indexed(to, inputs, wordBytes))
		}
		for agent := range agents {
			storeInputs(m, to, inputs, vec(agent*groups+group))
		}
	}
}

// crowdPaired fills the wide vectors by taking two states at a time, and then two agents at a time.
func crowdPaired(m *x86) {
	const order, base = vec(16), vec(17)
	permute := func(v, by vec) { m.VPERMPD(m.full(v), m.full(by), m.full(v)) }
	splatPair := func(dst vec, src mem) { m.VBROADCASTF64X2(x86Operand(src), m.full(dst)) }
	m.arg(crowdTerms, "terms")
	m.arg(crowdCount, "order")
	m.load(order, at(crowdCount, 0))
	m.shiftRight(crowdSpare, order, 1)
	for _, term := range []struct {
		v             vec
		field, offset int
	}{{base, lawBase, 0}, {crowdLow, lawLimits, 0}, {crowdHigh, lawLimits, vecBytes}} {
		m.loadInt(crowdCount, at(crowdTerms, term.field))
		m.narrow().load(term.v, at(crowdCount, term.offset))
		permute(term.v, crowdSpare)
	}
	m.loadInt(crowdGroup, at(crowdTerms, lawInputs))
	m.add(crowdGroup, crowdGroup)

	eachTile(m, func() {}, func() {
		for sum := range vec(tileAgents) {
			m.zero(sum)
		}
		rewindStates(m)
		while(m, crowdCount, atLeast, imm(2), func() {
			subtractStates(m, 2, splatPair, 0)
			m.sub(crowdCount, imm(2))
		})
		m.jumpIf(crowdCount, equal, imm(0), "summed")
		subtractStates(m, 1, splatPair, 1)
		m.label("summed")
		for sum := vec(0); sum < tileAgents; sum += 2 {
			m.do(evenLanes, crowdSpare, sum, sum+1)
			m.do(oddLanes, sum, sum, sum+1)
			m.do(fadd, sum, sum, crowdSpare)
			permute(sum, order)
			m.do(fadd, sum, sum, base)
			storeInputs(m, crowdU, crowdGroup, sum)
		}
	})
	returnCrowdOutcome(m)
}
