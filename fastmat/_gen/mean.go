package main

func init() {
	register(family{owner: "internal/law", name: "mean", kernels: []function{{
		name: "AddDeviations", params: "sums, x, origin *float64, vectors, blocks int",
		doc:  "adds to sums each stretch of x, less origin. A stretch is so many vectors of four values, and a block is four stretches.",
		body: addDeviations, forms: narrowOnly,
	}, {
		name: "FinishMean", params: "mean, sums, x, origin *float64, width, rows int, count float64",
		doc:  "sets mean = origin + total/count. The total is of the four rows of sums, unless that is nil, and of so many rows of x, each less origin.",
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
		m.address(ahead, indexed(x, stretch, 4).plus(2*prefetchBytes))
		m.arg(sums, "sums")
		m.arg(origin, "origin")
		m.arg(count, "vectors")
		repeat(m, count, func() {
			m.prefetch(at(ahead, 0))
			m.prefetch(at(ahead, 2*vecBytes))
			m.add(ahead, imm(4*vecBytes))
			m.load(start, at(origin, 0))
			// Taken this way round, a subtraction reads its own operand.
			for i, place := range rowsOf(x, stretch, triple) {
				m.doLoad(fsub, vec(i), start, place, sum)
			}
			m.do(fadd, 0, 0, 1)
			m.do(fadd, 2, 2, 3)
			m.do(fadd, 0, 0, 2)
			m.load(sum, at(sums, 0))
			m.do(fsub, sum, sum, 0)
			m.store(at(sums, 0), sum)
			for _, p := range []gpr{sums, x, origin} {
				m.add(p, imm(bytesOf(m)))
			}
		})
		m.add(x, triple)
	})
	m.ret()
}

// finishMean takes a few vectors of columns at a time down the rows.
func finishMean(m machine) {
	const (
		mean gpr = iota
		sums
		x
		origin
		width // the columns that are left
		row   // bytes in one
		entry
		rows
		column // in bytes
	)
	const most = 3
	const totals, starts, next, count, spare = vec(0), vec(most), vec(2 * most), vec(2*most + 1), vec(2*most + 2)
	for p, name := range []string{mean: "mean", sums: "sums", x: "x", origin: "origin", width: "width"} {
		m.arg(gpr(p), name)
	}
	m.argSplat(count, "count")
	m.set(row, imm(wordBytes))
	m.mul(row, width)
	m.set(column, imm(0))
	take := func(columns int) {
		each := func(of gpr, visit func(v vec, place mem, length int)) {
			for first := 0; first < columns; first += lanes {
				visit(vec(first/lanes), indexed(of, column, 1).plus(first*wordBytes), min(lanes, columns-first))
			}
		}
		addRows := func(from gpr, lessOrigin bool) {
			m.set(entry, from)
			repeat(m, rows, func() {
				each(entry, func(v vec, place mem, length int) {
					m.loadFirst(next, place, length, spare)
					if lessOrigin {
						m.do(fsub, next, next, starts+v)
					}
					m.do(fadd, totals+v, totals+v, next)
				})
				m.add(entry, row)
			})
		}
		each(origin, func(v vec, place mem, length int) {
			m.loadFirst(starts+v, place, length, spare)
			m.zero(totals + v)
		})
		noSums, noRows := newLabel("noSums"), newLabel("noRows")
		m.jumpIf(sums, equal, imm(0), noSums)
		m.set(rows, imm(lanes))
		addRows(sums, false)
		m.label(noSums)
		m.arg(rows, "rows")
		m.jumpIf(rows, equal, imm(0), noRows)
		addRows(x, true)
		m.label(noRows)
		each(mean, func(v vec, place mem, length int) {
			m.do(fdiv, totals+v, totals+v, count)
			m.do(fadd, totals+v, totals+v, starts+v)
			m.storeFirst(place, totals+v, length)
		})
	}
	for _, columns := range []int{most * lanes, lanes} {
		while(m, width, atLeast, imm(columns), func() {
			take(columns)
			m.add(column, imm(columns*wordBytes))
			m.sub(width, imm(columns))
		})
	}
	choose(m, width, 0, lanes-1, func(columns int) {
		if columns > 0 {
			take(columns)
		}
		m.ret()
	})
}
