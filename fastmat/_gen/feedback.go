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
	Gains      []float64 `doc:"in the order in which the kernel reads them"`
	Base       []float64 `doc:"the input at the reference"`
	Limits     []float64 `doc:"for each group, lower and then upper; all finite, so that clamping changes an input that is not"`
	Reference  []float64 `doc:"the state's, padded to whole vectors"`
	Deviations []float64 `doc:"room for a tile's states less the center"`
	States     int       `doc:"without padding"`
	Inputs     int       `doc:"without padding"`
	Group      int       `doc:"inputs that are computed together, a power of two"`
}

var (
	lawGains, lawBase       = offsetOf[terms]("Gains"), offsetOf[terms]("Base")
	lawLimits, lawReference = offsetOf[terms]("Limits"), offsetOf[terms]("Reference")
	lawStates, lawInputs    = offsetOf[terms]("States"), offsetOf[terms]("Inputs")
	lawDeviations           = offsetOf[terms]("Deviations")
)

const (
	outcomeFree = iota
	outcomeClamped
	outcomeNotFinite
)

const (
	oneTerms gpr = iota
	oneU
	oneX
	oneCenter
	oneReference
	oneGains
	oneBase
	oneLimits
	oneLast   // the offset of the last vector, which is negative for a state shorter than one
	oneInputs // that are left
	oneOffset
	oneOutcome
	oneScratch
)

const (
	oneSums               vec = 0 // and the next three
	oneDeviation, oneMean vec = 4, 5
	oneTerm, oneSpare     vec = 6, 7
	oneFree, oneClamped       = oneSums, oneSums + 1
	// A law of one vector of states and up to so many inputs has straight code, since a loop would take longer than its work.
	straightInputs = 2
)

// law takes four inputs at a time, each a dot product along the state. Gains
// are packed in the order read: four rows of K, then of L, for each
// vector of the state. The last vector ends where the state does, and has zero
// gains where it overlaps the one before.
func law(m machine) {
	for p, name := range []string{oneTerms: "terms", oneU: "u", oneX: "x", oneCenter: "center"} {
		m.arg(gpr(p), name)
	}
	for i, field := range []int{lawReference, lawGains, lawBase, lawLimits, lawStates, lawInputs} {
		m.loadInt(oneReference+gpr(i), at(oneTerms, field))
	}
	m.set(oneOutcome, imm(outcomeFree))
	m.sub(oneLast, imm(m.vectorLen()))
	m.jumpIf(oneLast, less, imm(1), "oneVector")
	loopedLaw(m)

	m.label("oneVector")
	if m.vectorLen() == lanes { // the wide machine gets only states that overflow a narrow vector
		m.jumpIf(oneInputs, atLeast, imm(straightInputs+1), "few")
		eachShortState(m, "straight", func(states int) { straightLaw(m, states) })
		noteChange(m, "straightChanged", "stored")
	}
	m.label("few")
	eachShortState(m, "few", func(states int) {
		weighStates(m, firstOf, 0, states, lanes)
		m.sub(oneGains, imm(blockBytes(m))) // as if this were a second block
		m.jump("summed")
	})
}

// eachShortState is choose for the length of a state of one vector, with at most one jump.
func eachShortState(m machine, name string, arm func(states int)) {
	for lacking := 1; lacking < lanes; lacking++ {
		m.jumpIf(oneLast, equal, imm(-lacking), fmt.Sprint(name, lacking))
	}
	for lacking := range lanes {
		if lacking > 0 {
			m.label(fmt.Sprint(name, lacking))
		}
		arm(m.vectorLen() - lacking)
	}
}

func firstOf(p gpr) mem { return at(p, 0) }

// blockBytes is the size of the gains on one vector of states.
func blockBytes(m machine) int { return 2 * lanes * bytesOf(m) }

// weighStates adds the share of count states, from some offset on, to the sums of so many inputs.
// Their gains are the first or second block from oneGains, and the first starts the sums.
func weighStates(m machine, from func(gpr) mem, block, count, inputs int) {
	m.loadFirst(oneDeviation, from(oneX), count, oneSpare)
	m.loadFirst(oneMean, from(oneCenter), count, oneSpare)
	m.do(fsub, oneDeviation, oneDeviation, oneMean)
	m.doLoad(fsub, oneMean, oneMean, from(oneReference), oneTerm)
	for gain, by := range []vec{oneDeviation, oneMean} {
		op := fma
		if block == 0 && gain == 0 {
			op = fmul
		}
		for i := range inputs {
			m.doLoad(op, oneSums+vec(i), by, at(oneGains, block*blockBytes(m)+(gain*lanes+i)*bytesOf(m)), oneTerm)
		}
	}
}

// addShuffles sets a to the sum of two shuffles of a and b.
func addShuffles(m machine, first, second binary, a, b vec) {
	m.do(first, oneTerm, a, b)
	m.do(second, a, a, b)
	m.do(fadd, a, a, oneTerm)
	m.halve(fadd, a, oneTerm)
}

// clampTotals takes input i's total in lane i of the first sum.
func clampTotals(m machine) {
	m.load(oneTerm, at(oneBase, 0))
	m.do(fsub, oneFree, oneTerm, oneSums)
	m.doLoad(fmax, oneClamped, oneFree, at(oneLimits, 0), oneTerm)
	m.doLoad(fmin, oneClamped, oneClamped, at(oneLimits, vecBytes), oneTerm)
}

// straightLaw computes two inputs. If there is only one, its store replaces the other's.
func straightLaw(m machine, states int) {
	weighStates(m, firstOf, 0, states, straightInputs)
	addShuffles(m, evenLanes, oddLanes, oneSums, oneSums+1)
	if states > lanes/2 {
		m.do(highHalves, oneTerm, oneSums, oneSums)
		m.do(fadd, oneSums, oneSums, oneTerm)
	}
	clampTotals(m)
	m.do(oddLanes, oneTerm, oneClamped, oneClamped)
	m.storeFirst(indexed(oneU, oneInputs, wordBytes).plus(-wordBytes), oneTerm, 1)
	m.storeFirst(at(oneU, 0), oneClamped, 1)
	jumpIfChanged(m, "straightChanged")
	m.result(oneOutcome)
	m.ret()
}

func jumpIfChanged(m machine, to string) {
	m.do(fdiffer, oneTerm, oneFree, oneClamped)
	m.jumpIfAny(oneTerm, oneScratch, to)
}

// noteChange worsens the outcome, out of the way of inputs that are free. The limits are finite, so they change any that is not.
func noteChange(m machine, label, resume string) {
	spoiled := newLabel("spoiled")
	m.label(label)
	m.do(fsub, oneTerm, oneFree, oneFree)
	m.do(fdiffer, oneTerm, oneTerm, oneTerm)
	m.jumpIfAny(oneTerm, oneScratch, spoiled)
	m.jumpIf(oneOutcome, equal, imm(outcomeNotFinite), resume)
	m.set(oneOutcome, imm(outcomeClamped))
	m.jump(resume)
	m.label(spoiled)
	m.set(oneOutcome, imm(outcomeNotFinite))
	m.jump(resume)
}

func loopedLaw(m machine) {
	narrow := m.narrow()
	accumulate := func(offset gpr) {
		weighStates(m, func(p gpr) mem { return indexed(p, offset, wordBytes) }, 1, m.vectorLen(), lanes)
	}
	m.label("group")
	weighStates(m, firstOf, 0, m.vectorLen(), lanes)
	m.jumpIf(oneLast, atLeast, imm(m.vectorLen()+1), "middle")
	m.label("last")
	accumulate(oneLast)
	m.label("summed")
	addShuffles(m, evenLanes, oddLanes, oneSums, oneSums+1)
	addShuffles(m, evenLanes, oddLanes, oneSums+2, oneSums+3)
	addShuffles(narrow, lowHalves, highHalves, oneSums, oneSums+2)
	clampTotals(narrow)
	jumpIfChanged(narrow, "changed")
	m.label("noted")
	m.jumpIf(oneInputs, notEqual, imm(lanes), "notFour")
	narrow.store(at(oneU, 0), oneClamped)
	m.label("stored")
	m.result(oneOutcome)
	m.ret()

	// The vectors between the first and the last are out of line, so that a state of two takes no jump.
	m.label("middle")
	m.set(oneOffset, imm(m.vectorLen()))
	m.label("vector")
	accumulate(oneOffset)
	m.add(oneGains, imm(blockBytes(m)))
	m.add(oneOffset, imm(m.vectorLen()))
	m.jumpIf(oneOffset, less, oneLast, "vector")
	m.jump("last")

	m.label("notFour")
	m.jumpIf(oneInputs, less, imm(lanes), "short")
	narrow.store(at(oneU, 0), oneClamped)
	m.add(oneGains, imm(2*blockBytes(m)))
	m.add(oneU, imm(vecBytes))
	m.add(oneBase, imm(vecBytes))
	m.add(oneLimits, imm(2*vecBytes))
	m.sub(oneInputs, imm(lanes))
	m.jumpIf(oneLast, atLeast, imm(1), "group")
	m.jump("few")
	noteChange(narrow, "changed", "noted")
	m.label("short")
	choose(m, oneInputs, 1, lanes-1, func(count int) {
		narrow.storeFirst(at(oneU, 0), oneClamped, count)
		m.jump("stored")
	})
}

// The kernels for many agents accumulate their outcome in these.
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
