package main

func init() {
	families["entrywise"] = []function{
		{
			name: "combineAsm", params: "dst, a, b *float64, vectors int, alpha, beta float64",
			doc: "equals combineGo.", body: combine,
		},
		{
			name: "dotAsm", params: "a, b *float64, vectors int", returns: "float64",
			doc: "equals dotGo, unless the padding holds a NaN.", body: dot,
		},
		{
			name: "maxAbsAsm", params: "a *float64, vectors int", returns: "float64",
			doc: "equals maxAbsGo, or is NaN if anything that it reads is not finite.", body: maxAbs,
		},
		{
			name: "transposeAsm", params: "dst, a *float64, down, across, dstStride, aStride int",
			doc:  "equals transposeGo on down by across blocks of 4×4. Strides are in bytes.",
			body: func(m machine) { transpose(m, lanes) },
		},
		{
			name: "transposeLanesAsm", params: "dst, a *float64, down, across, dstStride, aStride int",
			doc:  "is transposeAsm for matrices that hold one problem a lane; a block is one entry.",
			body: func(m machine) { transpose(m, 1) },
		},
		{
			name: "mirrorAsm", params: "a *float64, blocks, stride int",
			doc:  "equals symmetrizeGo with blocks of 4, on a square of blocks by blocks. The stride is in bytes.",
			body: func(m machine) { symmetrise(m, false) },
		},
		{
			name: "symmetrizeAsm", params: "a *float64, blocks, stride int",
			doc:  "equals symmetrizeGo with one block, on a square of blocks by blocks of 4×4. The stride is in bytes.",
			body: func(m machine) { symmetrise(m, true) },
		},
	}
}

// stream visits count vectors, four at a time while it can, and moves the pointers past them.
func stream(m machine, count gpr, pointers []gpr, visit func(i int)) {
	for _, group := range []int{4, 1} {
		while(m, count, atLeast, imm(group), func() {
			for i := range group {
				visit(i)
			}
			for _, p := range pointers {
				m.add(p, imm(group*vecBytes))
			}
			m.sub(count, imm(group))
		})
	}
}

func combine(m machine) {
	const dst, a, b, count = gpr(0), gpr(1), gpr(2), gpr(3)
	const x, y, alpha, beta = vec(0), vec(1), vec(2), vec(3)
	m.arg(dst, "dst")
	m.arg(a, "a")
	m.arg(b, "b")
	m.arg(count, "vectors")
	m.argSplat(alpha, "alpha")
	m.argSplat(beta, "beta")
	stream(m, count, []gpr{dst, a, b}, func(i int) {
		m.load(x, at(a, i*vecBytes))
		m.load(y, at(b, i*vecBytes))
		m.do(fmul, x, x, alpha)
		m.do(fma, x, y, beta)
		m.store(at(dst, i*vecBytes), x)
	})
	m.ret()
}

// reduce streams into four partial results, registers 0 to 3, and folds them into lane 0 of register 0.
func reduce(m machine, op binary, pointers []gpr, visit func(partial vec, offset int)) {
	const count = gpr(2)
	m.arg(count, "vectors")
	for partial := range vec(4) {
		m.zero(partial)
	}
	stream(m, count, pointers, func(i int) { visit(vec(i), i*vecBytes) })
	m.do(op, 0, 0, 1)
	m.do(op, 2, 2, 3)
	m.do(op, 0, 0, 2)
	foldLanes(m, op, 0, 1)
}

func dot(m machine) {
	const a, b, x, y = gpr(0), gpr(1), vec(4), vec(5)
	m.arg(a, "a")
	m.arg(b, "b")
	reduce(m, fadd, []gpr{a, b}, func(partial vec, offset int) {
		m.load(x, at(a, offset))
		m.load(y, at(b, offset))
		m.do(fma, partial, x, y)
	})
	m.resultFloat(0)
	m.ret()
}

func maxAbs(m machine) {
	const a, x, abs, poison = gpr(0), vec(4), vec(5), vec(6)
	m.arg(a, "a")
	m.splatBits(abs, absBits)
	m.zero(poison)
	reduce(m, fmax, []gpr{a}, func(partial vec, offset int) {
		m.load(x, at(a, offset))
		m.do(bitAnd, x, x, abs)
		m.do(fmax, partial, partial, x)
		m.do(fsub, x, x, x)
		m.do(bitOr, poison, poison, x)
	})
	foldLanes(m, bitOr, poison, x)
	m.do(fadd, 0, 0, poison)
	m.resultFloat(0)
	m.ret()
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

// transpose moves blocks of one vector by side rows.
func transpose(m machine, side int) {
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
			loadRows(m, 0, rowsOf(from, aStride, aTriple)[:side])
			if side == lanes {
				transpose4(m, 0, 4)
			}
			storeRows(m, rowsOf(to, dstStride, dstTriple)[:side], 0)
			m.add(from, imm(vecBytes))
			m.address(to, indexed(to, dstStride, side))
		})
		m.add(dst, imm(vecBytes))
		m.address(a, indexed(a, aStride, side))
	})
	m.ret()
}

// symmetrise averages each diagonal block with its transpose. The other blocks
// are averaged too, or else copied from above the diagonal to below it.
func symmetrise(m machine, averageAll bool) {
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
	// reflect writes the transpose of the block at from to the block at to.
	reflect := func(to, from gpr, average bool) {
		loadRows(m, 0, rows(from))
		transpose4(m, 0, 4)
		if average {
			loadRows(m, 4, rows(to))
			for i := range vec(4) {
				m.do(fadd, i, i, 4+i)
				m.do(fmul, i, i, half)
			}
		}
		storeRows(m, rows(to), 0)
	}
	repeat(m, blocks, func() {
		reflect(diagonal, diagonal, true)
		m.set(upper, diagonal)
		m.set(lower, diagonal)
		m.set(left, blocks)
		while(m, left, atLeast, imm(2), func() {
			m.add(upper, imm(vecBytes))
			m.address(lower, indexed(lower, stride, 4))
			reflect(lower, upper, averageAll)
			if averageAll {
				transpose4(m, 0, 4)
				storeRows(m, rows(upper), 0)
			}
			m.sub(left, imm(1))
		})
		m.address(diagonal, indexed(diagonal, stride, 4).plus(vecBytes))
	})
	m.ret()
}
