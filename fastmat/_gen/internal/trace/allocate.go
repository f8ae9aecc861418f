package trace

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A register is one of the abstract machine's sixteen. The last is spare, for the macros' own use.
type register int

// Registers has their names, which are one letter each to keep the listings short.
const Registers = "abcdefghijklmnoz"

const (
	registerCount          = 15
	spare         register = registerCount
	never                  = math.MaxInt
)

func (r register) String() string { return Registers[r : r+1] }

func (p place) String() string {
	return fmt.Sprintf("%d,%s", p.offset/OffsetBytes(current.layout), p.base)
}

// OffsetBytes returns the unit of a listing's offsets. With a problem a lane they count whole entries, which takes fewer digits.
func OffsetBytes(layout Layout) int {
	if layout == ByLane {
		return widestVector * wordBytes
	}
	return wordBytes
}

// locations says where the values are. One may be in a register, in memory, or both.
type locations struct {
	registers [registerCount]Value
	homes     map[Value]place
}

// A use is a step that needs a value: in a register, or else anywhere.
type use struct {
	position   int
	inRegister bool
}

// slots is a region of the scratch space, in bytes.
type slots struct {
	end int
	// taken has the slots that may be used again, and free those of them that are empty.
	taken, free []place
}

const inLoop, outside = 0, 1

// An allocator keeps in registers the values that are needed soonest (Belady, 1966).
type allocator struct {
	locations
	text    strings.Builder
	uses    map[Value][]use
	defined map[Value]int
	// starts and ends have the positions of each loop.
	starts, ends map[*Loop]int
	slots        [2]slots
	now          int
	// loop is the current one, or nil. Once its way out is left behind, what follows it needs no value from this pass.
	loop *Loop
	left bool
}

func newAllocator(steps []*node, loopBytes int) allocator {
	const reportBytes = widestVector * wordBytes
	a := allocator{
		locations: locations{homes: map[Value]place{}}, uses: map[Value][]use{}, defined: map[Value]int{},
		starts: map[*Loop]int{}, ends: map[*Loop]int{},
		slots: [2]slots{{end: reportBytes}, {end: loopBytes}},
	}
	for position, n := range steps {
		a.defined[n] = position
		switch n.op {
		case enterLoop:
			a.starts[n.loop] = position
		case endLoop:
			a.ends[n.loop] = position
		}
	}
	var loop *Loop
	var add func(v Value, u use)
	add = func(v Value, u use) {
		a.uses[v] = append(a.uses[v], u)
		if v.op == splat {
			add(v.args[0], use{u.position, false})
		} else if loop != nil && u.position > a.starts[loop] && a.defined[v] <= a.starts[loop] {
			a.uses[v] = append(a.uses[v], use{a.ends[loop], false}) // for the next pass
		}
	}
	for position, n := range steps {
		switch n.op {
		case enterLoop:
			loop = n.loop
		case endLoop:
			loop = nil
		case carried:
			add(n.args[0], use{a.starts[loop], true})
			add(n.args[1], use{a.ends[loop], true})
		default:
			for _, arg := range n.args {
				add(arg, use{position, true})
			}
		}
	}
	for _, uses := range a.uses {
		slices.SortStableFunc(uses, func(x, y use) int { return x.position - y.position })
	}
	return a
}

func (a *allocator) emit(macro string, operands ...any) {
	texts := make([]string, len(operands))
	for i, operand := range operands {
		texts[i] = fmt.Sprint(operand)
	}
	fmt.Fprintf(&a.text, "%s(%s)\n", macro, strings.Join(texts, ","))
}

// nextUse returns the first position, from the given one on, that needs v at all, or in a register.
// From within a loop all later uses look alike, so that its code does not depend on what follows it.
func (a *allocator) nextUse(v Value, from int, inRegister bool) int {
	for _, u := range a.uses[v] {
		switch beyond := a.loop != nil && u.position > a.ends[a.loop]; {
		case beyond && (v.isFetched() || a.left && a.ownedByLoop(v)):
			return never
		case beyond:
			return a.ends[a.loop] + 1
		case u.position >= from && (u.inRegister || !inRegister):
			return u.position
		}
	}
	return never
}

func (a *allocator) ownedByLoop(v Value) bool { return a.defined[v] > a.starts[a.loop] }

func (a *allocator) region() *slots {
	if a.loop != nil {
		return &a.slots[inLoop]
	}
	return &a.slots[outside]
}

func (a *allocator) registerOf(v Value) register { return register(slices.Index(a.registers[:], v)) }

// foldable reports whether v is better read from memory than given a register.
func (a *allocator) foldable(v Value) bool {
	const soon = 12 // steps, which is one column of a product's tile
	return a.registerOf(v) < 0 && a.nextUse(v, a.now+1, true) > a.now+soon
}

// inRegister returns a register that holds v.
func (a *allocator) inRegister(v Value) register {
	r := a.registerOf(v)
	if r < 0 {
		r = a.take()
		a.fetch(r, v)
		a.registers[r] = v
	}
	return r
}

func (a *allocator) copyTo(r register, v Value) {
	if from := a.registerOf(v); from >= 0 {
		a.emit("MOVE", r, from)
	} else {
		a.fetch(r, v)
	}
}

func (a *allocator) fetch(r register, v Value) {
	op := load
	if v.op == splat {
		op = v.op
	}
	a.emit(op, r, a.placeOf(v))
}

// placeOf returns where v is in memory, and first stores it if it is not.
func (a *allocator) placeOf(v Value) place {
	switch v.op {
	case load:
		return v.place
	case splat:
		whole := a.placeOf(v.args[0])
		return place{whole.base, whole.offset + v.place.offset}
	}
	if _, ok := a.homes[v]; !ok {
		r := a.registerOf(v)
		if r < 0 {
			panic("a value is used outside the part of a loop that computes it")
		}
		a.homes[v] = a.region().take()
		a.emit(store, r, a.homes[v])
	}
	return a.homes[v]
}

// take returns an empty register, for which it may evict the value that is needed last.
func (a *allocator) take() register {
	best, latest := register(0), -1
	for r, v := range a.registers {
		if v == nil {
			return register(r)
		}
		if next := a.nextUse(v, a.now, true); next > latest {
			best, latest = register(r), next
		}
	}
	if v := a.registers[best]; a.nextUse(v, a.now, false) != never {
		a.placeOf(v)
	}
	a.registers[best] = nil
	return best
}

// evict empties a register whose value this step has read.
func (a *allocator) evict(r register) {
	if v := a.registers[r]; a.nextUse(v, a.now+1, false) != never {
		a.placeOf(v)
	}
	a.registers[r] = nil
}

// releaseRegisters empties the registers whose values no later step needs in one.
func (a *allocator) releaseRegisters() {
	for r, v := range a.registers {
		if v != nil && a.nextUse(v, a.now+1, true) == never {
			a.evict(register(r))
		}
	}
}

// release frees what no later step needs.
func (a *allocator) release() {
	a.releaseRegisters()
	for v := range a.homes {
		if a.nextUse(v, a.now+1, false) == never {
			a.vacate(v)
		}
	}
}

func (a *allocator) vacate(v Value) {
	home, ok := a.homes[v]
	region := a.region()
	if ok && slices.Contains(region.taken, home) {
		region.free = append(region.free, home)
	}
	delete(a.homes, v)
}

// rehouse notes that v has been stored for the next pass, which was its use at the end of the loop.
func (a *allocator) rehouse(v Value, home place) {
	if !a.ownedByLoop(v) {
		return
	}
	a.vacate(v)
	a.homes[v] = home
	if i := slices.Index(a.uses[v], use{a.ends[a.loop], true}); i >= 0 {
		a.uses[v][i].inRegister = false
	}
}

// take returns the lowest free slot, so that the listing does not depend on the order of a map.
func (s *slots) take() place {
	if len(s.free) == 0 {
		s.taken = append(s.taken, s.grow())
		return s.taken[len(s.taken)-1]
	}
	lowest := slices.MinFunc(s.free, func(x, y place) int { return x.offset - y.offset })
	s.free = slices.DeleteFunc(s.free, func(p place) bool { return p == lowest })
	return lowest
}

func (s *slots) grow() place {
	slot := place{scratchBase, s.end}
	s.end += widestVector * wordBytes
	if current.layout == Entries || current.layout == Rows {
		s.end -= widestVector / 2 * wordBytes
	}
	return slot
}
