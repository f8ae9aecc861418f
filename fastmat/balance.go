package fastmat

import "math"

// A balancer restates an equation in units where the diagonals of X and of
// R + BᵀX B are near 1, as far as the data can tell. The new units are powers
// of two, so nothing is rounded.
type balancer struct {
	// states and inputs hold the size of a new unit in the old.
	states, inputs []float64
	balanced       equation
	cross          *Matrix
}

func newBalancer(n, m int) *balancer {
	return &balancer{
		states: make([]float64, n), inputs: make([]float64, m),
		balanced: equation{a: New(n, n), b: New(n, m), q: New(n, n), r: New(m, m)}, cross: New(n, m),
	}
}

func (u *balancer) balance(e equation) equation {
	// Until the end, states and inputs hold estimates of √Xᵢᵢ and √(R + BᵀX B)ⱼⱼ.
	u.guess(e)
	const sweeps = 40
	for range sweeps {
		if !u.improve(e) {
			break
		}
	}
	return u.restate(e)
}

// balanceBy is balance with the units taken from an estimate of X.
func (u *balancer) balanceBy(x *Matrix, e equation) equation {
	u.guess(e)
	for i := range u.states {
		if size := math.Abs(x.At(i, i)); size > 0 {
			u.states[i] = math.Sqrt(size)
		}
	}
	return u.restate(e)
}

// restate rounds the estimates to units, and returns e in them.
func (u *balancer) restate(e equation) equation {
	u.weighInputs(e)
	for _, units := range [][]float64{u.states, u.inputs} {
		for i, v := range units {
			_, exponent := math.Frexp(v)
			units[i] = math.Ldexp(1, -exponent)
		}
	}
	b := u.balanced
	b.a.rescale(e.a, u.states, -1, u.states, 1)
	b.b.rescale(e.b, u.states, -1, u.inputs, 1)
	b.q.rescale(e.q, u.states, 1, u.states, 1)
	b.r.rescale(e.r, u.inputs, 1, u.inputs, 1)
	if e.s != nil {
		b.s = u.cross
		b.s.rescale(e.s, u.states, 1, u.inputs, 1)
	}
	return b
}

// restore turns the balanced equation's answer into the given one's.
func (u *balancer) restore(x, k *Matrix) {
	x.rescale(x, u.states, -1, u.states, -1)
	k.rescale(k, u.inputs, 1, u.states, -1)
}

// rescale sets m = diag(left)^±1 · a · diag(right)^±1.
func (m *Matrix) rescale(a *Matrix, left []float64, leftPower int, right []float64, rightPower int) {
	power := func(v float64, p int) float64 {
		if p < 0 {
			return 1 / v
		}
		return v
	}
	for i, l := range left {
		row := m.Row(i)
		for j, v := range a.Row(i) {
			row[j] = v * power(l, leftPower) * power(right[j], rightPower)
		}
	}
}

// guess starts each state at √Qᵢᵢ, else at √Rⱼⱼ/|Bᵢⱼ|, else at the others' geometric mean.
func (u *balancer) guess(e equation) {
	logSum, known := 0.0, 0.0
	for i := range u.states {
		u.states[i] = math.Sqrt(math.Abs(e.q.At(i, i)))
		for j, b := range e.b.Row(i) {
			if u.states[i] == 0 && b != 0 {
				u.states[i] = math.Sqrt(math.Abs(e.r.At(j, j))) / math.Abs(b)
			}
		}
		if u.states[i] > 0 {
			logSum, known = logSum+math.Log(u.states[i]), known+1
		}
	}
	for i, v := range u.states {
		if v == 0 {
			u.states[i] = math.Exp(logSum / max(known, 1))
		}
	}
}

func (u *balancer) weighInputs(e equation) {
	for j := range u.inputs {
		size := math.Sqrt(math.Abs(e.r.At(j, j)))
		for i, x := range u.states {
			size = max(size, math.Abs(e.b.At(i, j))*x)
		}
		if size == 0 {
			size = 1
		}
		u.inputs[j] = size
	}
}

// improve is one sweep of Osborne's balancing on the Hamiltonian: each state is
// scaled so that its largest entries in (Q, S, its column of A) and in (B, its row of A) are equal.
// It reports whether anything changed much.
func (u *balancer) improve(e equation) (changed bool) {
	u.weighInputs(e)
	for i, old := range u.states {
		cost, reach := math.Sqrt(math.Abs(e.q.At(i, i))), 0.0
		a, q := e.a.Row(i), e.q.Row(i)
		for j, x := range u.states {
			if j != i {
				cost = max(cost, math.Abs(e.a.At(j, i))*x, math.Abs(q[j])/x)
				reach = max(reach, math.Abs(a[j])/x)
			}
		}
		for j, h := range u.inputs {
			reach = max(reach, math.Abs(e.b.At(i, j))/h)
			if e.s != nil {
				cost = max(cost, math.Abs(e.s.At(i, j))/h)
			}
		}
		switch {
		case cost > 0 && reach > 0:
			u.states[i] = math.Sqrt(cost) / math.Sqrt(reach)
		case cost > 0:
			u.states[i] = cost
		case reach > 0:
			u.states[i] = 1 / reach
		}
		changed = changed || max(u.states[i]/old, old/u.states[i]) > 1.1
	}
	return changed
}
