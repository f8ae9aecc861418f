// Package kernel holds the feedback law's kernels. The files z* are generated. Here are their
// twins: each serves the generic set, on the narrow layout, and defines what its kernel computes.
package kernel

import (
	"unsafe"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/simd"
)

// LimitsOf returns a slice that has an input's lower limit first, and its upper at t.Group.
func (t *Terms) LimitsOf(input int) []float64 { return t.Limits[input+input&-t.Group:] }

// Clamp returns an input within its limits, and the outcome.
func (t *Terms) Clamp(free float64, input int) (float64, int) {
	limits := t.LimitsOf(input)
	switch clamped := min(max(free, limits[0]), limits[t.Group]); {
	case clamped == free:
		return clamped, Free
	case check.IsFinite(free):
		return clamped, Clamped
	default:
		return clamped, NotFinite
	}
}

// BlockStart returns the first state that a block of Law's gains reads. The last block ends at the last state.
func (t *Terms) BlockStart(block, vector int) int { return max(0, min(block*vector, t.States-vector)) }

// Columns returns Crowd's gains for the group that holds an input. The last group comes first.
func (t *Terms) Columns(input int) []float64 {
	return t.Gains[(len(t.Base)-t.Group-input&-t.Group)*t.States:]
}

func lawGo(_ simd.Set, t *Terms, u, x, center *float64) (worst int) {
	const size = simd.NarrowLen * simd.NarrowLen
	inputs, state, mean := unsafe.Slice(u, t.Inputs), unsafe.Slice(x, t.States), unsafe.Slice(center, t.States)
	blocks := simd.Parts(t.States, simd.NarrowLen)
	for i := range inputs {
		own, shared := 0.0, 0.0
		for block := range blocks {
			row, start := t.Gains[2*(i/simd.NarrowLen*blocks+block)*size+i%simd.NarrowLen*simd.NarrowLen:], t.BlockStart(block, simd.NarrowLen)
			for j := range min(simd.NarrowLen, t.States) {
				own += row[j] * (state[start+j] - mean[start+j])
				shared += row[size+j] * (mean[start+j] - t.Reference[start+j])
			}
		}
		input, outcome := t.Clamp(t.Base[i]-(own+shared), i)
		inputs[i], worst = input, max(worst, outcome)
	}
	return worst
}

func crowdGo(_ simd.Set, t *Terms, u, x, center *float64, tiles int) (worst int) {
	agents := tiles * TileAgents
	inputs, states, mean := unsafe.Slice(u, agents*t.Inputs), unsafe.Slice(x, agents*t.States), unsafe.Slice(center, t.States)
	for agent := range agents {
		for group := 0; group < t.Inputs; group += simd.NarrowLen {
			columns, base := t.Columns(group), t.Base[group:][:simd.NarrowLen]
			s0, s1, s2, s3 := base[0], base[1], base[2], base[3]
			for j, v := range states[agent*t.States:][:t.States] {
				column, deviation := (*[simd.NarrowLen]float64)(columns[j*simd.NarrowLen:]), v-mean[j]
				s0, s1, s2, s3 = s0-column[0]*deviation, s1-column[1]*deviation, s2-column[2]*deviation, s3-column[3]*deviation
			}
			for i, free := range []float64{s0, s1, s2, s3}[:min(simd.NarrowLen, t.Inputs-group)] {
				input, outcome := t.Clamp(free, group+i)
				inputs[agent*t.Inputs+group+i], worst = input, max(worst, outcome)
			}
		}
	}
	return worst
}

func addDeviationsGo(_ simd.Set, sums, x, origin *float64, vectors, blocks int) {
	length := vectors * simd.NarrowLen
	AddRows(unsafe.Slice(sums, length), unsafe.Slice(x, 4*blocks*length), unsafe.Slice(origin, length))
}

// AddRows adds each row of x, less origin, to sums.
func AddRows(sums, x, origin []float64) {
	for ; len(x) > 0; x = x[len(sums):] {
		for j, v := range x[:len(sums)] {
			sums[j] += v - origin[j]
		}
	}
}
