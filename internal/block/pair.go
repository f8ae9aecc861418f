package block

import (
	"cmp"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// A Pair is a mean-field game as its two blocks. It never changes.
type Pair struct {
	Blocks [2]*Block   // by [Deviation] and [Mean]
	Finite *Finite     // nil without a horizon; Blocks are then its first step's
	Terms  fault.Terms // for messages about the game

	source
	reduce  sync.Once
	reduced [2]*Block
}

// A source is what a game's policies have besides their gains.
type source struct {
	template control.Policy
	design   func() (Design, error) // nil without a filter
	// stored has the keys to copy besides the plant. Going through all would take as long as a small solve.
	stored document.Table
}

// A Holder is embedded in the public game. It has no exported name, so that only
// this module can reach the blocks, through [Of].
type Holder struct{ pair *Pair }

func (h *Holder) holder() *Holder { return h }

type holding interface{ holder() *Holder }

// A Design is what a game's sensing adds to its policies.
type Design struct {
	Filter  *control.Filter
	Target  *control.Target
	BiasCov *mat.Dense
}

var ungroupedKeys = slices.DeleteFunc(slices.Clone(policyKeys), func(k *document.Key) bool { return k.Kind == document.Group })

// Hold pairs two prepared blocks. Their policies copy template, and what design returns unless it is nil.
func Hold(blocks [2]*Block, perStep bool, template control.Policy, design func() (Design, error)) Holder {
	for _, b := range blocks {
		b.excite(perStep)
	}
	g := &Pair{Blocks: blocks, source: source{template: template, design: design}}
	for k := range ungroupedKeys.Given(&g.template) {
		g.stored = append(g.stored, k)
	}
	if design != nil {
		g.stored = policyKeys
	}
	return Holder{g}
}

// Of returns a game's blocks.
func Of(g holding) *Pair { return g.holder().pair }

// WithoutFreeModes returns a copy of g whose blocks are the [Pair.Reduced] ones, for a simulator to run.
// Its rollouts are for learning gains on the exact state, so it has no [Pair.FleetKey] and nothing affine.
func WithoutFreeModes[G any, P holderOf[G]](g P) P {
	blocks := Of(g).Reduced()
	if blocks[Mean].Affine != nil {
		linear := *blocks[Mean]
		linear.Affine = nil
		linear.Prepare()
		blocks[Mean] = &linear
	}
	return withBlocks(g, blocks)
}

// WithExactState returns a copy of g that has no [Pair.FleetKey], for a simulator to run.
func WithExactState[G any, P holderOf[G]](g P) P { return withBlocks(g, Of(g).Blocks) }

type holderOf[G any] interface {
	*G
	holding
}

func withBlocks[G any, P holderOf[G]](g P, blocks [2]*Block) P {
	plain := *g
	P(&plain).holder().pair = &Pair{Blocks: blocks, Finite: Of(g).Finite, source: source{template: control.Policy{Plant: Of(g).template.Plant}}}
	return &plain
}

// Sizes returns the number of the plant's states, and of each player's inputs. Under a
// fractional delay the blocks have more states: those and then player 1's last input.
func (g *Pair) Sizes() (n, m1, m2 int) {
	_, m1, m2 = g.Blocks[Deviation].Sizes()
	return g.template.Plant.A.RawMatrix().Rows, m1, m2
}

// Widened reports whether a fractional delay has made the last input a state of the blocks.
func (g *Pair) Widened() bool {
	n, _, _ := g.Sizes()
	fed, _, _ := g.Blocks[Deviation].Sizes()
	return fed > n
}

// FleetKey names a key of the game that only a [control.Fleet] can honour, if it has one.
func (g *Pair) FleetKey() string { return g.template.FleetKey() }

// Runnable reports why no policy of the game could run: its setpoint, its filter or targets, or an endless linear cost.
func (g *Pair) Runnable() error {
	if g.Finite != nil {
		return fault.Finite("game")
	}
	err := g.template.CheckLimits()
	if err == nil && g.design != nil {
		_, err = g.design()
	}
	if err == nil && g.Affine() && g.Blocks[Mean].Gamma == 1 {
		if state := g.Reduced()[Mean].pricedFree(); state >= 0 {
			err = fault.NoSolution("no equilibrium in the mean block: Q_lin prices %v, which is free to drift, so without a discount the cost has no bound; give it weight in Q, or lower gamma", fault.State(state))
		}
	}
	return err
}

// NewGains returns zero gains for both blocks.
func (g *Pair) NewGains() [2]Gains {
	return [2]Gains{g.Blocks[Deviation].NewGains(), g.Blocks[Mean].NewGains()}
}

// Gains checks policy against the game and copies out each block's gains.
// A missing K2 or L2 counts as zero.
func (g *Pair) Gains(policy *control.Policy) ([2]Gains, error) {
	gains := g.NewGains()
	return gains, g.LoadGains(gains, policy)
}

// Fits refuses a policy that is not valid, or not of the game's sizes, and a horizon in either.
func (g *Pair) Fits(policy *control.Policy) error {
	switch {
	case g.Finite != nil:
		return fault.Finite("game")
	case policy != nil && policy.Horizon > 0:
		return fault.Finite("policy")
	}
	return g.fitsSizes(policy)
}

func (g *Pair) fitsSizes(policy *control.Policy) error {
	if policy == nil {
		return fault.Input("the policy is missing")
	}
	if err := policy.Validate(); err != nil {
		return err
	}
	n, m1, m2 := g.Sizes()
	switch pn, pm1, pm2 := policy.Dims(); {
	case pn != n || pm1 != m1:
		return fault.Input("K1 is %d×%d, but the game needs %d×%d (inputs by states)", pm1, pn, m1, n)
	case pm2 != 0 && pm2 != m2:
		return fault.Input("the policy gives player 2 %d inputs, but the game gives it %d", pm2, m2)
	}
	return cmp.Or(sameNames("states", policy.StateNames, g.template.StateNames), sameNames("inputs", policy.InputNames, g.template.InputNames))
}

// sameNames refuses a policy whose names, of which it has as many as the game or none, are not the game's.
func sameNames(key string, policy, game []string) error {
	for i := range min(len(policy), len(game)) {
		if policy[i] != game[i] {
			return fault.Input("the policy's %s have %q where the game's have %q; give both the same names, in the same order", key, policy[i], game[i])
		}
	}
	return nil
}

// gainsOf lists a policy's gains by block and player: on the state, and on the last input.
func gainsOf(p *control.Policy) [2][2][2]**mat.Dense {
	l1 := &p.L1
	if p.L1 == nil && p.K1 != nil {
		l1 = &p.K1
	}
	return [2][2][2]**mat.Dense{
		{{&p.K1, &p.LastInput.K1}, {&p.K2, &p.LastInput.K2}},
		{{l1, &p.LastInput.L1}, {&p.L2, &p.LastInput.L2}},
	}
}

// LoadGains is [Pair.Gains] into dst.
func (g *Pair) LoadGains(dst [2]Gains, policy *control.Policy) error {
	if err := g.Fits(policy); err != nil {
		return err
	}
	if policy.LastInput != (control.LastInput{}) && !g.Widened() {
		return fault.Input("the policy is for a delay of %v, but the game's has no fraction; margins judges a policy on another plant", policy.Delay)
	}
	n, _, _ := g.Sizes()
	for i, players := range gainsOf(policy) {
		for p, parts := range players {
			dst[i][p].Zero()
			for which, part := range parts {
				for row := 0; *part != nil && row < (*part).RawMatrix().Rows; row++ {
					copy(dst[i][p].Row(row)[which*n:], (*part).RawRowView(row))
				}
			}
		}
	}
	return nil
}

var policyKeys = document.TableOf[control.Policy]()

// Policy copies the blocks' gains into a policy, with all else that the game gives one. In an affine
// game it has the offsets that suit those gains, if they are near enough to a saddle point to have any.
func (g *Pair) Policy(gains [2]Gains) *control.Policy {
	return g.PolicyWith(gains, g.Settle(gains[Mean]).Offsets)
}

// PolicyWith is [Pair.Policy] with the given offsets, which may be absent.
func (g *Pair) PolicyWith(gains [2]Gains, offsets Offsets) *control.Policy {
	made := &struct {
		policy control.Policy
		plant  control.Plant
	}{} // one allocation for both
	policy := &made.policy
	*policy = g.template
	if g.design != nil {
		design, _ := g.design() // Runnable reports it
		policy.Filter, policy.Target, policy.BiasCov = design.Filter, design.Target, design.BiasCov
	}
	if g.stored != nil {
		g.stored.Unshare(policy)
	}
	n, m1, m2 := g.Sizes()
	fed, _, _ := g.Blocks[Deviation].Sizes()
	s := policy.Plant
	var arena dense.Arena
	arena.Reserve(2+2*min(m2, 1), 2*(m1+m2)*fed, s.A, s.ABar, s.B1, s.B1Bar, s.B2, s.B2Bar)
	for i, players := range gainsOf(policy) {
		for p, parts := range players {
			*parts[0] = columns(&arena, gains[i][p], 0, n)
			if fed > n {
				*parts[1] = columns(&arena, gains[i][p], n, m1)
			}
		}
	}
	plant := &made.plant
	plant.A, plant.B1, plant.B2, plant.Drift = arena.Clone(s.A), arena.Clone(s.B1), arena.Clone(s.B2), slices.Clone(s.Drift)
	plant.ABar, plant.B1Bar, plant.B2Bar = arena.Clone(s.ABar), arena.Clone(s.B1Bar), arena.Clone(s.B2Bar)
	if offsets.Given() {
		policy.Offset1, policy.Offset2 = offsets.Signed()
	}
	policy.Plant, policy.FreeModes = plant, g.freeModes()
	if policy.Lookahead != 0 {
		g.lookAhead(policy, gains)
	}
	return policy
}

// columns copies count of m's columns, from the given first one.
func columns(arena *dense.Arena, m *fastmat.Matrix, first, count int) *mat.Dense {
	rows, cols := m.Dims()
	part, entries := arena.New(rows, count)
	if count == cols {
		m.Store(entries)
		return part
	}
	for i := range rows {
		copy(entries[i*count:][:count], m.Row(i)[first:])
	}
	return part
}

// Flatten appends the entries of K1, L1, K2 and L2 to dst, row by row.
func Flatten(dst []float64, gains [2]Gains) []float64 {
	m1, n := gains[Deviation][Player1].Dims()
	m2, _ := gains[Deviation][Player2].Dims()
	first, second := m1*n, m2*n
	dst = slices.Grow(dst, 2*(first+second))
	room := dst[len(dst):][:2*(first+second)]
	gains[Deviation][Player1].Store(room)
	gains[Mean][Player1].Store(room[first:])
	gains[Deviation][Player2].Store(room[2*first:])
	gains[Mean][Player2].Store(room[2*first+second:])
	return dst[:len(dst)+len(room)]
}

// Unflatten undoes [Flatten].
func (g *Pair) Unflatten(flat []float64) [2]Gains {
	gains := g.NewGains()
	for _, p := range Players {
		for _, k := range gains {
			rows, _ := k[p].Dims()
			for i := range rows {
				flat = flat[copy(k[p].Row(i), flat):]
			}
		}
	}
	return gains
}
