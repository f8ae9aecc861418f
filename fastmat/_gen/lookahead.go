package main

import "fmt"

func init() {
	register(family{
		owner: "internal/lookahead", name: "lookahead",
		shared: fmt.Sprintf("// ScreenAgents is how many agents Screen takes at once.\nconst ScreenAgents = %d\n", screenAgents),
		kernels: []function{{
			name: "Excess", params: "v, a, b, low, high, weight *float64, n int", returns: "float64",
			doc:  "sets v = a + b, and returns the greatest weight·max(v − high, low − v). n is a multiple of 8.",
			body: excess,
		}, {
			name: "Reflect", params: "r, z, v, low, high *float64, n int",
			doc:  "sets r = 2·clamp(z) − z − v. n is a multiple of 8.",
			body: reflectPlan,
		}, {
			name: "Relax", params: "z, v, r, product, drift, sum, low, high, weight *float64, n int, factor float64", returns: "float64",
			doc: "adds to z factor times the step product + drift + v − clamp(z), and to sum what that adds to z's reflection r.\n" +
				"It returns the sum of (weight·step)². n is a multiple of 8.",
			body: relax,
		}, {
			name: "AddRowProduct", params: "sum, r, matrix *float64, n, rowBytes int",
			doc:  "adds to sum the row r times a matrix of n by n, which it reads in the order of memory. n is a multiple of 8.",
			body: addRowProduct,
		}, {
			name: "Screen", params: "bounds, x, center, slack, gains, scratch *float64, width, groups, tiles int", returns: "float64",
			doc: "sets each agent's bound to max|gains·e| + slack·|e|, with e = x − center, and returns the greatest.\n" +
				"A group of gains has two vectors for each entry of e, and there may be none. It reads up to a vector past the end of x.",
			body: screen,
		}, {
			name: "Farthest", params: "x, center, weights *float64, width, n int", returns: "float64",
			doc:  "returns the greatest weights·|row − center| among the rows of x, which has n entries. The weights are padded to whole vectors.",
			body: farthest, forms: narrowOnly,
		}},
	})
}

// eachVector loads the named pointers into the first registers, and runs body at each vector of n values.
func eachVector(m machine, names []string, body func(of func(name string) mem)) {
	offset, end := gpr(len(names)), gpr(len(names)+1)
	pointers := map[string]gpr{}
	for i, name := range names {
		pointers[name] = gpr(i)
		m.arg(gpr(i), name)
	}
	m.arg(end, "n")
	m.set(offset, imm(wordBytes))
	m.mul(end, offset)
	m.set(offset, imm(0))
	while(m, offset, less, end, func() {
		body(func(name string) mem { return indexed(pointers[name], offset, 1) })
		m.add(offset, imm(bytesOf(m)))
	})
}

func excess(m machine) {
	const worst, v, above, below, spare = vec(0), vec(1), vec(2), vec(3), vec(4)
	const minusInfinity = 0xfff << 52
	m.splatBits(worst, minusInfinity)
	eachVector(m, []string{"v", "a", "b", "low", "high", "weight"}, func(of func(string) mem) {
		m.load(v, of("a"))
		m.load(spare, of("b"))
		m.do(fadd, v, v, spare)
		m.store(of("v"), v)
		m.load(above, of("high"))
		m.do(fsub, above, v, above)
		m.load(below, of("low"))
		m.do(fsub, below, below, v)
		m.do(fmax, above, above, below)
		m.load(spare, of("weight"))
		m.do(fmul, above, above, spare)
		m.do(fmax, worst, worst, above)
	})
	foldLanes(m, fmax, worst, spare)
	m.resultFloat(worst)
	m.ret()
}

// The registers that reflectPlan and relax share.
const planZ, planV, planLow, planHigh, planR = vec(0), vec(1), vec(2), vec(3), vec(4)

func loadPlan(m machine, of func(string) mem) {
	for v, name := range []string{planZ: "z", planV: "v", planLow: "low", planHigh: "high"} {
		m.load(vec(v), of(name))
	}
}

func clampPlan(m machine, dst vec) {
	m.do(fmax, dst, planZ, planLow)
	m.do(fmin, dst, dst, planHigh)
}

func reflection(m machine) {
	clampPlan(m, planR)
	m.do(fadd, planR, planR, planR)
	m.do(fsub, planR, planR, planZ)
	m.do(fsub, planR, planR, planV)
}

func reflectPlan(m machine) {
	eachVector(m, []string{"r", "z", "v", "low", "high"}, func(of func(string) mem) {
		loadPlan(m, of)
		reflection(m)
		m.store(of("r"), planR)
	})
	m.ret()
}

func relax(m machine) {
	const step, spare, factor, squares = vec(5), vec(6), vec(7), vec(8)
	m.argSplat(factor, "factor")
	m.zero(squares)
	eachVector(m, []string{"z", "v", "r", "product", "drift", "sum", "low", "high", "weight"}, func(of func(string) mem) {
		with := func(op binary, v vec, name string) {
			m.load(spare, of(name))
			m.do(op, v, v, spare)
		}
		loadPlan(m, of)
		clampPlan(m, step)
		m.do(fsub, step, planV, step)
		with(fadd, step, "drift")
		with(fadd, step, "product")
		m.do(fma, planZ, step, factor)
		m.store(of("z"), planZ)
		with(fmul, step, "weight")
		m.do(fma, squares, step, step)
		reflection(m)
		with(fsub, planR, "r")
		with(fadd, planR, "sum")
		m.store(of("sum"), planR)
	})
	foldLanes(m, fadd, squares, spare)
	m.resultFloat(squares)
	m.ret()
}

func addRowProduct(m machine) {
	const (
		r gpr = iota
		matrix
		row  // bytes from one row to the next
		row3 // and in three
		rowsLeft
		sum
		entries
		left
	)
	const rows, total, entry = 4, vec(4), vec(5)
	m.arg(r, "r")
	m.arg(matrix, "matrix")
	m.arg(row, "rowBytes")
	m.address(row3, indexed(row, row, 2))
	m.arg(rowsLeft, "n")
	while(m, rowsLeft, atLeast, imm(1), func() {
		for i := range rows {
			m.splat(vec(i), at(r, i*wordBytes))
		}
		m.arg(sum, "sum")
		m.arg(left, "n")
		m.set(entries, matrix)
		while(m, left, atLeast, imm(1), func() {
			for offset := 0; offset < 8*wordBytes; offset += bytesOf(m) {
				m.load(total, at(sum, offset))
				for i, place := range rowsOf(entries, row, row3) {
					m.load(entry, place)
					m.do(fma, total, entry, vec(i))
				}
				m.store(at(sum, offset), total)
				m.add(entries, imm(bytesOf(m)))
			}
			m.add(sum, imm(8*wordBytes))
			m.sub(left, imm(8))
		})
		m.add(r, imm(rows*wordBytes))
		m.address(matrix, indexed(matrix, row, rows))
		m.sub(rowsLeft, imm(rows))
	})
	m.ret()
}
