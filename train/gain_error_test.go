package train

import (
	"math"
	"testing"

	. "github.com/mflq/mflq/internal/gametest"
)

func TestGainErrorsAreMeasuredFromTheEquilibrium(t *testing.T) {
	// P = 1 + P − P²/(1 + P) is the golden ratio, and K = L = 1/P.
	r := Must(Train(t.Context(), Parse("{A: 1, B: 1, Q: 1, R: 1}"), Options{Method: Natural, Iterations: 2}))
	e := r.GainErrors()
	relative := e.Iterates
	if !e.Exact || len(relative) != 3 || relative[0] < 1e-3 || e.Policy != relative[2] {
		t.Fatalf("got %+v", e)
	}
	for i, record := range r.History() {
		if want := math.Abs(record.Gains[0]*math.Phi - 1); !(math.Abs(relative[i]-want) <= 1e-12) {
			t.Errorf("record %d: got %v, want %v", i, relative[i], want)
		}
	}
}
