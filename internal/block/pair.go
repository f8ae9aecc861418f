package block

import (
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
)

// A Pair is a mean-field game as its two blocks. It never changes.
type Pair struct {
	Blocks [2]*Block // by [Deviation] and [Mean]

	template control.Policy // what a policy of the game has besides its gains
	reduce   sync.Once
	reduced  [2]*Block
}

// A Holder is embedded in the public game. It has no exported name, so that only
// this module can reach the blocks, through [Of].
type Holder struct{ pair *Pair }

func (h *Holder) holder() *Holder { return h }

type holding interface{ holder() *Holder }

// Hold pairs two prepared blocks. Their policies copy the step, setpoint and plant of template.
func Hold(blocks [2]*Block, perStep bool, template control.Policy) Holder {
	for _, b := range blocks {
		b.excite(perStep)
	}
	return Holder{&Pair{Blocks: blocks, template: template}}
}

// Of returns a game's blocks.
func Of(g holding) *Pair { return g.holder().pair }

// WithoutFreeModes returns a copy of g whose blocks are the [Pair.Reduced] ones, for a simulator to run.
func WithoutFreeModes[G any, P interface {
	*G
	holding
}](g P) P {
	reduced := *g
	P(&reduced).holder().pair = &Pair{Blocks: Of(g).Reduced(), template: Of(g).template}
	return &reduced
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

// LoadGains is [Pair.Gains] into dst.
func (g *Pair) LoadGains(dst [2]Gains, policy *control.Policy) error {
	if policy == nil {
		return fault.Input("the policy is missing")
	}
	if err := policy.Validate(); err != nil {
		return err
	}
	n, m1, m2 := g.Blocks[Deviation].Sizes()
	switch pn, pm1, pm2 := policy.Dims(); {
	case pn != n || pm1 != m1:
		return fault.Input("K1 is %d×%d, but the game needs %d×%d (inputs by states)", pm1, pn, m1, n)
	case pm2 != 0 && pm2 != m2:
		return fault.Input("the policy gives player 2 %d inputs, but the game gives it %d", pm2, m2)
	}
	for i, given := range [2][2]*mat.Dense{{policy.K1, policy.K2}, {policy.L1, policy.L2}} {
		for p, k := range given {
			if k == nil {
				dst[i][p].Zero()
			} else {
				dst[i][p].Load(k)
			}
		}
	}
	return nil
}

// Policy copies the blocks' gains into a policy, with the game's step, setpoint,
// plant and free modes.
func (g *Pair) Policy(gains [2]Gains) *control.Policy {
	s := g.template.Plant
	return &control.Policy{
		K1: gains[Deviation][Player1].Dense(), L1: gains[Mean][Player1].Dense(),
		K2: gains[Deviation][Player2].Dense(), L2: gains[Mean][Player2].Dense(),
		Dt:       g.template.Dt,
		Setpoint: dense.CloneVectors(g.template.Setpoint),
		Plant: &control.Plant{
			A: dense.Clone(s.A), ABar: dense.Clone(s.ABar), B1: dense.Clone(s.B1), B1Bar: dense.Clone(s.B1Bar),
			B2: dense.Clone(s.B2), B2Bar: dense.Clone(s.B2Bar),
		},
		FreeModes: g.freeModes(),
	}
}

// Flatten appends the entries of K1, L1, K2 and L2 to dst, row by row.
func Flatten(dst []float64, gains [2]Gains) []float64 {
	eachRow(gains, func(row []float64) { dst = append(dst, row...) })
	return dst
}

// Unflatten undoes [Flatten].
func (g *Pair) Unflatten(flat []float64) [2]Gains {
	gains := g.NewGains()
	eachRow(gains, func(row []float64) { flat = flat[copy(row, flat):] })
	return gains
}

// eachRow visits the rows of K1, L1, K2 and L2.
func eachRow(gains [2]Gains, visit func(row []float64)) {
	for _, p := range Players {
		for _, k := range gains {
			rows, _ := k[p].Dims()
			for i := range rows {
				visit(k[p].Row(i))
			}
		}
	}
}
