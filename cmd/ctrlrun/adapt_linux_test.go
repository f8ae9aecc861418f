package main

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/mflq/mflq/control/wire"
)

// The model thinks that the plant settles by itself, and that its agents are independent.
const wrongModel = `
A: [[0.6, 0.1], [0, 0.6]]
B1: [0, 1]
Q: 1
R1: 0.5
noise_cov: 0.01
dt: 0.01
x_ref: [10, -3]
u_ref: 2
u_min: 1.2
u_max: 2.8
`

// A truePlant is six agents whose dynamics differ from wrongModel.
type truePlant struct {
	t      *testing.T
	client *wire.Client
	random *rand.Rand
	x      [6][2]float64 // from the setpoint
}

// drive runs the plant against the daemon, and returns the mean cost and how many replies were clamped.
func (p *truePlant) drive(steps int) (cost float64, clamped int) {
	const agents = float64(len(p.x))
	for range steps {
		var states []float64
		mean := 0.0
		for _, x := range p.x {
			states, mean = append(states, 10+x[0], -3+x[1]), mean+x[0]/agents
		}
		reply, err := p.client.Step(wire.Request{X: states})
		require(p.t, err)
		if reply.Status == wire.Clamped {
			clamped++
		}
		common := 0.05 * p.random.NormFloat64()
		for i, x := range p.x {
			u := reply.U[i] - 2
			if math.Abs(u) > 0.8+1e-12 {
				p.t.Fatalf("the input %v is past a limit", reply.U[i])
			}
			cost += (x[0]*x[0] + x[1]*x[1] + 0.5*u*u) / agents / float64(steps)
			p.x[i] = [2]float64{
				0.95*x[0] + 0.3*x[1] + 0.03*mean + common + 0.1*p.random.NormFloat64(),
				0.95*x[1] + 0.5*u + 0.1*p.random.NormFloat64(),
			}
		}
	}
	return cost, clamped
}

func TestRecordIdentifySolveAndReloadLowerTheCost(t *testing.T) {
	folder := t.TempDir()
	ctrlrun := func(args ...string) {
		command := exec.Command("ctrlrun", args...)
		command.Dir = folder
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", args, output)
		}
	}
	solve := func(game string) string {
		ctrlrun("solve", game, "-o", "policy.json")
		policy, err := os.ReadFile(filepath.Join(folder, "policy.json"))
		require(t, err)
		return string(policy)
	}
	require(t, os.WriteFile(filepath.Join(folder, "model.yaml"), []byte(wrongModel), 0o600))
	daemon := startDaemon(t, solve("model.yaml"), "--record", filepath.Join(folder, "run.csv"), "--dither", "0.1")
	plant := &truePlant{t: t, client: daemon.dial(2), random: rand.New(rand.NewPCG(1, 1))}
	before, _ := plant.drive(3000)

	// The daemon is still running, and still writing.
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if log, _ := os.ReadFile(filepath.Join(folder, "run.csv")); bytes.Contains(log, []byte("\n2000,")) {
			break
		}
	}
	ctrlrun("identify", "model.yaml", "run.csv", "-o", "fitted.yaml")
	daemon.reload(solve("fitted.yaml"))
	daemon.await("policy swapped")
	after, clamped := plant.drive(3000)

	t.Logf("the cost fell from %.3f to %.3f, with %d replies clamped", before, after, clamped)
	if stats := daemon.stop(); after > before/2 || clamped == 0 || stats.Swaps != 1 || stats.Recorded != 6000 {
		t.Errorf("%+v", stats)
	}
}
