package sampled

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/variate"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/internal/step"
	"github.com/mflq/mflq/train/sim"
)

// OffsetParts is into how many parts an affine game's samples are cut, of which its offsets get one.
const OffsetParts = 10

// An offsetSampler runs the game, with its drift and linear costs, under fixed gains.
// Under one seed the cost is then exactly quadratic in the offsets, with a curvature that no seed changes.
type offsetSampler struct {
	*step.Run
	simulator     *sim.Linear
	seed          uint64
	units         []float64 // of the joined offsets: a size at which each costs about 1
	agents        int64     // samples in one step of one rollout
	spent, budget int64
}

// An offsetFit is the stationary point of the mean cost, in units.
type offsetFit struct {
	curvature *mat.Dense
	point     []float64
	stdErr    float64
}

// LearnOffsets spends the samples that the verdict on the gains has left on both players' offsets, and amends
// that verdict. It runs the game's own simulator. There are no offsets if the samples do not suffice.
func LearnOffsets(r *step.Run, opts Options, verdict *step.Verdict) (offsets block.Offsets, err error) {
	agents, z := 0, r.Pair.Blocks[block.Mean]
	if opts.Population {
		agents = cmp.Or(opts.Agents, defaultAgents)
	}
	simulator, err := sim.New(block.WithExactState(r.Game), sim.Options{Agents: agents, Workers: opts.Workers})
	if err != nil {
		return offsets, err
	}
	r.Pair.DropFree(r.Gains)
	s := &offsetSampler{Run: r, simulator: simulator, seed: ^opts.Seed, units: z.InputUnits(), agents: int64(max(agents, 1)), spent: verdict.Samples, budget: opts.Samples}
	if !r.Opts.Budgeted {
		s.budget = max(s.budget, s.spent+s.spent/(OffsetParts-1)) // as the gains' budget may have grown
	}
	fit, err := s.search()
	if err != nil {
		return offsets, err
	}
	verdict.Samples = s.spent
	if fit == nil {
		verdict.Converged, verdict.Reason = false, verdict.Reason+"; the samples ran out before the offsets settled, so the policy has none"
	} else {
		share := fit.stdErr / floats.Norm(fit.point, 2)
		verdict.Reason += fmt.Sprintf("; for these gains, the offsets have a standard error of %.2g%%", 100*share)
		if standardErrors*share > tolerance {
			verdict.Converged, verdict.Reason = false, verdict.Reason+", which is too much; allow more samples"
		}
		floats.Mul(fit.point, s.units)
		offsets = z.SplitOffsets(fit.point)
	}
	verdict.Cost, err = exactCost(r.Game, r.Pair.PolicyWith(r.Gains, offsets), opts)
	return offsets, err
}

// exactCost is a policy's cost on the model, for as many agents as the built-in oracle has.
func exactCost(g *game.Game, policy *control.Policy, opts Options) (float64, error) {
	if !opts.Population {
		return game.Cost(g, policy)
	}
	return game.PopulationCost(g, policy, cmp.Or(opts.Agents, defaultAgents))
}

// search doubles the horizon until a few seeds give the same fit, and then repeats that with many. It returns nil if the samples run out first.
func (s *offsetSampler) search() (*offsetFit, error) {
	const (
		firstHorizon, pilotSeeds = 8, 8
		mostSeeds                = 1 << 14 // bounds a batch's memory
		settled                  = 1e-3    // the relative change at which a longer horizon adds nothing
		chance                   = 3       // standard errors by which two fits may differ besides
	)
	n, _, _ := s.Game.Sizes()
	var last *offsetFit
	for horizon := firstHorizon; s.affordable(horizon) >= pilotSeeds && 2*horizon*n <= sim.MaxPath; horizon *= 2 {
		fit, err := s.fit(horizon, pilotSeeds)
		if err != nil {
			return nil, err
		}
		allowed := settled * floats.Norm(fit.point, 2)
		steady := last != nil && mat.EqualApprox(fit.curvature, last.curvature, settled) &&
			floats.Distance(fit.point, last.point, 2) <= allowed+chance*math.Hypot(fit.stdErr, last.stdErr)
		switch seeds := min(s.affordable(horizon), mostSeeds); {
		case steady && seeds > pilotSeeds && fit.stdErr > allowed:
			return s.fit(horizon, seeds)
		case steady:
			return fit, nil
		}
		last = fit
	}
	return nil, nil
}

// affordable returns how many seeds a fit may take. Each of its points runs for a horizon and then for two.
func (s *offsetSampler) affordable(horizon int) int {
	m := int64(len(s.units))
	points := (s.budget - s.spent) / (3 * int64(horizon) * s.agents)
	return int((points - m*(m-1)/2 - 1) / (2 * m))
}

// fit takes each seed's slope from central differences, and the curvature from the first seed.
func (s *offsetSampler) fit(horizon, seeds int) (*offsetFit, error) {
	m := len(s.units)
	var points [][]float64
	var used []uint64
	add := func(seed int, sign float64, axes ...int) {
		point := make([]float64, m)
		for _, i := range axes {
			point[i] = sign * s.units[i]
		}
		points, used = append(points, point), append(used, variate.Split(s.seed, uint64(seed)))
	}
	for e := range seeds * m {
		add(e/m, 1, e%m)
		add(e/m, -1, e%m)
	}
	add(0, 0)
	for i := range m {
		for j := range i {
			add(0, 1, i, j)
		}
	}
	costs, err := s.costs(points, used, horizon)
	if err != nil {
		return nil, err
	}
	fit, slopes := &offsetFit{curvature: mat.NewDense(m, m, nil)}, mat.NewDense(m, seeds, nil)
	slopes.Apply(func(i, seed int, _ float64) float64 { return (costs[2*(seed*m+i)] - costs[2*(seed*m+i)+1]) / 2 }, slopes)
	centre, pairs := costs[2*seeds*m], costs[2*seeds*m+1:]
	for i := range m {
		fit.curvature.Set(i, i, costs[2*i]+costs[2*i+1]-2*centre)
		for j := range i {
			mixed := pairs[i*(i-1)/2+j] - costs[2*i] - costs[2*j] + centre
			fit.curvature.Set(i, j, mixed)
			fit.curvature.Set(j, i, mixed)
		}
	}
	for _, steps := range dense.Rows(dense.Product(dense.PseudoInverse(fit.curvature), slopes)) {
		mean, deviation := stat.MeanStdDev(steps, nil)
		fit.point, fit.stdErr = append(fit.point, -mean), math.Hypot(fit.stdErr, stat.StdErr(deviation, float64(seeds)))
	}
	return fit, nil
}

// costs returns the cost of each point for a step, on average over all time. Offsets never stop
// costing, so the second horizon stands for every later one: J ∝ J₂ₜ − γᵀJₜ.
func (s *offsetSampler) costs(points [][]float64, seeds []uint64, horizon int) ([]float64, error) {
	gamma, z := s.Game.Gamma(), s.Pair.Blocks[block.Mean]
	stack := func(b int, p block.Player) (entries []float64) {
		rows, _ := s.Gains[b][p].Dims()
		for i := range rows {
			entries = append(entries, s.Gains[b][p].Row(i)...)
		}
		return slices.Repeat(entries, len(seeds))
	}
	batch := &sim.Batch{
		K1: stack(block.Deviation, block.Player1), L1: stack(block.Mean, block.Player1),
		K2: stack(block.Deviation, block.Player2), L2: stack(block.Mean, block.Player2), Seeds: seeds, Gamma: gamma,
	}
	for _, point := range points {
		offset1, offset2 := z.SplitOffsets(point).Signed()
		batch.Offset1, batch.Offset2 = append(batch.Offset1, offset1...), append(batch.Offset2, offset2...)
	}
	duration, costs := float64(horizon), make([]float64, len(seeds))
	if gamma < 1 {
		duration = (1 - math.Pow(gamma, duration)) / (1 - gamma)
	}
	for i, weight := range [2]float64{-math.Pow(gamma, float64(horizon)), 1} {
		batch.Horizon = (i + 1) * horizon
		out, err := s.simulator.Rollouts(s.Ctx, batch)
		if err != nil {
			return nil, err
		}
		s.spent += int64(len(seeds)*batch.Horizon) * s.agents
		floats.AddScaled(costs, weight/duration, out.Cost)
	}
	return costs, nil
}
