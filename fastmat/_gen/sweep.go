package main

import "math"

// widestInRegisters is the most vectors of a pivot row that stay in registers: 32 columns.
const widestInRegisters = 8

func init() {
	const params = "a *float64, masks *uint64, n, from, to, vectors, stride int, threshold, keep float64"
	families["sweep"] = []function{
		{
			name: "sweepAsm", params: params, returns: "int",
			doc:  "equals sweepGo. The stride is in bytes; keep holds the bits of a pivot that are compared.",
			body: func(m machine) { sweep(m, false) },
		},
		{
			name: "sweepLanesAsm", params: params, returns: "int",
			doc:  "is sweepAsm for matrices that hold one problem a lane. It takes every pivot as it comes.",
			body: func(m machine) { sweep(m, true) },
		},
	}
}

// sweep is Gauss-Jordan inversion in place, with one body for each width.
func sweep(m machine, byLane bool) {
	const (
		a gpr = iota
		end
		stride
		k
		to
		pivotRow
		column      // byte offset of column k
		columnStart // byte offset of the vector that holds it
		row
		offset
		rowBytes
	)
	const (
		x vec = widestInRegisters + iota
		factor
		held // the vector of a row that holds column k
		pivotHeld
		mask // all ones but in column k
		one
		abs
	)
	fetch, entryBytes := m.splat, wordBytes
	if byLane {
		fetch, entryBytes = m.load, vecBytes
	}
	m.arg(a, "a")
	m.arg(to, "to")
	m.arg(k, "from")
	m.arg(stride, "stride")
	m.arg(end, "n")
	m.mul(end, stride)
	m.add(end, a)
	m.set(pivotRow, k)
	m.mul(pivotRow, stride)
	m.add(pivotRow, a)
	m.set(column, imm(entryBytes))
	m.mul(column, k)
	m.splatBits(one, math.Float64bits(1))
	m.splatBits(abs, absBits)
	m.arg(rowBytes, "vectors")

	// The test is a branch, so the elimination need not wait for it.
	testPivot := func() {
		const largest = held
		m.zero(largest)
		m.address(row, indexed(pivotRow, stride, 1))
		while(m, row, less, end, func() {
			m.splat(x, indexed(row, column, 1))
			m.do(bitAnd, x, x, abs)
			m.do(fmax, largest, largest, x)
			m.add(row, stride)
		})
		m.argSplat(x, "threshold")
		m.do(fmul, largest, largest, x)
		m.argSplat(x, "keep")
		m.do(bitAnd, x, x, factor)
		m.jumpUnlessGreater(x, largest, "stop")
	}

	widest := widestInRegisters + 1
	if byLane {
		widest = widestInRegisters
	}
	choose(m, rowBytes, 1, widest, func(width int) {
		looped := width > widestInRegisters
		if looped {
			m.set(offset, imm(vecBytes))
			m.mul(rowBytes, offset)
		}
		// across visits each vector of the row at base, with the register for that part of the pivot row.
		across := func(base gpr, visit func(part vec, where mem)) {
			if !looped {
				for v := range width {
					visit(vec(v), at(base, v*vecBytes))
				}
				return
			}
			m.set(offset, imm(0))
			while(m, offset, less, rowBytes, func() {
				m.load(0, indexed(pivotRow, offset, 1))
				visit(0, indexed(base, offset, 1))
				m.add(offset, imm(vecBytes))
			})
		}
		eliminate := func() {
			fetch(factor, indexed(row, column, 1))
			if byLane {
				m.zero(held)
			} else {
				m.load(held, indexed(row, columnStart, 1))
				m.do(bitAnd, held, held, mask)
			}
			m.do(fnma, held, factor, pivotHeld)
			if width > 1 {
				across(row, func(part vec, where mem) {
					m.load(x, where)
					m.do(fnma, x, factor, part)
					m.store(where, x)
				})
			}
			m.store(indexed(row, columnStart, 1), held)
			m.add(row, stride)
		}

		while(m, k, less, to, func() {
			fetch(factor, indexed(pivotRow, column, 1))
			m.set(columnStart, column)
			if byLane {
				m.do(fdiv, factor, one, factor)
				m.move(pivotHeld, factor)
			} else {
				testPivot()
				m.do(fdiv, factor, one, factor)
				m.and(columnStart, -vecBytes)
				m.set(offset, column)
				m.sub(offset, columnStart)
				m.arg(row, "masks")
				m.load(mask, indexed(row, offset, lanes))
				m.load(pivotHeld, indexed(pivotRow, columnStart, 1))
				m.do(bitAnd, pivotHeld, pivotHeld, mask)
				m.do(bitAndNot, x, one, mask)
				m.do(bitOr, pivotHeld, pivotHeld, x)
				m.do(fmul, pivotHeld, pivotHeld, factor)
			}
			if width > 1 {
				across(pivotRow, func(part vec, where mem) {
					m.load(part, where)
					m.do(fmul, part, part, factor)
					m.store(where, part)
				})
			}
			m.store(indexed(pivotRow, columnStart, 1), pivotHeld)

			// Rows below come first, as the next pivot waits on them.
			m.address(row, indexed(pivotRow, stride, 1))
			top, next := newLabel("row"), newLabel("next")
			m.jumpIf(row, less, end, top)
			wrap := newLabel("wrap")
			m.label(wrap)
			m.set(row, a)
			m.jumpIf(row, equal, pivotRow, next)
			m.label(top)
			eliminate()
			m.jumpIf(row, equal, end, wrap)
			m.jumpIf(row, notEqual, pivotRow, top)
			m.label(next)

			m.add(pivotRow, stride)
			m.add(column, imm(entryBytes))
			m.add(k, imm(1))
		})
		m.jump("stop")
	})
	m.label("stop")
	m.result(k)
	m.ret()
}
