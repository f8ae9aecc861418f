package loop

import (
	"fmt"
	"log/slog"
	"math"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/wire"
	"github.com/mflq/mflq/internal/gametest"
)

// remembering gives scalarPolicy a filter and a delay.
const remembering = "plant: {A: 0.9, B1: 1}\ndelay: 1\nsensor_cov: 1\nfilter: {deviation: 0.5, mean: 0.5, innovation_sd: 1}\n"

var nan = math.NaN()

// A twin is a rig beside a fleet, which the test tells what the plant went through.
type twin struct {
	*rig
	*control.Fleet
}

func newTwin(t *testing.T, keys string, config Config) twin {
	p := scalarPolicy(t, remembering+keys)
	return twin{newRigOf(t, p, config), gametest.Must(control.NewFleet(p, control.FleetOptions{Agents: 4}))}
}

// step returns the fleet's inputs for y.
func (w twin) step(y ...float64) []float64 {
	u := make([]float64, len(y))
	if err := w.Step(u, control.Reading{Y: y}); err != nil {
		w.t.Fatal(err)
	}
	return u
}

// agree runs the rig to the given time, and checks that its last reply has the fleet's inputs for y.
func (w twin) agree(end time.Duration, y ...float64) []float64 {
	w.t.Helper()
	w.runUntil(end)
	u := w.step(y...)
	if !slices.Equal(w.inputs, u) {
		w.t.Fatalf("sent %q, but the fleet gives %v", w.sent, u)
	}
	return u
}

func TestLockstepTellsTheMemoryOfEveryStepOfThePlant(t *testing.T) {
	w := newTwin(t, "", Config{})
	w.state(0, 'a', 1, 2, 5)
	w.agree(ms, 2, 5)
	w.state(10*ms, 'a', 2, 3, nan)
	w.agree(11*ms, 3, nan)

	w.state(20*ms, 'a', 5, 4, 6) // two frames were lost
	w.Hold()
	w.Hold()
	kept := w.agree(21*ms, 4, 6)

	w.state(30*ms, 'a', 6, nan, nan) // every row can coast
	w.agree(31*ms, nan, nan)
	w.request(40*ms, 'a', 7, wire.MissedReply, wire.Request{X: []float64{3, 4}})
	if err := w.Sent(kept); err != nil {
		t.Fatal(err)
	}
	w.agree(41*ms, 3, 4)

	w.state(50*ms, 'a', 1<<60, 5, 7) // far more are lost than it can coast through
	w.Reset()
	w.agree(51*ms, 5, 7)
	w.state(200*ms, 'a', 1<<60+1, 2, 3) // after a failsafe
	w.Reset()
	w.agree(201*ms, 2, 3)
}

func TestTicksTellTheMemoryOfEveryStepOfThePlant(t *testing.T) {
	w := newTwin(t, "", Config{Rate: 100})
	w.state(ms, 'a', 1, 9)
	w.state(2*ms, 'a', 2, 4)
	w.agree(10*ms, 4)
	w.agree(20*ms, nan) // no new state

	w.state(25*ms, 'a', 7, 3)
	w.stall = 25 * ms // the ticks at 40 and 50 ms are skipped
	w.agree(30*ms, 3)
	w.Hold()
	w.Hold()
	w.state(56*ms, 'a', 8, 5)
	w.agree(60*ms, 5)

	w.state(65*ms, 'a', 9, 4)
	w.time = 82 * ms // the tick at 70 ms comes after that at 80 ms was due
	w.Hold()
	w.agree(70*ms, 4)
}

func TestTheMemoryHasTheDitherThatWasSent(t *testing.T) {
	w := newTwin(t, "", Config{Dither: []float64{0.1}})
	plain := newDither([]float64{0.1}, 0)
	for i := range uint64(4) {
		w.state(w.time, 'a', i, 4)
		w.runUntil(w.time + ms)
		u := w.step(4)
		plain.add(u, []control.Status{control.OK}, &scalarPolicy(t, "").Setpoint, true)
		if err := w.Sent(u); err != nil || !slices.Equal(u, w.inputs) {
			t.Fatal(i, u, w.inputs, err)
		}
	}
}

func TestCoastingLastsForCoastOrElseTheTimeout(t *testing.T) {
	for _, c := range []struct {
		keys    string
		timeout time.Duration
		ticks   int
	}{{"coast: 1", 0, 100}, {"", 0, 10}, {"", 300 * ms, 30}, {"coast: 0.05", 0, 5}} {
		for _, mode := range []string{"frames stop", "rows are NaN", "a vehicle stops", "lockstep"} {
			config := Config{Rate: 100, Timeout: c.timeout, Vehicles: mode == "a vehicle stops"}
			if mode == "lockstep" {
				config.Rate = 0
			}
			r := newRigOf(t, scalarPolicy(t, remembering+"dt: 0.01\n"+c.keys), config)
			r.state(9*ms, 'a', 0, 4)
			for i := 1; i < 150 && (mode == "rows are NaN" || mode == "lockstep"); i++ {
				r.state(time.Duration(10*i+9)*ms, 'a', uint64(i), nan)
			}
			r.runUntil(1500 * ms)
			coasted := slices.IndexFunc(r.sent[1:], func(reply string) bool { return !strings.Contains(reply, "clamped") })
			// The timeout counts from the frame, which is a little older than its tick.
			if coasted != c.ticks && (c.keys != "" || coasted != c.ticks-1) {
				t.Errorf("%+v, %s: it coasted for %d steps", c, mode, coasted)
			}
		}
	}
}

func TestAnEndlessCoastLetsAnotherPeerTakeOver(t *testing.T) {
	r := newRigOf(t, scalarPolicy(t, "plant: {A: 1, B1: 1}\ndt: 0.01\ncoast: .inf"), Config{})
	r.state(0, 'a', 1, 2)
	r.state(time.Second, 'b', 1, 4)
	r.expect(1001*ms, "0s a#1 ok [0]", "1s a#1 failsafe [1]", "1s b#1 ok [-1]")
}

func TestReloadHandsTheEstimatesOver(t *testing.T) {
	w := newTwin(t, "", Config{})
	for i, y := range []float64{4, 6, 3, nan, 5} {
		if err := w.Reload(scalarPolicy(t, remembering)); err != nil {
			t.Fatal(err)
		}
		w.state(w.time, 'a', uint64(i), y)
		w.agree(w.time+ms, y)
	}

	// A policy without memory has none to give, so the new one starts from the state that is held.
	w.rig = newRig(t, Config{Rate: 100})
	w.state(0, 'a', 1, 4)
	w.runUntil(10 * ms)
	if err := w.Reload(scalarPolicy(t, remembering)); err != nil {
		t.Fatal(err)
	}
	w.Reset()
	w.agree(20*ms, 4)
	w.agree(30*ms, nan)
}

func TestARawBadRowCostsOnlyItsAgent(t *testing.T) {
	r := newRig(t, Config{})
	r.server.raw, r.server.transport = true, &raw{transport: bareRig{r}, sensors: 1, body: new(wire.Buffer)}
	r.state(0, 'a', 0, 2, nan, 6)
	r.inbox[0].frame = r.inbox[0].frame[wire.HeaderSize:]
	r.expect(ms, "0s a#0 ok [-0.5 1 -1.5]")
}

func TestVehiclesShareAMeanAndFailAlone(t *testing.T) {
	r := newRig(t, Config{Rate: 100, Timeout: 25 * ms, Vehicles: true, Agents: 2})
	r.request(0, 'b', 50, 0, wire.Request{X: []float64{9}, Reference: []float64{3}, IDs: []int64{7}})
	r.state(ms, 'a', 1, 2)
	r.request(2*ms, 'c', 1, 0, wire.Request{X: []float64{1}, IDs: []int64{7}}) // the id is taken
	r.state(3*ms, 'd', 1, 1)                                                   // there is no room
	r.state(4*ms, 'a', 2, 1, 1)                                                // two rows
	r.expect(10*ms, "2ms c#1 rejected []", "3ms d#1 rejected []", "4ms a#2 rejected []", "10ms a#1 ok [-0.5]", "10ms b#50 ok [-1.5]")
	r.state(15*ms, 'a', 3, 2)
	r.expect(30*ms, "20ms a#3 ok [-0.5]", "20ms b#50 ok [-1.5]", "30ms b#50 failsafe [1]", "30ms a#3 ok [0]")
	r.state(31*ms, 'd', 2, 6) // it takes the place of the stale one
	r.state(32*ms, 'a', 4, 2)
	r.expect(40*ms, "40ms a#4 ok [-0.5]", "40ms d#2 ok [-1.5]")
	r.server.stop()
	r.expect(40*ms, "40ms a#4 failsafe [1]", "40ms d#2 failsafe [1]")
	if faults := r.Stats().Faults; len(faults) != 1 || faults[0].Agent != 7 {
		t.Errorf("%+v", faults)
	}
}

func TestVehiclesKeepTheirOwnEstimates(t *testing.T) {
	w := newTwin(t, "", Config{Rate: 100, Vehicles: true})
	for tick, y := range [][]float64{{4}, {5, 2}, {nan, 3}, {4, 4}} {
		// The second to join comes first by address, so the rows change places.
		for i, from := range []byte("ba")[:len(y)] {
			if !math.IsNaN(y[i]) {
				w.state(w.time+ms, from, uint64(tick), y[i])
			}
		}
		w.runUntil(w.time + 10*ms)
		if u := w.step(y...); !(math.Abs(u[0]-w.inputs[0]) <= 1e-12) {
			t.Fatalf("sent %q, but the fleet gives %v", w.sent, u)
		}
	}
}

func TestRecordingHoldsIDsReferencesAndStatuses(t *testing.T) {
	r := newRig(t, Config{Record: filepath.Join(t.TempDir(), "log")})
	r.request(0, 'a', 1, wire.WantsStatuses, wire.Request{X: []float64{5, nan}, IDs: []int64{7, 8}, Reference: []float64{1, 2}, URef: []float64{0}})
	r.request(0, 'a', 2, 0, wire.Request{X: []float64{2, 6}, IDs: []int64{8, 7}})
	r.request(0, 'a', 3, 0, wire.Request{X: []float64{2, 6}, IDs: []int64{8, 9}})
	r.request(0, 'a', 4, 0, wire.Request{X: []float64{2, 6}, IDs: []int64{8, 8}})
	r.expect(ms, "0s a#1 clamped [-2 1] [ok failsafe]", "0s a#2 ok [-0.5 -1.5]", "0s a#3 ok [-0.5 -1.5]", "0s a#4 rejected []")
	const want = "0,7,5,-2,5,1,0,ok 0,8,NaN,1,5,2,0,failsafe 1,8,2,-0.5,4,0,1,ok 1,7,6,-1.5,4,0,1,ok 3,8,2,-0.5,4,0,1,ok 3,9,6,-1.5,4,0,1,ok"
	if got := strings.ReplaceAll(strings.Join(r.recording()[1:], " "), "0.000000,", ""); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAVehiclesOldStateIsNotRecordedAsNew(t *testing.T) {
	r := newRig(t, Config{Rate: 100, Vehicles: true, Record: filepath.Join(t.TempDir(), "log")})
	r.state(0, 'a', 1, 2)
	r.state(0, 'b', 1, 6)
	r.state(15*ms, 'a', 2, 2)
	r.runUntil(20 * ms)
	if got := r.recording()[4]; !strings.HasSuffix(got, ",-2,NaN,-1.5,2,0,1,coasting") {
		t.Errorf("got %s", got)
	}
}

func TestTheLogAndMetricsNameBadAgentsWithinBounds(t *testing.T) {
	r := newRig(t, Config{})
	faults := r.server.faults
	var text strings.Builder
	for round := range 3 {
		for agent := range int64(loggedFaults + 1) {
			faults.add(agent, control.Stray, endpoint{})
		}
		faults.log(slog.New(slog.NewTextHandler(&text, nil)))
		if lines := strings.Count(text.String(), "bad row\""); lines != (round+1)*loggedFaults {
			t.Fatal(text.String())
		}
	}
	if !strings.Contains(text.String(), fmt.Sprintf("agent=%d status=stray steps=2", loggedFaults)) {
		t.Error(text.String())
	}
	for agent := range int64(3 * keptFaults) {
		faults.add(agent, control.Failsafe, endpoint{})
	}
	registry, page := prometheus.NewRegistry(), httptest.NewRecorder()
	registry.MustRegister(r.Collector())
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest("GET", "/", nil))
	if body := page.Body.String(); strings.Count(body, "\nmflq_agent_faults_total{") != keptFaults || !strings.Contains(body, `{agent="299",status="failsafe"} 1`) {
		t.Error(body)
	}
}
