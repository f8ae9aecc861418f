package fastmat

import "github.com/mflq/mflq/internal/simd"

// A RiccatiGroup solves several small equations of one size at once, each in a
// vector lane. It takes the easy ones, and leaves the rest to a [Riccati].
type RiccatiGroup struct {
	equation
	x, k    *Matrix
	riccati *Riccati
	open    problemSet
}

// GroupSize returns how many equations a [RiccatiGroup] holds, or zero for sizes that gain nothing from one.
func GroupSize(n, m int) int {
	if max(n, m) > largestByLane {
		return 0
	}
	return simd.Active.Len()
}

// NewRiccatiGroup returns a group for n states and m inputs, whose [GroupSize] must not be zero.
func NewRiccatiGroup(n, m int) *RiccatiGroup {
	g := &RiccatiGroup{riccati: newRiccati(n, m, GroupSize(n, m))}
	allocate(GroupSize(n, m), shape{&g.a, n, n}, shape{&g.b, n, m}, shape{&g.q, n, n}, shape{&g.r, m, m}, shape{&g.x, n, n}, shape{&g.k, m, n})
	return g
}

// Set copies one equation, which has no cross term, into the group.
func (g *RiccatiGroup) Set(index int, a, b, q, r *Matrix) {
	g.a.setProblem(index, a)
	g.b.setProblem(index, b)
	g.q.setProblem(index, q)
	g.r.setProblem(index, r)
}

// Solve works on the equations, which must all have been set.
func (g *RiccatiGroup) Solve() {
	if g.open = allProblems; g.riccati.solvePlain(g.x, g.k, g.equation) {
		g.open = g.riccati.inaccurate(g.x)
	}
}

// Result copies out an equation's solution and gain, and reports whether they passed the checks of [Riccati.Solve].
func (g *RiccatiGroup) Result(index int, x, k *Matrix) bool {
	x.copyProblem(g.x, index)
	k.copyProblem(g.k, index)
	return !g.open.has(index)
}

// setProblem copies a matrix of one problem into a lane of m.
func (m *Matrix) setProblem(problem int, a *Matrix) {
	m.mustMatch(a)
	for i := range a.rows {
		for j, v := range a.Row(i) {
			*m.entry(i, j, problem) = v
		}
	}
}

// copyProblem copies a lane of a into m, which holds one problem.
func (m *Matrix) copyProblem(a *Matrix, problem int) {
	m.mustMatch(a)
	for i := range m.rows {
		for j, row := 0, m.Row(i); j < len(row); j++ {
			row[j] = *a.entry(i, j, problem)
		}
	}
}
