package lookahead

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/lookahead/internal/kernel"
)

// iterate steps the bound agents from some place on, each until it has converged.
// members is the number in the mean that they move, or zero if they move none.
func (p *Planner) iterate(t *Tick, first, members int) {
	for p.iterations < p.Iterations {
		settled := members == 0 || p.moveMean(members)
		pending := p.pending[:0]
		for place := first; place < len(p.bound); place++ {
			if b := &p.bound[place]; b.residual+p.travel > b.tolerance {
				pending = append(pending, place)
			}
		}
		if len(pending) == 0 && settled {
			return
		}
		p.iterations++
		for ; len(pending) > 0; pending = pending[min(tileRows, len(pending)):] {
			tile := pending[:min(tileRows, len(pending))]
			if !p.spend(t, len(tile)*p.stride*p.stride) {
				return
			}
			p.relax(tile)
		}
		if members > 0 && !p.spend(t, 2*p.stride*p.stride) {
			return
		}
	}
}

// spend counts some work, and reports whether there is time for more.
func (p *Planner) spend(t *Tick, multiplications int) bool {
	p.work += multiplications
	if p.work >= workPerCheck && t.Expired != nil && !p.expired {
		p.work, p.expired = 0, t.Expired()
	}
	return !p.expired
}

// relax takes one step for each of a few bound agents.
func (p *Planner) relax(places []int) {
	r, product := p.r[len(places)], p.product[len(places)]
	for i, place := range places {
		p.reflect(r.Row(i), p.row(p.z, place), p.row(p.v, place))
	}
	p.multiply(len(places), p.w)
	for i, place := range places {
		at := place * p.stride
		squares := kernel.Relax(p.set, &p.z[at], &p.v[at], &r.Row(i)[0], &product.Row(i)[0], &p.drift[0], &p.sum[0], &p.low[0], &p.high[0], &p.weight[0], p.stride, Relaxation)
		p.bound[place].residual = math.Sqrt(squares) - p.travel
	}
}

// multiply sets the product of some height to r·m. A general product's tiles would leave one row waiting on the cache.
func (p *Planner) multiply(height int, m *fastmat.Matrix) {
	if height > 1 {
		p.product[height].Mul(p.r[height], m)
		return
	}
	product, first, second := p.product[1].Row(0), &m.Row(0)[0], &m.Row(1)[0]
	clear(product)
	kernel.AddRowProduct(p.set, &product[0], &p.r[1].Row(0)[0], first, p.stride, int(uintptr(unsafe.Pointer(second))-uintptr(unsafe.Pointer(first))))
}

func (p *Planner) reflect(r, z, v []float64) {
	kernel.Reflect(p.set, &r[0], &z[0], &v[0], &p.low[0], &p.high[0], p.stride)
}

// moveMean finds the drift, and steps the row that the free members share. It reports whether that row has converged.
func (p *Planner) moveMean(members int) bool {
	r, product, free := p.r[1].Row(0), p.product[1].Row(0), members-len(p.bound)
	floats.SubTo(p.spare, p.shared, p.center)
	floats.Scale(1/float64(members), floats.AddScaledTo(r, p.sum, float64(free), p.spare))
	p.multiply(1, p.coupling)
	// With these arguments the kernel's step is the change in the drift.
	p.travel += p.relaxFree(p.drift, p.zeros, p.zeros, product, p.zeros, 1)
	return free == 0 || p.stepFree(p.shared)
}

// stepFree steps the iterate of an agent at the mean that has no limits. It reports whether that has converged.
func (p *Planner) stepFree(z []float64) bool {
	r, product := p.r[1].Row(0), p.product[1].Row(0)
	floats.SubTo(r, z, p.center)
	p.multiply(1, p.w)
	return !(p.relaxFree(z, p.center, r, product, p.drift, Relaxation) > p.bound[0].tolerance)
}

// relaxFree is a step without limits. It returns the step's size.
func (p *Planner) relaxFree(z, v, r, product, drift []float64, factor float64) float64 {
	unused := p.r[2].Row(0)
	return math.Sqrt(kernel.Relax(p.set, &z[0], &v[0], &r[0], &product[0], &drift[0], &unused[0], &p.lowest[0], &p.highest[0], &p.weight[0], p.stride, factor))
}
