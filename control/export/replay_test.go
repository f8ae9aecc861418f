package export

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
)

// The calls of testdata/replay.c, and the C statuses.
const (
	callUpdate = iota
	callSent
	callHold
	callReset
	callRetune
	refused = 5
)

// A script drives a Fleet, and keeps each call for C with the results that it should give.
type script struct {
	policies [2]*control.Policy
	fleet    *control.Fleet
	calls    strings.Builder
	want     [][]float64
	seen     map[control.Status]bool
	plans    map[control.Plan]bool
}

const capacity = 7

func newScript(policy, other *control.Policy) *script {
	s := &script{policies: [2]*control.Policy{policy, other}, seen: map[control.Status]bool{}, plans: map[control.Plan]bool{}}
	s.fleet = Must(control.NewFleet(policy, control.FleetOptions{Agents: capacity}))
	fmt.Fprintln(&s.calls, capacity)
	return s
}

func (s *script) record(want []float64, call ...any) {
	s.calls.WriteString(strings.NewReplacer("[", "", "]", "").Replace(fmt.Sprintln(call...)))
	s.want = append(s.want, want)
}

// step returns the inputs, or nil after a refusal.
func (s *script) step(r control.Reading) []float64 {
	for _, v := range [][]float64{r.Y, r.XRef, r.URef, r.Mean} {
		for i := range v {
			v[i] = float64(float32(v[i]))
		}
	}
	sensors, _, inputs := s.fleet.Dims()
	rows := len(r.Y) / sensors
	u, want := make([]float64, rows*inputs), []float64{refused}
	if s.fleet.Step(u, r) != nil {
		u, want = nil, append(want, slices.Repeat(s.fleet.SafeOutput(), rows)...)
	} else {
		want[0] = float64(statusInC[slices.Max(s.fleet.Status())])
		for i, status := range s.fleet.Status() {
			x, bias := s.fleet.Estimate(i)
			want, s.seen[status] = slices.Concat(want, u[i*inputs:][:inputs], []float64{float64(statusInC[status])}, x, bias), true
		}
		if s.policies[0].Lookahead != 0 {
			want, s.plans[s.fleet.Plan()] = append(want, float64(s.fleet.Plan())), true
		}
	}
	s.record(want, callUpdate, len(r.Y), r.Y, len(r.Mean), r.Mean, len(r.XRef), r.XRef, len(r.URef), r.URef, len(r.IDs), r.IDs)
	return u
}

func (s *script) sent(u []float64) {
	want := []float64{0}
	if s.fleet.Sent(u) != nil {
		want[0] = refused
	}
	s.record(want, callSent, len(u), u)
}

func (s *script) reset() {
	s.fleet.Reset()
	s.record(nil, callReset)
}

func (s *script) retune(t *testing.T, which int) {
	next := Must(control.NewFleet(s.policies[which], control.FleetOptions{Agents: capacity}))
	if err := next.Adopt(s.fleet); err != nil {
		t.Fatal(err)
	}
	s.fleet = next
	s.record([]float64{0}, callRetune, which)
}

var strict = []string{"-Wpedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow"}

// replay returns C's results, under the sanitizers.
func (s *script) replay(t *testing.T, single bool) (results [][]float64) {
	other := Must(headerOf(s.policies[1], "other", single))
	source := strings.Replace(string(Must(os.ReadFile("testdata/replay.c"))), `#include "other.h"`, string(other), 1)
	if s.policies[0].HasMemory() {
		source = "#define ESTIMATES\n" + source
	}
	flags := append(slices.Clone(strict), "-std=c99", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-xc")
	if s.policies[0].Lookahead != 0 {
		source = "#define PLANS\n" + source
	}
	dir, output, err := compileWith(t, Must(headerOf(s.policies[0], "law", single)), source, "cc", flags...)
	if err != nil {
		t.Fatalf("%s", output)
	}
	replay := exec.Command(filepath.Join(dir, "law"))
	replay.Stdin = strings.NewReader(s.calls.String())
	output, err = replay.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output[max(0, len(output)-4000):])
	}
	for line := range strings.Lines(string(output)) {
		results = append(results, numbers(line))
	}
	if len(results) != len(s.want) {
		t.Fatalf("C answered %d calls of %d", len(results), len(s.want))
	}
	return results
}

// compare takes each call's error relative to its largest result, or to 1.
func (s *script) compare(t *testing.T, single bool, tolerance float64) {
	worst := 0.0
	for i, got := range s.replay(t, single) {
		off := math.Inf(1)
		if len(got) == len(s.want[i]) && !floats.HasNaN(got) {
			off = floats.Distance(got, s.want[i], math.Inf(1)) / max(1, floats.Norm(s.want[i], math.Inf(1)))
		}
		worst = max(worst, off)
		if !(off <= tolerance) {
			t.Fatalf("float %t, call %d is off by %.2g:\n got %.6g\nwant %.6g", single, i, off, got, s.want[i])
		}
	}
	t.Logf("float %t: off by %.2g", single, worst)
}
