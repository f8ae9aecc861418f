package recording

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mflq/mflq/internal/fault"
)

const cleanLog = `step,agent,x1,u1
0,0,1.5,0.001
0,1,-2,3
1,0,4,5
1,1,6,7
3,0,8,9
3,1,10,11
`

func summary(text string) (string, error) {
	return summaryOf(text, Sizes{States: 1, Inputs: 1, Adversary: 1}, Columns{})
}

// summaryOf lists a recording's frames, with an arrow for each transition.
func summaryOf(text string, sizes Sizes, columns Columns) (string, error) {
	r, err := columns.NewReader("log.csv", strings.NewReader(text), sizes)
	var out strings.Builder
	var before *Frame
	for err == nil {
		var f *Frame
		if f, err = r.Next(); err == nil {
			if before != nil && f.Follows(before) {
				out.WriteString("→")
			}
			fmt.Fprint(&out, f.X, f.U, ";")
			before = f
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return out.String(), err
}

func TestRowsThatDidNotCountAreNoPartOfATransition(t *testing.T) {
	const log = `step,agent,y1,u1,xbar1,xbar2,status
0,7,1,0,,,ok
0,8,2,0,,,clamped
1,7,3,0,,,ok
1,8,NaN,0,,,coasting
2,7,4,0,,,stray
2,8,65535,0,,,failsafe
3,7,NaN,0,,,coasting
4,7,5,0,,,ok
5,7,6,0,1,1,ok
6,7,7,0,,,ok
7,9,8,0,,,ok
8,9,65535,0,,,coa`
	for apart, want := range map[bool]string{
		true:  "[1 2] [0 0];[3] [0];→[4] [0];[5] [0];→[6] [0];→[7] [0];[8] [0];",
		false: "[1 2] [0 0];[3] [0];[4] [0];[5] [0];→[6] [0];[7] [0];[8] [0];",
	} {
		if got, err := summaryOf(log, Sizes{States: 2, Inputs: 1, Sensors: 1, Apart: apart}, Columns{}); got != want || err != nil {
			t.Errorf("apart %v: got %s, %v", apart, got, err)
		}
	}
	if _, err := summary(log); err == nil || !strings.Contains(err.Error(), "needs a game with their C") {
		t.Error(err)
	}
	if _, err := summaryOf(cleanLog, Sizes{States: 1, Inputs: 1, Sensors: 1}, Columns{}); err == nil || !strings.Contains(err.Error(), "no column y1, but the game has 1 sensors") {
		t.Error(err)
	}
}

func TestReadsFilesAsPeopleSaveThem(t *testing.T) {
	const want = "[1.5 -2] [0.001 3];→[4 6] [5 7];[8 10] [9 11];"
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanLog) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edit(",", "\t"))
	for name, text := range map[string]string{
		"clean":             cleanLog,
		"BOM and CRLF":      "\ufeff" + edit("\n", "\r\n"),
		"bare CR":           edit("\n", "\r"),
		"UTF-16 with tabs":  utf16,
		"decimal commas":    "sep=;\n" + edit(",", ";", ".", ","),
		"quoted commas":     edit("1.5", `"1,5"`, "0.001", `"0,001"`),
		"title and blanks":  "Flight 7, \"windy\n\n" + edit("1,0,4", ",,,\n\n# note\n1,0,4"),
		"case and spaces":   edit("step", "Step", "x1", "X1 ", ",", ", "),
		"number spellings":  edit("0.001", "1E-3", "-2", "−2.0", "3,0,8", "3.0,0,+8"),
		"NumPy's header":    "# " + cleanLog,
		"other columns":     edit("u1\n", "u1,note,\n", "7\n", "7,\"a, b\",\n"),
		"agents reordered":  edit("1,0,4,5\n1,1,6,7", "1,1,6,7\n1,0,4,5"),
		"no final newline":  strings.TrimSpace(cleanLog),
		"cut in a number":   cleanLog + "4,0,1e-",
		"cut in a state":    cleanLog + "4,0,1.25",
		"cut in a new step": cleanLog + "4,0,1,2\n4,",
	} {
		if got, err := summary(text); got != want || err != nil {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

// Files that users hold must open in every later release, so this one never changes.
func TestStoredRecordingOpensWhole(t *testing.T) {
	file, err := os.Open("testdata/stored.csv")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	r, err := NewReader("stored.csv", file, Sizes{States: 2, Inputs: 1, Adversary: 1})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"0 [0 1] [1 2 3 4] [0.5 -1e-05] [0.25 0.75] [2 3]",
		"1 [0 1] [5 6 7 8] [1.5 2.5] [-1 -2] [6 7]",
		"3 [0 1] [9 10 11 12] [] [] [10 11]",
	} {
		if f, err := r.Next(); err != nil || fmt.Sprint(f.Step, f.Agents, f.X, f.U, f.W, f.Mean) != want {
			t.Fatalf("got %+v, %v; want %s", f, err, want)
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) {
		t.Error(err)
	}
}

func TestATransitionNeedsInputsAndTheSameAgents(t *testing.T) {
	got, err := summary("step,agent,x1,u1\n0,a,1,2\n1,b,3,4\n2,b,5,\n3,b,6,7\n4,b,8,9\n4,c,1,1\n")
	if want := "[1] [2];[3] [4];→[5] [];[6] [7];[8 1] [9 1];"; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestRefusalsNameTheLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "found no header",
		"step,x1\n":                            "log.csv:1: there is no column u1",
		"step,x0,x1,u1\n":                      "column x0, but the game has 1 states",
		"step,x1,X1,u1\n":                      "x1 appears twice",
		"step,x1,u1\r0,1,2\r\n1,a,2\r":         `log.csv:3: x1 is "a"`,
		"title\nstep,x1,u1\n\n0,nan,1\n":       `log.csv:4: x1 is "nan"`,
		"step,x1,u1\n0,,1\n":                   "log.csv:2: x1 is missing",
		"step,x1,u1\n0,1,5,2,5\n":              "need semicolons",
		"step;x1;u1\n0;1,5;1.234\n":            "one decimal mark",
		"step,x1,u1\n0,\"1,234\",1\n":          "decimals or thousands",
		"step,x1,u1\n0.5,1,1\n":                "whole number",
		"step,x1,u1\n1,1,1\n0,1,1\n":           "log.csv:3: step 0 comes after step 1",
		"step,x1,u1\n0,1,1\n0,1,1\n":           `no "agent" column`,
		"step,x1,u1\n0,1,1\n1,\"1,1\n":         "log.csv:3: extraneous or missing",
		"step,agent,x1,u1\n0,7,1,1\n0,7,1,1\n": `two rows for agent "7"`,
		"step,agent,x1,u1\n0,0,1,\n0,1,1,1\n":  "line 2 of the same step has none",
		"step,x1,u1\n0,1," + strings.Repeat("1", 2*MaxRowBytes): "log.csv:2: the row is longer",
	} {
		if _, err := summary(text); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(cleanLog)
	f.Add("t\n\"Step\";agent;x1;u1;w1;xbar1\r\n0;b;1,5;2;3;4\r\n0;a;1;2;3;4\r\n1;a;1;;;\r\n")
	f.Add(",time,agent,x1,u1\r0,0.5,a,1,2\r1,2030-01-01,a,1,2\r")
	f.Add(",x1,u1\n0,1,2\n1,1,2\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := summary(text)
		if err != nil && !errors.Is(err, fault.ErrInput) || strings.Contains(got, "NaN") || strings.Contains(got, "Inf") {
			t.Fatalf("got %s, %v", got, err)
		}
	})
}
