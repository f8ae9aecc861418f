package loop

import "time"

const (
	// pollInterval is the longest that the loop waits before it looks at the time and its stop flag.
	pollInterval = 10 * time.Millisecond
	// longestWait is what a wait of pollInterval can come to, with a spin or a coarse system timer.
	longestWait = 4 * pollInterval
	// sleepMargin is how long before a tick the loop stops reading and sleeps to the absolute deadline.
	sleepMargin = 100 * time.Microsecond
	// readsPerTick bounds the frames read at a tick, so that a flood cannot hold the output back.
	readsPerTick = 64
	// maxQueued is several times the frames that a socket holds under Linux's defaults.
	maxQueued = 2048
	// yieldInterval is the least time between two pauses for the garbage collector.
	yieldInterval = 5 * time.Millisecond
	// A pause of minYield lets the collector take the loop's P, and one of maxYield lets it finish.
	minYield, maxYield = 20 * time.Microsecond, time.Millisecond
	// lockstepSlack is how long the loop supposes that the next state will take.
	lockstepSlack = 150 * time.Microsecond
)

func (l *Loop) serve() {
	defer l.server.stop() // after a panic too
	if l.config.Rate == 0 {
		l.lockstep()
	} else {
		l.ticking()
	}
}

// lockstep answers each state as it arrives.
func (l *Loop) lockstep() {
	var spinUntil time.Duration
	for l.running() {
		spinUntil = l.answerNext(spinUntil)
	}
}

// answerNext waits briefly for one frame, busily if spinUntil is set, and returns the next spinUntil.
func (l *Loop) answerNext(spinUntil time.Duration) time.Duration {
	s := l.server
	var length int
	var from peer
	var ok bool
	if spinUntil != 0 {
		length, from, ok = s.transport.poll(s.spare.in)
	} else {
		length, from, ok = s.transport.receive(s.spare.in, pollInterval)
	}
	now := l.clock.now()
	held := l.admit(length, from, ok, now)
	if held {
		s.answer(now)
		done := l.clock.now()
		s.counters.response.add(done - now)
		if done-l.yielded >= 4*yieldInterval { // seldom, as a fast peer must wait for it
			l.yieldToCollector(done, lockstepSlack)
		}
		if l.config.Spin == 0 {
			return 0
		}
		return done + l.config.Spin
	}
	s.expire(now)
	l.yieldToCollector(now, lockstepSlack)
	if now > spinUntil {
		return 0
	}
	return spinUntil
}

// ticking answers the newest state on a fixed grid of deadlines.
func (l *Loop) ticking() {
	period := l.config.period()
	for deadline := l.clock.now() + period; l.await(deadline); {
		deadline = l.tick(deadline, period)
	}
}

// await returns at the deadline, or with false when the loop must stop. It reads
// frames as they come: left to queue, the newest would be the ones dropped.
func (l *Loop) await(deadline time.Duration) bool {
	wake := deadline - l.config.Spin
	for l.running() {
		now := l.clock.now()
		wait := wake - sleepMargin - now
		if wait <= 0 {
			l.clock.sleepUntil(wake)
			l.clock.spinUntil(deadline)
			return true
		}
		l.take(min(wait, pollInterval))
		now = l.clock.now()
		if wake-now > maxYield {
			l.yieldToCollector(now, wake-now)
		}
	}
	return false
}

// tick makes one output, and returns the next deadline.
func (l *Loop) tick(deadline, period time.Duration) time.Duration {
	s, woke := l.server, l.clock.now()
	for i := 0; i < readsPerTick+len(s.members)-1 && l.take(0); i++ {
	}
	missed := max(woke-deadline, 0) / period
	l.skip(missed)
	s.answer(woke)
	done := l.clock.now()
	s.counters.lateness.add(woke - deadline)
	s.counters.response.add(done - woke)

	// Deadlines that have passed are skipped, never made up in a burst.
	skipped := (done - deadline) / period
	l.skip(skipped - missed)
	next := deadline + (skipped+1)*period
	l.yieldToCollector(done, next-l.config.Spin-done)
	return next
}

// skip accounts for ticks that had no output.
func (l *Loop) skip(ticks time.Duration) {
	if ticks <= 0 {
		return
	}
	s := l.server
	s.gap = true
	s.counters.skipped.Add(uint64(ticks))
	if !l.config.Simulate { // a simulated plant waits for each output
		s.current().hold(uint64(ticks))
	}
}

func (l *Loop) take(wait time.Duration) bool {
	s := l.server
	length, from, ok := s.transport.receive(s.spare.in, wait)
	l.admit(length, from, ok, l.clock.now())
	return ok
}

// admit takes the outcome of a look at the transport, and reports whether a new state is held.
// Nothing tells how long a frame has queued, so after a stall all that have queued are stale.
func (l *Loop) admit(length int, from peer, ok bool, now time.Duration) bool {
	s := l.server
	stalled := now-l.looked > l.longestGap
	l.looked = now
	if !stalled || l.config.Simulate { // a simulated plant stalls with the loop
		return ok && s.admit(length, from, now, false)
	}
	held := ok && s.admit(length, from, now, true)
	return l.expireQueue(now) || held
}

// expireQueue admits what has queued as late, and reports whether a new state is held. It answers
// no good frame, or a quick peer's next one would pass for part of the queue.
func (l *Loop) expireQueue(now time.Duration) (held bool) {
	s := l.server
	for range maxQueued {
		length, from, ok := s.transport.receive(s.spare.in, 0)
		if !ok {
			break
		}
		held = s.admit(length, from, now, true) || held
	}
	return held
}

// suspend sends the safe output, stops the process, and returns once that is continued.
func (l *Loop) suspend() {
	l.server.suspend()
	stopProcess()
	l.looked = l.clock.now()
	held := l.expireQueue(l.looked)
	if held {
		l.server.answer(l.looked) // with the safe output, as they are stale
	}
}

// yieldToCollector is called where the next output is furthest off. It gives the collector most of
// the slack, since a loop that returns before the collector has done must wait its turn.
func (l *Loop) yieldToCollector(now, slack time.Duration) {
	if now-l.yielded >= yieldInterval {
		l.yielded = now
		l.clock.yieldToCollector(min(max(slack*2/3, minYield), maxYield))
	}
}

func (l *Loop) running() bool {
	l.heartbeats.Add(1)
	if l.suspending.Load() {
		l.suspending.Store(false)
		l.suspend()
	}
	if plant, ok := l.server.transport.(*simulation); ok && plant.diverged {
		return false
	}
	return !l.stopping.Load() && (l.config.Ticks == 0 || l.server.counters.ticks.Load() < l.config.Ticks)
}
