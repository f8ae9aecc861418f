package main

func init() {
	register(family{owner: "fastmat", name: "compensated", kernels: []function{{
		name: "AddPreciseRow", params: "high, low, a, b *float64, vectors, depth, aStep, stride int, sign float64",
		doc: "adds sign·a b to high + low, for one row a, and leaves low at round-off beside high.\n" +
			"The entries of a lie aStep bytes apart, and the rows of b stride bytes. Both counts are at least 1, and the sign is 1 or −1.",
		body: addPreciseRow,
	}}})
}

// addPreciseRow is the compensated dot product of Ogita, Rump and Oishi (2005).
func addPreciseRow(m machine) {
	const (
		high gpr = iota
		low
		a
		b
		column
		vectors
		depth
		aStep
		stride
	)
	const factor, sign, one = vec(13), vec(14), vec(15)
	m.arg(high, "high")
	m.arg(low, "low")
	m.arg(column, "b")
	m.arg(vectors, "vectors")
	m.arg(aStep, "aStep")
	m.arg(stride, "stride")
	m.argSplat(sign, "sign")
	m.do(fmul, one, sign, sign)
	// A term is a long chain of operations, so two vectors take turns while there are two.
	for _, group := range []int{2, 1} {
		each := func(steps ...func(p preciseSum)) {
			for _, step := range steps {
				for i := range group {
					v := vec(6 * i)
					step(preciseSum{v, v + 1, v + 2, v + 3, v + 4, v + 5, i * bytesOf(m)})
				}
			}
		}
		// twoSum adds term to total, and leaves the rounding error in term. Some sums are products with 1, so that the multipliers share the adders' work.
		twoSum := func() {
			each(
				func(p preciseSum) { m.do(fadd, p.sum, p.total, p.term) },
				func(p preciseSum) { m.do(fsub, p.fromTerm, p.sum, p.total) },
				func(p preciseSum) { m.do(fnma, p.term, p.fromTerm, one) },
				func(p preciseSum) { m.do(fsub, p.fromTerm, p.sum, p.fromTerm) },
				func(p preciseSum) { m.do(fsub, p.total, p.total, p.fromTerm) },
				func(p preciseSum) { m.do(fma, p.term, p.total, one) },
				func(p preciseSum) { m.move(p.total, p.sum) })
		}
		while(m, vectors, atLeast, imm(group), func() {
			m.arg(a, "a")
			m.arg(depth, "depth")
			m.set(b, column)
			// The sums carry the sign, so that the terms need not.
			each(func(p preciseSum) {
				m.doLoad(fmul, p.total, sign, at(high, p.offset), p.sum)
				m.doLoad(fmul, p.errors, sign, at(low, p.offset), p.sum)
			})
			repeat(m, depth, func() {
				m.splat(factor, at(a, 0))
				each(func(p preciseSum) {
					m.load(p.sum, at(b, p.offset))
					m.do(fmul, p.term, factor, p.sum)
					m.move(p.lost, p.term)
					m.do(fnma, p.lost, factor, p.sum)
				})
				twoSum()
				each(
					func(p preciseSum) { m.do(fnma, p.term, p.lost, one) },
					func(p preciseSum) { m.do(fadd, p.errors, p.errors, p.term) })
				m.add(a, aStep)
				m.add(b, stride)
			})
			each(func(p preciseSum) {
				m.do(fmul, p.total, p.total, sign)
				m.do(fmul, p.term, p.errors, sign)
			})
			twoSum()
			each(func(p preciseSum) {
				m.store(at(high, p.offset), p.total)
				m.store(at(low, p.offset), p.term)
			})
			for _, pointer := range []gpr{high, low, column} {
				m.add(pointer, imm(group*bytesOf(m)))
			}
			m.sub(vectors, imm(group))
		})
	}
	m.ret()
}

// A preciseSum is the registers that work on one vector of a row, which lies offset bytes past the first of its group.
type preciseSum struct {
	total, errors, term, lost, sum, fromTerm vec
	offset                                   int
}
