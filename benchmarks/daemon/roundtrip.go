package main

import (
	"fmt"
	"os/exec"
)

// The client runs on processor 0. A server that blocks is fastest beside it, where
// no idle processor must be woken, and one that spins needs a processor of its own.
const beside, apart = 0, 1

func compareRoundTrips() {
	const count = 5000
	echo := func(cpu, agents int, args ...string) func() spread {
		return func() (s spread) {
			server := exec.Command("taskset", append([]string{"-c", fmt.Sprint(cpu), path("echo")}, args...)...)
			whileRunning(server, must(server.StdoutPipe()), func(port string) { s = exchange(port, 0, agents, count) })
			return s
		}
	}
	daemon := func(cpu, agents, count int, flags ...string) func() spread {
		return func() (s spread) {
			serve(func(place string) { s = exchange(place, inputs, agents, count) }, append(flags, "--cpu", fmt.Sprint(cpu))...)
			return s
		}
	}
	shared := []string{"--listen", "shm:" + path("region")}
	r := inTurns(7,
		echo(beside, 1), daemon(beside, 1, count), daemon(apart, 1, 20*count, shared...),
		echo(apart, 1, "poll"), daemon(apart, 1, count, "--spin", "1ms"),
		echo(beside, 500), daemon(beside, 500, count), daemon(apart, 500, count, shared...))
	report("daemon round trip, UDP, 12 states", "C echo", r[1], r[0], "p50", 1/1.25)
	report("daemon round trip, shared memory, 12 states", "C echo over UDP", r[2], r[0], "p50", 20)
	report("daemon round trip, UDP, spinning, 12 states", "polling C echo", r[4], r[3], "p50", 1/1.25)
	report("daemon round trip, UDP, 500 agents", "C echo", r[6], r[5], "", 0)
	report("daemon round trip, shared memory, 500 agents", "C echo over UDP", r[7], r[5], "", 0)
}
