package main

import (
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"
)

const ticks = 1200

// Both sides get FIFO priority 80 and locked memory, and keep the processors awake, as cyclictest does unasked.
func compareLateness() {
	r := inTurns(4, cyclictest, func() spread { return lateness() }, func() spread { return lateness("--spin", "150us") })
	report("daemon lateness at 1 kHz, sleeping", "cyclictest", r[1], r[0], "p99", 1/1.25)
	report("daemon lateness at 1 kHz, spinning", "cyclictest", r[2], r[0], "p99", 10)
}

// lateness serves a client over UDP meanwhile, which cyclictest is spared.
func lateness(flags ...string) spread {
	var summary struct {
		Lateness map[string]any
		Grants   []struct{ What, Why string }
	}
	flags = append(flags, "--rate", "1000", "--priority", "80", "--lock-memory", "--keep-awake")
	must(0, json.Unmarshal(serve(func(port string) { exchange(port, inputs, 1, ticks) }, flags...), &summary))
	for _, grant := range summary.Grants {
		if grant.Why != "" {
			log.Printf("not granted: %s: %s", grant.What, grant.Why)
		}
	}
	ns := func(figure string) float64 { return 1e3 * summary.Lateness[figure].(float64) }
	return spread{ns("p50_us"), ns("p99_us"), ns("max_us")}
}

func cyclictest() spread {
	var times []float64
	var longest float64
	histogram := output("cyclictest", "--quiet", "--threads=1", "--interval=1000", fmt.Sprint("--loops=", ticks), "--priority=80", "--mlockall", "--nsecs", "--histogram=300000")
	for line := range strings.Lines(histogram) {
		var ns, count float64
		if strings.HasPrefix(line, "#") {
			_, _ = fmt.Sscanf(line, "# Max Latencies: %f", &longest)
		} else if !strings.HasSuffix(line, " 000000\n") {
			_, _ = fmt.Sscan(line, &ns, &count)
			times = append(times, slices.Repeat([]float64{ns}, int(count))...)
		}
	}
	// Wake-ups beyond the histogram count as its last bin, in cyclictest's favour.
	times = append(times, slices.Repeat([]float64{300_000}, ticks-len(times))...)
	return spread{quantile(times, 0.5), quantile(times, 0.99), longest}
}
