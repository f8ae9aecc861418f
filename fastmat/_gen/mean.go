package main

func init() {
	register(family{owner: "internal/law", name: "mean", kernels: []function{{
		name: "AddDeviations", params: "sums, x, origin *float64, vectors, blocks int",
		doc:  "adds to sums each stretch of x, less origin. A stretch is so many vectors of four values, and a block is four stretches.",
		body: addDeviations, forms: narrowOnly,
	}}})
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
		ahead
	)
	const sum, start = vec(4), vec(5)
	m.arg(x, "x")
	m.arg(blocks, "blocks")
	m.arg(count, "vectors")
	m.set(stretch, imm(bytesOf(m)))
	m.mul(stretch, count)
	m.address(triple, indexed(stretch, stretch, 2))
	repeat(m, blocks, func() {
		m.address(ahead, at(x, prefetchBytes))
		m.arg(sums, "sums")
		m.arg(origin, "origin")
		m.arg(count, "vectors")
		repeat(m, count, func() {
			m.prefetch(at(ahead, 0))
			m.prefetch(at(ahead, 2*vecBytes))
			m.add(ahead, imm(4*vecBytes))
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
