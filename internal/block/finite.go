package block

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// A Finite is a game with a horizon, as the two blocks of each step. Once ended, it never changes.
type Finite struct {
	Horizon   int
	MeanField bool        // the blocks' gains differ
	Steps     [][2]*Block // just one if nothing varies
	Final     [2]*Block   // their Q and linear cost price the last state

	affine bool
	noisy  [2]bool
}

// At returns the blocks of step t.
func (f *Finite) At(t int) [2]*Block { return f.Steps[min(t, len(f.Steps)-1)] }

// Append takes over the blocks of the next step. They come to share what has not changed.
func (f *Finite) Append(blocks [2]*Block) {
	for i, b := range blocks {
		f.affine, f.noisy[i] = f.affine || b.Affine != nil, f.noisy[i] || b.Noise.MaxAbs() > 0
		if f.Steps == nil {
			continue
		}
		last := f.Steps[len(f.Steps)-1][i]
		b.Init, b.W, b.excitationW = last.Init, nil, nil
		b.A, b.Q, b.Noise = shared(b.A, last.A), shared(b.Q, last.Q), shared(b.Noise, last.Noise)
	}
	f.Steps = append(f.Steps, blocks)
}

// shared returns earlier if it equals own, and otherwise own.
func shared(own, earlier *fastmat.Matrix) *fastmat.Matrix {
	rows, _ := own.Dims()
	for i := range rows {
		if !slices.Equal(own.Row(i), earlier.Row(i)) {
			return own
		}
	}
	return earlier
}

// End sets each block's weight on the last state, and the mean's linear cost.
func (f *Finite) End(weights [2]*fastmat.Matrix, linear *fastmat.Matrix) {
	for i, first := range f.At(0) {
		final := *first
		final.Q, final.S, final.Affine = weights[i], [2]*fastmat.Matrix{}, nil
		if n, m1, _ := first.Sizes(); i == Mean && linear.MaxAbs() > 0 {
			final.Affine, f.affine = &Affine{Drift: fastmat.New(n, 1), QLin: linear, R1Lin: fastmat.New(m1, 1)}, true
		}
		final.Prepare()
		f.Final[i] = &final
	}
}

// Laws are both players' gains and offsets in one block, for each step in turn, as a policy
// holds them. Those of an absent player are nil, and so are the offsets where all is linear.
type Laws struct {
	Gains   [2]*mat.Dense
	Offsets [2][]float64
}

func (f *Finite) newLaws(offsets bool) (l Laws) {
	n, m1, m2 := f.Final[Mean].Sizes()
	for p, m := range [2]int{m1, m2} {
		if m > 0 {
			l.Gains[p] = mat.NewDense(f.Horizon*m, n, nil)
		}
		if m > 0 && offsets {
			l.Offsets[p] = make([]float64, f.Horizon*m)
		}
	}
	return l
}

func (l *Laws) affine() bool { return l.Offsets[Player1] != nil }

// Laws checks a policy against a finite game, and copies it out. A stationary policy is the same at each step.
func (g *Pair) Laws(policy *control.Policy) (laws [2]Laws, err error) {
	if err := g.fitsSizes(policy); err != nil {
		return laws, err
	}
	f := g.Finite
	if policy.Horizon != 0 && policy.Horizon != f.Horizon {
		return laws, fault.Input("the policy's horizon is %d, but the game's is %d", policy.Horizon, f.Horizon)
	}
	if key := policy.FleetKey(); key != "" {
		return laws, fault.Key(key, "is in this policy, and needs a stationary game, but this one has a horizon")
	}
	for i, players := range gainsOf(policy) {
		laws[i] = f.newLaws(i == Mean && (f.affine || policy.Offset1 != nil || policy.Offset2 != nil))
		for p, offset := range [2][]float64{policy.Offset1, policy.Offset2} {
			for t := range f.Horizon / cmp.Or(policy.Horizon, 1) {
				if gain := *players[p][0]; gain != nil {
					document.StepOf(laws[i].Gains[p], gain.RawMatrix().Rows, t).Copy(gain)
				}
				if i == Mean {
					copy(laws[i].Offsets[p][t*len(offset):], offset)
				}
			}
		}
	}
	return laws, nil
}

// EachInput visits the law of each joined input at step t, of so many: its row of K, its offset
// or nil, and the sign that makes that an entry of o.
func (l *Laws) EachInput(t, steps int, visit func(input int, gain []float64, offset *float64, sign float64)) {
	input := 0
	for p, gain := range l.Gains {
		if gain == nil {
			continue
		}
		m := gain.RawMatrix().Rows / steps
		for row := t * m; row < (t+1)*m; row, input = row+1, input+1 {
			var offset *float64
			if l.affine() {
				offset = &l.Offsets[p][row]
			}
			visit(input, gain.RawRowView(row), offset, Player(p).Sign())
		}
	}
}

// load sets the joined gain and offsets of step t.
func (l *Laws) load(k, o *fastmat.Matrix, t, steps int) {
	l.EachInput(t, steps, func(input int, gain []float64, offset *float64, sign float64) {
		copy(k.Row(input), gain)
		if offset != nil {
			o.Set(input, 0, sign**offset)
		}
	})
}

// store undoes load.
func (l *Laws) store(k, o *fastmat.Matrix, t, steps int) {
	l.EachInput(t, steps, func(input int, gain []float64, offset *float64, sign float64) {
		copy(gain, k.Row(input))
		if offset != nil {
			*offset = 0 + sign*o.At(input, 0) // never a negative zero
		}
	})
}

// A Total is a block's value at step 0, and its expected cost in parts.
type Total struct {
	Value
	// spread is what each block's initial state and noise would cost in this one, and affine is the rest.
	spread [2]float64
	affine float64
}

// TotalCost is both blocks' cost for agents that each have a share of the mean, or +Inf if it overflows.
func TotalCost(values [2]Total, share float64) float64 {
	y, z := values[Deviation], values[Mean]
	cost := z.spread[Mean] + z.affine + share*z.spread[Deviation]
	if share < 1 {
		cost += (1 - share) * y.spread[Deviation]
	}
	if !check.IsFinite(cost) {
		return math.Inf(1)
	}
	return cost
}
