package main

func init() {
	register(family{owner: "internal/law", name: "mean", kernels: []function{{
		name: "AddDeviations", params: "sums, x, origin *float64, vectors, blocks int",
		doc:  "adds to sums each stretch of x, less origin. A stretch is so many vectors of four values, and a block is four stretches.",
		body: addDeviations, forms: narrowOnly,
	}, {
		name: "FinishMean", params: "mean, sums, x, origin *float64, width, rows int, count float64",
		doc:  "sets mean = origin + total/count. The total is of the four rows of sums, and of so many rows of x, each less origin.",
		body: finishMean, forms: narrowOnly,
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

// finishMean takes four columns at a time down the rows.
func finishMean(m machine) {
	const (
		mean gpr = iota
		sums
		x
		origin
		width // the columns that are left
		row   // bytes in one
		triple
		entry
		rows
	)
	const total, start, next, count, spare = vec(0), vec(1), vec(2), vec(3), vec(4)
	for p, name := range []string{mean: "mean", sums: "sums", x: "x", origin: "origin", width: "width"} {
		m.arg(gpr(p), name)
	}
	m.argSplat(count, "count")
	m.set(row, imm(wordBytes))
	m.mul(row, width)
	m.address(triple, indexed(row, row, 2))
	take := func(columns int) {
		m.loadFirst(start, at(origin, 0), columns, spare)
		m.loadFirst(total, at(sums, 0), columns, spare)
		for _, sum := range rowsOf(sums, row, triple)[1:] {
			m.loadFirst(next, sum, columns, spare)
			m.do(fadd, total, total, next)
		}
		m.set(entry, x)
		m.arg(rows, "rows")
		while(m, rows, atLeast, imm(1), func() {
			m.loadFirst(next, at(entry, 0), columns, spare)
			m.do(fsub, next, next, start)
			m.do(fadd, total, total, next)
			m.add(entry, row)
			m.sub(rows, imm(1))
		})
		m.do(fdiv, total, total, count)
		m.do(fadd, total, total, start)
		m.storeFirst(at(mean, 0), total, columns)
	}
	while(m, width, atLeast, imm(lanes), func() {
		take(lanes)
		for _, p := range []gpr{mean, sums, x, origin} {
			m.add(p, imm(vecBytes))
		}
		m.sub(width, imm(lanes))
	})
	choose(m, width, 0, lanes-1, func(columns int) {
		if columns > 0 {
			take(columns)
		}
		m.ret()
	})
}
