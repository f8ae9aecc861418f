package main

// acrossInputs is the most inputs that leave so much of a vector empty that it pays to give each agent a lane instead.
const acrossInputs = 2

// tileAcross has a vector of four agents for each input. It transposes the states two at a time.
func tileAcross(m machine, inputs int) {
	const a, b, gains, means = vec(4), vec(5), vec(6), vec(10)
	const even, odd = vec(12), vec(13)
	sum := func(half, input int) vec { return vec(half*inputs + input) }
	// With two inputs the lanes hold agents 0, 2, 1 and 3, since interleaving the inputs swaps the middle ones.
	order := [][]int{1: {0, 2, 1, 3}, 2: {0, 1, 2, 3}}[inputs]
	take := func(count int) {
		m.prefetch(at(crowdAhead, 0))
		for j := range count {
			m.splat(means+vec(j), at(crowdCenter, j*wordBytes))
			for i := range inputs {
				m.splat(gains+vec(j*inputs+i), at(crowdGains, j*vecBytes+i*wordBytes))
			}
		}
		for half := range 2 {
			states := tileStates()[4*half:]
			for k, pair := range []vec{a, b} {
				m.loadFirst(pair, states[order[2*k]], count, odd)
				m.loadFirst(even, states[order[2*k+1]], count, odd)
				m.do(lowHalves, pair, pair, even)
			}
			for j, shuffle := range []binary{evenLanes, oddLanes}[:count] {
				m.do(shuffle, even+vec(j), a, b)
				m.do(fsub, even+vec(j), even+vec(j), means+vec(j))
				for i := range inputs {
					m.do(fnma, sum(half, i), even+vec(j), gains+vec(j*inputs+i))
				}
			}
		}
	}
	m.loadInt(crowdCount, at(crowdTerms, lawBase))
	for i := range inputs {
		m.splat(sum(0, i), at(crowdCount, i*wordBytes))
		m.move(sum(1, i), sum(0, i))
	}
	rewindStates(m)
	while(m, crowdCount, atLeast, imm(2), func() {
		m.prefetch(at(crowdAhead, tileAgents*wordBytes))
		take(2)
		m.add(crowdGains, imm(2*vecBytes))
		passStates(m, 2)
		m.sub(crowdCount, imm(2))
	})
	summed := newLabel("summed")
	m.jumpIf(crowdCount, equal, imm(0), summed)
	take(1)
	m.label(summed)

	m.loadInt(crowdCount, at(crowdTerms, lawLimits))
	for k, limit := range []vec{crowdLow, crowdHigh} {
		m.splat(limit, at(crowdCount, k*vecBytes))
		if inputs == 2 {
			m.splat(a, at(crowdCount, k*vecBytes+wordBytes))
			m.do(evenLanes, limit, limit, a)
		}
	}
	m.set(crowdCount, imm(lanes))
	for half := range 2 {
		if inputs == 1 {
			storeInputs(m, crowdU, crowdCount, sum(half, 0))
			continue
		}
		for _, shuffle := range []binary{evenLanes, oddLanes} {
			m.do(shuffle, a, sum(half, 0), sum(half, 1))
			storeInputs(m, crowdU, crowdCount, a)
		}
	}
}
