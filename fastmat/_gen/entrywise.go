package main

func init() {
	register(family{owner: "fastmat", name: "entrywise", kernels: []function{{
		name: "Combine", params: "dst, a, b *float64, length int, alpha, beta float64",
		doc: "sets dst = α a + β b. The length is a number of values, in whole vectors.", body: combine,
	}, {
		name: "Times", params: "dst, a, b *float64, length int",
		doc: "sets dst to the products of like values.", body: times,
	}, {
		name: "Dot", params: "a, b *float64, length int", returns: "float64",
		doc: "returns the sum of the products of like values.", body: dot,
	}, {
		name: "ColumnDots", params: "dst, a, b *float64, rows, vectors, stride int",
		doc: "sets the row dst to the sums, down each column, of the products of like values. It needs a row and a vector. The stride is in bytes.", body: columnDots,
	}, {
		name: "MaxAbs", params: "a *float64, length int", returns: "float64",
		doc: "returns the largest magnitude. It may be NaN if a value is infinite, and is if one is NaN.", body: maxAbs,
	}}})
}

// stream visits count values, four vectors at a time while it can, and moves the pointers past them.
func stream(m machine, count gpr, pointers []gpr, visit func(i int)) {
	for _, group := range []int{4, 1} {
		while(m, count, atLeast, imm(group*m.vectorLen()), func() {
			for i := range group {
				visit(i)
			}
			for _, p := range pointers {
				m.add(p, imm(group*bytesOf(m)))
			}
			m.sub(count, imm(group*m.vectorLen()))
		})
	}
}

func combine(m machine) {
	const dst, a, b, count = gpr(0), gpr(1), gpr(2), gpr(3)
	const x, y, alpha, beta = vec(0), vec(1), vec(2), vec(3)
	m.arg(dst, "dst")
	m.arg(a, "a")
	m.arg(b, "b")
	m.arg(count, "length")
	m.argSplat(alpha, "alpha")
	m.argSplat(beta, "beta")
	stream(m, count, []gpr{dst, a, b}, func(i int) {
		m.load(x, at(a, i*bytesOf(m)))
		m.load(y, at(b, i*bytesOf(m)))
		m.do(fmul, x, x, alpha)
		m.do(fma, x, y, beta)
		m.store(at(dst, i*bytesOf(m)), x)
	})
	m.ret()
}

func times(m machine) {
	const dst, a, b, count, x, y = gpr(0), gpr(1), gpr(2), gpr(3), vec(0), vec(1)
	m.arg(dst, "dst")
	m.arg(a, "a")
	m.arg(b, "b")
	m.arg(count, "length")
	stream(m, count, []gpr{dst, a, b}, func(i int) {
		m.load(x, at(a, i*bytesOf(m)))
		m.load(y, at(b, i*bytesOf(m)))
		m.do(fmul, x, x, y)
		m.store(at(dst, i*bytesOf(m)), x)
	})
	m.ret()
}

// reduce streams into four partial results, registers 0 to 3, and folds them into lane 0 of register 0.
func reduce(m machine, op binary, pointers []gpr, visit func(partial vec, offset int)) {
	const count = gpr(2)
	m.arg(count, "length")
	for partial := range vec(4) {
		m.zero(partial)
	}
	stream(m, count, pointers, func(i int) { visit(vec(i), i*bytesOf(m)) })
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

func columnDots(m machine) {
	const dst, a, b, vectors, stride, rows, offset = gpr(0), gpr(1), gpr(2), gpr(3), gpr(4), gpr(5), gpr(6)
	const sum, x, spare = vec(0), vec(1), vec(2)
	m.arg(dst, "dst")
	m.arg(a, "a")
	m.arg(b, "b")
	m.arg(vectors, "vectors")
	m.arg(stride, "stride")
	repeat(m, vectors, func() {
		m.zero(sum)
		m.set(offset, imm(0))
		m.arg(rows, "rows")
		repeat(m, rows, func() {
			m.load(x, indexed(a, offset, 1))
			m.fmaLoad(sum, x, indexed(b, offset, 1), spare)
			m.add(offset, stride)
		})
		m.store(at(dst, 0), sum)
		for _, p := range []gpr{dst, a, b} {
			m.add(p, imm(bytesOf(m)))
		}
	})
	m.ret()
}

func maxAbs(m machine) {
	const a, x, abs, notFinite = gpr(0), vec(4), vec(5), vec(6)
	m.arg(a, "a")
	m.splatBits(abs, absBits)
	m.zero(notFinite)
	reduce(m, fmax, []gpr{a}, func(partial vec, offset int) {
		m.load(x, at(a, offset))
		m.do(bitAnd, x, x, abs)
		m.do(fmax, partial, partial, x)
		m.do(fsub, x, x, x)
		m.do(bitOr, notFinite, notFinite, x)
	})
	foldLanes(m, bitOr, notFinite, x)
	m.do(fadd, 0, 0, notFinite)
	m.resultFloat(0)
	m.ret()
}
