package law

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/simd"
)

const (
	agentsPerTile = 8
	// valuesPerCall bounds one call into assembly.
	valuesPerCall = 1 << 14
)

// A crowdLaw is u = clamp(base − K(x − center)) for many agents. Its gains are
// the columns of K, for each group of inputs from the last to the first.
type crowdLaw struct {
	terms
	// order is set where a wide vector holds two states' shares of up to four
	// inputs. It picks, from two agents' inputs interleaved, those to store.
	order []int64
	// ending takes a tile whose stores would spill past the end of the caller's u.
	ending []float64
}

func newCrowdLaw(k mat.Matrix, uMin, uMax []float64) crowdLaw {
	inputs, states := k.Dims()
	c := crowdLaw{terms: newTerms(states, inputs, simd.For(inputs).Len(), uMin, uMax), ending: make([]float64, agentsPerTile*inputs+simd.WideLen)}
	if simd.Active == simd.Wide && inputs <= simd.NarrowLen && states > 1 {
		c.packPairs(k)
		return c
	}
	c.kernels, c.gains = simd.For(inputs), simd.Floats(len(c.base)*states)
	for i := range inputs {
		for j := range states {
			c.columns(i)[j*c.group+i%c.group] = k.At(i, j)
		}
	}
	return c
}

// packPairs interleaves the columns two by two. An odd last one is paired with zeros before it.
func (c *crowdLaw) packPairs(k mat.Matrix) {
	c.gains, c.order = simd.Floats(simd.Parts(c.states, 2)*simd.WideLen), make([]int64, simd.WideLen)
	for i := range c.inputs {
		for j := range c.states {
			c.gains[j/2*simd.WideLen+2*i+j-min(j&^1, c.states-2)] = k.At(i, j)
		}
		c.order[i], c.order[c.inputs+i] = int64(2*i), int64(2*i+1)
	}
}

// columns returns the gains of the group that holds an input.
func (c *crowdLaw) columns(input int) []float64 {
	return c.gains[(len(c.base)-c.group-input&-c.group)*c.states:]
}

// apply sets a row of u for each of the agents, who fill at least one tile.
func (c *crowdLaw) apply(u, x, center []float64, agents int) (worst Outcome) {
	spill := len(c.base) - c.inputs
	if c.order != nil {
		spill = simd.WideLen - 2*c.inputs
	}
	inPlace, most := (len(u)-spill)/(agentsPerTile*c.inputs), max(1, valuesPerCall/(agentsPerTile*c.states))
	for tile := 0; tile < inPlace; tile += most {
		agent := tile * agentsPerTile
		worst = max(worst, c.applyTiles(u[agent*c.inputs:], x[agent*c.states:], center, min(most, inPlace-tile)))
	}
	for next := inPlace * agentsPerTile; next < agents; next += agentsPerTile {
		agent := min(next, agents-agentsPerTile)
		worst = max(worst, c.applyTiles(c.ending, x[agent*c.states:], center, 1))
		copy(u[agent*c.inputs:], c.ending[:agentsPerTile*c.inputs])
	}
	return worst
}

func (c *crowdLaw) applyTiles(u, x, center []float64, tiles int) Outcome {
	switch {
	case c.order != nil:
		return Outcome(crowdPairedWide(c.start(), first(u), first(x), first(center), &c.order[0], tiles))
	case c.kernels == simd.Wide:
		return Outcome(crowdWide(c.start(), first(u), first(x), first(center), tiles))
	case c.kernels == simd.Narrow:
		return Outcome(crowdAsm(c.start(), first(u), first(x), first(center), tiles))
	}
	return crowdGo(c, u, x, center, tiles)
}

func crowdGo(c *crowdLaw, u, x, center []float64, tiles int) (worst Outcome) {
	for agent := range tiles * agentsPerTile {
		for group := 0; group < c.inputs; group += simd.NarrowLen {
			columns, base := c.columns(group), c.base[group:][:simd.NarrowLen]
			s0, s1, s2, s3 := base[0], base[1], base[2], base[3]
			for j, v := range x[agent*c.states:][:c.states] {
				column, deviation := (*[simd.NarrowLen]float64)(columns[j*simd.NarrowLen:]), v-center[j]
				s0, s1, s2, s3 = s0-column[0]*deviation, s1-column[1]*deviation, s2-column[2]*deviation, s3-column[3]*deviation
			}
			for i, free := range []float64{s0, s1, s2, s3}[:min(simd.NarrowLen, c.inputs-group)] {
				input, outcome := c.clamp(free, group+i)
				u[agent*c.inputs+group+i], worst = input, max(worst, outcome)
			}
		}
	}
	return worst
}
