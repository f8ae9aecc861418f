package main

func init() {
	register(family{owner: "fastmat", name: "transpose", kernels: []function{{
		name: "Transpose", params: "dst, a *float64, down, across, dstStride, aStride int",
		doc:  "transposes down by across blocks of 4×4. Strides are in bytes.",
		body: transpose, forms: narrowOnly,
	}, {
		name: "Symmetrize", params: "a *float64, blocks, stride int",
		doc:  "sets a = (a + aᵀ)/2 on a square of blocks by blocks of 4×4. The stride is in bytes.",
		body: symmetrise, forms: narrowOnly,
	}}})
}

// rowsOf addresses up to four rows; triple holds three strides.
func rowsOf(base, stride, triple gpr) []mem {
	return []mem{at(base, 0), indexed(base, stride, 1), indexed(base, stride, 2), indexed(base, triple, 1)}
}

func loadRows(m machine, first vec, rows []mem) {
	for i, row := range rows {
		m.load(first+vec(i), row)
	}
}

func storeRows(m machine, rows []mem, first vec) {
	for i, row := range rows {
		m.store(row, first+vec(i))
	}
}

func transpose(m machine) {
	const (
		dst gpr = iota
		a
		down
		across
		dstStride
		dstTriple
		aStride
		aTriple
		to
		from
	)
	m.arg(dst, "dst")
	m.arg(a, "a")
	m.arg(down, "down")
	m.arg(dstStride, "dstStride")
	m.arg(aStride, "aStride")
	m.address(dstTriple, indexed(dstStride, dstStride, 2))
	m.address(aTriple, indexed(aStride, aStride, 2))
	repeat(m, down, func() {
		m.set(to, dst)
		m.set(from, a)
		m.arg(across, "across")
		repeat(m, across, func() {
			loadRows(m, 0, rowsOf(from, aStride, aTriple))
			transpose4(m, 0, 4)
			storeRows(m, rowsOf(to, dstStride, dstTriple), 0)
			m.add(from, imm(vecBytes))
			m.address(to, indexed(to, dstStride, lanes))
		})
		m.add(dst, imm(vecBytes))
		m.address(a, indexed(a, aStride, lanes))
	})
	m.ret()
}

// symmetrise averages each block with the transpose of its mirror image.
func symmetrise(m machine) {
	const (
		diagonal gpr = iota
		blocks
		stride
		triple
		upper
		lower
		left
	)
	const half, halfBits = vec(12), 0x3fe0000000000000
	m.arg(diagonal, "a")
	m.arg(blocks, "blocks")
	m.arg(stride, "stride")
	m.address(triple, indexed(stride, stride, 2))
	m.splatBits(half, halfBits)
	rows := func(base gpr) []mem { return rowsOf(base, stride, triple) }
	// average replaces the block at to, and leaves it in registers.
	average := func(to, from gpr) {
		loadRows(m, 0, rows(from))
		transpose4(m, 0, 4)
		loadRows(m, 4, rows(to))
		for i := range vec(4) {
			m.do(fadd, i, i, 4+i)
			m.do(fmul, i, i, half)
		}
		storeRows(m, rows(to), 0)
	}
	repeat(m, blocks, func() {
		average(diagonal, diagonal)
		m.set(upper, diagonal)
		m.set(lower, diagonal)
		m.set(left, blocks)
		while(m, left, atLeast, imm(2), func() {
			m.add(upper, imm(vecBytes))
			m.address(lower, indexed(lower, stride, 4))
			average(lower, upper)
			transpose4(m, 0, 4)
			storeRows(m, rows(upper), 0)
			m.sub(left, imm(1))
		})
		m.address(diagonal, indexed(diagonal, stride, 4).plus(vecBytes))
	})
	m.ret()
}
