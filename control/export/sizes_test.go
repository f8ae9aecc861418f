package export

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/mflq/mflq/internal/gametest"
)

const (
	sizedFleet = `#include "law.h"
law_fleet fleet;
law_fleet_agent agent;
int tick(law_fleet_agent *agents, const law_real *y, unsigned long rows, const law_fleet_options *o, law_real *u) {
    if (agents) law_fleet_init(&fleet, agents, rows);
    return law_fleet_update(&fleet, y, rows, o, u);
}
`
	sizedStep = `#include "law.h"
int tick(const law_real *x, const law_real *xbar, law_real *u) { return law_step(x, xbar, u); }
`
)

// The log is the table in docs/embedded.md.
func TestSizesOnACortexM4(t *testing.T) {
	const (
		filter = "C: [[1,0,0,0,0,0,0,0,0,0,0,0], [0,1,0,0,0,0,0,0,0,0,0,0], [0,0,1,0,0,0,0,0,0,0,0,0], [0,0,0,1,0,0,0,0,0,0,0,0], " +
			"[0,0,0,0,1,0,0,0,0,0,0,0], [0,0,0,0,0,1,0,0,0,0,0,0]], sensor_cov: 1e-4, noise_cov: 1e-4, "
		mostCode = 8 << 10
	)
	for _, c := range []struct{ name, keys, program string }{
		{"Quadrotor, by `step` alone", quadrotor, sizedStep},
		{"Quadrotor, as a fleet", quadrotor, sizedFleet},
		{"with a filter on 6 sensors", quadrotor + filter, sizedFleet},
		{"and 4 biases, and 3 steps of delay", quadrotor + filter + "delay: 3, bias: " + rotors, sizedFleet},
		{"Quadrotor, with `lookahead: 10`", quadrotor + "lookahead: 10", sizedFleet},
		{"coupled by `Q_bar`", quadrotor + formation + "lookahead: 10", sizedFleet},
		{"and with `lookahead: 30`", quadrotor + formation + "lookahead: 30", sizedFleet},
		{"The cart above", convoy + "C: [1, 0], sensor_cov: 1e-6, noise_cov: [0, 1e-3], bias: [0, 1], delay: 1", sizedFleet},
	} {
		dir, output, err := compileWith(t, Must(headerOf(policyOf(c.keys), "law", true)), c.program, "arm-none-eabi-gcc",
			"-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard", "-Os", "-ffreestanding", "-fcallgraph-info=su", "-c", "-xc")
		if err != nil {
			t.Fatalf("%s", output)
		}
		// Sizes are by nm's letter for the section, and by name.
		sizes := map[string]int{}
		for line := range strings.Lines(string(Must(exec.Command("arm-none-eabi-nm", "-S", "-td", filepath.Join(dir, "law")).Output()))) {
			words := strings.Fields(line)
			if len(words) != 4 {
				t.Fatalf("%s needs a library: %s", c.name, line)
			}
			sizes[words[3]] = Must(strconv.Atoi(words[1]))
			sizes[strings.ToLower(words[2])] += sizes[words[3]]
		}
		stack := deepest(string(Must(os.ReadFile(Must(filepath.Glob(filepath.Join(dir, "*.ci")))[0]))), "tick")
		t.Logf("| %s | %d | %d | %d | %d | %d |", c.name, sizes["t"], sizes["r"], sizes["fleet"], sizes["agent"], stack)
		if sizes["t"] > mostCode {
			t.Errorf("%s has more than %d bytes of code", c.name, mostCode)
		}
	}
}

// deepest returns the most stack that a function and its callees take, from GCC's call graph.
func deepest(graph, function string) (bytes int) {
	name := regexp.QuoteMeta(function)
	for _, edge := range regexp.MustCompile(fmt.Sprintf(`sourcename: "%s" targetname: "(.*?)"`, name)).FindAllStringSubmatch(graph, -1) {
		bytes = max(bytes, deepest(graph, edge[1]))
	}
	return bytes + Must(strconv.Atoi(regexp.MustCompile(fmt.Sprintf(`title: "%s" .*\\n(\d+) bytes`, name)).FindStringSubmatch(graph)[1]))
}
