package main

import "fmt"

func init() {
	register(family{
		owner: "internal/law", name: "crowd",
		shared: fmt.Sprintf("// TileAgents is how many agents Crowd takes at once.\nconst TileAgents = %d\n", tileAgents),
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

const crowdGain, crowdMean, crowdSpare, crowdLow, crowdHigh = vec(8), vec(9), vec(10), vec(11), vec(12)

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
	for sum, state := range append(rowsOf(crowdUpper, crowdRow, crowdRow3), rowsOf(crowdLower, crowdRow, crowdRow3)...) {
		fetch(crowdSpare, state.plus(-back*wordBytes))
		m.do(fsub, crowdSpare, crowdSpare, crowdMean)
		m.do(fnma, vec(sum), crowdSpare, crowdGain)
	}
	m.add(crowdAhead, imm(count*tileAgents*wordBytes))
	m.add(crowdGains, imm(bytesOf(m)))
	for _, p := range []gpr{crowdCenter, crowdUpper, crowdLower} {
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

// crowd has a vector of inputs for each agent. Stores are whole vectors, so each
// spills into what a later one writes: the last inputs come first.
func crowd(m machine) {
	eachTile(m, func() {
		m.loadInt(crowdCount, at(crowdTerms, lawInputs))
		m.set(crowdGroup, imm(-wordBytes))
		m.address(crowdGroup, indexed(crowdGroup, crowdCount, wordBytes))
		m.and(crowdGroup, imm(-bytesOf(m)))
		while(m, crowdGroup, atLeast, imm(0), func() {
			m.loadInt(crowdCount, at(crowdTerms, lawBase))
			for sum := range vec(tileAgents) {
				m.load(sum, indexed(crowdCount, crowdGroup, 1))
			}
			rewindStates(m)
			repeat(m, crowdCount, func() { subtractStates(m, 1, m.splat, 0) })

			m.loadInt(crowdCount, at(crowdTerms, lawLimits))
			m.load(crowdLow, indexed(crowdCount, crowdGroup, 2))
			m.load(crowdHigh, indexed(crowdCount, crowdGroup, 2).plus(bytesOf(m)))
			m.loadInt(crowdCount, at(crowdTerms, lawInputs))
			m.address(crowdUpper, indexed(crowdU, crowdGroup, 1))
			for free := range vec(tileAgents) {
				storeInputs(m, m, crowdUpper, crowdCount, free)
			}
			m.sub(crowdGroup, imm(bytesOf(m)))
		})
		m.set(crowdU, crowdUpper)
	})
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
			subtractStates(m, 2, splatPair, 0)
			m.sub(crowdCount, imm(2))
		})
		m.jumpIf(crowdCount, equal, imm(0), "summed")
		subtractStates(m, 1, splatPair, 1)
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
}
