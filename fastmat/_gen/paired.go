package main

import (
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// At 12 columns, a row's last wide vector is half padding. A paired tile puts
// the last four columns of two rows in one vector, and saves a quarter of the work.

// pairedShapes follow the wide tileShapes among a plan's kinds.
func pairedShapes() (shapes []tile) {
	for vectors, tallest := range []int{2: 12, 3: 8} {
		for rows := 4; rows <= tallest; rows++ {
			shapes = append(shapes, tile{rows, vectors})
		}
	}
	return shapes
}

func (m *x86) maskUpperHalf() { m.KMOVB(m.constant(0xf0), reg.K2) }

// accumulatePaired is accumulate, with each odd row's last sum in the upper half of the row above's.
func (t tile) accumulatePaired(m *x86, a func(row int) mem, b mem) {
	even, odd, rowOfB, last := t.spare(), t.spare()+1, t.spare()+2, t.vectors-1
	for vector := range last {
		m.load(rowOfB+vec(vector), b.plus(vector*bytesOf(m)))
	}
	m.VBROADCASTF64X4(x86Operand(b.plus(last*bytesOf(m))), m.full(rowOfB+vec(last)))
	t.each(func(sum vec, row, vector int) {
		entry := even + vec(row%2)
		if vector == 0 {
			m.splat(entry, a(row))
		}
		switch {
		case vector < last, row == t.rows-1 && entry == even:
			m.do(fma, sum, entry, rowOfB+vec(vector))
		case entry == odd:
			m.VBLENDMPD(m.full(odd), m.full(even), reg.K2, m.full(even))
			m.do(fma, sum-vec(t.vectors), even, rowOfB+vec(last))
		}
	})
}

// unpair gives each row its own last sum, with zeros in the padding.
func (t tile) unpair(m *x86) {
	t.each(func(sum vec, row, vector int) {
		if vector < t.vectors-1 || row%2 == 1 {
			return
		}
		if row+1 < t.rows {
			m.VEXTRACTF64X4(op.U8(1), m.full(sum), x86Vectors[sum+vec(t.vectors)])
		}
		m.narrow().move(sum, sum)
	})
}
