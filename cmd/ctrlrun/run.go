package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/loop"
	"github.com/mflq/mflq/internal/addr"
)

// lastOutput is how long a full pipe may hold up the summary or the error, and with it the exit.
const lastOutput = 2 * time.Second

func init() { commands = append(commands, newRunCommand) }

func newRunCommand() *cobra.Command {
	daemon := loop.Daemon{Config: loop.Config{Dedicated: true}}
	cmd := &cobra.Command{
		Use:   "run POLICY",
		Short: "Serve a policy to a machine, as a soft real-time daemon",
		Long: `Serve a policy to a machine, as a soft real-time daemon.

By default each state is answered as it arrives. With --rate, the newest state is
answered on a fixed clock. When states stop, at Ctrl-Z and at exit, the peer gets the
safe output. SIGHUP reloads POLICY; Ctrl-C stops, and prints the counts and latencies.
With --json the log is JSON too.`,
		Example: `  ctrlrun run policy.json --simulate
  ctrlrun run policy.json --listen 127.0.0.1:7410
  ctrlrun run policy.json --listen raw:25000 --reply-port 25001
  ctrlrun run policy.json --listen shm:swarm --rate 1000 --spin 100us --priority 80
  ctrlrun run policy.json --listen 0.0.0.0:7410 --rate 100 --vehicles --allow 10.0.1.0/24
  ctrlrun run policy.json --record flight.csv --dither 0.1`,
		Args: operands("POLICY"),
		RunE: func(cmd *cobra.Command, args []string) error { return runDaemon(cmd, &daemon, args[0]) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&daemon.Listen, "listen", "", "the `address`: HOST:PORT for frames, raw:HOST:PORT for bare doubles, or shm:NAME (default "+addr.Default+")")
	flags.IntVar(&daemon.ReplyPort, "reply-port", 0, "send replies to this `port` of the peer, not the one that it sent from")
	flags.BoolVar(&daemon.Vehicles, "vehicles", false, "with --rate, take each peer for one agent, with a failsafe of its own")
	flags.Func("allow", "take datagrams only from these `addresses` or networks, such as 10.0.0.7,10.0.1.0/24", func(list string) error {
		allowed, err := addr.ParseNetworks(list)
		daemon.Allowed = append(daemon.Allowed, allowed...)
		return err
	})
	flags.BoolVar(&daemon.Simulate, "simulate", false, "drive a simulation of the policy's plant, in real time unless --rate is 0")
	flags.Float64SliceVar(&daemon.Start, "start", nil, "the simulation's first `state`, one row or a row an agent (default random)")
	flags.Float64SliceVar(&daemon.Bias, "bias", nil, "the simulation's `load` along the policy's bias, one row or a row an agent (default random)")
	flags.IntVar(&daemon.Agents, "agents", 0, "the most agents in shared memory (default 10000) or as --vehicles (default 1000), or the number to simulate (default 10)")
	flags.Float64Var(&daemon.Rate, "rate", 0, "ticks a second (default lockstep)")
	flags.DurationVar(&daemon.Spin, "spin", 0, "busy-wait this long before each tick (10ms at most), or in lockstep after each reply")
	flags.DurationVar(&daemon.Timeout, "timeout", 0, "silence after which a state is stale (default five steps, and at least 100ms and the policy's coast)")
	flags.DurationVar(&daemon.Budget, "budget", 0, "the most time that a tick spends looking ahead (default half a step)")
	flags.Uint64Var(&daemon.Ticks, "ticks", 0, "stop after this many outputs")
	flags.Float64SliceVar(&daemon.SafeOutput, "safe-output", nil, "`values` to send when the state is stale, one or one an input (default u_ref, clamped)")
	allowFlags(cmd, &daemon.AllowUnstable, &daemon.AllowFreeModes)
	flags.StringVar(&daemon.Record, "record", "", "write states and inputs to this new CSV `file`")
	flags.Float64SliceVar(&daemon.Dither, "dither", nil, "excite the inputs with these standard `deviations`, one or one an input")
	flags.Uint64Var(&daemon.Seed, "seed", 0, "seed of the dither and the simulation")
	flags.IntVar(&daemon.Priority, "priority", 0, "FIFO priority of the loop's thread, 1 to 99")
	flags.IntSliceVar(&daemon.CPUs, "cpu", nil, "pin the loop's thread to these `processors`")
	flags.BoolVar(&daemon.LockMemory, "lock-memory", false, "keep the process in RAM")
	flags.BoolVar(&daemon.KeepAwake, "keep-awake", false, "keep every processor out of its sleep states")
	flags.StringVar(&daemon.Metrics, "metrics", "", "serve Prometheus metrics at this `address`")
	for _, list := range []string{"start", "bias", "safe-output", "dither"} {
		flags.Lookup(list).DefValue = "" // or the help would add "(default [])"
	}
	return cmd
}

func runDaemon(cmd *cobra.Command, daemon *loop.Daemon, path string) error {
	if err := daemon.Validate(); err != nil {
		return wrongCall(err)
	}
	if err := requirePositive(cmd, "agents", "ticks"); err != nil {
		return err
	}
	policy, err := loadPolicy(path)
	if err != nil {
		return err
	}
	// A plant too fast or too slow for the clock is simulated in lockstep.
	if rate := 1 / cmp.Or(policy.Dt, 0.01); daemon.Simulate && !cmd.Flags().Changed("rate") && rate >= loop.MinRate && rate <= loop.MaxRate {
		daemon.Rate = rate
	}
	daemon.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		daemon.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	}
	if sameFile(daemon.Record, "/dev/stdout") && !sameFile(daemon.Record, os.DevNull) {
		cmd.SetOut(cmd.ErrOrStderr()) // the summary must stay out of the CSV
	}
	stats, err := daemon.Run(stopOn(cmd.Context(), syscall.SIGQUIT), policy, path)
	time.AfterFunc(lastOutput, func() { os.Exit(1) })
	if errors.Is(err, control.ErrUnstable) || errors.Is(err, control.ErrFreeModes) {
		return fmt.Errorf("%s: %w", path, withAllowFlag(err))
	} else if err != nil {
		return err
	}
	return report(cmd, stats, func(w io.Writer) { writeRunStats(w, stats) })
}

func writeRunStats(w io.Writer, stats loop.Stats) {
	fmt.Fprintf(w, "ticks\t%d (%d clamped, %d skipped)\nfailsafes\t%d\npolicy swaps\t%d\n", stats.Ticks, stats.Clamped, stats.Skipped, stats.Failsafes, stats.Swaps)
	fmt.Fprintf(w, "clamped\t%.3g%% of the agents' steps\n", 100*stats.ClampedShare)
	for _, status := range []control.Status{control.Coasting, control.Stray, control.Failsafe} {
		if count := stats.Rows[status.String()]; count > 0 {
			fmt.Fprintf(w, "rows\t%d %s\n", count, status)
		}
	}
	if stats.Plans != nil {
		fmt.Fprintf(w, "planned ticks\t%d converged, %d unfinished, %d abandoned\n",
			stats.Plans[control.Converged.String()], stats.Plans[control.Unfinished.String()], stats.Plans[control.Abandoned.String()])
	}
	if stats.Lost > 0 {
		fmt.Fprintf(w, "lost frames\t%d\n", stats.Lost)
	}
	for _, reason := range slices.Sorted(maps.Keys(stats.Rejected)) {
		if count := stats.Rejected[reason]; count > 0 {
			fmt.Fprintf(w, "rejected\t%d %s\n", count, reason)
		}
	}
	if stats.Recorded+stats.Dropped > 0 {
		fmt.Fprintf(w, "recorded\t%d steps (%d dropped)\n", stats.Recorded, stats.Dropped)
	}
	for _, grant := range stats.Grants {
		if grant.Granted {
			fmt.Fprintf(w, "granted\t%s\n", grant.What)
		} else {
			fmt.Fprintf(w, "not granted\t%s: %s\n", grant.What, grant.Why)
		}
	}
	if stats.Distance != nil {
		fmt.Fprintf(w, "distance\t%.3g from the setpoint at first, %.3g at last\n", stats.Distance.Start, stats.Distance.Latest)
	}
	writeLatency(w, "lateness", stats.Lateness)
	writeLatency(w, "response", stats.Response)
}

func writeLatency(w io.Writer, name string, l loop.Latency) {
	if l.Count == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s, µs: min %.2f, mean %.2f, p50 %.2f, p99 %.2f, max %.2f\n", name, l.Min, l.Mean, l.P50, l.P99, l.Max)
	const width = 40
	for _, bucket := range l.Buckets {
		if bucket.Count > 0 {
			fmt.Fprintf(w, "  < %10.2f %10d %s\n", bucket.Below, bucket.Count, strings.Repeat("#", int((width*bucket.Count+l.Count-1)/l.Count)))
		}
	}
}
