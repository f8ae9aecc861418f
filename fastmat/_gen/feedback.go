package main

import "fmt"

func init() {
	register(family{
		owner: "internal/law", name: "feedback",
		shared: structSource[terms]("Terms", "are the parts of a feedback law, packed for a kernel.") +
			fmt.Sprintf("// The outcomes of a kernel, from best to worst.\nconst (\nFree = %d\nClamped = %d\nNotFinite = %d\n)\n", outcomeFree, outcomeClamped, outcomeNotFinite),
		kernels: []function{{
			name: "Law", params: "terms *Terms, u, x, center *float64", returns: "int",
			doc:  "sets u = clamp(base − K(x − center) − L(center − reference)) for one agent, and returns the outcome.",
			body: law,
		}},
	})
}

type terms struct {
	Gains     []float64 `doc:"in the order in which the kernel reads them"`
	Base      []float64 `doc:"the input at the reference"`
	Limits    []float64 `doc:"for each group, lower and then upper; all finite, so that clamping changes an input that is not"`
	Reference []float64 `doc:"the state's, padded to whole vectors"`
	States    int       `doc:"without padding"`
	Inputs    int       `doc:"without padding"`
	Group     int       `doc:"inputs that are computed together, a power of two"`
}

var (
	lawGains, lawBase       = offsetOf[terms]("Gains"), offsetOf[terms]("Base")
	lawLimits, lawReference = offsetOf[terms]("Limits"), offsetOf[terms]("Reference")
	lawStates, lawInputs    = offsetOf[terms]("States"), offsetOf[terms]("Inputs")
)

const (
	outcomeFree = iota
	outcomeClamped
	outcomeNotFinite
)

// law takes four inputs at a time, each a dot product along the state. Gains
// are packed in the order read: four rows of K, then of L, for each
// vector of the state. The last vector ends where the state does, and has zero
// gains where it overlaps the one before.
func law(m machine) {
	const (
		terms gpr = iota
		u
		x
		center
		reference
		gains
		base
		limits
		offset
		lastOffset // negative for a state shorter than a vector
		inputsLeft
	)
	const (
		sums      vec = 0 // and the next three
		deviation vec = 4
		mean      vec = 5
		t, spare  vec = 6, 7
	)
	const group = lanes
	narrow := m.narrow()
	m.arg(terms, "terms")
	m.arg(u, "u")
	m.arg(x, "x")
	m.arg(center, "center")
	m.loadInt(lastOffset, at(terms, lawStates))
	m.sub(lastOffset, imm(m.vectorLen()))
	m.loadInt(reference, at(terms, lawReference))
	m.zero(notFinite)
	m.zero(changed)

	weigh := func(by vec, block int) {
		for i := range group {
			m.fmaLoad(sums+vec(i), by, at(gains, (block*group+i)*bytesOf(m)), t)
		}
	}
	accumulate := func(offset gpr, count int) {
		m.loadFirst(deviation, indexed(x, offset, wordBytes), count, spare)
		m.loadFirst(mean, indexed(center, offset, wordBytes), count, spare)
		m.do(fsub, deviation, deviation, mean)
		weigh(deviation, 0)
		m.load(t, indexed(reference, offset, wordBytes))
		m.do(fsub, mean, mean, t)
		weigh(mean, 1)
		m.add(gains, imm(2*group*bytesOf(m)))
	}

	m.loadInt(gains, at(terms, lawGains))
	m.loadInt(base, at(terms, lawBase))
	m.loadInt(limits, at(terms, lawLimits))
	m.loadInt(inputsLeft, at(terms, lawInputs))
	m.label("group")
	for i := range vec(group) {
		m.zero(sums + i)
	}
	m.set(offset, imm(0))
	m.jumpIf(lastOffset, less, imm(0), "few")
	while(m, offset, less, lastOffset, func() {
		accumulate(offset, m.vectorLen())
		m.add(offset, imm(m.vectorLen()))
	})
	accumulate(lastOffset, m.vectorLen())
	m.label("summed")

	// Lane i of the first sum becomes the total of sum i.
	fold := func(m machine, first, second binary, a, b vec) {
		m.do(first, t, a, b)
		m.do(second, a, a, b)
		m.do(fadd, a, a, t)
		m.halve(fadd, a, t)
	}
	fold(m, evenLanes, oddLanes, sums, sums+1)
	fold(m, evenLanes, oddLanes, sums+2, sums+3)
	fold(narrow, lowHalves, highHalves, sums, sums+2)
	const free, clamped = sums, sums + 1
	narrow.load(t, at(base, 0))
	narrow.do(fsub, free, t, sums)
	narrow.load(t, at(limits, 0))
	narrow.do(fmax, clamped, free, t)
	narrow.load(t, at(limits, vecBytes))
	narrow.do(fmin, clamped, clamped, t)
	recordOutcome(narrow, free, clamped, t)

	m.jumpIf(inputsLeft, less, imm(group), "short")
	narrow.store(at(u, 0), clamped)
	m.add(u, imm(vecBytes))
	m.add(base, imm(vecBytes))
	m.add(limits, imm(2*vecBytes))
	m.sub(inputsLeft, imm(group))
	m.jumpIf(inputsLeft, notEqual, imm(0), "group")
	m.label("stored")
	returnOutcome(m, offset)

	m.label("few")
	// The wide machine gets only states that overflow a narrow vector.
	choose(m, lastOffset, 1-lanes, -1, func(lacking int) {
		accumulate(offset, m.vectorLen()+lacking)
		m.jump("summed")
	})
	m.label("short")
	choose(m, inputsLeft, 1, group-1, func(count int) {
		narrow.storeFirst(at(u, 0), clamped, count)
		m.add(u, imm(count*wordBytes))
		m.jump("stored")
	})
}

// Law and Crowd accumulate their outcome in these.
const (
	notFinite vec = 14 // NaN once an input is not finite
	changed   vec = 15 // is not zero once an input is not the law's own value
)

func recordOutcome(m machine, free, clamped, spare vec) {
	m.do(fsub, spare, free, free)
	m.do(bitOr, notFinite, notFinite, spare)
	m.do(fsub, spare, free, clamped)
	m.do(bitOr, changed, changed, spare)
}

// returnOutcome returns Free, Clamped or NotFinite. The limits are finite, so the last implies the second.
func returnOutcome(m machine, spare gpr) {
	m = m.narrow()
	finish := func(outcome int) {
		m.set(spare, imm(outcome))
		m.result(spare)
		m.ret()
	}
	m.zero(0)
	m.do(fdiffer, changed, changed, 0)
	m.jumpIfAny(changed, spare, "changed")
	finish(outcomeFree)
	m.label("changed")
	m.do(fdiffer, notFinite, notFinite, notFinite)
	m.jumpIfAny(notFinite, spare, "spoiled")
	finish(outcomeClamped)
	m.label("spoiled")
	finish(outcomeNotFinite)
}
