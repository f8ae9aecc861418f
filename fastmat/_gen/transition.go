package main

func init() {
	families["transition"] = withWide(function{
		name: "propagateAsm", params: "path, f *float64, n, steps, width, wideTiles, narrowTiles int",
		doc:  "equals propagateGo on the vector of lanes at path, given their packed F.\nThe narrow tiles have one column fewer than width.",
		body: propagate,
	})
}

// lanesBytes is the size of an entry of a Bundle.
const lanesBytes = wideLanes * wordBytes

// As in transition.go: the widest tile, and the largest state that stays in registers.
const transitionWidth, residentStates = 12, 7

func propagate(m machine) {
	const (
		state gpr = iota
		next
		entry
		f
		steps
		tiles
		depth
		stride
	)
	const x, spare = vec(14), vec(15)
	m.arg(state, "path")
	m.arg(steps, "steps")
	m.arg(stride, "n")
	m.set(next, imm(lanesBytes))
	m.mul(stride, next)
	m.address(next, indexed(state, stride, 1))

	// tile finds the next cols entries of the state.
	tile := func(cols int) {
		m.set(entry, state)
		m.arg(depth, "n")
		for col := range cols {
			m.load(vec(col), at(next, col*lanesBytes))
		}
		repeat(m, depth, func() {
			m.load(x, at(entry, 0))
			for col := range cols {
				m.fmaLoad(vec(col), x, at(f, col*bytesOf(m)), spare)
			}
			m.add(entry, imm(lanesBytes))
			m.add(f, imm(cols*bytesOf(m)))
		})
		for col := range cols {
			m.store(at(next, col*lanesBytes), vec(col))
		}
		m.add(next, imm(cols*lanesBytes))
	}

	m.arg(depth, "n")
	m.jumpIf(depth, atLeast, imm(residentStates+1), "tiled")
	m.arg(f, "f")
	choose(m, depth, 1, residentStates, func(n int) { propagateInRegisters(m, n, state, f, steps, spare) })

	m.label("tiled")
	m.arg(tiles, "width")
	choose(m, tiles, transitionWidth/2+1, transitionWidth, func(width int) {
		repeat(m, steps, func() {
			m.arg(f, "f")
			for narrower, count := range []string{"wideTiles", "narrowTiles"} {
				m.arg(tiles, count)
				while(m, tiles, notEqual, imm(0), func() {
					tile(width - narrower)
					m.sub(tiles, imm(1))
				})
			}
			m.add(state, stride)
		})
		m.ret()
	})
}

// propagateInRegisters spares a small state the trip through memory between steps.
func propagateInRegisters(m machine, n int, path, f, steps gpr, spare vec) {
	x, next := vec(0), vec(n)
	for i := range n {
		m.load(x+vec(i), at(path, i*lanesBytes))
	}
	repeat(m, steps, func() {
		m.add(path, imm(n*lanesBytes))
		for i := range n {
			m.load(next+vec(i), at(path, i*lanesBytes))
		}
		for e := range n * n {
			m.fmaLoad(next+vec(e%n), x+vec(e/n), at(f, e*bytesOf(m)), spare)
		}
		for i := range n {
			m.store(at(path, i*lanesBytes), next+vec(i))
			m.move(x+vec(i), next+vec(i))
		}
	})
	m.ret()
}
