// Command daemon times "ctrlrun run" beside a bare C echo server and cyclictest.
// One C client drives every server. cyclictest (Debian's rt-tests) needs root.
//
// The argument "roundtrip" or "lateness" runs that half alone.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/control"
)

const states, inputs = 12, 4

// folder holds the programs and the policy.
var folder string

func main() {
	log.SetFlags(0)
	folder = must(os.MkdirTemp("", "mflq"))
	defer os.RemoveAll(folder)
	output("go", "build", "-C", "..", "-o", folder, "./cmd/ctrlrun")
	for _, program := range []string{"echo", "roundtrip"} {
		output("cc", "-O3", "-march=native", "-I../control/wire", "-o", path(program), "daemon/peer/"+program+".c")
	}
	ones := mat.NewDense(inputs, states, slices.Repeat([]float64{1}, inputs*states))
	must(0, (&control.Policy{K1: ones, L1: ones}).Save(path("policy.json")))
	if !slices.Contains(os.Args, "lateness") {
		compareRoundTrips()
	}
	if !slices.Contains(os.Args, "roundtrip") {
		compareLateness()
	}
}

func path(name string) string { return filepath.Join(folder, name) }

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func output(program string, args ...string) string {
	command := exec.Command(program, args...)
	command.Stderr = os.Stderr
	return string(must(command.Output()))
}

// A spread is the median, 99th percentile and maximum of some times, in ns.
type spread struct{ p50, p99, max float64 }

// inTurns repeats the trials in rotation, so that a busy spell falls on all alike.
// Each gets the best of its rounds' percentiles, and the worst of their maxima.
func inTurns(rounds int, trials ...func() spread) []spread {
	results := slices.Repeat([]spread{{math.Inf(1), math.Inf(1), 0}}, len(trials))
	for range rounds {
		for i, trial := range trials {
			s, best := trial(), results[i]
			results[i] = spread{min(best.p50, s.p50), min(best.p99, s.p99), max(best.max, s.max)}
		}
	}
	return results
}

func quantile(times []float64, fraction float64) float64 {
	slices.Sort(times)
	return times[int(fraction*float64(len(times)-1))]
}

// report prints the three figures, with the target on the one named.
func report(work, peer string, ours, theirs spread, judged string, target float64) {
	for _, m := range []measure.Measurement{
		{Size: "p50", Ours: ours.p50, Theirs: theirs.p50}, {Size: "p99", Ours: ours.p99, Theirs: theirs.p99}, {Size: "max", Ours: ours.max, Theirs: theirs.max},
	} {
		if m.Work, m.Peer = work, peer; m.Size == judged {
			m.Target = target
		}
		m.Report()
	}
}

// serve runs the daemon while drive uses its port or path, and returns its summary.
func serve(drive func(place string), flags ...string) []byte {
	var summary bytes.Buffer
	daemon := exec.Command(path("ctrlrun"), append([]string{"run", path("policy.json"), "--json", "--listen", ":0", "--timeout", "5s"}, flags...)...)
	daemon.Stdout = &summary
	var listening struct{ Address string }
	whileRunning(daemon, must(daemon.StderrPipe()), func(line string) {
		if json.Unmarshal([]byte(line), &listening) != nil {
			log.Panic(line)
		}
		_, place, _ := strings.Cut(listening.Address, ":")
		drive(place)
	})
	return summary.Bytes()
}

// whileRunning starts a server, passes the first line that it prints to use, and stops it.
func whileRunning(server *exec.Cmd, prints io.Reader, use func(line string)) {
	must(0, server.Start())
	defer func() { _, _ = server.Process.Signal(syscall.SIGTERM), server.Wait() }()
	use(strings.TrimSpace(must(bufio.NewReader(prints).ReadString('\n'))))
}

// exchange runs the client on processor 0. It checks every answer. An echo has 0 inputs.
func exchange(place string, inputs, agents, count int) spread {
	args := append([]string{"-c", "0", path("roundtrip"), place}, strings.Fields(fmt.Sprintln(states, inputs, agents, count))...)
	var times []float64
	for word := range strings.FieldsSeq(output("taskset", args...)) {
		times = append(times, must(strconv.ParseFloat(word, 64)))
	}
	times = times[count/10:] // the first tenth warms up
	return spread{quantile(times, 0.5), quantile(times, 0.99), quantile(times, 1)}
}
