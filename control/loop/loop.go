package loop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/addr"
)

// A clock reads the time since the loop was made. Tests put a fake one in its place.
type clock interface {
	now() time.Duration
	sleepUntil(time.Duration)
	spinUntil(time.Duration)
	yieldToCollector(time.Duration) // pauses for the garbage collector
}

// A Loop serves one policy to one peer at a time, or to many vehicles. Its methods may be called from any goroutine.
type Loop struct {
	config  Config
	address string
	clock   clock
	server  *server
	log     *logQueue // behind config.Logger

	longestGap      time.Duration
	yielded, looked time.Duration // the loop's own: its last pause, and its last look at the transport

	started, stopping atomic.Bool
	suspending        atomic.Bool // the loop is to stop the process, as Ctrl-Z asks
	panicked          atomic.Pointer[error]
	heartbeats        atomic.Uint64 // rises as long as the loop advances
	grants            atomic.Pointer[[]Grant]
	reloading         sync.Mutex
}

// New checks the policy and the settings, and starts to listen. [Loop.Run]
// must follow, to serve and then to release what New opened.
func New(policy *control.Policy, config Config) (*Loop, error) {
	if err := errors.Join(config.Validate(), policy.Validate()); err != nil {
		return nil, err
	}
	address, _ := addr.Parse(config.Listen)
	if err := config.complete(policy, address.Scheme); err != nil {
		return nil, err
	}
	if err := supports(&config); err != nil {
		return nil, err
	}
	law, err := newLaw(*policy, &config)
	if err != nil {
		return nil, err
	}
	s := newServer(law, &config, address.Scheme)
	log := newLogQueue(config.Logger.Handler())
	config.Logger = slog.New(log)
	l := &Loop{config: config, clock: newSystemClock(config.Dedicated), server: s, log: log, longestGap: config.longestGap(policy.Dt)}
	s.transport, l.address, err = listen(address, policy, s.shape, &config)
	if err != nil {
		return nil, err
	}
	if config.Record != "" {
		s.recorder, err = newRecorder(config.Record, s.shape, policy.C != nil, policy.Names, config.Logger)
		if err != nil {
			s.transport.Close()
			return nil, err
		}
	}
	config.Logger.Info("listening", "address", l.address, "states", s.states, "sensors", s.sensors, "inputs", s.inputs, "agents", s.agents, "rate", config.Rate, "timeout", law.stale)
	if policy.Plant == nil {
		config.Logger.Warn("the policy has no plant, so its stability is not checked")
	}
	if policy.Coast != nil && policy.Dt > 0 && *policy.Coast > law.stale.Seconds() && config.Timeout != 0 {
		config.Logger.Warn("the timeout is shorter than the policy's coast, and ends it early when frames stop", "coast", *policy.Coast)
	}
	if err := policy.CheckRest(); err != nil {
		config.Logger.Warn(err.Error())
	}
	return l, nil
}

// Address returns where the loop listens, with the port that it was given if it asked for 0.
func (l *Loop) Address() string { return l.address }

// Run serves until ctx ends or Config.Ticks is reached, and then sends the safe output. A loop
// runs once. A panic in any of its goroutines ends it in the same way, and is returned as an error.
func (l *Loop) Run(ctx context.Context) error {
	started := l.started.Swap(true)
	if started {
		return errors.New("the loop has already run")
	}
	defer context.AfterFunc(ctx, func() { l.stopping.Store(true) })()
	ended, silent, logged := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(logged)
		l.guard(func() { l.log.run(silent) })
	}()
	var others sync.WaitGroup
	others.Go(func() { l.guard(func() { l.logCounters(ended) }) })
	if recorder := l.server.recorder; recorder != nil {
		recorded := make(chan struct{})
		go func() {
			defer close(recorded)
			l.guard(func() { recorder.run(ended) })
		}()
		others.Go(func() {
			<-ended
			recorder.wait(recorded)
		})
	}
	go func() {
		defer close(ended)
		l.guard(l.serveOnThread)
	}()
	<-ended
	others.Wait()
	err := l.server.transport.Close()
	close(silent)
	select {
	case <-logged:
	case <-time.After(lastLog):
	}
	if panicked := l.panicked.Load(); panicked != nil {
		return errors.Join(*panicked, err)
	}
	return err
}

func (l *Loop) serveOnThread() {
	// Never unlocked, so that the thread ends here and its priority with it.
	runtime.LockOSThread()
	debug.SetPanicOnFault(true) // another process can truncate the shared-memory file
	grants, release := prepareThread(&l.config)
	defer release()
	l.grants.Store(&grants)
	if l.config.Dedicated {
		runPinned(l.serve)
	} else {
		l.serve()
	}
}

// guard runs a goroutine's work. A panic in it stops the loop, and the first is Run's error.
func (l *Loop) guard(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			err := fmt.Errorf("the loop stopped after a panic: %v\n%s", cause, debug.Stack())
			l.panicked.CompareAndSwap(nil, &err)
			l.stopping.Store(true)
		}
	}()
	work()
}

// Reload checks a policy and swaps it in between two ticks. It refuses, and keeps
// the running policy, if the new one is malformed or unstable, changes the sizes, the sensors
// or dt, or drops a limit or setpoint. The new policy takes the estimates over.
func (l *Loop) Reload(policy *control.Policy) error {
	l.reloading.Lock()
	defer l.reloading.Unlock()
	next, err := l.server.law.Load().successor(*policy, &l.config)
	if err == nil {
		l.server.law.Store(next)
	}
	return err
}
