package document

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/fault"
)

type sample struct {
	A          *mat.Dense `key:"A" shape:"rows,states"`
	Gamma      float64    `key:"gamma"`
	UMax       []float64  `key:"u_max,upper" shape:"states"`
	Continuous bool       `key:"continuous"`
}

var sampleKeys = TableOf[sample]()

func parseSample(text string) (s sample, err error) {
	file, err := sampleKeys.Parse("f", []byte(text))
	if err != nil {
		return s, err
	}
	err = sampleKeys.Decode(&s, file.Values)
	return s, file.Locate(err)
}

func TestSpellingsAgree(t *testing.T) {
	want := mat.NewDense(2, 2, []float64{10, 0.001, -2, 0})
	for name, text := range map[string]string{
		"json":         `{"A":[[10,0.001],[-2,0]],"gamma":0.5,"u_max":[1,null]}`,
		"tabs":         "{\n\t\"A\": [[10,0.001],\n\t\t[-2,0]],\n\t\"gamma\": 0.5,\n\t\"u_max\": [1,null]\n}",
		"windows":      "\ufeffA:\r\n- [10, 1e-3]\r\n\r\n- [-2, 0]\r\ngamma: .5\r\nu_max: [1, .inf]\r\n",
		"typed":        "a: [[010, 1E-3], [−2, +0.]]\nGamma: '0.5'\nU_MAX: [[1], [inf]]\ncontinuous: no\n---\n",
		"pasted":       "A:\u00a0[[10,\u202f0.001], [-2, 0]]\ngamma:\u00a00.5\nu_max:\n\u00a0\u00a0- 1\n\u00a0\u00a0- inf",
		"Latin-1":      "A: [[10, 0.001], [-2, 0]] # 20 \xb0C\ngamma: 0.5\nu_max: [1, inf]",
		"with aliases": "u_max: [1, ~]\nA: [[10, 0.001], [-2, &zero 0]]\ngamma: 0.5\ncontinuous: null",
	} {
		got, err := parseSample(text)
		if err != nil || !mat.Equal(got.A, want) || got.Gamma != 0.5 || !slices.Equal(got.UMax, []float64{1, math.Inf(1)}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

const longRow = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, -1.5e+2"

func TestLongRowsReadLikeAnyOther(t *testing.T) {
	text := strings.ReplaceAll("# [R]\nA: [&a [R], *a,\n  [R,], [ R ]]\nu_max: [R]", "R", longRow)
	got, err := parseSample(text)
	want := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, -150}
	if err != nil || !slices.Equal(got.UMax, want) || !slices.Equal(got.A.RawMatrix().Data, slices.Repeat(want, 4)) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRefusalsNameLineAndCause(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", "f: the file is empty"},
		{"[1]", "f:1: expected keys"},
		{"A: 1\ngama: 1", `f:2: unknown key "gama"; did you mean gamma?`},
		{"zzz: 1", "the keys are A, gamma"},
		{"A: 1\na: 2", "f:2: A is repeated; it is first given on line 1"},
		{"A: 1\nu_max:", "f:2: u_max has no value"},
		{"A: 1\n---\nA: 2", "f:2: a second document"},
		{"A: 1\ngamma: @", "f:2: not valid YAML or JSON: found character"},
		{"gamma: 1\nA:\n\t- 1", "f:3: not valid YAML or JSON: found character that cannot start any token; indent with spaces"},
		{"gamma: 1\n\nA: [[1, 2], [3, 4]\nu_max: 1", "f:3: not valid YAML or JSON: did not find expected ',' or ']'"},
		{"A:\n- [" + longRow + "]\n- [" + strings.Replace(longRow, "3", "3-", 1) + "]", `f:3: A, row 2, column 3, must be a number, but is "3-"`},
		{"gamma: 0,95", "write decimals with a point"},
		{"gamma: 1e999", "too large"},
		{"continuous: maybe", "must be true or false"},
		{"A: [1 2; 3 4]", "with commas between them"},
		{"A:\n- [1, 2]\n- [3]", "f:3: A has 1 entries in row 2, but 2 in row 1"},
		{"A:\n- [1, 2]\n- [3, x]", `f:3: A, row 2, column 2, must be a number, but is "x"`},
		{"A: [[1], 2]", "must be a list like row 1"},
		{"A: [[]]", "A has no columns"},
		{"A: [1, null]", "entry 2, must be a number"},
		{"A: &loop [*loop]", "must be a number, but is a list"},
		{"u_max: [[1, 2], [3, 4]]", "must be a flat list"},
		{"A: [" + strings.Repeat("1,", 513) + "]", "A has 513 entries, but the limit is 512"},
		{"A:\n- [\n  " + strings.ReplaceAll(strings.Replace(longRow, "3", "3-", 1), " ", "\n  ") + "]", `f:5: A, row 1, column 3,`},
		{"A:\n- " + strings.ReplaceAll(strings.Replace(longRow, "3", "3-", 1), ", ", "\n- ") + "\n", `f:4: A, entry 3,`},
		{"A:\n- " + strings.ReplaceAll(longRow, ", ", "\n- ") + "\ngamma: x", `f:18: gamma must be a number`},
		{"A: " + strings.Repeat("[", 20000), "exceeded max depth"},
	} {
		_, err := parseSample(c.text)
		if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestLongFileIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "long")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, MaxBytes+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := sampleKeys.Read(path); err == nil || !strings.Contains(err.Error(), "limit of 128 MiB") {
		t.Fatal(err)
	}
}

func TestWriteFileKeepsLinkAndPermissions(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.WriteFile(target, []byte("old"), 0o600), os.Symlink(target, link), WriteFile(link, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(target)
	if info, _ := os.Stat(target); string(data) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("target holds %q with mode %v", data, info.Mode())
	}
}
