package recording

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mflq/mflq/internal/fault"
)

// logAt returns rows under a header, each led by its cell.
func logAt(header string, cells ...string) string {
	text := header + ",x1,u1\n"
	for i, cell := range cells {
		text += fmt.Sprintf("%s,%d,0\n", cell, i+1)
	}
	return text
}

func TestTimesAndIndexesStandInForSteps(t *testing.T) {
	const even, gap = "[1] [0];→[2] [0];→[3] [0];→[4] [0];", "[1] [0];→[2] [0];[3] [0];→[4] [0];"
	for text, want := range map[string]string{
		"x1,u1\n1,0\n2,0\n3,0\n4,0\n":                                                        even,
		logAt("note", "a", "b", "c", "d"):                                                    even,
		logAt("time", "0", "0.1", "0.2", "0.3"):                                              even,
		logAt("time", "5", "5.11", "5.19", "5.3"):                                            even,
		logAt("t", "0", "0.1", "0.3", "0.4"):                                                 gap,
		logAt("Time (s)", "0", "0.1", "0.25", "0.35"):                                        gap,
		logAt("time", "0", "0.1", "0", "0.1"):                                                gap,
		logAt("time_ms", "0", "100", "300", "400"):                                           gap,
		logAt("timestamp [ns]", "1.7e18", "17000000001e8", "17000000003e8", "17000000004e8"): gap,
		logAt("", "7", "8", "10", "11"):                                                      gap,
		logAt("", "0", "1", "0", "1"):                                                        gap,
		logAt(",Unnamed: 0", "0,7", "1,8", "2,10", "3,11"):                                   gap,
		logAt("", "0.0", "0.1", "0.3", "0.4"):                                                gap,
		logAt("", "0", "0", "0", "0"):                                                        even,
		logAt("", "a", "b", "c", "d"):                                                        even,
		logAt(",time", "0,0", "1,0.1", "2,0.3", "3,0.4"):                                     gap,
		logAt("step,time", "0,0", "1,7", "2,7.5", "3,9"):                                     even,
		logAt("", "2030-12-31 23:59:59.900", "2031-01-01 00:00:00", "2031-01-01T00:00:00.2Z", "2031-01-01 01:00:00.3+01:00"): gap,
		logAt("time", "0 days 00:00:00", "0 days 00:00:00.100000", "00:00:00.3", "00:00:00.4"):                               gap,
		logAt("agent", "a", "b", "a", "b"):                        "[1 2] [0 0];→[3 4] [0 0];",
		logAt(",agent", "0,a", "1,b", "2,a", "3,b"):               "[1 2] [0 0];→[3 4] [0 0];",
		logAt("time,agent", "0,a", "0.002,b", "0.1,a", "0.101,b"): "[1 2] [0 0];→[3 4] [0 0];",
	} {
		for _, dt := range []float64{0, 0.1} {
			if got, err := summaryOf(text, Sizes{States: 1, Inputs: 1, Dt: dt}, Columns{}); got != want || err != nil {
				t.Errorf("dt %v, %q: got %s, %v", dt, text, got, err)
			}
		}
	}
}

func TestALongLogIsHeldToItsRate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		time func(row float64) float64
		want string
	}{
		"jitter":       {func(row float64) float64 { return 0.01*row + 0.003*random.Float64() }, ""},
		"slow":         {func(row float64) float64 { return 0.0105 * row }, "steps of 0.0105 s"},
		"slows later":  {func(row float64) float64 { return 0.01*row + 0.001*max(row-1500, 0) }, "steps of 0.0107 s"},
		"halves later": {func(row float64) float64 { return 0.01*row + 0.01*max(row-1000, 0) }, "only 1000 of the 4999"},
	} {
		var cells []string
		for row := range 5000 {
			cells = append(cells, fmt.Sprintf("%.5f", c.time(float64(row))))
		}
		got, err := summaryOf(logAt("time", cells...), Sizes{States: 1, Inputs: 1, Dt: 0.01}, Columns{})
		if c.want == "" && (err != nil || strings.Count(got, "→") != 4999) || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: %d transitions, %v", name, strings.Count(got, "→"), err)
		}
	}
}

func TestColumnsAreMatchedByName(t *testing.T) {
	const log = "Rig 2\nticks,Robot,T,w1,v,V,Heat Flow\n0,a,1,2,3,4,5\n100,a,6,7,8,9,10\n300,a,1,1,1,1,1\n"
	const want = "[2 1 4] [5];→[7 6 9] [10];[1 1 1] [1];"
	states, inputs := []string{"w1", "t", "V"}, []string{" heat flow"}
	columns := Columns{States: states, Inputs: inputs, Time: "ticks", TimeUnit: "ms", Agent: "robot"}
	if got, err := summaryOf(log, Sizes{States: 3, Inputs: 1, Dt: 0.1}, columns); got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if got, err := summaryOf(log, Sizes{States: 3, Inputs: 1, StateNames: states, InputNames: inputs}, Columns{Time: "ticks"}); got != want || err != nil {
		t.Errorf("the game's names gave %s, %v", got, err)
	}
	if _, err := summaryOf(cleanLog, Sizes{States: 1, Inputs: 1, StateNames: []string{"level"}}, Columns{}); err != nil {
		t.Errorf("the game's names hid x1: %v", err)
	}
}

func TestRefusalsOfTimesAndNames(t *testing.T) {
	const named = "time,level,flow\n0,1,1\n"
	level := []string{"level"}
	for _, c := range []struct {
		text    string
		columns Columns
		want    string
	}{
		{text: logAt("time", "0", "0.2", "0.4"), want: "time has steps of 0.2 s, but the game's dt is 0.1 s"},
		{text: logAt("time", "0", "100", "200"), want: "--time-unit"},
		{text: logAt("time", "0.2", "0.1", "0"), want: "earliest first"},
		{text: logAt("time", "0", "0"), want: "log.csv:3: time is 0 in a second row"},
		{text: logAt("time", "1/2/2030"), want: "write times as numbers"},
		{text: logAt("time,agent", "0,a", "0.1,a", "0,b", "0.1,b"), want: "log.csv:4: time falls to 0"},
		{text: logAt("agent", "a", "a", "b", "b"), want: `two rows for agent "b"`},
		{text: named, want: `starts with "time,level,flow"; if the columns have other names`},
		{named, Columns{States: level, Inputs: []string{"flux"}}, "no header with the columns level, flux"},
		{named, Columns{States: level, Inputs: []string{"flow"}, Agent: "id"}, `no column "id"; the header has time, level, flow`},
		{named, Columns{States: level, Inputs: level}, "level is named for two things"},
		{named, Columns{States: []string{"level", "flow"}}, "2 columns are named for the states, but the game has 1"},
		{"level,level,u1\n", Columns{States: level}, "level appears twice"},
		{logAt("time"), Columns{TimeUnit: "h"}, "must be s, ms, us or ns"},
		{cleanLog, Columns{TimeUnit: "ms"}, "no column of times is in use"},
		{cleanLog, Columns{Step: "step", Time: "agent"}, "name only one"},
	} {
		if _, err := summaryOf(c.text, Sizes{States: 1, Inputs: 1, Dt: 0.1}, c.columns); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}
