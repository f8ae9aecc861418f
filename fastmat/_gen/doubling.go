package main

import "math"

// Where a row is one vector, a square product or a whole doubling loop is one kernel, unrolled for each size.

func init() {
	register(family{owner: "fastmat", name: "doubling", kernels: []function{{
		name: "SquareProduct", params: "dst, a, b *float64, n int",
		doc:  "sets dst = a b, all n×n.",
		body: func(m machine) { forEachSize(m, squareProduct) }, fused: true,
	}, {
		name: "SumPowers", params: "x, f *float64, n, limit int, tolerance float64", returns: "int",
		doc: "sets x += fᵀx f and squares f, as Lyapunov.sum does, until the squared norm of f\n" +
			"is not above the tolerance. It returns the number of steps, which is at most limit.",
		body: func(m machine) { loopForEachSize(m, sumPowers) }, fused: true,
	}, {
		name: "Double", params: "a, aT, reach, h, identity, w, t *float64, n, limit int, tolerance float64", returns: "int",
		doc: "equals doubling.run, without pivoting; reach is G, aT starts as the transpose of a, and w and t are scratch space.\n" +
			"It returns the number of steps, which is at most limit.",
		body: func(m machine) { loopForEachSize(m, double) }, fused: true,
	}}})
}

const (
	steps gpr = iota
	limit
	firstPointer
)

// squares works on n×n matrices that are a pointer in memory, or n registers.
type squares struct {
	machine
	n int
}

// The three matrices that fit in registers, and the four registers left. Those are the low ones, which can be folded.
func (s squares) registers() (r0, r1, r2 vec) { return 4, vec(4 + s.n), vec(4 + 2*s.n) }

func forEachSize(m machine, kernel func(s squares)) {
	smallest := 1
	if m.vectorLen() == wideLanes {
		smallest = lanes + 1
	}
	m.arg(steps, "n")
	choose(m, steps, smallest, m.vectorLen(), func(n int) { kernel(squares{m, n}) })
}

// loopForEachSize is for kernels that end through finishStep.
func loopForEachSize(m machine, kernel func(s squares)) {
	m.arg(limit, "limit")
	forEachSize(m, func(s squares) {
		m.set(steps, imm(0))
		kernel(s)
	})
	m.label("done")
	m.result(steps)
	m.ret()
}

func (s squares) row(matrix gpr, i int) mem { return at(matrix, i*bytesOf(s)) }

func (s squares) loadAll(dst vec, src gpr) {
	for i := range s.n {
		s.load(dst+vec(i), s.row(src, i))
	}
}

func (s squares) storeAll(dst gpr, src vec) {
	for i := range s.n {
		s.store(s.row(dst, i), src+vec(i))
	}
}

func (s squares) zeroAll(dst vec) {
	for i := range vec(s.n) {
		s.zero(dst + i)
	}
}

// addProduct makes dst += a b, or aᵀb.
func (s squares) addProduct(dst vec, a gpr, transposed bool, b vec) {
	for p := range s.n {
		for i := range s.n {
			entry := s.row(a, i).plus(p * wordBytes)
			if transposed {
				entry = s.row(a, p).plus(i * wordBytes)
			}
			s.fmaSplat(dst+vec(i), b+vec(p), entry, 0)
		}
	}
}

func (s squares) product(dst vec, a gpr, transposed bool, b vec) {
	s.zeroAll(dst)
	s.addProduct(dst, a, transposed, b)
}

// finishStep counts a step, and leaves unless the squared norm of a is above the tolerance and steps remain.
func (s squares) finishStep(a vec) {
	s.do(fmul, 0, a, a)
	for i := vec(1); i < vec(s.n); i++ {
		s.do(fma, 0, a+i, a+i)
	}
	foldLanes(s, fadd, 0, 1)
	s.argSplat(1, "tolerance")
	s.add(steps, imm(1))
	s.jumpUnlessGreater(0, 1, "done")
	s.jumpIf(steps, atLeast, limit, "done")
}

// invert is Gauss-Jordan elimination in registers. A row of the identity picks each pivot's lane.
func (s squares) invert(w vec, identity gpr, spare vec) {
	const scale, others, pivotRow = vec(1), vec(2), vec(3)
	for k := range s.n {
		row := w + vec(k)
		s.splatLane(0, row, k)
		s.splatBits(scale, math.Float64bits(1))
		s.do(fdiv, scale, scale, 0)
		// others is 1 but in lane k, so that one product clears the lane.
		s.load(pivotRow, s.row(identity, k))
		s.splatBits(others, math.Float64bits(1))
		s.do(fsub, others, others, pivotRow)
		s.do(fma, pivotRow, row, others)
		s.do(fmul, row, pivotRow, scale)
		for i := 1; i < s.n; i++ {
			other := w + vec((k+i)%s.n)
			s.splatLane(spare, other, k)
			s.do(fmul, other, other, others)
			s.do(fnma, other, spare, row)
		}
	}
}

func squareProduct(s squares) {
	const dst, a, b = firstPointer, firstPointer + 1, firstPointer + 2
	result, rowsOfB, _ := s.registers()
	s.arg(dst, "dst")
	s.arg(a, "a")
	s.arg(b, "b")
	s.loadAll(rowsOfB, b)
	s.product(result, a, false, rowsOfB)
	s.storeAll(dst, result)
	s.ret()
}

func sumPowers(s squares) {
	const x, f = firstPointer, firstPointer + 1
	sum, power, t := s.registers()
	s.arg(x, "x")
	s.arg(f, "f")
	s.loadAll(sum, x)
	top := newLabel("double")
	s.label(top)
	s.loadAll(power, f)
	s.product(t, x, false, power)
	s.addProduct(sum, f, true, t)
	s.storeAll(x, sum)
	s.finishStep(power)
	s.product(t, f, false, power)
	s.storeAll(f, t)
	s.jump(top)
}

func double(s squares) {
	const (
		a = firstPointer + iota
		aT
		g
		h
		identity
		w
		t
	)
	for i, name := range []string{"a", "aT", "reach", "h", "identity", "w", "t"} {
		s.arg(a+gpr(i), name)
	}
	r0, r1, r2 := s.registers()
	top := newLabel("double")
	s.label(top)
	// W = (I + GH)⁻¹
	s.loadAll(r0, h)
	s.loadAll(r1, identity)
	s.addProduct(r1, g, false, r0)
	s.invert(r1, identity, r0)
	s.storeAll(w, r1)
	// T = HA, and r1 = G Aᵀ, which fill the time that the inverse takes.
	s.loadAll(r0, a)
	s.product(r2, h, false, r0)
	s.storeAll(t, r2)
	s.loadAll(r2, aT)
	s.product(r1, g, false, r2)
	// r2 = WA, and r0 = W G Aᵀ
	s.product(r2, w, false, r0)
	s.product(r0, w, false, r1)
	s.storeAll(w, r2)
	// H += Tᵀ WA and G += A W G Aᵀ
	s.loadAll(r1, h)
	s.addProduct(r1, t, true, r2)
	s.storeAll(h, r1)
	s.loadAll(r1, g)
	s.addProduct(r1, a, false, r0)
	s.storeAll(g, r1)
	// A = A WA. Its transpose is a product too, which costs less than shuffling.
	s.product(r1, a, false, r2)
	s.storeAll(a, r1)
	s.finishStep(r1)
	s.loadAll(r0, aT)
	s.product(r1, w, true, r0)
	s.storeAll(aT, r1)
	s.jump(top)
}
