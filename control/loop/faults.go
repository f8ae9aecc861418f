package loop

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/mflq/mflq/control"
)

const (
	// faultBacklog is the bad rows that are kept between two looks of the log: 60 agents' at 1 kHz.
	// Past that a Fault's Steps fall short, but Stats.Rows does not.
	faultBacklog = 1 << 14
	// keptFaults bounds the series in the metrics, and loggedFaults the lines in a second.
	keptFaults, loggedFaults = 100, 5
)

// A Fault tells of an agent that was coasting, stray or failsafe.
type Fault struct {
	Agent  int64  `json:"agent"` // its id, or else its row
	Status string `json:"status"`
	Steps  uint64 `json:"steps"`
	Peer   string `json:"peer"` // that sent it last
}

type faultKey struct {
	agent  int64
	status control.Status
}

type badRow struct {
	faultKey
	from endpoint
}

type faultTally struct {
	badRow
	steps, unlogged uint64
	seen, logged    uint64 // when, in rows collected
}

// faults carries the names of bad rows from the loop to the log and the metrics.
type faults struct {
	ring *ring[badRow]

	mutex     sync.Mutex // the loop never takes it
	tallies   map[faultKey]*faultTally
	collected uint64
}

func newFaults() *faults {
	return &faults{ring: newRing[badRow](faultBacklog), tallies: map[faultKey]*faultTally{}}
}

// add is the loop's side.
func (f *faults) add(agent int64, status control.Status, from endpoint) {
	f.ring.put([]badRow{{faultKey{agent, status}, from}})
}

// collect empties the ring, and returns the tallies that it keeps, in the order of their agents.
func (f *faults) collect() []faultTally {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for i := 0; i < faultBacklog && !f.ring.empty(); i++ {
		var row [1]badRow
		f.ring.take(row[:])
		t := f.tallies[row[0].faultKey]
		if t == nil {
			t = new(faultTally)
			f.tallies[row[0].faultKey] = t
		}
		f.collected++
		t.badRow, t.steps, t.unlogged, t.seen = row[0], t.steps+1, t.unlogged+1, f.collected
	}
	var kept []faultTally
	for i, t := range slices.SortedFunc(maps.Values(f.tallies), func(a, b *faultTally) int { return cmp.Compare(b.seen, a.seen) }) {
		if i < keptFaults {
			kept = append(kept, *t)
		} else {
			delete(f.tallies, t.faultKey)
		}
	}
	slices.SortFunc(kept, func(a, b faultTally) int {
		return cmp.Or(cmp.Compare(a.agent, b.agent), cmp.Compare(a.status, b.status))
	})
	return kept
}

func (f *faults) latest() (faults []Fault) {
	for _, t := range f.collect() {
		faults = append(faults, Fault{t.agent, t.status.String(), t.steps, peer{remote: t.from}.String()})
	}
	return faults
}

// log names a few agents with new faults. Those that have waited longest go first, so that none hides another.
func (f *faults) log(log *slog.Logger) {
	due := slices.DeleteFunc(f.collect(), func(t faultTally) bool { return t.unlogged == 0 })
	slices.SortStableFunc(due, func(a, b faultTally) int { return cmp.Compare(a.logged, b.logged) })
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, t := range due[:min(len(due), loggedFaults)] {
		log.Warn("bad row", "agent", t.agent, "status", t.status.String(), "steps", t.unlogged, "peer", peer{remote: t.from}.String())
		if kept := f.tallies[t.faultKey]; kept != nil {
			kept.unlogged, kept.logged = kept.unlogged-min(kept.unlogged, t.unlogged), f.collected
		}
	}
	if len(due) > loggedFaults {
		log.Warn("more agents have bad rows", "count", len(due)-loggedFaults)
	}
}
