package loop

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/addr"
	"github.com/mflq/mflq/internal/fault"
)

// A Daemon is a loop run as a service. SIGHUP reloads its policy file, unless it comes of closing
// the terminal. Ctrl-Z sends the safe output before it stops the process. Systemd,
// where it is in charge, hears of readiness, reloads and the loop's progress.
type Daemon struct {
	Config
	Metrics string // the HOST:PORT that serves Prometheus's /metrics, on loopback if it has no host; "": none
}

// Validate reports a setting that is wrong whatever the policy.
func (d *Daemon) Validate() error {
	if address, err := addr.Parse(d.Metrics); err != nil || address.Scheme != addr.UDP {
		return fault.Input("the metrics address is %q, but must be HOST:PORT", d.Metrics)
	}
	return d.Config.Validate()
}

// Run serves policy, which was read from path, until ctx ends. It takes over
// the process's SIGHUP, SIGPIPE and signals of job control.
func (d *Daemon) Run(ctx context.Context, policy *control.Policy, path string) (Stats, error) {
	if err := d.Validate(); err != nil {
		return Stats{}, err
	}
	terminal := findTerminal()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Ignore(syscall.SIGHUP) // a late one must not cut the exit short
	signal.Ignore(syscall.SIGPIPE)      // a closed log must not end control

	var metrics net.Listener
	if d.Metrics != "" {
		address, _ := addr.Parse(d.Metrics)
		var err error
		metrics, err = net.Listen("tcp", address.Place)
		if err != nil {
			return Stats{}, err
		}
		defer metrics.Close()
	}
	l, err := New(policy, d.Config)
	if err != nil {
		return Stats{}, err
	}
	if metrics != nil {
		defer l.serveMetrics(metrics).Close()
		l.config.Logger.Info("serving metrics", "url", "http://"+metrics.Addr().String()+"/metrics")
	}

	ctx, cancel := context.WithCancel(ctx)
	var service sync.WaitGroup
	start := func(work func()) { service.Go(func() { l.guard(work) }) }
	jobControl := make(chan os.Signal, 2)
	notifyJobControl(jobControl)
	defer signal.Stop(jobControl)
	l.notify(systemd.SdNotifyReady)
	start(func() { l.feedWatchdog(ctx) })
	start(func() { l.followJobControl(ctx, jobControl) })
	start(func() {
		<-ctx.Done()
		l.notify(systemd.SdNotifyStopping)
	})
	// The exit does not wait for this one, as reading a file can block.
	go l.guard(func() { l.reloadOnHangups(ctx, hangups, terminal, path) })
	err = l.Run(ctx)
	cancel()
	service.Wait()
	return l.Stats(), err
}

// followJobControl passes Ctrl-Z on to the loop, and withdraws one that a SIGCONT overtakes.
func (l *Loop) followJobControl(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case received := <-signals:
			l.suspending.Store(suspends(received))
		case <-ctx.Done():
			return
		}
	}
}

func (l *Loop) reloadOnHangups(ctx context.Context, hangups <-chan os.Signal, terminal *terminal, path string) {
	for {
		select {
		case <-terminal.due():
			terminal.check()
		case <-hangups:
			if terminal.hungUp() {
				l.config.Logger.Warn("the terminal has closed; the running policy stays")
			} else {
				l.reloadFile(path)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (l *Loop) reloadFile(path string) {
	l.notify(fmt.Sprintf("%s\nMONOTONIC_USEC=%d", systemd.SdNotifyReloading, monotonicMicroseconds()))
	policy, err := control.LoadPolicy(path)
	if err == nil {
		err = l.Reload(policy)
	}
	if err != nil {
		l.config.Logger.Error("reload refused; the running policy stays", "file", path, "error", err)
		l.notify(systemd.SdNotifyReady + "\nSTATUS=the last reload was refused; see the log")
		return
	}
	l.config.Logger.Info("policy swapped", "file", path, "swaps", l.server.law.Load().swaps)
	l.notify(systemd.SdNotifyReady + "\nSTATUS=")
}

// feedWatchdog notifies systemd only while the loop advances, so that systemd restarts one that is stuck.
func (l *Loop) feedWatchdog(ctx context.Context) {
	interval, err := systemd.SdWatchdogEnabled(false)
	if err != nil || interval == 0 {
		return
	}
	ticker := time.NewTicker(interval / 3)
	defer ticker.Stop()
	for last := uint64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if heartbeats := l.heartbeats.Load(); heartbeats != last {
			last = heartbeats
			l.notify(systemd.SdNotifyWatchdog)
		}
	}
}

func (l *Loop) notify(state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		l.config.Logger.Warn("cannot notify systemd", "error", err)
	}
}
