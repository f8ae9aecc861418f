// Command lookahead times a Fleet that plans for its limits beside TinyMPC and DAQP, on quadrotors that make for their places.
//
// Each solver flies from the same starts through the same gusts in closed loop, and is then timed alone on its own states, warm-started. A peer
// runs with the fastest of its settings whose cost, on 8 agents, is as near to the exact solution's as a Fleet's has to be.
// Arguments are horizons. The peers' sources come from pip.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"time"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/document"
)

const (
	// From a start as near as free no limit binds. From saturated, the law's plan passes one in most ticks.
	free, saturated = 0.03, 1.5
	// A flight has at least so many episodes of one agent.
	episodes = 48
)

// Clamping costs only some 6% more than the exact solution here, so equal has to be much closer than that.
var equalCost = flag.Float64("within", 0.001, "the share by which a closed-loop cost may pass the exact solution's")

func main() {
	seed := flag.Uint64("seed", rand.Uint64(), "seed of the gusts; fresh by default")
	most := flag.Int("agents", 1000, "the largest population")
	flag.Parse()
	log.SetFlags(0)
	horizons := []int{10, 30}
	if flag.NArg() > 0 {
		horizons = measure.Sizes(flag.Args())
	}
	build(daqpLibrary)
	for _, horizon := range horizons {
		build(tinyLibrary(horizon))
		for _, offset := range []float64{saturated, free} {
			f := flight{Spec: quadrotor(), offset: offset, seed: *seed}
			f.Lookahead = horizon
			f.resize(8)
			exact := f.fly(f.daqp(settings{}))
			tiny, daqp := f.fastest(f.tinyMPC, tinySettings(), exact), f.fastest(f.daqp, daqpSettings, exact)
			own := f.fastest(f.tunedFleet, fleetSettings(), exact)
			for _, agents := range []int{1, 8, 1000} {
				if agents <= *most {
					f.resize(agents)
					f.compare(own, tiny, daqp)
				}
			}
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func (f *flight) resize(agents int) { f.agents, f.ticks = agents, episodeTicks*max(1, episodes/agents) }

// work is a whole flight for each call.
func (f *flight) work(s solver) measure.Work { return func(calls int) { s.answer(calls * f.ticks) } }

// fastest returns the fastest of the settings that reach the exact cost, or else the one that comes
// nearest. They come in the order of their most iterations.
func (f *flight) fastest(peer func(settings) solver, all []settings, exact float64) (best settings) {
	// Once so many have reached it, more iterations are pointless.
	const enough = 12
	least, reached, nearest := time.Duration(math.MaxInt64), 0, math.Inf(1)
	for _, s := range all {
		if reached == enough {
			break
		}
		solver := peer(s)
		if cost := f.fly(solver); cost > (1+*equalCost)*exact {
			if reached == 0 && cost < nearest {
				nearest, best = cost, s
			}
			continue
		}
		reached++
		for range 3 {
			start := time.Now()
			f.work(solver)(1)
			if taken := time.Since(start); taken < least {
				least, best = taken, s
			}
		}
	}
	if reached == 0 {
		log.Printf("no settings bring a peer to the exact cost; its nearest is %.4f of that", nearest/exact)
	}
	return best
}

func (f *flight) compare(own, tiny, daqp settings) {
	clamping, coupled := f.Spec, f.Spec
	clamping.Lookahead, coupled.QBar = 0, document.Diagonal(triples(-15, 0, 0, 0))
	var defaults control.Effort
	ours, plain, formation := f.fleet(f.Spec, defaults), f.fleet(clamping, defaults), f.fleet(coupled, defaults)
	exact, cost := f.fly(f.daqp(settings{})), f.fly(ours)
	work, size := "look-ahead, saturated", fmt.Sprintf("horizon %d, %d agents", f.Lookahead, f.agents)
	if f.offset == free {
		work = "look-ahead, free"
	}
	tinyMPC, activeSet := f.tinyMPC(tiny), f.daqp(daqp)
	log.Printf("%s, %s: %.0f%% of the law's plans pass a limit. Of the exact cost: ours %.4f, TinyMPC %v %.4f, DAQP %v %.4f, clamping %.4f",
		work, size, 100*f.saturation(ours), cost/exact, tiny, f.fly(tinyMPC)/exact, daqp, f.fly(activeSet)/exact, f.fly(plain)/exact)
	if cost > (1+*equalCost)*exact {
		log.Fatal("our cost is too high")
	}
	f.fly(formation)
	times := measure.Best(f.work(ours), f.work(plain), f.work(formation), f.work(tinyMPC), f.work(activeSet))
	report := func(work, peer string, ours, theirs, target float64, applies bool) {
		each := float64(f.agents * f.ticks)
		m := measure.Measurement{Work: work, Size: size, Peer: peer, Ours: ours / each, Theirs: theirs / each}
		if applies {
			m.Target = target
		}
		m.Report()
	}
	report(work, "TinyMPC", times[0], times[3], 10, f.offset == saturated)
	if f.offset == saturated {
		report(work, "DAQP", times[0], times[4], 2, f.Lookahead == 10 && f.agents >= 8)
		tuned := f.tunedFleet(own)
		log.Printf("with the settings %v, ours is %.4f", own, f.fly(tuned)/exact)
		report(work+", tuned as the peer is", "TinyMPC", measure.Best(f.work(tuned))[0], times[3], 10, true)
		report(work+", coupled by Q_bar", "the same uncoupled", times[2], times[0], 0, false)
		// This is as exact as DAQP's own default.
		converging := f.fleet(f.Spec, control.Effort{Tolerance: 1e-6, Iterations: math.MaxInt32})
		f.fly(converging)
		report(work+", to six digits", "DAQP", measure.Best(f.work(converging))[0], times[4], 0, false)
	} else {
		report(work, "DAQP", times[0], times[4], 10, f.agents >= 8)
		report(work, "the plain law", times[0], times[1], 1.0/3, f.agents == 1000)
	}
}
