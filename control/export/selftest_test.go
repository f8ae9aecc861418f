package export

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
)

// selfTester tests a fleet that is too small, the exported gains, and then those with one field changed by 5% at a time.
const selfTester = `#include "law.h"
#include <stdio.h>
#define CHANGE(field) \
    gains = law_fleet_exported; \
    for (unsigned long k = 0; k < sizeof gains.field / sizeof(law_real); k++) ((law_real *)&gains.field)[k] *= (law_real)0.95; \
    law_fleet_retune(&fleet, &gains); \
    if (law_self_test(&fleet) <= 0) printf(" " #field);
int main(void) {
    static law_fleet fleet;
    static law_fleet_agent agents[LAW_SELF_TEST_AGENTS];
    static law_fleet_gains gains;
    law_fleet_init(&fleet, agents, 1);
    printf("%d", law_self_test(&fleet));
    law_fleet_init(&fleet, agents, LAW_SELF_TEST_AGENTS);
    printf(" %d", law_self_test(&fleet));
    CHANGES
    return 0;
}
`

func selfTest(t *testing.T, header []byte, changed string) string {
	changes := regexp.MustCompile(`\w+`).ReplaceAllString(changed, "CHANGE($0)")
	dir, output, err := compileWith(t, header, strings.Replace(selfTester, "CHANGES", changes+"(void)gains;", 1), "cc", "-O1", "-xc")
	if err != nil {
		t.Fatalf("%s", output)
	}
	return string(Must(exec.Command(filepath.Join(dir, "law")).Output()))
}

func TestTheSelfTestPassesUntilAGainIsChanged(t *testing.T) {
	const law, memory, plan = "K1 L1 u_min u_max ", "motion drive filter ahead ", "plan_K plan_L resolvent low high "
	full, _ := solved(allKeys + planKeys)
	cases := map[string]*control.Policy{
		law + "pace " + plan: policyOf(cartPole + "lookahead: true"),
		"K1 L1":              policyOf(cart + "x_ref: [1000, 0]"),
		law + memory:         policyOf(cart + "u_min: -1, u_max: 2"),
		law:                  policyOf(quadrotor + formation),
		plan + "coupling":    policyOf(quadrotor + formation + "lookahead: 10"),
		memory + plan + "K1 L1 sensing coupling target motion_mean": full,
	}
	if *every {
		for i, keys := range combinations() {
			cases[fmt.Sprintf("K1 %*s", i, "")], _ = solved(keys + []string{"", planKeys}[i/2%2])
		}
	}
	for changed, policy := range cases {
		t.Run(strings.TrimSpace(changed), func(t *testing.T) {
			t.Parallel()
			for _, single := range []bool{false, true} {
				if got := selfTest(t, Must(render(policy, Options{Name: "law", Float: single, SelfTest: true})), changed); got != "-1 0" {
					t.Errorf("float %t: got %q; the names are of changes that it missed", single, got)
				}
			}
		})
	}
}

func TestTheSelfTestCoversTheFunctionsWithoutMemory(t *testing.T) {
	header := string(Must(render(samplePolicy(), Options{Name: "law", SelfTest: true})))
	changed := strings.Replace(header, "{1.0, -0.3,", "{1.0, -0.3001,", 1)
	if got, other := selfTest(t, []byte(header), ""), selfTest(t, []byte(changed), ""); got != "-1 0" || other == got {
		t.Errorf("got %q, and %q with a gain changed", got, other)
	}
}

func TestPlansThatRunOutOfIterationsMatchGo(t *testing.T) {
	policy, _ := solved(allKeys + planKeys)
	header := Must(render(policy, Options{Name: "law", SelfTest: true, Iterations: 3, Tolerance: 1e-3}))
	longer := strings.Replace(string(header), "/* iterations */ 3UL", "/* iterations */ 4UL", 1)
	if got, other := selfTest(t, header, ""), selfTest(t, []byte(longer), ""); got != "-1 0" || other == got {
		t.Errorf("got %q, and %q with one iteration more", got, other)
	}
}
