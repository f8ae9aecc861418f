package export

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
)

const program = `#include "law.h"
#include <stdio.h>
int main(int argc, char **argv) {
    law_real x[4 * LAW_STATES], u[4 * LAW_INPUTS];
    double value;
    (void)argc, (void)argv;
    for (int i = 0; i < 4 * LAW_STATES && scanf("%lf", &value) == 1; i++) x[i] = (law_real)value;
    printf("%d", law_step_all(x, 4, u));
    for (int i = 0; i < 4 * LAW_INPUTS; i++) printf(" %.17g", (double)u[i]);
    return 0;
}
`

func samplePolicy() *control.Policy {
	return &control.Policy{
		K1: mat.NewDense(2, 3, []float64{1, -0.3, 1e-60, 0, 2, 1.0 / 3}), L1: mat.NewDense(2, 3, []float64{0.5, 1, 0, -1, 0.25, 3}), Dt: 0.01,
		Setpoint: control.Setpoint{XRef: []float64{1, 0, -1}, URef: []float64{0.2, 1}, UMin: []float64{math.Inf(-1), -9}, UMax: []float64{0.1, 9}},
	}
}

func TestCompiledLawMatchesTheController(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("no C compiler")
	}
	policy := samplePolicy()
	controller, err := control.NewController(policy)
	if err != nil {
		t.Fatal(err)
	}
	for single, tolerance := range map[bool]float64{false: 1e-14, true: 1e-5} {
		binary := compile(t, policy, single)
		for status, x := range [][]float64{
			{2, 1, -1, 2.1, 1, -1.2, 2.3, 0.9, -1, 1.9, 1.1, 0},
			{-5, 1, 4, 2, 1, -1, 0, 7, 3, 1, 1, 1},
			{1, 1, 1, 1, 1, math.Inf(1), 1, 1, 1, 1, 1, 1},
		} {
			want := make([]float64, 9)
			want[0] = float64(status)
			if err := controller.StepAll(want[1:], x); (err != nil) != (status == 2) {
				t.Fatal(err)
			}
			if got := evaluate(t, binary, x); !floats.EqualApprox(got, want, tolerance) || got[1] > policy.UMax[0] {
				t.Errorf("float %t: got %v, want %v", single, got, want)
			}
		}
	}
}

func compile(t *testing.T, policy *control.Policy, single bool) string {
	header, err := Header(policy, "law", single)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "law.h"), header, 0o600); err != nil {
		t.Fatal(err)
	}
	cc := exec.Command("cc", "-std=c99", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow", "-Werror", "-xc", "-I.", "-o", "law", "-")
	cc.Dir, cc.Stdin = dir, strings.NewReader(program)
	if output, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%s", output)
	}
	return filepath.Join(dir, "law")
}

func evaluate(t *testing.T, binary string, x []float64) (values []float64) {
	law := exec.Command(binary)
	law.Stdin = strings.NewReader(strings.Trim(fmt.Sprint(x), "[]"))
	output, err := law.Output()
	if err != nil {
		t.Fatal(err)
	}
	for word := range strings.FieldsSeq(string(output)) {
		value, _ := strconv.ParseFloat(word, 64)
		values = append(values, value)
	}
	return values
}

func TestWhatAFloatCannotHoldIsRefused(t *testing.T) {
	huge, narrow := samplePolicy(), samplePolicy()
	huge.K1.Set(0, 0, 1e39)
	narrow.UMin[0] = narrow.UMax[0]
	for _, policy := range []*control.Policy{huge, narrow} {
		if _, err := Header(policy, "law", true); err == nil || !strings.Contains(err.Error(), "export in double") {
			t.Error(err)
		}
	}
}

func TestAnyTextBecomesAnIdentifier(t *testing.T) {
	for text, want := range map[string]string{"my-law.v2": "my_law_v2", "*/ a\n#b": "a_b", "__X": "X", "3d": "policy_3d", "飛": "policy"} {
		if got := Identifier(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
