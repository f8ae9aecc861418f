package sim

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/parallel"
	"github.com/mflq/mflq/train/game"
)

// Options choose a simulator of a game.
type Options struct {
	// Agents is the size of the population. Zero is the mean-field limit.
	Agents int `key:"agents"`
	// Noise is the distribution of the common and private noise. Zero is Gaussian.
	Noise Distribution `key:"noise"`
	// Init is the distribution of the initial state. Zero is the same as Noise.
	Init Distribution `key:"init"`
	// AgentQ gives each agent its own Q. Nil gives all of them the game's.
	AgentQ []*mat.Dense
	// Workers caps the threads. Zero uses all cores.
	Workers int `key:"workers"`
}

func (o Options) check() error {
	if o.Agents < 0 || o.Agents > MaxAgents {
		return fault.Input("agents is %d, but must be from 1 to %d, or 0 for the mean-field limit", o.Agents, MaxAgents)
	}
	if o.Workers < 0 {
		return fault.Input("workers is %d, but cannot be negative", o.Workers)
	}
	if o.AgentQ != nil && len(o.AgentQ) != o.Agents {
		return fault.Input("there are %d state weights for %d agents; give one for each", len(o.AgentQ), o.Agents)
	}
	return cmp.Or(o.Noise.check("noise"), o.Init.check("init"))
}

func (o Options) checkWeights(n int) error {
	for i, q := range o.AgentQ {
		name := fmt.Sprintf("the Q of agent %d", i)
		if q == nil {
			return fault.Input("%s is missing", name)
		}
		if rows, cols := q.Dims(); rows != n || cols != n {
			return fault.Input("%s is %d x %d, but A is %d x %d", name, rows, cols, n, n)
		}
		if err := cmp.Or(check.Finite(name, q), check.Symmetric(name, q)); err != nil {
			return err
		}
	}
	return nil
}

// Linear is the Simulator of a game's own dynamics. Like the exact cost, it
// works about the setpoint and knows no limits. It is safe for concurrent use.
type Linear struct {
	n, m1, m2 int
	agents    int
	workers   int
	blocks    [2]laneBlock
	pair      *block.Pair
	initMean  fastmat.Bundle
	extraQ    []float64 // each agent's Q less the game's, stacked
	rollers   sync.Pool
}

// laneBlock is a block of the game, in every lane.
type laneBlock struct {
	block.LaneStage
	init, noise *source
}

// drawnTogether reports whether the initial state differs from the noise in scale alone.
func (b *laneBlock) drawnTogether() bool {
	return !b.init.mixed && !b.noise.mixed && !b.noise.silent && b.init.uniform == b.noise.uniform
}

// New returns a simulator of g. Its rollouts feed back the exact state at once, so it
// refuses a game with sensors, a bias, a delay or any other key that needs a [control.Fleet].
func New(g *game.Game, o Options) (*Linear, error) {
	if g.Horizon() > 0 {
		return nil, fault.Finite("game")
	}
	if key := block.Of(g).FleetKey(); key != "" {
		return nil, fault.Key(key, "is in this game, and rollouts of plain gains cannot honour it; use simulate, or leave it out")
	}
	return newLinear(g, o)
}

// newLinear takes g's dynamics, noise and costs, and none of its other keys.
func newLinear(g *game.Game, o Options) (*Linear, error) {
	n, m1, m2 := g.Sizes()
	if err := cmp.Or(o.check(), o.checkWeights(n)); err != nil {
		return nil, err
	}
	if block.Of(g).Widened() {
		return nil, fault.Key("delay", "is fractional, which rollouts of plain gains cannot honour")
	}
	spec := g.Discrete()
	s := &Linear{n: n, m1: m1, m2: m2, pair: block.Of(g), agents: o.Agents, workers: runtime.GOMAXPROCS(0)}
	s.workers = min(s.workers, cmp.Or(o.Workers, s.workers))
	s.initMean = fastmat.Repeat(mat.NewDense(1, n, spec.InitMean))
	s.rollers.New = func() any { return newRoller(s) }

	initCov := [2]mat.Matrix{block.Deviation: spec.InitCov, block.Mean: spec.InitCovCommon}
	for i, b := range block.Of(g).Blocks {
		s.blocks[i] = laneBlock{
			LaneStage: block.NewLaneStage(b),
			init:      newSource(initCov[i], cmp.Or(o.Init, o.Noise)), noise: newSource(b.Noise, o.Noise),
		}
	}
	for _, q := range o.AgentQ {
		for e := range n * n {
			s.extraQ = append(s.extraQ, q.At(e/n, e%n)-spec.Q.At(e/n, e%n))
		}
	}
	return s, nil
}

// Agents returns the size of the population, or zero in the mean-field limit.
func (s *Linear) Agents() int { return s.agents }

// Rollouts implements Simulator.
func (s *Linear) Rollouts(ctx context.Context, batch *Batch) (*Outcome, error) {
	if err := batch.check(s.n, s.m1, s.m2); err != nil {
		return nil, err
	}
	count := len(batch.Seeds)
	if err := check.Batch(count, s.n, s.m1+s.m2, batch.Moments); err != nil {
		return nil, err
	}
	out := &Outcome{Cost: make([]float64, count)}
	if batch.Moments {
		out.Sy, out.Sz = make([]float64, count*s.n*s.n), make([]float64, count*s.n*s.n)
	}
	if err := s.run(newJob(ctx, s, batch, out)); err != nil {
		return nil, err
	}
	return out, nil
}

// workspaceBudget is how many numbers the workers may hold between them, unless one alone needs more.
const workspaceBudget = 1 << 26

// workersFor returns how many workers may run, if each holds so many numbers.
func (s *Linear) workersFor(numbers int) int { return max(1, min(s.workers, workspaceBudget/numbers)) }

// run spreads a job's bundles over the workers.
func (s *Linear) run(j *job) error {
	const shareWork = 1 << 14 // about 50 µs: worth waking a thread for
	bundles := (len(j.Seeds) + fastmat.BundleSize - 1) / fastmat.BundleSize
	work := j.Horizon * s.n * (s.n + 16) * (s.agents + 2) / 16
	workers := s.workers
	if s.agents > 0 {
		workers = s.workersFor(j.Horizon * s.n * fastmat.BundleSize) // a roller's meanNoise
	}
	parallel.Spread(workers, bundles, max(1, shareWork/work), func(next func() (int, bool)) {
		r := s.rollers.Get().(*roller)
		defer s.rollers.Put(r)
		for bundle, ok := next(); ok && j.ctx.Err() == nil; bundle, ok = next() {
			r.run(j, bundle*fastmat.BundleSize)
		}
	})
	return j.ctx.Err()
}

// extraCost is what an agent's own Q adds to the cost of the given moments.
func (s *Linear) extraCost(agent int, moments fastmat.Bundle) (cost fastmat.Lanes) {
	weights := s.extraQ[agent*s.n*s.n:]
	for e := range moments.Entries() {
		for lane, moment := range &moments.Entries()[e] {
			cost[lane] += weights[e] * moment
		}
	}
	return cost
}
