package main

import "os/exec"

func compareRoundTrips() {
	const count = 5000
	echo := func(agents int, args ...string) func() spread {
		return func() (s spread) {
			server := exec.Command(path("echo"), args...)
			whileRunning(server, must(server.StdoutPipe()), func(port string) { s = exchange(port, 0, agents, count) })
			return s
		}
	}
	daemon := func(agents, count int, flags ...string) func() spread {
		return func() (s spread) {
			serve(func(place string) { s = exchange(place, inputs, agents, count) }, flags...)
			return s
		}
	}
	shared := []string{"--listen", "shm:" + path("region")}
	r := inTurns(7,
		echo(1), daemon(1, count), daemon(1, 20*count, shared...),
		echo(1, "poll"), daemon(1, count, "--spin", "1ms"),
		echo(500), daemon(500, count), daemon(500, count, shared...))
	report("daemon round trip, UDP, 12 states", "C echo", r[1], r[0], "p50", 1/1.25)
	report("daemon round trip, shared memory, 12 states", "C echo over UDP", r[2], r[0], "p50", 20)
	report("daemon round trip, UDP, spinning, 12 states", "polling C echo", r[4], r[3], "p50", 1/1.25)
	report("daemon round trip, UDP, 500 agents", "C echo", r[6], r[5], "", 0)
	report("daemon round trip, shared memory, 500 agents", "C echo over UDP", r[7], r[5], "", 0)
}
