// Command identification times the fit of recordings of 12 states and 4 inputs: clean ones, and ones with sensor
// noise, a fractional delay and outliers. The peer is a budget of 30 s for each 60,000 rows. It also prints
// the gains' error and the peak of the heap, and fails if that peak passes its bound.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"strconv"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/benchmarks/measure"
	"github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
)

const (
	states, inputs = 12, 4
	budgetPerRow   = 30 * time.Second / 60_000
	// maxHeap is several times the 16 MiB that a fit keeps of one agent, and less than the longest recording.
	maxHeap = 100 << 20

	dither, processNoise, sensorNoise = 1, 0.05, 0.3
	delay                             = 1.4
	outlierShare, outlierSize         = 0.002, 100
)

func main() {
	seed := flag.Uint64("seed", rand.Uint64(), "seed of the plant and its noise; fresh by default")
	flag.Parse()
	log.SetFlags(0)
	random := rand.New(rand.NewPCG(*seed, 0))
	spec := gametest.Recipe{States: states, Inputs1: inputs, Radius: 0.97, Gamma: 1}.Random(random).Discrete()
	blank := gametest.Must(game.New(game.Spec{A: mat.NewDense(states, states, nil), B1: mat.NewDense(states, inputs, nil), Q: spec.Q, R1: spec.R1}))
	for _, faulty := range []bool{false, true} {
		plant, work := game.Spec{A: spec.A, B1: spec.B1, Q: spec.Q, R1: spec.R1}, "identify, clean"
		if faulty {
			plant.Delay, work = delay, "identify, with noise, delay and outliers"
		}
		want := gametest.Must(game.Solve(gametest.Must(game.New(plant)))).Policy
		for _, rows := range []int{15_000, 30_000, 60_000, 120_000, 960_000} {
			fit, took, heap := identify(blank, &recording{plant: plant, faulty: faulty, random: random, rows: rows})
			gainError := gametest.GainError(gametest.Must(game.Solve(fit.Game)).Policy, want)
			log.Printf("%s, %d rows: %.2f s, heap %d MiB, gains off by %.2g%%", work, rows, took.Seconds(), heap>>20, 100*gainError)
			measure.Measurement{Work: work, Size: fmt.Sprint(rows, " rows"), Peer: "budget", Ours: float64(took), Theirs: float64(rows) * float64(budgetPerRow), Target: 1}.Report()
			if heap > maxHeap {
				log.Fatal("memory grows with the recording")
			}
		}
	}
}

// identify returns the fit, its time without that of making the recording, and the most heap that was live.
func identify(g *game.Game, r *recording) (fit *train.Fit, took time.Duration, heap uint64) {
	runtime.GC()
	start, done := time.Now(), make(chan error)
	go func() {
		var err error
		fit, err = train.IdentifyRecording(context.Background(), g, "recording", r)
		done <- err
	}()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-tick:
			metrics.Read(live)
			heap = max(heap, live[0].Value.Uint64())
		case err := <-done:
			if err != nil {
				log.Fatal(err)
			}
			return fit, time.Since(start) - r.spent, heap
		}
	}
}

// A recording makes its CSV as it is read, by running a plant under dither alone.
type recording struct {
	plant      game.Spec
	faulty     bool
	random     *rand.Rand
	rows, step int
	x          [states]float64
	sent       [3][inputs]float64 // by age
	text       []byte
	spent      time.Duration
}

func (r *recording) Read(p []byte) (int, error) {
	start := time.Now()
	for len(r.text) < len(p) && r.step < r.rows {
		r.appendRow()
	}
	r.spent += time.Since(start)
	if len(r.text) == 0 {
		return 0, io.EOF
	}
	count := copy(p, r.text)
	r.text = r.text[:copy(r.text, r.text[count:])]
	return count, nil
}

func (r *recording) appendRow() {
	if r.step == 0 {
		r.text = append(r.text, "step,x1,x2,x3,x4,x5,x6,x7,x8,x9,x10,x11,x12,u1,u2,u3,u4\n"...)
	}
	y := r.x
	for i := 0; i < states && r.faulty; i++ {
		y[i] += sensorNoise * r.random.NormFloat64()
	}
	if r.faulty && r.random.Float64() < outlierShare {
		y[r.random.IntN(states)] += outlierSize
	}
	copy(r.sent[1:], r.sent[:])
	for j := range inputs {
		r.sent[0][j] = dither * r.random.NormFloat64()
	}
	r.text = strconv.AppendInt(r.text, int64(r.step), 10)
	for _, v := range append(y[:], r.sent[0][:]...) {
		r.text = strconv.AppendFloat(append(r.text, ','), v, 'g', -1, 64)
	}
	r.text = append(r.text, '\n')
	r.step++

	whole, fraction := math.Modf(r.plant.Delay)
	before := r.x
	for i := range states {
		r.x[i] = processNoise * r.random.NormFloat64()
		for j, v := range before {
			r.x[i] += r.plant.A.At(i, j) * v
		}
		for j := range inputs {
			r.x[i] += r.plant.B1.At(i, j) * ((1-fraction)*r.sent[int(whole)][j] + fraction*r.sent[int(whole)+1][j])
		}
	}
}
