package trace

import (
	"fmt"
	"maps"
	"slices"
)

// A Kernel is a routine at one size, as a listing of the macros in fastmat/_gen/macros.
type Kernel struct {
	// Pointers names the parameters, which the scratch space follows.
	Pointers []string
	// Parts alternates straight code with the bodies of loops. Each of those is
	// a subroutine, so that kernels whose loops agree can share them.
	Parts []string
	// ScratchWords is the length of the scratch space.
	ScratchWords int
	// Verdicts counts the tests in the result.
	Verdicts int
}

func pointerRegister(i int) string { return fmt.Sprint("p", i) }

// Compile records what routine does, and compiles it. Unless operands is nil, that is the kernel's only parameter.
func Compile(layout Layout, table *Constants, operands *Operands, routine func()) Kernel {
	current = &graph{layout: layout, table: table, operands: operands, fetches: map[fetch]Value{}}
	if operands != nil {
		current.pointers = []string{"operands"}
	}
	routine()
	steps := schedule(current.steps)
	if current.interleaved {
		steps = interleave(steps)
	}
	// The loops' slots come first, so that they do not depend on the code between them. A first pass counts them.
	c := compile(steps, compile(steps, 0).slots[inLoop].end)
	loadPointers(c.parts)
	return Kernel{current.pointers, c.parts, c.slots[outside].end / wordBytes, current.verdicts}
}

// schedule drops the steps that nothing needs, and moves each store up to its value, but not past a loop.
func schedule(recorded []*node) (steps []*node) {
	needed := map[Value]bool{}
	var need func(v Value)
	need = func(v Value) {
		if !needed[v] {
			needed[v] = true
			for _, arg := range v.args {
				need(arg)
			}
		}
	}
	for _, n := range recorded {
		if n.isStore() || slices.Contains([]string{enterLoop, leave, endLoop, verdict}, n.op) {
			need(n)
		}
	}
	for _, n := range recorded {
		at := len(steps)
		for n.isStore() && at > 0 && steps[at-1] != n.args[0].source() && steps[at-1].op != endLoop {
			at--
		}
		if needed[n] {
			steps = slices.Insert(steps, besideItsSplat(n, steps[:at]), n)
		}
	}
	return steps
}

// besideItsSplat returns where n goes among the steps before it. A processor forwards about one load a cycle from
// recent stores, which bounds a small loop. So there, two products of one carried matrix share each load of an entry.
func besideItsSplat(n *node, steps []*node) int {
	const smallLoop = 9 // carried values: two matrices of four vectors, and the span
	if (n.op == "FMA" || n.op == "FMUL") && n.args[0].op == splat {
		top := n.args[0].args[0]
		for i := len(steps) - 1; top.op == carried && len(top.loop.tops) <= smallLoop && !slices.Contains(n.args, steps[i]) && steps[i] != top; i-- {
			if len(steps[i].args) > 0 && steps[i].args[0] == n.args[0] {
				return i + 1
			}
		}
	}
	return len(steps)
}

func (n *node) isStore() bool { return n.op == store || n.op == storeFirst }

// source returns the step that computes n, which for a splat is that of its vector.
func (n *node) source() *node {
	if n.op == splat {
		return n.args[0]
	}
	return n
}

func (n *node) isFetched() bool { return n.op == load || n.op == splat }

// A compiler walks the steps once, and gives each its registers.
type compiler struct {
	allocator
	steps []*node
	parts []string
	// tops are the values that the current loop carries, and waiting those in memory whose next value is not there yet.
	tops, waiting []Value
	topPlaces     map[Value]place
	// atExit is where the values were at the current loop's way out.
	atExit locations
}

func compile(steps []*node, loopBytes int) *compiler {
	c := &compiler{allocator: newAllocator(steps, loopBytes), steps: steps}
	for position, n := range steps {
		c.now = position
		switch {
		case n.op == carried:
		case n.op == enterLoop:
			c.enter(n.loop)
		case n.op == leave:
			if n.loop.limit > 1 {
				c.emit(leave, c.inRegister(n.args[0]))
			} else {
				c.emit("DONE")
			}
			c.atExit = locations{c.registers, maps.Clone(c.homes)}
			c.left = true
		case n.op == endLoop:
			c.end()
		case n.op == verdict:
			if n.place.offset == 0 {
				c.emit("COUNT", 0)
			}
			c.emit(verdict, c.inRegister(n.args[0]), n.place.offset)
		case n.isStore():
			c.emit(n.op, c.inRegister(n.args[0]), n.place)
			if _, ok := c.homes[n.args[0]]; !ok && n.op == store {
				c.homes[n.args[0]] = n.place
			}
		default:
			c.compute(n)
		}
		c.release()
		c.storeCarried(false)
	}
	c.endPart()
	return c
}

func (c *compiler) endPart() {
	c.parts = append(c.parts, c.text.String())
	c.text.Reset()
}

// compute emits arithmetic. A factor that is not needed again soon is read straight from memory.
func (c *compiler) compute(n Value) {
	op, args := n.op, slices.Clone(n.args)
	var sum, fromMemory Value
	if len(args) == 3 {
		sum, args = args[2], args[:2]
	}
	if op == "FMUL" || sum != nil {
		if c.foldable(args[0]) {
			args[0], args[1] = args[1], args[0]
		}
		if c.foldable(args[1]) && args[0] != args[1] {
			fromMemory, args = args[1], args[:1]
		}
	}
	operands := []any{nil}
	for _, arg := range args {
		operands = append(operands, c.inRegister(arg))
	}
	if fromMemory != nil {
		op += map[bool]string{false: "M", true: "S"}[fromMemory.op == splat]
		operands = append(operands, c.placeOf(fromMemory))
	}
	var result register
	switch r := c.registerOf(sum); {
	case sum == nil:
		c.releaseRegisters()
		result = c.take()
	case r >= 0 && c.nextUse(sum, c.now+1, true) == never:
		c.evict(r)
		result = r
	default:
		result = c.take()
		c.copyTo(result, sum)
	}
	operands[0], c.registers[result] = result, n
	c.emit(op, operands...)
}

// enter saves what outlives a loop, and puts the carried values where its body expects them.
// A few stay in registers.
func (c *compiler) enter(l *Loop) {
	c.tops = slices.DeleteFunc(slices.Clone(c.steps), func(n *node) bool { return n.op != carried || n.loop != l })
	for _, v := range c.registers {
		if v != nil && c.nextUse(v, c.now+1, false) != never {
			c.placeOf(v)
		}
	}
	inRegisters := len(c.tops) <= len(c.registers)-2
	c.topPlaces = map[Value]place{}
	if inRegisters {
		c.settle(0)
	} else {
		for _, top := range c.tops {
			c.topPlaces[top] = c.slots[inLoop].grow()
			c.emit(store, c.inRegister(top.args[0]), c.topPlaces[top])
		}
		c.waiting = slices.Clone(c.tops)
	}
	c.emit("COUNT", l.limit)
	c.endPart()
	c.registers, c.loop = [registerCount]Value{}, l
	maps.Copy(c.homes, c.topPlaces)
	if inRegisters {
		copy(c.registers[:], c.tops)
	}
}

// storeCarried overwrites each carried value that is no longer needed with its next, once that is known.
func (c *compiler) storeCarried(atEnd bool) {
	c.waiting = slices.DeleteFunc(c.waiting, func(top Value) bool {
		next := top.args[1]
		if next == top {
			return true
		}
		if !c.left || !atEnd && (c.defined[next] > c.now || c.nextUse(top, c.now+1, false) != never) {
			return false
		}
		if next.op == carried && next.loop == top.loop {
			panic("a loop carries a value that its pass does not compute")
		}
		c.emit(store, c.inRegister(next), c.topPlaces[top])
		c.rehouse(next, c.topPlaces[top])
		return true
	})
}

func (c *compiler) end() {
	c.storeCarried(true)
	if len(c.topPlaces) == 0 {
		c.settle(1)
	}
	c.endPart()
	c.locations, c.loop, c.left = c.atExit, nil, false
	c.slots[inLoop] = slots{end: c.slots[inLoop].end}
}

// settle moves one argument of each carried value to that value's register, all at once.
func (c *compiler) settle(arg int) {
	sources := map[register]register{}
	var fetches []register
	for i, top := range c.tops {
		switch from := c.registerOf(top.args[arg]); {
		case from < 0:
			fetches = append(fetches, register(i))
		case from != register(i):
			sources[register(i)] = from
		}
	}
	for len(sources) > 0 {
		targets := slices.Sorted(maps.Keys(sources))
		read := slices.Collect(maps.Values(sources))
		if i := slices.IndexFunc(targets, func(r register) bool { return !slices.Contains(read, r) }); i >= 0 {
			c.emit("MOVE", targets[i], sources[targets[i]])
			delete(sources, targets[i])
			continue
		}
		// The moves form a cycle.
		c.emit("MOVE", spare, targets[0])
		for to, from := range sources {
			if from == targets[0] {
				sources[to] = spare
			}
		}
	}
	for _, r := range fetches {
		c.fetch(r, c.tops[r].args[arg])
	}
}
