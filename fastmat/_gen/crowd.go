package main

import "fmt"

func init() {
	register(family{
		owner: "internal/law", name: "crowd",
		shared: fmt.Sprintf("// TileAgents is how many agents Crowd takes at once.\nconst TileAgents = %d\n\n", tileAgents) +
			fmt.Sprintf("// AcrossInputs is the most inputs for which Crowd's narrow form writes nothing past the end of u.\nconst AcrossInputs = %d\n", acrossInputs),
		kernels: []function{{
			name: "Crowd", params: "terms *Terms, u, x, center *float64, tiles int", returns: "int",
			doc:  "sets u = clamp(base − K(x − center)) for tiles of agents, and returns the outcome.\nIt writes up to a vector past the end of u.",
			body: crowd,
		}, {
			name: "CrowdPaired", params: "terms *Terms, u, x, center *float64, order *int64, tiles int", returns: "int",
			doc:  "is Crowd for up to four inputs, with the gains of two states in a vector.",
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
func eachTile(m machine, work func()) {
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

// subtractStates takes the share of the next states, of which fetch reads count, from the sums: one for each agent and group of inputs.
func subtractStates(m machine, count int, fetch func(vec, mem), back, groups int) {
	agents, gains := tileAgents/groups, []vec{crowdGain, crowdNextGain}[:groups]
	for line := range count {
		m.prefetch(at(crowdAhead, line*tileAgents*wordBytes))
	}
	m.load(crowdGain, at(crowdGains, 0))
	if groups > 1 {
		m.load(crowdNextGain, indexed(crowdGains, crowdRow, m.vectorLen()))
	}
	fetch(crowdMean, at(crowdCenter, -back*wordBytes))
	for agent, state := range tileStates()[:agents] {
		fetch(crowdSpare, state.plus(-back*wordBytes))
		m.do(fsub, crowdSpare, crowdSpare, crowdMean)
		for group, gain := range gains {
			m.do(fnma, vec(agent*groups+group), crowdSpare, gain)
		}
	}
	m.add(crowdGains, imm(bytesOf(m)))
	passStates(m, count, agents)
}

func tileStates() []mem {
	return append(rowsOf(crowdUpper, crowdRow, crowdRow3), rowsOf(crowdLower, crowdRow, crowdRow3)...)
}

func passStates(m machine, count, agents int) {
	m.add(crowdAhead, imm(count*agents*wordBytes))
	for _, p := range []gpr{crowdCenter, crowdUpper, crowdLower}[:1+agents/4] {
		m.add(p, imm(count*wordBytes))
	}
}

// storeInputs clamps a vector, stores as much as the given machine holds, and moves to on by step values.
func storeInputs(m, storer machine, to, step gpr, free vec) {
	m.do(fmax, crowdGain, free, crowdLow)
	m.do(fmin, crowdGain, crowdGain, crowdHigh)
	storer.store(at(to, 0), crowdGain)
	recordOutcome(m, free, crowdGain, crowdSpare)
	m.address(to, indexed(to, step, wordBytes))
}

func crowd(m machine) {
	if m.vectorLen() == lanes { // a wide machine pairs states for so few inputs
		m.arg(crowdTerms, "terms")
		m.loadInt(crowdCount, at(crowdTerms, lawInputs))
		m.jumpIf(crowdCount, atLeast, imm(acrossInputs+1), "byAgent")
		choose(m, crowdCount, 1, acrossInputs, func(inputs int) {
			eachTile(m, func() { tileAcross(m, inputs) })
			m.jump("finished")
		})
		m.label("byAgent")
	}
	eachTile(m, func() { tileByAgent(m) })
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
		takeGroups(m, 2, 0)
		takeGroups(m, 2, 1)
		m.address(crowdGains, indexed(crowdGains, crowdRow, m.vectorLen()))
		m.sub(crowdGroup, imm(2*vector))
	})
	m.jumpIf(crowdGroup, less, imm(0), "taken")
	takeGroups(m, 1, 0)
	m.label("taken")
	m.loadInt(crowdCount, at(crowdTerms, lawInputs))
	m.add(crowdCount, crowdCount)
	for range tileAgents / 2 {
		m.address(crowdU, indexed(crowdU, crowdCount, wordBytes))
	}
}

// takeGroups sets one group of the whole tile's inputs, or it and the one before for a half of the tile.
func takeGroups(m machine, groups, half int) {
	agents, vector := tileAgents/groups, bytesOf(m)
	m.loadInt(crowdCount, at(crowdTerms, lawBase))
	for sum := range tileAgents {
		m.load(vec(sum), indexed(crowdCount, crowdGroup, 1).plus(-(sum%groups)*vector))
	}
	rewindStates(m)
	if half == 1 {
		m.set(crowdUpper, crowdLower)
		m.address(crowdAhead, indexed(crowdAhead, crowdRow, agents))
		m.set(crowdLower, imm(-m.vectorLen()))
		m.mul(crowdLower, crowdRow)
		m.add(crowdGains, crowdLower)
	}
	repeat(m, crowdCount, func() { subtractStates(m, 1, m.splat, 0, groups) })

	const limits, inputs, to = crowdCenter, crowdCount, crowdUpper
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
			storeInputs(m, m, to, inputs, vec(agent*groups+group))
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

	eachTile(m, func() {
		for sum := range vec(tileAgents) {
			m.zero(sum)
		}
		rewindStates(m)
		while(m, crowdCount, atLeast, imm(2), func() {
			subtractStates(m, 2, splatPair, 0, 1)
			m.sub(crowdCount, imm(2))
		})
		m.jumpIf(crowdCount, equal, imm(0), "summed")
		subtractStates(m, 1, splatPair, 1, 1)
		m.label("summed")
		finish := func(storer machine) {
			for sum := vec(0); sum < tileAgents; sum += 2 {
				m.do(evenLanes, crowdSpare, sum, sum+1)
				m.do(oddLanes, sum, sum, sum+1)
				m.do(fadd, sum, sum, crowdSpare)
				permute(sum, order)
				m.do(fadd, sum, sum, base)
				storeInputs(m, storer, crowdU, crowdGroup, sum)
			}
		}
		// A narrow store straddles cache lines half as often.
		m.jumpIf(crowdGroup, atLeast, imm(lanes+1), "many")
		finish(m.narrow())
		m.jump("stored")
		m.label("many")
		finish(m)
		m.label("stored")
	})
	returnCrowdOutcome(m)
}
