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
	addRows(unsafe.Slice(sums, length), unsafe.Slice(x, 4*blocks*length), unsafe.Slice(origin, length))
}

func finishMeanGo(_ simd.Set, mean, sums, x, origin *float64, width, rows int, count float64) {
	totals, start := unsafe.Slice(mean, width), unsafe.Slice(origin, width)
	clear(totals)
	if sums != nil {
		for i, sum := range unsafe.Slice(sums, 4*width) {
			totals[i%width] += sum
		}
	}
	addRows(totals, unsafe.Slice(x, rows*width), start)
	for j, total := range totals {
		totals[j] = start[j] + total/count
	}
}

// addRows adds each row of x, less origin, to sums.
func addRows(sums, x, origin []float64) {
	for ; len(x) > 0; x = x[len(sums):] {
		for j, v := range x[:len(sums)] {
			sums[j] += v - origin[j]
		}
	}
}

// Row returns an agent's row, and all that follows it.
func (r Rows) Row(agent int) []float64 { return r.Data[agent*r.Stride:] }

func mapRowsGo(_ simd.Set, p *Panel, dst, start, sources *Rows, parts, count int, weight float64) {
	width := p.Vectors * simd.NarrowLen
	for agent := range count {
		out := dst.Row(agent)[p.First:][:width]
		for v := 0; v < width; v += simd.NarrowLen {
			base, column := start.Row(agent)[p.First+v:], v
			s0, s1, s2, s3 := base[0], base[1], base[2], base[3]
			for part, source := range unsafe.Slice(sources, parts) {
				for _, entry := range source.Row(agent)[p.Spans[2*part]:][:p.Spans[2*part+1]] {
					gain := (*[simd.NarrowLen]float64)(p.Gains[column:])
					s0, s1, s2, s3 = s0+gain[0]*entry, s1+gain[1]*entry, s2+gain[2]*entry, s3+gain[3]*entry
					column += width
				}
			}
			out[v], out[v+1], out[v+2], out[v+3] = s0, s1, s2, s3
		}
		for j := 0; j < width && p.Summary != NoSummary; j++ {
			switch {
			case agent == 0:
				p.Totals[j], p.Highest[j] = out[j], out[j]
			case p.Summary == Mean:
				p.Totals[j] += out[j]
			default:
				p.Totals[j], p.Highest[j] = min(p.Totals[j], out[j]), max(p.Highest[j], out[j])
			}
		}
	}
	for j := 0; j < width && p.Summary == Mean; j++ {
		p.Totals[j] *= weight
	}
}

func filterRowsGo(set simd.Set, f *Filter, p *Panel, x, sent, y *float64, count int) int {
	width := p.Vectors * simd.NarrowLen
	var room [PanelVectors * simd.NarrowLen]float64
	next, e, plain := Rows{Data: room[:width]}, f.Innovations[:f.Sensors], Panel{Gains: p.Gains, Spans: p.Spans, Vectors: p.Vectors}
	gain := Panel{Gains: p.Gains[(p.Spans[1]+p.Spans[3])*width:], Spans: p.Spans[4:], Vectors: p.Vectors}
	estimates, inputs, readings := unsafe.Slice(x, count*f.Stride), unsafe.Slice(sent, count*f.SentStride), unsafe.Slice(y, count*f.Sensors)
	clear(p.Totals[:width])
	for agent := range count {
		sources := [...]Rows{{Data: estimates[agent*f.Stride:]}, {Data: inputs[agent*f.SentStride:]}}
		mapRowsGo(set, &plain, &next, &Rows{Data: f.Start}, &sources[0], len(sources), 1, 0)
		for j := range e {
			e[j] = readings[agent*f.Sensors+j] - room[j]
			if !(e[j]*e[j] < f.Bounds[j]) {
				return count - agent
			}
		}
		mapRowsGo(set, &gain, &sources[0], &next, &Rows{Data: e}, 1, 1, 0)
		for j, v := range sources[0].Data[:width] {
			p.Totals[j] += v
		}
	}
	return 0
}

func shiftRowsGo(_ simd.Set, t *Terms, u, sent, own, start, sum *float64, stride, count int, weight float64) (worst int) {
	// upTo returns the rows of which last is the last.
	upTo := func(last *float64, stride int) []float64 {
		return unsafe.Slice((*float64)(unsafe.Add(unsafe.Pointer(last), -simd.EntryBytes*(count-1)*stride)), (count-1)*stride+t.Inputs)
	}
	inputs, rows := upTo(u, t.Inputs), upTo(own, stride)
	for i, offset := range unsafe.Slice(start, t.Inputs) {
		first, total := i&-simd.NarrowLen*t.States+i%simd.NarrowLen, 0.0
		for j, v := range unsafe.Slice(sum, t.States) {
			total += t.Gains[first+j*simd.NarrowLen] * v
		}
		t.Base[i] = offset + weight*total
		for agent := range count {
			clamped, outcome := t.Clamp(rows[agent*stride+i]-t.Base[i], i)
			inputs[agent*t.Inputs+i], worst = clamped, max(worst, outcome)
		}
	}
	copy(upTo(sent, t.Inputs), inputs)
	return worst
}

func clampRowsGo(_ simd.Set, t *Terms, dst, a, b *Rows, count int) (worst int) {
	for agent := range count {
		out, from, less := dst.Row(agent)[:t.Inputs], a.Row(agent), b.Row(agent)
		for j := range out {
			clamped, outcome := t.Clamp(from[j]-less[j], j)
			out[j], worst = clamped, max(worst, outcome)
		}
	}
	return worst
}

func sortColumnsGo(_ simd.Set, x *float64, stride, count int) {
	rows := unsafe.Slice(x, (count-1)*stride+simd.NarrowLen)
	for j := range simd.NarrowLen {
		for next := j + stride; next < count*stride; next += stride {
			for at := next; at > j && rows[at] < rows[at-stride]; at -= stride {
				rows[at], rows[at-stride] = rows[at-stride], rows[at]
			}
		}
	}
}
