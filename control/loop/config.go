// Package loop runs a policy against a machine: it takes states from a
// transport, answers with inputs, and gives a safe output when states stop.
//
// A [Loop] is the loop itself, and a [Daemon] adds what a service needs:
// reloading on a signal, systemd's notifications and Prometheus metrics.
//
// The loop has a thread of its own, on which it neither allocates, locks nor
// logs. It is soft real-time: the kernel and Go's collector can still delay it.
package loop

import (
	"cmp"
	"log/slog"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/addr"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/shm"
)

// Config sets a loop up. The zero value answers framed UDP on loopback, in lockstep.
type Config struct {
	Listen    string // HOST:PORT, raw:HOST:PORT or shm:NAME; "": 127.0.0.1:7410
	ReplyPort int    // send UDP replies to this port of the peer; zero: the port that it sent from
	Simulate  bool   // drive a simulation of the policy's plant instead of listening
	Agents    int    // the most rows in shared memory (zero: 10,000), the most vehicles (zero: 1,000), or the number simulated (zero: 10)

	// Vehicles makes each UDP peer one agent, with a failsafe of its own. It needs a Rate, and off loopback Allowed.
	Vehicles bool
	Allowed  []netip.Prefix // the addresses whose datagrams count; nil: any

	Rate    float64       // ticks a second; zero: lockstep, which answers each state as it arrives
	Spin    time.Duration // busy-wait this long before each tick (10 ms at most), or in lockstep after each reply; zero: not at all, but 2 ms for shared memory in lockstep
	Timeout time.Duration // silence after which a state is stale; zero: five steps, and at least 100 ms and the policy's coast
	Budget  time.Duration // the most time that a tick spends looking ahead; zero: half a step, or no limit without a Rate or a dt
	Ticks   uint64        // stop after this many outputs of the policy; zero: never

	SafeOutput     []float64 // one value, or one an input; nil: u_ref, clamped
	AllowUnstable  bool      // run a policy that leaves its plant unstable
	AllowFreeModes bool      // run a policy that has [control.FreeModes]

	Record string    // a new CSV file for states and inputs
	Dither []float64 // the standard deviation of the common and of each agent's excitation: one value, or one an input
	Seed   uint64    // for the dither and the simulation

	// Start and Bias are the simulation's first state and its load along the policy's
	// bias: one row for all agents, or a row each. Nil draws each agent's at random.
	Start, Bias []float64

	Priority   int   // the loop thread's FIFO priority, 1 to 99; zero: ordinary scheduling
	CPUs       []int // the processors that the loop's thread may use; nil: any
	LockMemory bool  // keep the process's pages in RAM
	KeepAwake  bool  // keep every processor out of its sleep states, which costs power and shortens wake-ups

	// Dedicated, on Linux, keeps Go's scheduler from preempting the loop, and suits a program that
	// does little else. GOMAXPROCS is then one higher, and stops following the processors available;
	// the program's timers and garbage collections may wait some 20 ms for the loop; and the runtime
	// cannot recover a panic on the loop's own thread.
	Dedicated bool

	Logger *slog.Logger // nil: slog.Default(); one that blocks loses lines, and holds nothing up
}

// MinRate and MaxRate bound Config.Rate.
const MinRate, MaxRate = 0.01, 20_000

const (
	// rateTolerance lets 333 Hz stand for a step of 3 ms.
	rateTolerance = 0.005
	// maxDither keeps a dithered input from overflowing.
	maxDither = 1e100
	// By default a state is stale after timeoutSteps, but no sooner than a busy system may delay a peer.
	timeoutSteps, minTimeout = 5, 100 * time.Millisecond
	// sharedSpin covers a peer that steps at 500 Hz or faster, as nothing signals a frame in shared memory.
	sharedSpin = 2 * time.Millisecond
	// maxValues bounds the states, or the inputs, of one frame.
	maxValues = shm.MaxRegion / 16
	// maxPriority is the highest of Linux's SCHED_FIFO.
	maxPriority = 99
	// These stand for a Config.Agents of zero.
	defaultSimulated, defaultVehicles, defaultSharedRows = 10, 1000, 10_000
)

// Validate reports a setting that is wrong whatever the policy.
func (c *Config) Validate() error {
	address, err := addr.Parse(c.Listen)
	switch {
	case err != nil:
		return err
	case c.Simulate && c.Listen != "":
		return fault.Input("a simulated plant takes no address to listen on")
	case c.ReplyPort < 0 || c.ReplyPort > math.MaxUint16:
		return fault.Input("the reply port is %d, but must be from 1 to 65535", c.ReplyPort)
	case c.ReplyPort != 0 && (c.Simulate || address.Scheme == addr.Shared):
		return fault.Input("a reply port needs a UDP address")
	case (c.Vehicles || c.Allowed != nil) && (c.Simulate || address.Scheme == addr.Shared):
		return fault.Input("vehicles and allowed addresses need a UDP address")
	case c.Vehicles && c.Rate == 0:
		return fault.Input("vehicles that are peers of their own need a rate, at which they are all answered")
	case (c.Start != nil || c.Bias != nil) && !c.Simulate:
		return fault.Input("a start and a bias are for a simulated plant")
	case slices.ContainsFunc(slices.Concat(c.Start, c.Bias), func(v float64) bool { return !(math.Abs(v) < divergence) }):
		return fault.Input("the start and the bias must be finite, and below %v in magnitude", divergence)
	case c.Agents < 0:
		return fault.Input("the number of agents is %d, but must be positive", c.Agents)
	case c.Rate != 0 && !(c.Rate >= MinRate && c.Rate <= MaxRate):
		return fault.Input("the rate is %v, but must be from %v to %v ticks a second", c.Rate, MinRate, MaxRate)
	case c.Spin < 0 || c.Timeout < 0 || c.Budget < 0:
		return fault.Input("the spin, the timeout and the budget cannot be negative")
	case c.Rate != 0 && c.Budget >= c.period():
		return fault.Input("the budget of %v is not shorter than the period of %v, so looking ahead could cost ticks", c.Budget, c.period())
	case c.Timeout != 0 && c.Timeout < c.period():
		return fault.Input("the timeout of %v is shorter than the period of %v, so states would go stale between ticks", c.Timeout, c.period())
	case c.Priority < 0 || c.Priority > maxPriority:
		return fault.Input("the priority is %d, but must be from 1 to %d", c.Priority, maxPriority)
	case slices.ContainsFunc(c.CPUs, func(cpu int) bool { return cpu < 0 }):
		return fault.Input("processors count from 0, but %v is given", c.CPUs)
	case slices.ContainsFunc(c.Dither, func(v float64) bool { return !(v >= 0 && v <= maxDither) }):
		return fault.Input("the dither is %v, but must be finite and not negative", c.Dither)
	case slices.ContainsFunc(c.SafeOutput, func(v float64) bool { return !check.IsFinite(v) }):
		return fault.Input("the safe output %v is not finite", c.SafeOutput)
	}
	return nil
}

// complete checks c against the policy, and fills in the defaults.
func (c *Config) complete(p *control.Policy, scheme addr.Scheme) (err error) {
	sensors, states, inputs := dims(p)
	if c.Rate != 0 && p.Dt != 0 && math.Abs(c.Rate*p.Dt-1) > rateTolerance {
		return fault.Input("the rate of %v Hz contradicts the policy's dt of %v s, which needs %.6g Hz", c.Rate, p.Dt, 1/p.Dt)
	}
	if p.Horizon > 0 {
		return fault.Finite("policy")
	}
	if c.Simulate && p.Plant == nil {
		return fault.Input("the policy has no plant to simulate; solve and train write one")
	}
	if c.Budget != 0 && p.Lookahead == 0 {
		return fault.Input("a budget is for looking ahead, but the policy has no lookahead")
	}
	c.SafeOutput, err = perInput("the safe output", c.SafeOutput, inputs)
	if err != nil {
		return err
	}
	c.Dither, err = perInput("the dither", c.Dither, inputs)
	if err != nil {
		return err
	}
	switch {
	case c.Simulate:
		c.Agents = cmp.Or(c.Agents, defaultSimulated)
	case c.Vehicles:
		c.Agents = cmp.Or(c.Agents, defaultVehicles)
	case scheme == addr.Shared:
		c.Agents = cmp.Or(c.Agents, defaultSharedRows)
		if c.Rate == 0 {
			c.Spin = cmp.Or(c.Spin, sharedSpin)
		}
	default:
		fits := (wire.MaxDatagram - wire.HeaderSize) / 8 / max(sensors, inputs)
		if c.Agents > fits {
			return fault.Input("a datagram holds %d agents of this policy, not %d; listen on shared memory, shm:NAME", fits, c.Agents)
		}
		c.Agents = cmp.Or(c.Agents, fits)
	}
	if most := maxValues / max(sensors, inputs); c.Agents > most {
		return fault.Input("%d agents are more than the limit of %d for this policy", c.Agents, most)
	}
	biases := 0
	if p.Bias != nil {
		_, biases = p.Bias.Dims()
	}
	if err := cmp.Or(perAgent("the start", c.Start, states, "states", c.Agents), perAgent("the bias", c.Bias, biases, "columns of bias", c.Agents)); err != nil {
		return err
	}
	if c.Rate != 0 {
		// While it spins, the loop reads no frames, cannot stop, and blocks the garbage collector.
		c.Spin = min(c.Spin, pollInterval)
	}
	c.Allowed = slices.Clone(c.Allowed)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return nil
}

func (c *Config) period() time.Duration {
	if c.Rate == 0 {
		return 0
	}
	return time.Duration(math.Round(float64(time.Second) / c.Rate))
}

// timeout is the one that was asked for, or else the default for a policy that does not coast.
func (c *Config) timeout(dt float64) time.Duration {
	return cmp.Or(c.Timeout, max(timeoutSteps*c.step(dt), minTimeout))
}

// budget leaves, by default, half of a step for the frames and the law.
func (c *Config) budget(dt float64) time.Duration { return cmp.Or(c.Budget, c.step(dt)/2) }

// step is zero if it is unknown.
func (c *Config) step(dt float64) time.Duration {
	return max(c.period(), time.Duration(min(dt, 1/MinRate)*float64(time.Second)))
}

// longestGap is the time between two looks at the transport beyond which the loop has stalled:
// the timeout, unless the loop's own waits are longer.
func (c *Config) longestGap(dt float64) time.Duration {
	if c.Rate == 0 {
		return max(c.timeout(dt), longestWait)
	}
	return max(c.timeout(dt), min(2*c.period(), longestWait))
}

func perAgent(name string, values []float64, width int, of string, agents int) error {
	if values != nil && (width == 0 || len(values) != width && len(values) != agents*width) {
		return fault.Input("%s has %d values, but the policy has %d %s; give one row, or one for each of %d agents", name, len(values), width, of, agents)
	}
	return nil
}

func perInput(name string, values []float64, inputs int) ([]float64, error) {
	switch len(values) {
	case 0:
		return nil, nil
	case 1, inputs:
		return slices.Repeat(values, inputs/len(values)), nil
	}
	return nil, fault.Input("%s has %d values, but the policy has %d inputs", name, len(values), inputs)
}
