package sampled

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/variate"
	"github.com/mflq/mflq/train/internal/step"
	"github.com/mflq/mflq/train/sim"
)

const (
	defaultAgents = 10  // their mean is near the limit's, and a step stays cheap
	medianSample  = 31  // costs enough to place a batch's median, without sorting it all
	divergedRatio = 1e6 // a cost this many times the median does not come from a stable loop
	// momentGroups, for each state, estimate Σ. That is far fewer than the gradient needs, and Σ is costly to pass.
	momentGroups = 16
)

// sampler is the learner's only contact with the plant. It builds batches
// round a set of gains, counts their samples, and checks what comes back.
type sampler struct {
	*step.Run
	sampling      Options
	simulator     sim.Simulator
	n             int
	inputs        [2]int // by player
	agents        int64  // samples in one step of one rollout
	spent, budget int64
	reserve       int64  // of the budget, which is kept for the validation
	learned       []int  // the blocks whose gains are perturbed; the other, if any, copies them
	draws         uint64 // seeds used
	batch         sim.Batch
	perturbers    [2][2]*perturber // by block and player
}

func newSampler(r *step.Run, opts Options) (sampler, error) {
	n, m1, m2 := r.Game.Sizes()
	simulator, agents := opts.Simulator, opts.Agents
	if linear, ok := simulator.(*sim.Linear); ok {
		agents = linear.Agents()
	}
	if opts.Population {
		agents = cmp.Or(agents, defaultAgents)
		if agents < 2 && r.Game.MeanField() {
			return sampler{}, fault.Input("agents is %d, but a mean-field game takes 2, to deviate from their mean", agents)
		}
	}
	var err error
	if simulator == nil {
		simulator, err = sim.New(block.WithoutFreeModes(r.Game), sim.Options{Agents: agents, Workers: opts.Workers})
	}
	s := sampler{
		Run: r, sampling: opts, simulator: simulator, n: n, inputs: [2]int{m1, m2},
		agents: int64(max(agents, 1)), budget: opts.Samples, learned: []int{block.Deviation, block.Mean},
	}
	for b := range s.perturbers {
		for _, p := range s.players() {
			s.perturbers[b][p] = newPerturber(s.inputs[p], n)
		}
	}
	return s, cmp.Or(err, check.Horizon("horizon", cmp.Or(opts.Horizon, 1), n))
}

// players lists those who have inputs.
func (s *sampler) players() []block.Player {
	if s.OnePlayer {
		return block.Players[:1]
	}
	return block.Players
}

func (s *sampler) nextSeed() uint64 {
	s.draws++
	return variate.Split(s.sampling.Seed, s.draws)
}

// affordable is how many rollouts of a horizon the budget has left.
func (s *sampler) affordable(horizon int) int {
	return int(min((s.budget-s.reserve-s.spent)/s.agents/int64(horizon), math.MaxInt32))
}

// stack returns the batch's stack of one gain.
func (s *sampler) stack(index int, p block.Player) *[]float64 {
	return [2][2]*[]float64{block.Deviation: {&s.batch.K1, &s.batch.K2}, block.Mean: {&s.batch.L1, &s.batch.L2}}[index][p]
}

// prepare fills the batch with rollouts at the current gains, in groups that
// share a seed.
func (s *sampler) prepare(groups, groupSize int) {
	count := groups * groupSize
	s.batch.Seeds = s.batch.Seeds[:0]
	for range groups {
		seed := s.nextSeed()
		for range groupSize {
			s.batch.Seeds = append(s.batch.Seeds, seed)
		}
	}
	for b, gains := range s.Gains {
		for p, gain := range gains {
			stack, size := s.stack(b, block.Player(p)), s.inputs[p]*s.n
			*stack = slices.Grow((*stack)[:0], count*size)[:count*size]
			for i := range s.inputs[p] {
				copy((*stack)[i*s.n:], gain.Row(i))
			}
			for filled := size; filled < len(*stack); filled *= 2 {
				copy((*stack)[filled:], (*stack)[:filled])
			}
		}
	}
}

// simulate runs the prepared batch. It returns step.ErrStop if the budget cannot pay for it.
func (s *sampler) simulate(gamma float64, horizon int, moments bool) (*sim.Outcome, error) {
	count := len(s.batch.Seeds)
	if count > s.affordable(horizon) {
		return nil, step.ErrStop
	}
	if err := s.Ctx.Err(); err != nil {
		return nil, err
	}
	s.batch.Gamma, s.batch.Horizon, s.batch.Moments = gamma, horizon, moments
	out, err := s.simulator.Rollouts(s.Ctx, &s.batch)
	if err != nil {
		return nil, err
	}
	s.spent += int64(count) * int64(horizon) * s.agents
	switch size := count * s.n * s.n; {
	case out == nil || len(out.Cost) != count:
		return nil, fault.Input("the simulator must return one cost for each of the %d seeds", count)
	case !moments || len(out.Sy) == 0 && len(out.Sz) == 0 && s.Opts.Method == step.Gradient:
		return &sim.Outcome{Cost: out.Cost}, nil
	case len(out.Sy) == 0 && len(out.Sz) == 0:
		return nil, fault.Input("the simulator returned no Sy and Sz, which the natural rule needs; return them, or choose the gradient rule")
	case len(out.Sy) != size || len(out.Sz) != size:
		return nil, fault.Input("the simulator returned %d numbers in Sy and %d in Sz, but %d rollouts of %d states need %d in each", len(out.Sy), len(out.Sz), count, s.n, size)
	}
	return out, nil
}

// moments returns a block's second moments in one rollout, or nil.
func (s *sampler) moments(out *sim.Outcome, index, rollout int) []float64 {
	if out.Sy == nil {
		return nil
	}
	return [2][]float64{block.Deviation: out.Sy, block.Mean: out.Sz}[index][rollout*s.n*s.n:][:s.n*s.n]
}

// valid returns the first rollout of each group in which none diverged: all
// that they report is finite, and no cost is far above the median.
func (s *sampler) valid(out *sim.Outcome, groupSize int) []int {
	var sizes []float64
	for i := 0; i < len(out.Cost); i += 1 + len(out.Cost)/medianSample {
		if size := math.Abs(out.Cost[i]); size > 0 && check.IsFinite(size) {
			sizes = append(sizes, size)
		}
	}
	limit := math.MaxFloat64
	slices.Sort(sizes)
	if len(sizes) > 0 {
		limit = min(limit, divergedRatio*sizes[len(sizes)/2])
	}
	finite := func(values []float64) bool { return check.IsFinite(floats.Sum(values)) }
	allFinite := finite(out.Sy) && finite(out.Sz)
	groups := make([]int, 0, len(out.Cost)/groupSize)
	for first := 0; first < len(out.Cost); first += groupSize {
		ok := true
		for i := first; i < first+groupSize && ok; i++ {
			ok = math.Abs(out.Cost[i]) <= limit && (allFinite || finite(s.moments(out, block.Deviation, i)) && finite(s.moments(out, block.Mean, i)))
		}
		if ok {
			groups = append(groups, first)
		}
	}
	return groups
}

// measurement is what a batch says about one player's gains, by block.
type measurement struct {
	gradient, sigma [2]*fastmat.Matrix // nil in a block that is not perturbed, as is sigma if the simulator has no moments
	cost            float64
	// size grows without bound as the loop nears instability: it is the trace of
	// sigma, or failing that the mean magnitude of the cost.
	size          [2]float64
	perturbations int
	valid         float64 // the share of them that did not diverge
}

// mostGroups bounds the memory of one call of the simulator, whatever the batch.
func (s *sampler) mostGroups(groupSize int) int {
	const mostNumbers = 1 << 21 // 16 MiB
	return max(1, fastmat.BundleSize/groupSize, mostNumbers/(2*groupSize*s.n*(s.n+s.inputs[0]+s.inputs[1])))
}

// A setting is how the rollouts of an estimate are run.
type setting struct {
	gamma   float64
	horizon int
	points  int             // the rollouts of one perturbation
	blocks  []int           // those whose gains are perturbed
	how     [2]perturbation // by block
}

// estimate measures a player's gradients. It perturbs K by V and L by U, which
// are independent, and holds the other player fixed. On a sphere of radius τ,
//
//	one-point: ∇K ≈ (d/τ²)·mean of C(K+V, L+U)·V
//	two-point: ∇K ≈ (d/2τ²)·mean of (C(K+V, L+U) − C(K−V, L−U))·V, on shared noise
//
// where K has d entries, and likewise for L.
func (s *sampler) estimate(p block.Player, perturbations int, at setting) (*measurement, error) {
	d, points := s.inputs[p]*s.n, at.points
	signs := []float64{1, -1}[:points]
	if perturbations > s.affordable(at.horizon)/points {
		return nil, step.ErrStop
	}
	m := &measurement{perturbations: perturbations}
	var gradients, sigmas [2][]float64
	var magnitude, kept, inSigma float64
	for b := range gradients {
		gradients[b] = make([]float64, d)
	}
	piece := s.mostGroups(points)
	for left := perturbations; left > 0; left -= piece {
		count := min(left, piece)
		s.prepare(count, points)
		var changes [2][]float64
		for _, b := range at.blocks {
			changes[b] = s.perturbers[b][p].draw(s.nextSeed(), count, at.how[b])
			stack := *s.stack(b, p)
			for group := range count {
				for i, sign := range signs {
					floats.AddScaled(stack[(group*points+i)*d:][:d], sign, changes[b][group*d:][:d])
				}
			}
		}
		out, err := s.simulate(at.gamma, at.horizon, inSigma < float64(momentGroups*s.n*points))
		if err != nil {
			return nil, err
		}
		if out.Sy != nil && sigmas[0] == nil {
			sigmas = [2][]float64{make([]float64, s.n*s.n), make([]float64, s.n*s.n)}
		}
		for _, first := range s.valid(out, points) {
			var signed float64
			for i, sign := range signs {
				cost := out.Cost[first+i]
				signed, m.cost, magnitude, kept = signed+sign*cost, m.cost+cost, magnitude+math.Abs(cost), kept+1
				if out.Sy != nil {
					floats.Add(sigmas[block.Deviation], s.moments(out, block.Deviation, first+i))
					floats.Add(sigmas[block.Mean], s.moments(out, block.Mean, first+i))
					inSigma++
				}
			}
			for _, b := range at.blocks {
				floats.AddScaled(gradients[b], signed, changes[b][first/points*d:][:d])
			}
		}
	}

	m.cost, m.valid = m.cost/kept, kept/float64(perturbations*points)
	for _, b := range at.blocks {
		m.gradient[b], m.size[b] = at.how[b].gradient(scaledMatrix(gradients[b], s.n, 1/kept)), magnitude/kept
		if sigmas[b] != nil {
			m.sigma[b] = scaledMatrix(sigmas[b], s.n, 1/inSigma)
			m.size[b] = m.sigma[b].Trace()
		}
	}
	return m, nil
}

func scaledMatrix(entries []float64, cols int, scale float64) *fastmat.Matrix {
	m := fastmat.New(len(entries)/cols, cols)
	for i := range len(entries) / cols {
		floats.ScaleTo(m.Row(i), scale, entries[i*cols:][:cols])
	}
	return m
}
