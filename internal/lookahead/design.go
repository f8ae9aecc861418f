package lookahead

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// A Design is the fixed part of a planner. A plan has a row for each channel at each point in time:
// the inputs at some step, and the limited states just after it. Where a point spans
// several steps, its rows are their averages, and only those are limited.
type Design struct {
	Fed, Inputs, Channels int
	Limited               []int
	Spans                 []int // the steps of each point
	// Plan takes each block's state to the law's own plan.
	Plan [2]*mat.Dense
	// W is ρG(I + ρG)⁻¹ for the deviation block, and Coupling the mean block's less that, or nil if they are equal.
	W, Coupling *mat.Dense
	Low, High   []float64 // for each channel
	// Weight takes each row to units in which a change costs about its square.
	Weight []float64
	// Penalty is what the square of each limited state's excess costs in a step.
	Penalty []float64
	// An agent has converged when its weighted step is within Tolerance·max(Room, [ExcessShare]·excess) in the
	// 2-norm. Room is the least weighted distance from the setpoint to a limit, and excess the most by which the law's plan passes one.
	Tolerance, Room float64
	Iterations      int // the most in one step

	rest []float64
}

const (
	// Relaxation is the over-relaxation of each step, from the range 1.5 to 1.8 that is usual in ADMM.
	Relaxation = 1.7
	// ExcessShare keeps the tolerance above zero where the setpoint is on a limit.
	ExcessShare = 0.02
	// softness is the share of a state's correction that its limit gives way by, if it binds at one point.
	softness = 0.01
	// stateScale shrinks the states' rows, which are so alike that their part of G has large eigenvalues.
	stateScale = 0.5
	// leastEigenvalue floors that of the scaled G, which on an unstable plant falls without bound as the
	// horizon grows. That direction matters only while nearly all of the plan is at a limit.
	leastEigenvalue = 0.03
	// The tolerance is accuracy/√cond(G), and the cap on iterations is patience·√cond(G). Each step carries on from
	// the last, so these keep the cost of convoys, cart-poles and quadrotors within 0.5% of exact solutions'.
	accuracy, patience = 1, 10
	// While its inputs are at their limits, an unstable plant multiplies a plan's error by its own growth. So that tightens
	// the tolerance, and its root raises the cap, up to what holds a cart-pole from the edge of recovery.
	mostGrowth = 30
	// leastDiscount keeps G finite. Steps that count for less have no bearing on the first.
	leastDiscount = 1e-12
)

// NewDesign takes a problem that passes [CheckSize].
func NewDesign(p *Problem) (*Design, error) {
	d := &Design{Channels: len(p.Low), Limited: p.Limited, Low: p.Low, High: p.High, rest: p.Rest}
	d.Fed, d.Inputs = p.Blocks[0].B.Dims()
	d.Spans = spans(p.Steps, points(p.Steps, d.Channels))
	var g [2]*mat.Dense
	for i, b := range p.Blocks {
		factor, definite := dense.Cholesky(b.O)
		if !definite {
			return nil, fault.Key("lookahead", "needs a positive definite curvature O1, which these gains lack; solve the game to get one")
		}
		d.Plan[i], g[i] = d.respond(p, b, factor)
	}
	if !(check.Largest(d.Plan[0], d.Plan[1], g[0], g[1]) <= check.MaxEntry) {
		return nil, fault.Key("lookahead", "is %d steps, over which the plant's prediction overflows", p.Steps)
	}
	scale, err := d.scale(p, g)
	if err != nil {
		return nil, err
	}
	least, greatest := math.Inf(1), 0.0
	for _, m := range g {
		values := dense.SymmetricEigenvalues(m)
		least, greatest = min(least, values[0]), max(greatest, values[len(values)-1])
	}
	least = max(least, leastEigenvalue)
	// At this ρ the error falls by a factor of e in about √(greatest/least) iterations, at worst.
	rho, rootCondition := 1/math.Sqrt(least*greatest), math.Sqrt(greatest/least)
	radius := max(1, dense.Radius(p.Blocks[0].A), dense.Radius(p.Blocks[1].A))
	growth := min(math.Pow(radius, float64(p.Steps)), mostGrowth)
	d.Tolerance, d.Iterations = accuracy/(rootCondition*growth), int(math.Ceil(patience*rootCondition*math.Sqrt(growth)))
	d.W = resolvent(g[0], rho, scale)
	// Equal blocks may differ by the round-off of two solves.
	const roundOff = 1e-10
	if !mat.EqualApprox(g[0], g[1], roundOff) {
		d.Coupling = resolvent(g[1], rho, scale)
		d.Coupling.Sub(d.Coupling, d.W)
	}
	d.Room = math.Inf(1)
	for j := range d.Channels {
		d.Room = min(d.Room, d.Weight[j]*d.room(j))
	}
	return d, nil
}

// Rows returns the length of a plan.
func (d *Design) Rows() int { return len(d.Spans) * d.Channels }

// Pace returns the share of the way to the next point that a point moves in one step.
func (d *Design) Pace(point int) float64 { return 2 / float64(d.Spans[point]+d.Spans[point+1]) }

// room returns the distance from a channel's setpoint to its nearer limit, or zero if that is beyond it.
func (d *Design) room(j int) float64 { return max(0, min(d.High[j]-d.rest[j], d.rest[j]-d.Low[j])) }

func (p *Problem) discount(step int) float64 {
	return max(math.Pow(p.Discount, float64(step)), leastDiscount)
}

// respond returns a block's map from its state to the plan, and its G.
func (d *Design) respond(p *Problem, b Block, o *mat.Cholesky) (plan, g *mat.Dense) {
	// The channels are Cx + Dc, with C = [−K; F's limited rows] and D = [I; B's].
	closed := b.closed()
	c, direct := mat.NewDense(d.Channels, d.Fed, nil), mat.NewDense(d.Channels, d.Inputs, nil)
	dense.AddAt(c, 0, 0, -1, b.K)
	direct.Copy(dense.Identity(d.Inputs))
	for j, state := range d.Limited {
		c.SetRow(d.Inputs+j, closed.RawRowView(state))
		direct.SetRow(d.Inputs+j, b.B.RawRowView(state))
	}
	// With O = UᵀU, each column of U⁻¹ is a c of unit cost. A poor condition is only that of the inputs' units.
	var unit mat.TriDense
	o.UTo(&unit)
	_ = unit.InverseTri(&unit)
	effect, pushed := dense.Product(direct, &unit), dense.Product(b.B, &unit)

	// totals[t] sums the channels over the first t steps from a unit c.
	totals := []*mat.Dense{mat.NewDense(d.Channels, d.Inputs, nil)}
	plan = mat.NewDense(d.Rows(), d.Fed, nil)
	for k, span := range d.Spans {
		for range span {
			dense.AddAt(plan, k*d.Channels, 0, 1/float64(span), c)
			effect.Add(effect, totals[len(totals)-1])
			totals = append(totals, effect)
			effect, c = dense.Product(c, pushed), dense.Product(c, closed)
		}
	}

	// G = TTᵀ, from so many steps' columns of T at a time.
	const batch = 64
	sum := mat.NewSymDense(d.Rows(), nil)
	for first := 0; first < p.Steps; first += batch {
		steps := min(batch, p.Steps-first)
		t := mat.NewDense(d.Rows(), steps*d.Inputs, nil)
		for s := range steps {
			start, size := -(first + s), 1/math.Sqrt(p.discount(first+s))
			for k, span := range d.Spans {
				before, after := totals[max(start, 0)], totals[max(start+span, 0)]
				for j := range d.Channels {
					row := t.RawRowView(k*d.Channels + j)[s*d.Inputs:][:d.Inputs]
					floats.Scale(size/float64(span), floats.SubTo(row, after.RawRowView(j), before.RawRowView(j)))
				}
				start += span
			}
		}
		sum.SymRankK(sum, 1, t)
	}
	return plan, mat.DenseCopyOf(sum)
}

// scale softens the states' rows of each G, and takes it to SGS, whose diagonal is about 1. It returns S.
// A channel has one scale at all times, but for the discount and the span, so that a plan stays good as time moves on.
func (d *Design) scale(p *Problem, g [2]*mat.Dense) ([]float64, error) {
	discounts, reach := make([]float64, len(d.Spans)), make([]float64, d.Channels)
	step := 0
	for k, span := range d.Spans {
		discounts[k] = p.discount(step)
		step += span
		for j := range reach {
			row := k*d.Channels + j
			reach[j] = max(reach[j], discounts[k]*max(g[0].At(row, row), g[1].At(row, row)))
		}
	}
	if j := slices.Index(reach, 0); j >= d.Inputs {
		return nil, fault.Key("lookahead", "is %d steps, in which no input moves %v; lengthen it, or take that state's limits away", p.Steps, fault.State(d.Limited[j-d.Inputs]))
	}
	// A state is smooth, so a point's penalty is shared among the steps of an average span.
	perStep := float64(len(d.Spans)) / float64(p.Steps)
	for _, r := range reach[d.Inputs:] {
		d.Penalty = append(d.Penalty, perStep/(softness*r))
	}
	scale := make([]float64, d.Rows())
	d.Weight = make([]float64, d.Rows())
	for row := range scale {
		k, j := row/d.Channels, row%d.Channels
		span := float64(d.Spans[k])
		d.Weight[row] = math.Sqrt(discounts[k] / reach[j])
		scale[row] = d.Weight[row] * math.Sqrt(span)
		if j >= d.Inputs {
			scale[row] *= math.Sqrt(perStep) * stateScale
			for _, m := range g {
				m.Set(row, row, m.At(row, row)+1/(d.Penalty[j-d.Inputs]*discounts[k]*span))
			}
		}
	}
	for _, m := range g {
		m.Apply(func(i, j int, v float64) float64 { return scale[i] * v * scale[j] }, m)
	}
	return scale, nil
}

// resolvent returns ρG(I + ρG)⁻¹ for a scaled G, in the plan's own units.
func resolvent(g *mat.Dense, rho float64, scale []float64) *mat.Dense {
	w := dense.Identity(len(scale))
	dense.AddAt(w, 0, 0, rho, g)
	var inverse mat.SymDense
	factor, _ := dense.Cholesky(w) // its eigenvalues are at least 1
	_ = factor.InverseTo(&inverse)
	w.Sub(dense.Identity(len(scale)), &inverse)
	w.Apply(func(i, j int, v float64) float64 { return v * scale[j] / scale[i] }, w)
	return w
}
