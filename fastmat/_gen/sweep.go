package main

import "math"

// widestInRegisters is the most vectors of a pivot row that stay in registers.
const widestInRegisters = 8

func init() {
	const params = "a, scales *float64, step *uint64, n, top, bottom, from, to, vectors, stride int, threshold, keep float64"
	register(family{owner: "fastmat", name: "sweep", kernels: []function{{
		name: "Sweep", params: params, returns: "int",
		doc: "runs Gauss-Jordan elimination on the rows in [top, bottom) of an n×n matrix.\n" +
			"It takes the pivots in [from, to), and returns the first that it refuses, or to.\n" +
			"It refuses a pivot whose bits in keep are not above threshold times the largest entry on its right.\n" +
			"step points at the first of a row's worth of all-ones words, which as many zeros precede. The stride is in bytes.",
		body: sweep,
	}}})
}

// sweep is Gauss-Jordan inversion in place, with one body for each width.
func sweep(m machine) {
	const (
		a gpr = iota
		end
		stride
		k
		to
		pivotRow
		column // byte offset of column k
		fromK  // mask of the columns from k on
		scales
		row
		offset
		rowBytes
	)
	const (
		x vec = widestInRegisters + iota
		y
		pivot
		factor
		largest
		minusOne
		abs
	)
	m.arg(a, "a")
	m.arg(scales, "scales")
	m.arg(k, "from")
	m.arg(to, "to")
	m.arg(stride, "stride")
	m.arg(end, "bottom")
	m.mul(end, stride)
	m.add(end, a)
	m.set(pivotRow, k)
	m.mul(pivotRow, stride)
	m.add(pivotRow, a)
	m.arg(row, "top")
	m.mul(row, stride)
	m.add(a, row)
	m.set(column, imm(wordBytes))
	m.mul(column, k)
	m.arg(fromK, "step")
	m.sub(fromK, column)
	m.splatBits(minusOne, math.Float64bits(-1))
	m.splatBits(abs, absBits)
	m.arg(rowBytes, "vectors")

	choose(m, rowBytes, 1, widestInRegisters+1, func(width int) {
		looped := width > widestInRegisters
		if looped {
			m.set(offset, imm(bytesOf(m)))
			m.mul(rowBytes, offset)
		}
		// across visits each vector of a row, with its register for the row at held.
		// Unless looped, that register keeps its value from the last visit.
		across := func(held gpr, visit func(part vec, in func(base gpr) mem)) {
			if !looped {
				for v := range width {
					visit(vec(v), func(base gpr) mem { return at(base, v*bytesOf(m)) })
				}
				return
			}
			m.set(offset, imm(0))
			while(m, offset, less, rowBytes, func() {
				m.load(0, indexed(held, offset, 1))
				visit(0, func(base gpr) mem { return indexed(base, offset, 1) })
				m.add(offset, imm(bytesOf(m)))
			})
		}
		hold := func(base gpr) {
			if !looped {
				across(base, func(part vec, in func(gpr) mem) { m.load(part, in(base)) })
			}
		}

		while(m, k, less, to, func() {
			m.splat(pivot, indexed(pivotRow, column, 1))
			hold(pivotRow)
			// The test is a branch, so the elimination need not wait for it.
			m.zero(largest)
			across(pivotRow, func(part vec, in func(gpr) mem) {
				m.load(x, in(fromK).plus(-wordBytes))
				m.do(bitAnd, x, x, abs)
				m.do(bitAnd, x, x, part)
				m.do(fmax, largest, largest, x)
			})
			foldLanes(m, fmax, largest, x)
			m.argSplat(x, "threshold")
			m.do(fmul, largest, largest, x)
			m.argSplat(x, "keep")
			m.do(bitAnd, x, x, pivot)
			m.jumpUnlessGreater(x, largest, "stop")
			// The pivot row is scaled by −1/pivot, with a zero in column k while it serves.
			m.do(fdiv, pivot, minusOne, pivot)
			m.storeFirst(indexed(scales, column, 1), pivot, 1)
			across(pivotRow, func(part vec, in func(gpr) mem) {
				m.load(x, in(fromK))
				m.load(y, in(fromK).plus(-wordBytes))
				m.do(bitXor, x, x, y)
				m.do(bitAndNot, part, part, x)
				m.do(fmul, part, part, pivot)
				if looped {
					m.store(in(pivotRow), part)
					return
				}
				m.do(bitAnd, x, x, minusOne)
				m.do(fsub, x, x, part)
				m.store(in(pivotRow), x)
			})

			// Rows below come first, as the next pivot waits on them.
			top, wrap, next := newLabel("row"), newLabel("wrap"), newLabel("next")
			m.address(row, indexed(pivotRow, stride, 1))
			m.jumpIf(row, less, end, top)
			m.label(wrap)
			m.set(row, a)
			m.jumpIf(row, equal, pivotRow, next)
			m.label(top)
			m.splat(factor, indexed(row, column, 1))
			across(pivotRow, func(part vec, in func(gpr) mem) {
				m.load(x, in(row))
				m.do(fma, x, factor, part)
				m.store(in(row), x)
			})
			m.add(row, stride)
			m.jumpIf(row, equal, end, wrap)
			m.jumpIf(row, notEqual, pivotRow, top)
			m.label(next)

			if looped {
				across(pivotRow, func(part vec, in func(gpr) mem) {
					m.do(fmul, part, part, minusOne)
					m.store(in(pivotRow), part)
				})
				m.storeFirst(indexed(pivotRow, column, 1), minusOne, 1)
			}
			m.add(pivotRow, stride)
			m.add(column, imm(wordBytes))
			m.sub(fromK, imm(wordBytes))
			m.add(k, imm(1))
		})

		m.jumpIf(pivotRow, notEqual, end, "stop")
		hold(scales)
		while(m, a, less, end, func() {
			across(scales, func(part vec, in func(gpr) mem) {
				m.load(x, in(a))
				m.do(fmul, x, x, part)
				m.store(in(a), x)
			})
			m.add(a, stride)
		})
		m.jump("stop")
	})
	m.label("stop")
	m.result(k)
	m.ret()
}
