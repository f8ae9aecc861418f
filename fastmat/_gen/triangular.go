package main

func init() {
	register(family{owner: "fastmat", name: "triangular", kernels: []function{{
		name: "InverseRoot", params: "root, block, identity *float64, below, stride int", forms: narrowOnly,
		doc: "takes TᵀT from a symmetric 4×4 block, where T is so many rows below it, and sets the upper triangular root to\n" +
			"the W for which W·block·Wᵀ = I. The rows of root and identity lie end to end, and the others stride bytes apart.",
		body: inverseRoot,
	}, {
		name: "Substitute", params: "b, block, root *float64, below, cols, stride int",
		doc:  "sets four rows of b to root·(b − TᵀU), in the vectors that hold its first columns. T and U are so many rows below block and b.",
		body: substitute,
	}}})
}

// upwards runs body for each of so many rows below a panel, from the last, which has been ready longest.
// It moves the pointers from the panel's first row to each of those.
func upwards(m machine, below, stride, count gpr, pointers []gpr, body func()) {
	done := newLabel("done")
	m.jumpIf(below, equal, imm(0), done)
	m.set(count, below)
	m.add(count, imm(lanes-1))
	m.mul(count, stride)
	for _, p := range pointers {
		m.add(p, count)
	}
	m.set(count, below)
	repeat(m, count, func() {
		body()
		for _, p := range pointers {
			m.sub(p, stride)
		}
	})
	m.label(done)
}

func inverseRoot(m machine) {
	const block, below, stride, count, row, root = gpr(0), gpr(1), gpr(2), gpr(3), gpr(4), gpr(5)
	// Each operation on the block's rows is repeated on those of the identity.
	const rows, units, one, reciprocal, entry, term, pivots = vec(0), vec(4), vec(8), vec(9), vec(10), vec(11), vec(12)
	m.arg(block, "block")
	m.arg(below, "below")
	m.arg(stride, "stride")
	m.arg(root, "identity")
	m.set(row, block)
	m.splat(one, at(root, 0))
	for i := range vec(lanes) {
		m.load(rows+i, at(row, 0))
		m.add(row, stride)
		m.load(units+i, at(root, int(i)*vecBytes))
	}
	upwards(m, below, stride, count, []gpr{block}, func() {
		m.load(term, at(block, 0))
		for i := range vec(lanes) {
			m.splat(entry, at(block, int(i)*wordBytes))
			m.do(fnma, rows+i, entry, term)
		}
	})
	m.arg(root, "root")
	// Two rows go at a time, so that their divisions do not wait on each other. That leaves the upper one times the lower's pivot.
	for k := vec(lanes - 1); k > 0; k -= 2 {
		m.splatLane(pivots+1, rows+k, int(k))
		m.splatLane(entry, rows+k, int(k-1))
		m.splatLane(pivots, rows+k-1, int(k-1))
		m.do(fmul, pivots, pivots, pivots+1)
		m.do(fnma, pivots, entry, entry)
		m.do(fmul, pivots, pivots, pivots+1)
		for _, row := range []vec{rows + k, units + k} {
			m.do(fmul, row-1, row-1, pivots+1)
			m.do(fnma, row-1, entry, row)
		}
		for j := k; j >= k-1; j-- {
			pivot := pivots + j - (k - 1)
			if k > 1 {
				m.do(fdiv, reciprocal, one, pivot)
			}
			for i := k - 2; i >= 0; i-- {
				m.splatLane(entry, rows+j, int(i))
				for _, all := range []vec{rows, units} {
					m.do(fmul, term, entry, all+j)
					m.do(fnma, all+i, term, reciprocal)
				}
			}
		}
		for j := k; j >= k-1; j-- {
			m.sqrt(term, pivots+j-(k-1))
			m.do(fdiv, units+j, units+j, term)
			m.store(at(root, int(j)*vecBytes), units+j)
		}
	}
	m.ret()
}

func substitute(m machine) {
	const (
		b gpr = iota
		root
		below
		cols
		stride
		stride3
		count
		factors
		solved
	)
	m.arg(b, "b")
	m.arg(root, "root")
	m.arg(below, "below")
	m.arg(cols, "cols")
	m.add(cols, imm(m.vectorLen()-1))
	m.and(cols, imm(-m.vectorLen()))
	m.arg(stride, "stride")
	m.address(stride3, indexed(stride, stride, 2))
	place := func(base gpr, row, vector int) mem {
		return [lanes]mem{at(base, 0), indexed(base, stride, 1), indexed(base, stride, 2), indexed(base, stride3, 1)}[row].plus(vector * bytesOf(m))
	}
	solve := func(width int) {
		t := tile{lanes, width}
		entry, rowOfU := t.spare(), t.spare()+1
		t.each(func(sum vec, row, vector int) { m.load(sum, place(b, row, vector)) })
		m.arg(factors, "block")
		m.set(solved, b)
		upwards(m, below, stride, count, []gpr{factors, solved}, func() {
			for vector := range width {
				m.load(rowOfU+vec(vector), at(solved, vector*bytesOf(m)))
			}
			t.each(func(sum vec, row, vector int) {
				if vector == 0 {
					m.splat(entry, at(factors, row*wordBytes))
				}
				m.do(fnma, sum, entry, rowOfU+vec(vector))
			})
		})
		for i := range lanes {
			for j := i; j < lanes; j++ {
				m.splat(entry, at(root, i*vecBytes+j*wordBytes))
				for vector := range width {
					m.do([]binary{fmul, fma}[min(j-i, 1)], vec(i*width+vector), entry, vec(j*width+vector))
				}
			}
		}
		t.each(func(sum vec, row, vector int) { m.store(place(b, row, vector), sum) })
		m.add(b, imm(width*bytesOf(m)))
		m.sub(cols, imm(width*m.vectorLen()))
	}
	// Four vectors go as two and two, since a tile of one waits on the latency of its sums.
	while(m, cols, atLeast, imm(3*m.vectorLen()), func() {
		m.jumpIf(cols, equal, imm(4*m.vectorLen()), "pairs")
		solve(3)
	})
	m.label("pairs")
	while(m, cols, atLeast, imm(2*m.vectorLen()), func() { solve(2) })
	while(m, cols, atLeast, imm(m.vectorLen()), func() { solve(1) })
	m.ret()
}
