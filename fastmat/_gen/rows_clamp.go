package main

// The kernels here take four columns at a time down all the rows, so that what belongs to a column stays in registers.
const (
	sweepFree vec = iota
	sweepClamped
	sweepLow
	sweepHigh
	sweepSpare
	sweepShift // and the next three
)

const (
	sweepLimits gpr = iota + 6
	sweepColumn     // in bytes
	sweepLeft
	sweepCount
)

// eachSweep runs prepare and then sweep for each group of a term's inputs, and returns the outcome.
func eachSweep(m machine, prepare func(), sweep func(width int)) {
	m.arg(sweepCount, "terms")
	m.loadInt(sweepLimits, at(sweepCount, lawLimits))
	m.loadInt(sweepLeft, at(sweepCount, lawInputs))
	m.set(sweepColumn, imm(0))
	m.zero(notFinite)
	m.zero(changed)
	m.label("group")
	prepare()
	m.load(sweepLow, indexed(sweepLimits, sweepColumn, 2))
	m.load(sweepHigh, indexed(sweepLimits, sweepColumn, 2).plus(vecBytes))
	m.arg(sweepCount, "count")
	m.jumpIf(sweepLeft, less, imm(lanes), "short")
	// Two rows a turn take a quarter less time.
	repeat(m, sweepCount, func() {
		sweep(lanes)
		m.sub(sweepCount, imm(1))
		m.jumpIf(sweepCount, equal, imm(0), "odd")
		sweep(lanes)
	})
	m.label("odd")
	m.add(sweepColumn, imm(vecBytes))
	m.sub(sweepLeft, imm(lanes))
	m.jumpIf(sweepLeft, notEqual, imm(0), "group")
	m.label("swept")
	returnOutcome(m, sweepCount)
	m.label("short")
	choose(m, sweepLeft, 1, lanes-1, func(width int) {
		repeat(m, sweepCount, func() { sweep(width) })
		m.jump("swept")
	})
}

// clampDifference sets sweepClamped to clamp(a − sweepShift).
func clampDifference(m machine, a gpr, width int) {
	m.loadFirst(sweepFree, at(a, 0), width, sweepSpare)
	m.do(fsub, sweepFree, sweepFree, sweepShift)
	m.do(fmax, sweepClamped, sweepFree, sweepLow)
	m.do(fmin, sweepClamped, sweepClamped, sweepHigh)
	recordOutcome(m, sweepFree, sweepClamped, sweepSpare)
}

func clampRows(m machine) {
	const (
		dst, a, b gpr = 0, 1, 2
		strides   gpr = 3 // of each of those
	)
	eachSweep(m, func() {
		for i, name := range []string{"dst", "a", "b"} {
			p := gpr(i)
			m.arg(p, name)
			m.loadInt(strides+p, at(p, rowsStride))
			m.loadInt(p, at(p, rowsData))
			m.add(p, sweepColumn)
		}
	}, func(width int) {
		m.loadFirst(sweepShift, at(b, 0), width, sweepSpare)
		clampDifference(m, a, width)
		m.storeFirst(at(dst, 0), sweepClamped, width)
		for p := range strides {
			m.address(p, indexed(p, strides+p, wordBytes))
		}
	})
}

// shiftRows goes from the last row to the first, since the filter has just left the last in the cache, and will start at the first.
func shiftRows(m machine) {
	const u, sent, own, inputs, stride, gains, sum = gpr(0), gpr(1), gpr(2), gpr(3), gpr(4), gpr(5), gpr(10)
	m.arg(sum, "terms")
	m.loadInt(gains, at(sum, lawGains))
	m.set(inputs, imm(0))
	m.loadInt(sum, at(sum, lawInputs))
	m.sub(inputs, sum)
	m.set(stride, imm(0))
	m.arg(sum, "stride")
	m.sub(stride, sum)
	eachSweep(m, func() {
		// Four sums, since a step of few agents waits for them.
		for i := range vec(lanes) {
			m.zero(sweepShift + i)
		}
		m.arg(sum, "sum")
		m.arg(sweepCount, "terms")
		m.loadInt(sweepCount, at(sweepCount, lawStates))
		while(m, sweepCount, atLeast, imm(1), func() {
			for i := range lanes {
				m.splat(sweepFree, at(sum, i*wordBytes))
				m.fmaLoad(sweepShift+vec(i), sweepFree, at(gains, i*vecBytes), sweepSpare)
			}
			m.add(sum, imm(vecBytes))
			m.add(gains, imm(lanes*vecBytes))
			m.sub(sweepCount, imm(lanes))
		})
		m.do(fadd, sweepShift, sweepShift, sweepShift+1)
		m.do(fadd, sweepShift+2, sweepShift+2, sweepShift+3)
		m.do(fadd, sweepShift, sweepShift, sweepShift+2)
		m.arg(sum, "start")
		m.argSplat(sweepFree, "weight")
		m.scaleAndAdd(sweepShift, sweepFree, indexed(sum, sweepColumn, 1), sweepSpare)
		m.arg(sum, "terms")
		m.loadInt(sum, at(sum, lawBase))
		m.store(indexed(sum, sweepColumn, 1), sweepShift)
		for p, name := range []string{"u", "sent", "own"} {
			m.arg(gpr(p), name)
			m.add(gpr(p), sweepColumn)
		}
	}, func(width int) {
		clampDifference(m, own, width)
		m.move(sweepFree, sweepClamped)
		m.storeFirst(at(sent, 0), sweepFree, width)
		m.storeFirst(at(u, 0), sweepClamped, width)
		m.address(u, indexed(u, inputs, wordBytes))
		m.address(sent, indexed(sent, inputs, wordBytes))
		m.address(own, indexed(own, stride, wordBytes))
	})
}

// sortColumns is a bubble sort, which has no branch on the data.
func sortColumns(m machine) {
	const x, stride, passes, count = gpr(0), gpr(1), gpr(2), gpr(3)
	const greatest, next, least = vec(0), vec(1), vec(2)
	m.arg(stride, "stride")
	m.arg(passes, "count")
	m.sub(passes, imm(1))
	repeat(m, passes, func() {
		m.arg(x, "x")
		m.set(count, passes)
		m.load(greatest, at(x, 0))
		repeat(m, count, func() {
			m.load(next, indexed(x, stride, wordBytes))
			m.do(fmin, least, greatest, next)
			m.do(fmax, greatest, greatest, next)
			m.store(at(x, 0), least)
			m.address(x, indexed(x, stride, wordBytes))
		})
		m.store(at(x, 0), greatest)
	})
	m.ret()
}
