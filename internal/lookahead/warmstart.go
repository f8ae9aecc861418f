package lookahead

import "slices"

// Reset forgets every plan.
func (p *Planner) Reset() {
	if p.warm {
		clear(p.lastPlace)
		p.warm, p.sharing = false, false
	}
}

// Reorder takes, for each agent of the next step, its row in the last one, or −1.
func (p *Planner) Reorder(from []int) {
	if !p.warm {
		return
	}
	for agent, row := range from {
		if row >= 0 {
			p.place[agent] = p.lastPlace[row]
		}
	}
	p.swapPlaces()
}

func (p *Planner) swapPlaces() {
	p.place, p.lastPlace = p.lastPlace, p.place
	clear(p.place)
}

// Adopt starts from another planner's plans, if they have the same rows. Its agents must fit.
func (p *Planner) Adopt(old *Planner) {
	p.Reset()
	if old.warm && len(old.bound) <= cap(p.bound) && slices.Equal(p.Spans, old.Spans) && slices.Equal(p.Limited, old.Limited) {
		p.warm, p.bound = true, p.bound[:len(old.bound)]
		copy(p.lastPlace, old.lastPlace)
		copy(p.lastZ, old.lastZ[:len(old.bound)*p.stride])
		copy(p.shared, old.shared)
		p.sharing = old.sharing
	}
}

// advance moves an iterate one step on in time. The last point keeps its values.
func (p *Planner) advance(dst, z []float64) {
	c, last := p.Channels, len(p.Spans)-1
	single := last
	for single > 0 && p.Spans[single] > 1 {
		single--
	}
	copy(dst, z[c:][:single*c])
	for k := single; k < last; k++ {
		share := p.Pace(k)
		for row := k * c; row < (k+1)*c; row++ {
			dst[row] = z[row] + share*(z[row+c]-z[row])
		}
	}
	copy(dst[last*c:], z[last*c:])
}
