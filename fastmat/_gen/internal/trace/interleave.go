package trace

import "slices"

// Interleave has the kernel's steps reordered, so that the waits of a chain are filled with the work
// that follows it. That takes registers, so some kernels gain a tenth and others lose as much.
func Interleave() { current.interleaved = true }

// latencies are in cycles, on a Zen 3. Other steps take one.
var latencies = map[string]int{
	"FMA": 4, "FNMA": 4, "FMUL": 4, "FADD": 3, "FSUB": 3, "FDIV": 13, "FSQRT": 20, "LOWHALVES": 3, "HIGHHALVES": 3, "INNERHALVES": 3, splat: 10,
}

// finishTimes has the cycle in which each step that was issued is done.
type finishTimes map[Value]int

func (f finishTimes) ready(v Value, cycle int) bool {
	if v.op == splat {
		return f.ready(v.args[0], cycle-latencies[splat])
	}
	done, issued := f[v]
	return v.op == load || issued && done <= cycle
}

// interleave issues the steps cycle by cycle: of the next few, the earliest that are ready.
// A store overtakes nothing, and nothing passes a mark of a loop.
func interleave(steps []*node) (ordered []*node) {
	const lookAhead, multipliers, units = 24, 2, 4
	// After this wait all is ready, so a loop's code does not depend on what is around it.
	const drained = 100
	pending, times := slices.Clone(steps), finishTimes{}
	for cycle := 0; len(pending) > 0; cycle++ {
		multiplied, issued := 0, 0
		for i := 0; i < min(lookAhead, len(pending)) && issued < units; i++ {
			n := pending[i]
			mark, multiplies := n.loop != nil || n.op == verdict, slices.Contains([]string{"FMA", "FNMA", "FMUL"}, n.op)
			if mark && i > 0 {
				break
			}
			switch {
			case n.op == enterLoop || n.op == endLoop:
				cycle, multiplied, issued = cycle+drained, 0, 0
			case mark || n.isStore() && i == 0:
				times[n] = cycle
			case n.isStore() || multiplies && multiplied == multipliers || slices.ContainsFunc(n.args, func(v Value) bool { return !times.ready(v, cycle) }):
				continue
			default:
				times[n], issued = cycle+max(1, latencies[n.op]), issued+1
			}
			if multiplies {
				multiplied++
			}
			ordered, pending = append(ordered, n), slices.Delete(pending, i, i+1)
			i--
		}
	}
	return ordered
}
