package loop

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/mflq/mflq/control"
)

func (r *rig) recording() []string {
	ended := make(chan struct{})
	close(ended)
	r.server.recorder.run(ended)
	text, err := os.ReadFile(r.config.Record)
	if err != nil {
		r.t.Fatal(err)
	}
	return strings.Fields(string(text))
}

func (r *rig) expectSteps(want string) {
	r.t.Helper()
	var steps []string
	for _, row := range r.recording()[1:] {
		steps = append(steps, row[:strings.Index(row, ",")])
	}
	if got := strings.Join(steps, " "); got != want {
		r.t.Errorf("steps %s, want %s", got, want)
	}
}

func TestRecordingHoldsWhatWasApplied(t *testing.T) {
	r := newRig(t, Config{Record: filepath.Join(t.TempDir(), "log")})
	r.state(0, 'a', 1, 2, 6)
	r.state(5*ms, 'a', 2, 100, 200)
	r.runUntil(10 * ms)
	const want = "step,time,agent,x1,u1,xbar1,x_ref1,u_ref1,status 0,0.000000,0,2,-0.5,4,0,1,ok 0,0.000000,1,6,-1.5,4,0,1,ok " +
		"1,0.005000,0,100,-4,150,0,1,clamped 1,0.005000,1,200,-4,150,0,1,clamped"
	if got := strings.Join(r.recording(), " "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestLockstepGapsSkipAStep(t *testing.T) {
	r := newRig(t, Config{Record: filepath.Join(t.TempDir(), "log")})
	r.state(0, 'a', 1, 2)
	r.state(0, 'a', 2, 2)
	r.state(0, 'a', 4, 2)      // a frame was lost
	r.state(0, 'a', 5, 2, 2)   // the population changed
	r.state(200*ms, 'a', 6, 2) // the failsafe acted
	r.state(400*ms, 'b', 7, 2) // another peer
	r.state(400*ms, 'b', 8, 2)
	r.runUntil(410 * ms)
	r.expectSteps("0 1 3 5 5 7 9 10")
}

func TestTickingGapsSkipAStep(t *testing.T) {
	r := newRig(t, Config{Rate: 100, Record: filepath.Join(t.TempDir(), "log")})
	// The sensor runs at twice the rate, and misses the fifth tick.
	for i, at := range []time.Duration{2, 7, 12, 17, 22, 27, 32, 37, 52, 57, 62, 67} {
		r.state(at*ms, 'a', uint64(i), 2)
	}
	r.runUntil(70 * ms)
	r.expectSteps("0 2 3 4 6 7")
}

func TestFullRingDropsWholeSteps(t *testing.T) {
	r := newRig(t, Config{Record: filepath.Join(t.TempDir(), "log")})
	recorder := r.server.recorder
	recorder.ring = newRing[float64](30) // two and a half steps
	for i := range 5 {
		r.state(time.Duration(i/3)*50*ms, 'a', uint64(i), 2)
	}
	r.runUntil(10 * ms)
	recorder.format()
	r.runUntil(60 * ms)
	r.expectSteps("0 1 3")
	if stats := r.Stats(); stats.Ticks != 5 || stats.Recorded != 3 || stats.Dropped != 2 {
		t.Errorf("%+v", stats)
	}
}

func TestDitherHasACommonAndAnOwnPartWithinTheLimits(t *testing.T) {
	d, first, second := newDither([]float64{2}, 1), make([]float64, 20000), make([]float64, 20000)
	for i := range first {
		u := []float64{0, 0}
		d.add(u, make([]control.Status, 2), &control.Setpoint{}, true)
		first[i], second[i] = u[0], u[1]
	}
	if variance, common := stat.Variance(first, nil), stat.Covariance(first, second, nil); !(math.Abs(variance-8) <= 0.3) || !(math.Abs(common-4) <= 0.3) {
		t.Errorf("variance %v, of which %v is common", variance, common)
	}
	u, statuses := []float64{0, 7}, []control.Status{control.OK, control.Failsafe}
	d.add(u, statuses, &control.Setpoint{UMin: []float64{0}, UMax: []float64{0}}, true)
	if got := fmt.Sprintf("%v %v", u, statuses); got != "[0 7] [clamped failsafe]" {
		t.Errorf("the dither passed a limit, or moved a safe output: %s", got)
	}
}

func TestRecordingFollowsLinksAndDescriptors(t *testing.T) {
	t.Chdir(t.TempDir())
	open, err := os.Create("open")
	if err != nil {
		t.Fatal(err)
	}
	defer open.Close()
	_, err = open.WriteString("earlier\n")
	if err := errors.Join(err, os.Symlink("absent", "link")); err != nil {
		t.Fatal(err)
	}
	for path, before := range map[string]string{"link": "", fmt.Sprint("/dev/fd/", open.Fd()): "earlier "} {
		r := newRig(t, Config{Record: path})
		r.state(0, 'a', 1, 2)
		r.runUntil(ms)
		if got := strings.Join(r.recording(), " "); got != before+"step,time,agent,x1,u1,xbar1,x_ref1,u_ref1,status 0,0.000000,0,2,0,2,0,1,ok" {
			t.Errorf("%s holds %s", path, got)
		}
	}
	if _, err := New(scalarPolicy(t, ""), Config{Listen: ":0", Record: "link"}); err == nil || !strings.Contains(err.Error(), "never overwritten") {
		t.Error(err)
	}
}
