package main

const screenAgents = 4

// foldEach leaves in lane i of v the combined lanes of register v+i, for four registers.
func foldEach(m machine, op binary, v, spare vec) {
	for i := range vec(lanes) {
		m.halve(op, v+i, spare)
	}
	m = m.narrow()
	pair := func(a, b vec, first, second binary) {
		m.do(second, spare, a, b)
		m.do(first, a, a, b)
		m.do(op, a, a, spare)
	}
	pair(v, v+1, evenLanes, oddLanes)
	pair(v+2, v+3, evenLanes, oddLanes)
	pair(v, v+2, lowHalves, highHalves)
}

// screen first writes a tile's errors to scratch, a vector of each agent in turn, and then multiplies them by the gains.
func screen(m machine) {
	const (
		bounds gpr = iota
		x
		tiles
		row  // bytes in a row of x
		row3 // and in three
		from
		to
		center
		gains
		count
		groups
	)
	// The first eight registers are sums, two for each agent.
	const peaks, gain, entry, greatest = vec(8), vec(12), vec(14), vec(15)
	vector := bytesOf(m)
	m.arg(bounds, "bounds")
	m.arg(x, "x")
	m.arg(tiles, "tiles")
	m.arg(count, "width")
	m.set(row, imm(wordBytes))
	m.mul(row, count)
	m.address(row3, indexed(row, row, 2))
	m.zero(greatest)
	repeat(m, tiles, func() {
		m.set(from, x)
		m.arg(to, "scratch")
		m.arg(center, "center")
		m.arg(gains, "slack")
		m.arg(count, "width")
		m.splatBits(peaks, absBits)
		for sum := range vec(screenAgents) {
			m.zero(sum)
		}
		while(m, count, atLeast, imm(1), func() {
			m.load(gain, at(gains, 0))
			m.load(gain+1, at(center, 0))
			for agent, state := range rowsOf(from, row, row3) {
				m.load(entry, state)
				m.do(fsub, entry, entry, gain+1)
				m.store(at(to, agent*vector), entry)
				m.do(bitAnd, entry, entry, peaks)
				m.do(fma, vec(agent), entry, gain)
			}
			for _, p := range []gpr{from, center, gains} {
				m.add(p, imm(vector))
			}
			m.add(to, imm(screenAgents*vector))
			m.sub(count, imm(m.vectorLen()))
		})
		foldEach(m, fadd, 0, entry)
		m.narrow().store(at(bounds, 0), 0)
		bounded := newLabel("bounded")
		m.arg(groups, "groups")
		m.jumpIf(groups, equal, imm(0), bounded)

		for agent := range vec(screenAgents) {
			m.zero(peaks + agent)
		}
		m.arg(gains, "gains")
		repeat(m, groups, func() {
			for sum := range vec(2 * screenAgents) {
				m.zero(sum)
			}
			m.arg(to, "scratch")
			m.arg(count, "width")
			next, done := newLabel("vector"), newLabel("summed")
			m.label(next)
			for l := range m.vectorLen() {
				m.load(gain, at(gains, 0))
				m.load(gain+1, at(gains, vector))
				m.add(gains, imm(2*vector))
				for agent := range vec(screenAgents) {
					m.splat(entry, at(to, int(agent)*vector+l*wordBytes))
					m.do(fma, 2*agent, entry, gain)
					m.do(fma, 2*agent+1, entry, gain+1)
				}
				m.sub(count, imm(1))
				m.jumpIf(count, equal, imm(0), done)
			}
			m.add(to, imm(screenAgents*vector))
			m.jump(next)
			m.label(done)
			m.splatBits(entry, absBits)
			for sum := range vec(2 * screenAgents) {
				m.do(bitAnd, sum, sum, entry)
				m.do(fmax, peaks+sum/2, peaks+sum/2, sum)
			}
		})
		foldEach(m, fmax, peaks, entry)
		narrow := m.narrow()
		narrow.load(entry, at(bounds, 0))
		narrow.do(fadd, 0, peaks, entry)
		narrow.store(at(bounds, 0), 0)
		m.label(bounded)
		narrow.do(fmax, greatest, greatest, 0)
		m.add(bounds, imm(screenAgents*wordBytes))
		m.address(x, indexed(x, row, screenAgents))
	})
	foldLanes(m.narrow(), fmax, greatest, entry)
	m.resultFloat(greatest)
	m.ret()
}

// farthest takes four rows at a time, and then one. It reads nothing past the end of x or of the centre.
func farthest(m machine) {
	const (
		x       gpr = iota
		entries     // that are left
		tile        // and that are taken at once
		row         // bytes in one
		row3        // and in three
		from
		center
		weights
		left
	)
	// The first four registers are sums.
	const mean, weight, entry, spare, magnitude, greatest = vec(4), vec(5), vec(6), vec(7), vec(8), vec(9)
	m.arg(x, "x")
	m.arg(entries, "n")
	m.arg(left, "width")
	m.set(row, imm(wordBytes))
	m.mul(row, left)
	m.address(row3, indexed(row, row, 2))
	m.splatBits(magnitude, absBits)
	m.zero(greatest)
	for _, height := range []int{lanes, 1} {
		take := func(columns int) {
			m.loadFirst(mean, at(center, 0), columns, spare)
			m.load(weight, at(weights, 0))
			for sum, state := range rowsOf(from, row, row3)[:height] {
				m.loadFirst(entry, state, columns, spare)
				m.do(fsub, entry, entry, mean)
				m.do(bitAnd, entry, entry, magnitude)
				m.do(fma, vec(sum), entry, weight)
			}
		}
		m.set(tile, imm(height))
		m.arg(left, "width")
		m.mul(tile, left)
		while(m, entries, atLeast, tile, func() {
			m.set(from, x)
			m.arg(center, "center")
			m.arg(weights, "weights")
			m.arg(left, "width")
			for sum := range vec(height) {
				m.zero(sum)
			}
			while(m, left, atLeast, imm(lanes), func() {
				take(lanes)
				for _, p := range []gpr{from, center, weights} {
					m.add(p, imm(vecBytes))
				}
				m.sub(left, imm(lanes))
			})
			summed := newLabel("summed")
			m.jumpIf(left, equal, imm(0), summed)
			choose(m, left, 1, lanes-1, func(columns int) {
				take(columns)
				m.jump(summed)
			})
			m.label(summed)
			if height == 1 {
				foldLanes(m, fadd, 0, spare)
			} else {
				foldEach(m, fadd, 0, spare)
			}
			m.do(fmax, greatest, greatest, 0)
			m.address(x, indexed(x, row, height))
			m.sub(entries, tile)
		})
		if height > 1 {
			foldLanes(m, fmax, greatest, spare) // single rows use only the first lane
		}
	}
	m.resultFloat(greatest)
	m.ret()
}
