package law

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/law/internal/kernel"
	"github.com/mflq/mflq/internal/simd"
)

const (
	agentsPerTile = kernel.TileAgents
	// valuesPerCall bounds one call into assembly.
	valuesPerCall = 1 << 14
)

// A crowdLaw is u = clamp(base − K(x − center)) for many agents. Its gains are
// the columns of K, for each group of inputs from the last to the first.
type crowdLaw struct {
	terms
	// order is set where a wide vector holds two states' shares of three or four
	// inputs. It picks, from two agents' inputs interleaved, those to store.
	order []int64
	// ending takes a tile whose stores would spill past the end of the caller's u.
	ending []float64
	// spilling is how many of the last agents have such stores, and most how many tiles one call takes.
	spilling, most int
}

func newCrowdLaw(k mat.Matrix, uMin, uMax []float64) crowdLaw {
	inputs, states := k.Dims()
	c := crowdLaw{terms: newTerms(states, inputs, simd.For(inputs).Len(), uMin, uMax), ending: make([]float64, agentsPerTile*inputs+simd.WideLen)}
	c.most = max(1, valuesPerCall/(agentsPerTile*states))
	if simd.Active == simd.Wide && inputs > kernel.AcrossInputs && inputs <= simd.NarrowLen && states > 1 {
		c.packPairs(k)
		c.spilling = simd.Parts(simd.WideLen-2*inputs, inputs)
		return c
	}
	c.set, c.Gains = simd.For(inputs), simd.Floats(len(c.Base)*states)
	if inputs > kernel.AcrossInputs {
		c.spilling = simd.Parts(len(c.Base)-inputs, inputs)
	}
	if inputs > c.Group {
		c.Reference, c.Deviations = simd.Floats(simd.NarrowLen*states), simd.Floats(agentsPerTile*states)
	}
	for i := range inputs {
		for j := range states {
			c.Columns(i)[j*c.Group+i%c.Group] = k.At(i, j)
		}
	}
	return c
}

// packPairs interleaves the columns two by two. An odd last one is paired with zeros before it.
func (c *crowdLaw) packPairs(k mat.Matrix) {
	c.Gains, c.order = simd.Floats(simd.Parts(c.States, 2)*simd.WideLen), make([]int64, simd.WideLen)
	for i := range c.Inputs {
		for j := range c.States {
			c.Gains[j/2*simd.WideLen+2*i+j-min(j&^1, c.States-2)] = k.At(i, j)
		}
		c.order[i], c.order[c.Inputs+i] = int64(2*i), int64(2*i+1)
	}
}

// apply sets a row of u for each of the agents, who fill at least one tile.
func (c *crowdLaw) apply(u, x, center []float64, agents int) (worst Outcome) {
	tile(c.Reference, center)
	inPlace := (agents - c.spilling) / agentsPerTile
	for done := 0; done < inPlace; done += c.most {
		agent := done * agentsPerTile
		worst = max(worst, c.applyTiles(u[agent*c.Inputs:], x[agent*c.States:], center, min(c.most, inPlace-done)))
	}
	for next := inPlace * agentsPerTile; next < agents; next += agentsPerTile {
		agent := min(next, agents-agentsPerTile)
		worst = max(worst, c.applyTiles(c.ending, x[agent*c.States:], center, 1))
		copy(u[agent*c.Inputs:], c.ending[:agentsPerTile*c.Inputs])
	}
	return worst
}

func (c *crowdLaw) applyTiles(u, x, center []float64, tiles int) Outcome {
	if c.order != nil {
		return Outcome(kernel.CrowdPaired(simd.Wide, &c.Terms, first(u), first(x), first(center), &c.order[0], tiles))
	}
	return Outcome(kernel.Crowd(c.set, &c.Terms, first(u), first(x), first(center), tiles))
}
