package main

func init() {
	const params = "dst, scale *float64, state *uint64, constants *uint32, pairs int"
	families["random"] = []function{
		{
			name: "normalAsm", params: params, doc: "equals pairsGo for normal variates.",
			body: func(m machine) { variates{m.(singleMachine)}.normal() },
		},
		{
			name: "uniformAsm", params: params, doc: "equals pairsGo for uniform variates.",
			body: func(m machine) { variates{m.(singleMachine)}.uniform() },
		},
	}
}

// The vectors of variateConstants in random.go, in its order.
const (
	oneOf64 = iota
	uniformUnit
	angleUnit
	oneOf32
	logBias
	mantissaBits
	rootHalfBits
	floatOne
	minusTwoLn2
	logSeries
	sinSeries = logSeries + logTerms
	cosSeries = sinSeries + trigTerms

	logTerms, trigTerms = 8, 5
)

// variates writes the kernels that turn SFC64's words into variates.
type variates struct{ singleMachine }

const (
	variateDst gpr = iota
	variateScale
	variateState
	variateConstants
	variateCount
)

func (m variates) constant(dst vec, index int) vec {
	m.load(dst, at(variateConstants, index*vecBytes))
	return dst
}

// words steps the generator once for each pair of entries of dst, and leaves
// the low and high halves of the words in the first vector of each entry.
func (m variates) words() {
	const (
		a, b, c, counter, one = vec(0), vec(2), vec(4), vec(6), vec(7)
		word, spare, packed   = vec(8), vec(10), vec(11)
	)
	m.arg(variateDst, "dst")
	m.arg(variateState, "state")
	m.arg(variateConstants, "constants")
	m.arg(variateCount, "pairs")
	for v := range counter {
		m.load(v, at(variateState, int(v)*vecBytes))
	}
	m.splat(counter, at(variateState, int(counter)*vecBytes))
	m.constant(one, oneOf64)
	repeat(m, variateCount, func() {
		for h := range vec(2) {
			m.do(intAdd, word+h, b+h, counter)
			m.do(intAdd, word+h, word+h, a+h)
			m.shiftRight(spare, b+h, 11)
			m.do(bitXor, a+h, b+h, spare)
			m.shiftLeft(spare, c+h, 3)
			m.do(intAdd, b+h, c+h, spare)
			m.shiftLeft(spare, c+h, 24)
			m.shiftRight(c+h, c+h, 40)
			m.do(bitOr, c+h, c+h, spare)
			m.do(intAdd, c+h, c+h, word+h)
		}
		m.do(intAdd, counter, counter, one)
		for entry, half := range []single{lowWords, highWords} {
			m.do32(half, packed, word, word+1)
			m.store(at(variateDst, entry*lanesBytes), packed)
		}
		m.add(variateDst, imm(2*lanesBytes))
	})
	for v := range counter {
		m.store(at(variateState, int(v)*vecBytes), v)
	}
	m.storeFirst(at(variateState, int(counter)*vecBytes), counter, 1)
}

// A chain is the four registers that work on one pair of entries.
type chain struct {
	x, y, s, t vec
	first      mem
}

// pass visits every pair of entries, several at a time while it can: each is a
// long chain of dependent operations, and they share the constants.
func (m variates) pass(visit func(each func(step func(c *chain)))) {
	m.arg(variateDst, "dst")
	m.arg(variateScale, "scale")
	m.arg(variateCount, "pairs")
	for _, group := range []int{3, 1} {
		while(m, variateCount, atLeast, imm(group), func() {
			chains := make([]chain, group)
			for i := range chains {
				v := vec(4 * i)
				chains[i] = chain{v, v + 1, v + 2, v + 3, at(variateDst, 2*i*lanesBytes)}
			}
			visit(func(step func(c *chain)) {
				for i := range chains {
					step(&chains[i])
				}
			})
			m.add(variateDst, imm(2*group*lanesBytes))
			m.add(variateScale, imm(2*group*wordBytes))
			m.sub(variateCount, imm(group))
		})
	}
}

// shared is the register beside the chains' that holds a constant.
const shared = vec(15)

// horner leaves a polynomial of x in c.s, and overwrites c.t.
func (m variates) horner(each func(func(*chain)), series, terms int, x func(c *chain) vec) {
	each(func(c *chain) { m.constant(c.s, series) })
	for i := 1; i < terms; i++ {
		each(func(c *chain) {
			m.do32(fma32, m.constant(c.t, series+i), c.s, x(c))
			c.s, c.t = c.t, c.s
		})
	}
}

// finish scales eight float32 variates into an entry. It overwrites c.t.
func (m variates) finish(c *chain, entry int, variate vec) {
	m.splat(shared, at(variateScale, (c.first.offset/lanesBytes+entry)*wordBytes))
	for half := range 2 {
		m.widen(c.t, variate, half)
		m.do(fmul, c.t, c.t, shared)
		m.store(c.first.plus(entry*lanesBytes+half*vecBytes), c.t)
	}
}

func (m variates) uniform() {
	m.words()
	m.pass(func(each func(func(*chain))) {
		for entry := range 2 {
			each(func(c *chain) {
				m.load(c.x, c.first.plus(entry*lanesBytes))
				m.unary32(intToFloat, c.x, c.x)
				m.do32(fmul32, c.x, c.x, m.constant(shared, uniformUnit))
				m.finish(c, entry, c.x)
			})
		}
	})
	m.ret()
}

// normal follows boxMuller, with one pass for the radius and one for the angle.
func (m variates) normal() {
	m.words()
	m.pass(func(each func(func(*chain))) {
		with := func(index int, step func(c *chain)) {
			m.constant(shared, index)
			each(step)
		}
		with(oneOf32, func(c *chain) {
			m.load(c.x, c.first)
			m.shift32(right32, c.x, c.x, 1)
			m.do(bitOr, c.x, c.x, shared)
			m.unary32(intToFloat, c.x, c.x)
		})
		with(logBias, func(c *chain) { m.do32(intSub32, c.y, c.x, shared) })
		with(mantissaBits, func(c *chain) { m.do(bitAnd, c.x, c.y, shared) })
		with(rootHalfBits, func(c *chain) { m.do32(intAdd32, c.x, c.x, shared) })
		with(floatOne, func(c *chain) {
			m.do32(fsub32, c.x, c.x, shared)
			m.shift32(signedRight, c.y, c.y, 23)
			m.unary32(intToFloat, c.y, c.y)
		})
		m.horner(each, logSeries, logTerms, func(c *chain) vec { return c.x })
		with(minusTwoLn2, func(c *chain) {
			m.do32(fmul32, c.s, c.s, c.x)
			m.do32(fma32, c.s, c.y, shared)
			m.unary32(sqrt32, c.s, c.s)
			m.load(c.x, c.first)
			m.shift32(left32, c.x, c.x, 31)
			m.do(bitXor, c.s, c.s, c.x)
			m.store(c.first, c.s)
		})
	})
	m.pass(func(each func(func(*chain))) {
		m.constant(shared, angleUnit)
		each(func(c *chain) {
			m.load(c.x, c.first.plus(lanesBytes))
			m.unary32(intToFloat, c.x, c.x)
			m.do32(fmul32, c.x, c.x, shared)
			m.do32(fmul32, c.y, c.x, c.x)
		})
		square := func(c *chain) vec { return c.y }
		m.horner(each, sinSeries, trigTerms, square)
		each(func(c *chain) { m.do32(fmul32, c.x, c.x, c.s) })
		m.horner(each, cosSeries, trigTerms, square)
		each(func(c *chain) {
			m.load(c.y, c.first)
			m.do32(fmul32, c.s, c.s, c.y)
			m.do32(fmul32, c.x, c.x, c.y)
			m.finish(c, 0, c.s)
			m.finish(c, 1, c.x)
		})
	})
	m.ret()
}
