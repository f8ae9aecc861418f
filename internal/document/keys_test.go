package document

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

type Timing struct {
	Delay float64  `key:"delay,zero"`
	Coast *float64 `key:"coast,zero"`
	Stray float64  `key:"stray,inf"`
	Steps int      `key:"steps"`
}

type filter struct {
	Gain *mat.Dense `key:"gain,required" shape:"states,sensors|states"`
}

// robot has a key of every kind that a file can hold.
type robot struct {
	A         *mat.Dense `key:"A,required" shape:"states,states"`
	C         *mat.Dense `key:"C" shape:"sensors,states" needs:"sensor_cov"`
	SensorCov *mat.Dense `key:"sensor_cov,symmetric" shape:"sensors|states,sensors|states" default:"1" alias:"V"`
	States    []string   `key:"states" shape:"states"`
	Limit     []float64  `key:"limit,upper" shape:"states"`
	Strict    bool       `key:"strict"`
	Timing
	Filter *filter `key:"filter"`
}

var robotKeys = TableOf[robot]()

const twoStates = "A: [[1, 2], [3, 4]]\n"

func parseRobot(text string) (*robot, error) {
	file, err := robotKeys.Parse("f", []byte(text))
	if err != nil {
		return nil, err
	}
	r := new(robot)
	if err := robotKeys.Decode(r, file.Values); err != nil {
		return nil, file.Locate(err)
	}
	return r, file.Locate(robotKeys.Validate(r, math.MaxFloat64))
}

func TestEveryKindIsReadWrittenAndCopied(t *testing.T) {
	want := &robot{
		A: mat.NewDense(2, 2, []float64{1, 2, 3, 4}), C: mat.NewDense(1, 2, []float64{1, 0}), SensorCov: Diagonal([]float64{3}),
		States: []string{"x", `a "b": [c`}, Limit: []float64{5, 5}, Strict: true,
		Timing: Timing{Coast: new(0.0), Stray: math.Inf(1), Steps: 20}, Filter: &filter{mat.NewDense(2, 1, []float64{6, 7})},
	}
	written := twoStates + `C: [1, 0]
v: 3
states: [x, 'a "b": [c']
limit: [5]
strict: yes
delay: 0
coast: 0
stray: .inf
steps: 2e1
filter: {gain: [6, 7]}`
	for _, text := range []string{written, string(robotKeys.YAML(want)), string(robotKeys.JSON(want))} {
		if got, err := parseRobot(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngave %+v, %v", text, got, err)
		}
	}
	before := robotKeys.JSON(want)
	twin := *want
	robotKeys.Unshare(&twin)
	twin.States[0], twin.Limit[0], *twin.Coast = "y", 9, 9
	twin.Filter.Gain.Zero()
	if after := robotKeys.JSON(want); !json.Valid(before) || string(before) != string(after) {
		t.Errorf("%s became %s", before, after)
	}
}

func TestADefaultTakesTheSizeThatIsKnown(t *testing.T) {
	r, _ := parseRobot(twoStates)
	robotKeys.Fill(r)
	if !mat.Equal(r.SensorCov, Diagonal([]float64{1, 1})) || r.C != nil {
		t.Errorf("%+v", r)
	}
}

func TestAnErrorHasTheLineOfItsKey(t *testing.T) {
	for text, want := range map[string]string{
		"C: [1, 0]":                  "f:2: C is given, but sensor_cov is not",
		"C: [1, 0]\nV: [[1], [1]]":   "f:3: V has 2 rows, but C has 1 rows",
		"states: [x]":                "f:2: states has 1 entries, but there are 2 states",
		"states: x":                  "f:2: states must be a list of names",
		"delay: -1":                  "f:2: delay is -1, but must be at least zero and finite",
		"delay: .inf":                "f:2: delay is +Inf",
		"stray: 0":                   "f:2: stray is 0, but must be positive",
		"steps: 1.5":                 "f:2: steps must be a whole number",
		"filter: {}":                 "f:2: filter.gain is missing",
		"filter:\n  gain: [1, 2, 3]": "f:3: filter.gain has 3 rows, but A has 2 rows",
	} {
		if _, err := parseRobot(twoStates + text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
