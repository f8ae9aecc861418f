package document

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestLargeFilesAreRefusedUnparsed(t *testing.T) {
	const many = 2 * fewValues
	repeat := strings.Repeat
	list := func(entry string, count int) string { return "[" + repeat(entry+",", count-1) + entry + "]" }
	for _, c := range []struct{ text, want string }{
		{"A: " + list("1", many), "f:1: A has a list of more than 512 entries"},
		{`{"gamma": 1,` + "\n" + `"A": ` + list(`"#"`, many) + "}", "f:2: A has a list of more than 512 entries"},
		{"A: " + list("[1, 2]", many), "more than 512 entries"},
		{"A: " + list(list("1", 600), 500), "more than 512 entries"},
		{"A:\r" + repeat("- 1\r", many), "more than 512 entries"},
		{"A:\n" + repeat("- - x\n  - y\n", many), "more than 512 entries"},
		{"A: " + list(list(list("1", 8), 200), 200), "A is nested deeper than a list of rows"},
		{repeat("A: 1\n", many), "more than 64 keys"},
		{"{" + repeat("A,", many) + "}", "more than 64 keys"},
		{repeat("A: "+list(list("1", 512), 512)+"\n", 17), "more than the limit of 4250000 values"},
	} {
		if _, err := parseSample(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.text, err, c.want)
		}
	}
}

// The parser, given the whole text, is the oracle for what the outline takes from it.
func TestEveryLayoutReadsAsTheParserReadsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// How a matrix opens, a row opens, entries part, a row closes, rows part and the matrix closes.
	layouts := [][6]string{
		{" [", "[", ",", "]", ",", "]"},
		{" [\n", "  [\n    ", ",\n \t", "\n  ]", ",\n", "\n]"},
		{" [ # [1, 2\n", "  [", ", ", ",]", ", # it's: - [\n", ",]"},
		{"\n", "- [", ",\n  ", "]", "\n", ""},
		{"\n", "- - ", "\n  - ", "", "\n", ""},
		{"\r\n", "  -\r\n    -   ", " \r\n    - ", "", "\r\n\r\n", ""},
	}
	for trial := range 20 * len(layouts) {
		layout, height, width := layouts[trial%len(layouts)], 1+random.IntN(40), 1+random.IntN(40)
		if trial < len(layouts) {
			height, width = fewValues/500, 512
		}
		rows := make([]string, height)
		for i := range rows {
			entries := make([]string, width)
			for j := range entries {
				entries[j] = strconv.FormatFloat(random.NormFloat64(), "eg"[j%2], 3, 64)
				if trial%5 == 4 && random.IntN(30) == 0 {
					entries[j] = "!!float '" + entries[j] + "'"
				}
			}
			rows[i] = layout[1] + strings.Join(entries, layout[2]) + layout[3]
		}
		text := []byte("a:" + layout[0] + strings.Join(rows, layout[4]) + layout[5] + "\n"[:trial%7%2])
		var want struct{ A [][]float64 }
		if err := yaml.Unmarshal(text, &want); err != nil {
			t.Fatal(err)
		}
		got, err := parseSample(string(text))
		if err != nil || !slices.Equal(got.A.RawMatrix().Data, slices.Concat(want.A...)) || got.A.RawMatrix().Rows != height {
			t.Fatalf("%.200q: %v", text, err)
		}
	}
}
