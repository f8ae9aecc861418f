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
	const (
		total vec = iota
		errors
		factor
		term
		product
		lost
		sum
		fromProduct
		sign
		one
	)
	// twoSum adds product to total, and leaves the rounding error in product. Some sums are products with 1, so that the multipliers share the adders' work.
	twoSum := func() {
		m.do(fadd, sum, total, product)
		m.do(fsub, fromProduct, sum, total)
		m.do(fnma, product, fromProduct, one)
		m.do(fsub, fromProduct, sum, fromProduct)
		m.do(fsub, total, total, fromProduct)
		m.do(fma, product, total, one)
		m.move(total, sum)
	}
	m.arg(high, "high")
	m.arg(low, "low")
	m.arg(column, "b")
	m.arg(vectors, "vectors")
	m.arg(aStep, "aStep")
	m.arg(stride, "stride")
	m.argSplat(sign, "sign")
	m.do(fmul, one, sign, sign)
	repeat(m, vectors, func() {
		m.arg(a, "a")
		m.arg(depth, "depth")
		m.set(b, column)
		m.load(total, at(high, 0))
		m.load(errors, at(low, 0))
		repeat(m, depth, func() {
			m.splat(factor, at(a, 0))
			m.do(fmul, factor, factor, sign)
			m.load(term, at(b, 0))
			m.do(fmul, product, factor, term)
			m.move(lost, product)
			m.do(fnma, lost, factor, term)
			twoSum()
			m.do(fnma, product, lost, one)
			m.do(fadd, errors, errors, product)
			m.add(a, aStep)
			m.add(b, stride)
		})
		m.move(product, errors)
		twoSum()
		m.store(at(high, 0), total)
		m.store(at(low, 0), product)
		for _, pointer := range []gpr{high, low, column} {
			m.add(pointer, imm(bytesOf(m)))
		}
	})
	m.ret()
}
