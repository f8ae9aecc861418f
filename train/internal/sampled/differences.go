package sampled

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/fault"
)

// repeatTolerance is how far two runs of one seed may differ, which allows for float32.
const repeatTolerance = 1e-5

// An axis is a change to one row of a player's gain, by length times a unit vector w.
type axis struct {
	player block.Player
	row    int
	length float64
	w      []float64 // nil for a random one, which the axes of a repeat share
}

// differences sums what rollouts on shared noise showed along the mean of each pair of axes.
// Near a stationary point, the second derivative along uwᵀ is 2(uᵀHu)(wᵀΣw).
type differences struct {
	axes   []axis
	pairs  [][2]int
	second []float64 // halved second differences, by pair
	slopes []float64 // the root sum of squares of first derivatives, by axis
	sigma  []float64 // nil without moments
	// variance sums wᵀΣw, or 1 without moments, and magnitude the size of the cost.
	variance, magnitude, count float64
}

// differenceRollouts is how many rollouts one repeat takes: the centre twice, then each pair with both signs.
func differenceRollouts(pairs int) int { return 2 + 2*pairs }

// differentiate takes central differences along each axis and, if paired, between every two.
func (s *sampler) differentiate(index int, axes []axis, paired bool, repeats int, gamma float64, horizon int) (*differences, error) {
	n := s.n
	d := &differences{axes: axes, slopes: make([]float64, len(axes))}
	for i := range axes {
		for j := range i + 1 {
			if i == j || paired {
				d.pairs, d.second = append(d.pairs, [2]int{i, j}), append(d.second, 0)
			}
		}
	}
	groupSize, perturber := differenceRollouts(len(d.pairs)), newPerturber(1, n)
	for left := repeats; left > 0; left -= s.mostGroups(groupSize) {
		count := min(left, s.mostGroups(groupSize))
		s.prepare(count, groupSize)
		directions := perturber.draw(s.nextSeed(), count, perturbation{radius: 1})
		for group := range count {
			for k := range 2 * len(d.pairs) {
				for _, i := range d.pairs[k/2] {
					a, rollout := axes[i], group*groupSize+2+k
					if a.w == nil {
						a.w = directions[group*n:][:n]
					}
					row := (*s.stack(index, a.player))[(rollout*s.inputs[a.player]+a.row)*n:][:n]
					floats.AddScaled(row, a.length/2*float64(1-k%2*2), a.w)
				}
			}
		}
		out, err := s.simulate(gamma, horizon, true)
		if err != nil {
			return nil, err
		}
		for _, first := range s.valid(out, groupSize) {
			costs := out.Cost[first:]
			if math.Abs(costs[0]-costs[1]) > repeatTolerance*math.Abs(costs[0]) {
				return nil, fault.Input("the simulator gave the costs %v and %v for the same gains and seed; draw each rollout's noise from its own seed alone", costs[0], costs[1])
			}
			d.add(costs[0], costs[2:], directions[first/groupSize*n:][:n], s.moments(out, index, first))
		}
	}
	return d, nil
}

func (d *differences) add(centre float64, costs, w, moments []float64) {
	for k, pair := range d.pairs {
		up, down := costs[2*k], costs[2*k+1]
		d.second[k] += (up+down)/2 - centre
		if i := pair[0]; i == pair[1] {
			d.slopes[i] = math.Hypot(d.slopes[i], (up-down)/(2*d.axes[i].length))
		}
	}
	d.magnitude, d.count = d.magnitude+math.Abs(centre), d.count+1
	if moments == nil {
		d.variance++
		return
	}
	if d.sigma == nil {
		d.sigma = make([]float64, len(moments))
	}
	floats.Add(d.sigma, moments)
	direction := mat.NewVecDense(len(w), w)
	d.variance += mat.Inner(direction, mat.NewDense(len(w), len(w), moments), direction)
}

// hessian returns half the cost's second derivatives along the axes, summed over
// the repeats. The mean of two axes of unit length shows (Hᵢᵢ + 2Hᵢⱼ + Hⱼⱼ)/4.
func (d *differences) hessian() *fastmat.Matrix {
	h, alone := fastmat.New(len(d.axes), len(d.axes)), make([]float64, len(d.axes))
	for k, pair := range d.pairs {
		if pair[0] == pair[1] {
			alone[pair[0]] = d.second[k]
		}
	}
	for k, pair := range d.pairs {
		i, j := pair[0], pair[1]
		h.Set(i, j, (2*d.second[k]-(alone[i]+alone[j])/2)/(d.axes[i].length*d.axes[j].length))
		h.Set(j, i, h.At(i, j))
	}
	return h
}
