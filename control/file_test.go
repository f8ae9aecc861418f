package control

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestFileRoundTripsExactly(t *testing.T) {
	random, path := rand.New(rand.NewPCG(2, 1)), filepath.Join(t.TempDir(), "policy.json")
	for n := 1; n < 6; n++ {
		p := randomPolicy(random, n, 3)
		p.K1.SetCol(0, []float64{math.SmallestNonzeroFloat64, -math.MaxFloat64, 1e21})
		if err := p.Save(path); err != nil {
			t.Fatal(err)
		}
		if got := must(LoadPolicy(path)); !reflect.DeepEqual(got, p) || !json.Valid(must(os.ReadFile(path))) {
			t.Errorf("saved %+v, loaded %+v", p, got)
		}
	}
}

func TestFailedSaveKeepsTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.json")
	if scalarPolicy(1, 1).Save(path) != nil || scalarPolicy(math.NaN(), 1).Save(path) == nil || must(LoadPolicy(path)).K1.At(0, 0) != 1 {
		t.Fail()
	}
}

// Files that users hold must open in every later release, so this one never changes.
func TestStoredPolicyOpensWhole(t *testing.T) {
	rows := func(count int, entries ...float64) *mat.Dense {
		return mat.NewDense(count, len(entries)/count, entries)
	}
	want := &Policy{
		K1: rows(1, 0.9, 1.6), L1: rows(1, 1.5, 2.5), K2: rows(1, 0.125, 0.25), L2: rows(1, 0.0625, 0.001), Dt: 0.1,
		Setpoint: Setpoint{XRef: []float64{2, 0}, URef: []float64{0.5}, UMin: []float64{math.Inf(-1)}, UMax: []float64{4}},
		Plant:    &Plant{A: rows(2, 1, 0.1, 0, 1), ABar: rows(2, 0, 0, 0, -0.01), B1: rows(2, 0.005, 0.1), B2: rows(2, 0, 0.05)},
	}
	if got := must(LoadPolicy("testdata/cart.json")); !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", must(got.MarshalJSON()))
	}
}

func TestOtherEncodersJSONOpens(t *testing.T) {
	p := must(ParsePolicy("f", []byte(`{"format":"mflq-policy\/1","K1":[1,2],"L1":[3,4],"u_max":5,"plant":{"A":[[1,0],[0,1]],"B1":[0,1]}}`)))
	if p.L1.At(0, 1) != 4 || p.UMax[0] != 5 || p.Plant.B1.At(1, 0) != 1 {
		t.Errorf("%+v", p)
	}
}

func TestBadFilesNameTheirFault(t *testing.T) {
	const start = "format: mflq-policy/1\nK1: [1, 2]\n"
	for _, c := range []struct{ text, want string }{
		{"K1: 1\nL1: 1", "f: not a policy"},
		{"A: [[1]]\nB1: [1]", `f:1: unknown key "A"`},
		{"format: mflq-policy/2", `f:1: format is "mflq-policy/2"`},
		{start + "K2: [1, 2]", "f: L1 is missing"},
		{start + "L1: [1]", "f:3: L1 has 1 columns, but K1 has 2 columns"},
		{start + "L1: [1, .nan]", "f:3: L1 is not finite: row 1, column 2"},
		{start + "L1: [1, 2]\ndt: -1", "f:4: dt is -1"},
		{start + "L1: [1, 2]\nx_ref: [1, 2, 3]", "f:4: x_ref has 3 entries, but there are 2 states"},
		{start + "L1: [1, 2]\nu_min: 2\nu_max: 1", "f:4: u_min is above u_max"},
		{start + "L1: [1, 2]\nu_min: .inf", "f:4: u_min is not finite"},
		{start + "L1: [1, 2]\nplant:\n  B1: [1, 2]", "f:4: plant.A is missing"},
		{start + "L1: [1, 2]\nplant:\n  B1: [1, 2]\n  A: [1, 2]", "f:6: plant.A is a flat list"},
	} {
		if _, err := ParsePolicy("f", []byte(c.text)); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzParsePolicy(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/cart.json")))
	f.Add([]byte("format: mflq-policy/1\nK1: &k\n- [1, 2]\nL1: *k\nu_max: .inf\nplant: {A: [*k, *k], b1: [0, 1]}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := ParsePolicy("f", data)
		if err != nil {
			if !errors.Is(err, ErrInput) {
				t.Fatal(err)
			}
			return
		}
		must(NewController(p))
		_ = p.CheckStable()
		written := must(p.MarshalJSON())
		if again := must(must(ParsePolicy("f", written)).MarshalJSON()); !bytes.Equal(written, again) {
			t.Fatalf("%s became %s", written, again)
		}
	})
}

func TestAPolicyTakesAGamesShorthands(t *testing.T) {
	short := parsed(t, "K1: [[1, 2], [3, 4]], L1: 0, u_max: [2], plant: {A: [[1, 0], [0, 1]], A_bar: 0, B1: 0}")
	long := parsed(t, `K1: [[1, 2], [3, 4]], L1: &zero [[0, 0], [0, 0]], u_max: [2, 2], plant: {A: [[1, 0], [0, 1]], A_bar: *zero, B1: *zero}`)
	if !reflect.DeepEqual(short, long) {
		t.Errorf("got %s", must(short.MarshalJSON()))
	}
}
