package loop

import (
	"sync/atomic"
	"time"
)

// logInterval is the least time between two log lines of one kind.
const logInterval = 250 * time.Millisecond

// logCounters logs what the counters show, until the loop has ended. The loop itself
// never logs, so neither a flood of bad frames nor a stalled log can hold it up.
func (l *Loop) logCounters(ended <-chan struct{}) {
	log, s, c := l.config.Logger, l.server, l.server.counters
	seen := map[*atomic.Uint64]uint64{}
	increase := func(counter *atomic.Uint64) uint64 {
		last := seen[counter]
		seen[counter] = counter.Load()
		return seen[counter] - last
	}
	ticker := time.NewTicker(logInterval)
	defer ticker.Stop()
	for round, granted, last := 1, false, false; !last; round++ {
		select {
		case <-ticker.C:
		case <-ended:
			last = true
		}
		if grants := l.grants.Load(); grants != nil && !granted {
			granted = true
			l.logGrants(*grants)
		}
		l.logPhases(increase(&c.activations), increase(&c.failsafes))
		for why, reason := range reasons {
			if count := increase(&c.rejected[why]); count > 0 {
				log.Warn("frames rejected", "count", count, "reason", reason.name, "meaning", reason.meaning)
			}
		}
		s.faults.collect()
		if round%4 != 0 && !last {
			continue
		}
		s.faults.log(log)
		if count := increase(&c.lost); count > 0 {
			log.Warn("steps without a frame: the estimates ran on prediction", "count", count)
		}
		if count := increase(&c.skipped); count > 0 {
			log.Warn("overrun: ticks skipped", "count", count)
		}
		if count := increase(&c.unsent); count > 0 {
			log.Warn("replies not sent", "count", count)
		}
		if s.recorder != nil {
			if count := increase(&s.recorder.dropped); count > 0 {
				log.Warn("steps dropped from the recording", "count", count)
			}
		}
		if plant, ok := s.transport.(*simulation); ok {
			log.Info("simulating", "ticks", c.ticks.Load(), "distance", float32(plant.latest()))
		}
	}
}

func (l *Loop) logGrants(grants []Grant) {
	for _, grant := range grants {
		if grant.Granted {
			l.config.Logger.Info("granted", "what", grant.What)
		} else {
			l.config.Logger.Warn("not granted", "what", grant.What, "why", grant.Why)
		}
	}
}

// logPhases tells of the changes of phase, ending with the one that holds.
func (l *Loop) logPhases(activations, failsafes uint64) {
	log, c := l.config.Logger, l.server.counters
	resumed := phase(c.phase.Load()) == active
	if activations > 0 && !resumed {
		log.Info("active", "peer", c.peerName())
	}
	if failsafes > 0 {
		log.Warn("failsafe: the state is stale", "count", failsafes, "timeout", l.server.law.Load().stale)
	}
	if activations > 0 && resumed {
		log.Info("active", "peer", c.peerName())
	}
}
