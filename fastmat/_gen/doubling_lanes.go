package main

import (
	"fmt"
	"math"
)

// With a problem a lane, an entry is a vector, and the wide machine's registers hold a whole 4×4 matrix.
const largestLaneSquare = 4

func init() {
	register(family{
		owner: "fastmat", name: "doublinglanes",
		shared: fmt.Sprintf("// LargestLaneSquare is the largest n that DoubleLanes takes.\nconst LargestLaneSquare = %d\n", largestLaneSquare),
		kernels: []function{{
			name: "DoubleLanes", params: "a, reach, h, w, t, u *float64, n, limit int, tolerance float64", returns: "int",
			doc: "is Double for Bundles.", forms: wideOnly, fused: true,
			body: func(m machine) {
				m.arg(steps, "n")
				m.arg(limit, "limit")
				choose(m, steps, 1, largestLaneSquare, func(n int) {
					m.set(steps, imm(0))
					doubleLanes(laneSquares{m, n})
				})
				m.label("done")
				m.result(steps)
				m.ret()
			},
		}},
	})
}

// laneSquares works on n×n matrices in memory, with one at a time held in registers.
type laneSquares struct {
	machine
	n int
}

// A view finds the entry of a matrix, or of its transpose.
type view func(i, j int) mem

func (s laneSquares) plain(matrix gpr) view {
	return func(i, j int) mem { return at(matrix, (i*s.n+j)*bytesOf(s)) }
}

func (v view) transposed() view { return func(i, j int) mem { return v(j, i) } }

func (s laneSquares) held(i, j int) vec { return vec(16 + i*s.n + j) }

func (s laneSquares) each(visit func(i, j int)) {
	for entry := range s.n * s.n {
		visit(entry/s.n, entry%s.n)
	}
}

func (s laneSquares) hold(b view) { s.each(func(i, j int) { s.load(s.held(i, j), b(i, j)) }) }

// times sets dst = add + a·held, where add may be nil. dst may be a, if neither is transposed.
func (s laneSquares) times(dst, add, a view) {
	const sums, entry = vec(4), vec(8)
	for i := range s.n {
		for p := range s.n {
			s.load(entry, a(i, p))
			for j := range s.n {
				switch sum := sums + vec(j); {
				case p > 0:
					s.do(fma, sum, entry, s.held(p, j))
				case add != nil:
					s.load(sum, add(i, j))
					s.do(fma, sum, entry, s.held(p, j))
				default:
					s.do(fmul, sum, entry, s.held(p, j))
				}
			}
		}
		for j := range s.n {
			s.store(dst(i, j), sums+vec(j))
		}
	}
}

// invertShifted replaces the held M by (I + M)⁻¹, by Gauss-Jordan elimination.
func (s laneSquares) invertShifted() {
	const one, minusScale, zero = vec(0), vec(1), vec(2)
	s.splatBits(one, math.Float64bits(1))
	s.zero(zero)
	for k := range s.n {
		s.do(fadd, s.held(k, k), s.held(k, k), one)
	}
	for k := range s.n {
		scale := s.held(k, k)
		s.do(fdiv, scale, one, scale)
		s.do(fsub, minusScale, zero, scale)
		for j := range s.n {
			if j != k {
				s.do(fmul, s.held(k, j), s.held(k, j), scale)
			}
		}
		s.each(func(i, j int) {
			if i != k && j != k {
				s.do(fnma, s.held(i, j), s.held(i, k), s.held(k, j))
			}
		})
		for i := range s.n {
			if i != k {
				s.do(fmul, s.held(i, k), s.held(i, k), minusScale)
			}
		}
	}
}

func doubleLanes(s laneSquares) {
	var views []view
	for i, name := range []string{"a", "reach", "h", "w", "t", "u"} {
		s.arg(firstPointer+gpr(i), name)
		views = append(views, s.plain(firstPointer+gpr(i)))
	}
	a, g, h, w, t, u := views[0], views[1], views[2], views[3], views[4], views[5]
	top := newLabel("double")
	s.label(top)
	// With W = (I + GH)⁻¹: T = AᵀH W, and W becomes A W.
	s.hold(h)
	s.times(w, nil, g)
	s.times(t, nil, a.transposed())
	s.hold(w)
	s.invertShifted()
	s.times(t, nil, t)
	s.times(w, nil, a)
	// G += A W G Aᵀ
	s.hold(g)
	s.times(u, nil, w)
	s.hold(a.transposed())
	s.times(g, g, u)
	// H += T A and A = A W A
	s.hold(a)
	s.times(h, h, t)
	s.times(a, nil, w)
	s.hold(a)
	squares{s.machine, s.n * s.n}.finishStep(s.held(0, 0))
	s.jump(top)
}
