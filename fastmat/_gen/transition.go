package main

import "fmt"

func init() {
	register(family{
		owner: "train/sim", name: "transition",
		shared: structSource[transitionTile]("Tile", "is some entries of the next state.") + fmt.Sprintf("// TileWidth is the most entries of the next state that are summed at once.\nconst TileWidth = %d\n\n"+
			"// FusedStates is, for each set, the most states for which Propagate sums the moments.\nvar FusedStates = [...]int{0, %d, %d}\n",
			transitionWidth, fusedStates[lanes], fusedStates[wideLanes]),
		kernels: []function{{
			name: "Propagate", params: "path, f, moments *float64, plan *Tile, n, steps, tiles int",
			doc:  "runs x' = Fx + e on the vector of lanes at path, given their packed F.\nThe plan has the tiles of one step and then those of the next, and repeats.",
			body: propagate,
		}},
	})
}

type transitionTile struct {
	Width    int `doc:"how many"`
	IntoF    int `doc:"bytes from the start of the packed F"`
	IntoPath int `doc:"bytes from the start of the present state"`
}

const tileBytes = 3 * wordBytes

// transitionWidth sums and a state leave one register spare on the narrow machine.
const transitionWidth = 12

// fusedStates is, by vector length, the largest state whose moments fit in registers beside it.
var fusedStates = map[int]int{lanes: 3, wideLanes: 5}

// residentStates is the largest state that stays in registers.
const residentStates = 7

func propagate(m machine) {
	const (
		state gpr = iota
		next
		entry
		f
		steps
		left
		depth
		cursor
		end
		stride
	)
	const x, spare = vec(14), vec(15)
	m.arg(state, "path")
	m.arg(steps, "steps")
	m.arg(stride, "n")
	m.set(next, imm(lanesBytes))
	m.mul(stride, next)

	// tile finds cols entries of the next state.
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
	}

	m.arg(depth, "n")
	m.jumpIf(depth, atLeast, imm(residentStates+1), "tiled")
	m.arg(f, "f")
	m.arg(entry, "moments")
	choose(m, depth, 1, residentStates, func(n int) { propagateInRegisters(m, n, state, f, entry, steps, spare) })

	m.label("tiled")
	m.arg(cursor, "plan")
	m.arg(end, "tiles")
	m.set(left, imm(2*tileBytes))
	m.mul(end, left)
	m.add(end, cursor)
	repeat(m, steps, func() {
		m.arg(left, "tiles")
		repeat(m, left, func() {
			field := func(name string) mem { return at(cursor, offsetOf[transitionTile](name)) }
			m.arg(f, "f")
			m.loadInt(depth, field("IntoF"))
			m.add(f, depth)
			m.loadInt(next, field("IntoPath"))
			m.add(next, state)
			m.loadInt(depth, field("Width"))
			summed := newLabel("summed")
			choose(m, depth, transitionWidth/2, transitionWidth, func(width int) {
				tile(width)
				m.jump(summed)
			})
			m.label(summed)
			m.add(cursor, imm(tileBytes))
		})
		m.add(state, stride)
		midway := newLabel("midway")
		m.jumpIf(cursor, notEqual, end, midway)
		m.arg(cursor, "plan")
		m.label(midway)
	})
	m.ret()
}

// propagateInRegisters spares a small state the trip through memory between
// steps. Its moments, if they fit as well, fill the wait for each step's sums.
func propagateInRegisters(m machine, n int, path, f, moments, steps gpr, spare vec) {
	x, next := vec(0), vec(n)
	eachMoment := func(visit func(sum vec, place mem, i, j vec)) {
		sum := map[int]vec{lanes: vec(2 * n), wideLanes: spare + 1}[m.vectorLen()]
		for e := 0; e < n*n && n <= fusedStates[m.vectorLen()]; e++ {
			if e/n <= e%n {
				visit(sum, at(moments, e*lanesBytes), vec(e/n), vec(e%n))
				sum++
			}
		}
	}
	for i := range n {
		m.load(x+vec(i), at(path, i*lanesBytes))
	}
	eachMoment(func(sum vec, place mem, _, _ vec) { m.load(sum, place) })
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
		eachMoment(func(sum vec, _ mem, i, j vec) { m.do(fma, sum, x+i, x+j) })
	})
	eachMoment(func(sum vec, place mem, _, _ vec) { m.store(place, sum) })
	m.ret()
}
