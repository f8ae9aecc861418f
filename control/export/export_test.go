package export

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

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
		Setpoint: control.Setpoint{XRef: []float64{1, 0, -1}, URef: []float64{0.1, 1}, UMin: []float64{math.Inf(-1), -9}, UMax: []float64{0.1, 9}},
	}
}

func headerOf(p *control.Policy, name string, single bool) ([]byte, error) {
	return render(p, Options{Name: identifier(name), Float: single})
}

func TestCompiledLawMatchesTheController(t *testing.T) {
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
	header, err := headerOf(policy, "law", single)
	if err != nil {
		t.Fatal(err)
	}
	dir, output, err := compileWith(t, header, program, "cc", "-std=c99", "-O2", "-Wpedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow", "-xc")
	if err != nil {
		t.Fatalf("%s", output)
	}
	return filepath.Join(dir, "law")
}

func evaluate(t *testing.T, binary string, x []float64) []float64 {
	law := exec.Command(binary)
	law.Stdin = strings.NewReader(strings.Trim(fmt.Sprint(x), "[]"))
	output, err := law.Output()
	if err != nil {
		t.Fatal(err)
	}
	return numbers(string(output))
}

func numbers(text string) (values []float64) {
	for word := range strings.FieldsSeq(text) {
		value, err := strconv.ParseFloat(word, 64)
		if err != nil {
			value = math.NaN() // C may print one with a sign
		}
		values = append(values, value)
	}
	return values
}

func TestWhatAFloatCannotHoldIsRefused(t *testing.T) {
	huge, narrow := samplePolicy(), samplePolicy()
	huge.K1.Set(0, 0, 1e39)
	narrow.UMin[0] = narrow.UMax[0]
	for _, policy := range []*control.Policy{huge, narrow} {
		if _, err := headerOf(policy, "law", true); err == nil || !strings.Contains(err.Error(), "export in double") {
			t.Error(err)
		}
	}
}

func TestAnyTextBecomesAnIdentifier(t *testing.T) {
	for text, want := range map[string]string{"my-law.v2": "my_law_v2", "*/ a\n#b": "a_b", "__Y": "Y", "x": "policy_x", "3d": "policy_3d", "飛": "policy"} {
		if got := identifier(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// avrProgram prints to the serial port, and then halts, which ends the simulator.
const avrProgram = `#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <math.h>
#include "law.h"
static void say(int digit) {
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = (uint8_t)('0' + digit);
}
int main(void) {
    static const law_real firsts[] = {2, -50, INFINITY, -INFINITY, NAN, 3e38f};
    UCSR0B = 1 << TXEN0;
    for (int i = 0; i < 6; i++) {
        volatile law_real first = firsts[i];
        law_real x[] = {first, 0, i == 5 ? first : -1}, xbar[] = {1, 0, i == 5 ? first : -1}, u[2];
        say(law_step(x, xbar, u));
        say(u[0] < 0.1f); /* the float nearest to the limit of 0.1 is above it */
    }
    say('\n' - '0');
    cli();
    sleep_mode();
}
`

func compileWith(t *testing.T, header []byte, program, compiler string, flags ...string) (dir string, output []byte, err error) {
	if _, err := exec.LookPath(compiler); err != nil {
		t.Skip(err)
	}
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "law.h"), header, 0o600); err != nil {
		t.Fatal(err)
	}
	cc := exec.Command(compiler, append(flags, "-Wall", "-Wextra", "-Werror", "-I.", "-I"+clientFolder, "-o", "law", "-")...)
	cc.Dir, cc.Stdin = dir, strings.NewReader(program)
	output, err = cc.CombinedOutput()
	return dir, output, err
}

var clientFolder, _ = filepath.Abs("../../control/wire")

func TestFailsafeAndLimitsHoldWhereDoubleHas32Bits(t *testing.T) {
	if _, err := exec.LookPath("simavr"); err != nil {
		t.Skip(err)
	}
	flags := []string{"-mmcu=atmega328p", "-std=c99", "-Os", "-xc"}
	for _, single := range []bool{false, true} {
		header, _ := headerOf(samplePolicy(), "law", single)
		dir, output, err := compileWith(t, header, avrProgram, "avr-gcc", flags...)
		if err != nil {
			t.Fatalf("%s", output)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		output, err = exec.CommandContext(ctx, "simavr", "-m", "atmega328p", "-f", "16000000", filepath.Join(dir, "law")).CombinedOutput()
		cancel()
		if want := "01" + "11" + "21" + "21" + "21" + "21"; err != nil || !strings.Contains(string(output), want) {
			t.Errorf("float %t: got %q, %v; want %s", single, output, err, want)
		}
	}
	huge := samplePolicy()
	huge.K1.Set(0, 0, 1e39)
	header, _ := headerOf(huge, "law", false)
	if _, output, err := compileWith(t, header, avrProgram, "avr-gcc", flags...); err == nil || !strings.Contains(string(output), "K1 holds 1e+39") {
		t.Errorf("%s", output)
	}
}

// Every name in the system's headers that ends as one of a law's does is tried as a prefix.
func TestNoNameClashesWithTheSystemOrTheClient(t *testing.T) {
	includes := "#define _GNU_SOURCE\n#include \"mflq_client.h\"\n"
	for name := range strings.FieldsSeq(`aio arpa/inet arpa/telnet assert complex ctype dirent dlfcn fenv float fmtmsg fnmatch
		ftw glob grp iconv inttypes langinfo limits locale math mqueue net/if netinet/tcp pthread pwd regex search semaphore
		setjmp signal spawn stdio stdlib sys/resource sys/wait sysexits syslog termios wchar wordexp`) {
		includes += "#if __has_include(<" + name + ".h>)\n#include <" + name + ".h>\n#endif\n"
	}
	dir, output, err := compileWith(t, nil, includes, "cc", "-E", "-dD", "-xc")
	if err != nil {
		t.Skipf("not a POSIX host: %s", output)
	}
	system, _ := os.ReadFile(filepath.Join(dir, "law"))
	sample, _ := headerOf(samplePolicy(), "law", false)
	full, _ := solved(allKeys + planKeys)
	withMemory, _ := render(full, Options{Name: "law", SelfTest: true})
	sample = append(sample, withMemory...)
	var endings []string
	for _, name := range regexp.MustCompile(`\b(?:law|LAW)(_\w+)`).FindAllSubmatch(sample, -1) {
		endings = append(endings, string(name[1]))
	}
	slices.Sort(endings)
	endings = slices.Compact(endings)
	// Two headers, such as cart.h and cart_fleet.h, could share a name only if one ending ended in another.
	for _, ending := range endings {
		if i := slices.IndexFunc(endings, func(other string) bool { return other != ending && strings.HasSuffix(other, ending) }); i >= 0 {
			t.Errorf("%s ends in %s", endings[i], ending)
		}
	}
	laws := map[string][]byte{}
	for _, name := range regexp.MustCompile(`\b([A-Za-z]\w*?)(?:`+strings.Join(endings, "|")+`)\b`).FindAllSubmatch(system, -1) {
		prefix := strings.ToLower(string(name[1]))
		laws[prefix], _ = headerOf(samplePolicy(), prefix, false)
	}
	if laws["r"] == nil || laws["mflq"] == nil {
		t.Fatal("the known clashes were not found")
	}
	for _, law := range laws {
		includes += string(law)
	}
	if _, output, err := compileWith(t, nil, includes, "cc", "-c", "-xc"); err != nil {
		t.Errorf("%s", output)
	}
}
