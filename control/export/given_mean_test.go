package export

import (
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/mflq/mflq/internal/gametest"
)

const givenMean = `#include "law.h"
#include <stdio.h>
int main(void) {
    law_fleet fleet;
    law_fleet_agent agents[LAW_SELF_TEST_AGENTS];
    law_real y[1] = {0}, u[1];
    law_fleet_options options = {y, 0, 0, 0, 0, 0};
    law_fleet_init(&fleet, agents, LAW_SELF_TEST_AGENTS);
    printf("%d", law_self_test(&fleet));
    printf("%d", law_fleet_update(&fleet, y, 1, &options, u) == LAW_REFUSED);
    return 0;
}
`

func TestCRefusesTheMeanThatAFleetDoes(t *testing.T) {
	for coupling, want := range map[string]string{"0.5": "00", "-2": "01"} {
		policy := policyOf("{A: 0.8, B1: 1, Q: 1, R1: 1, noise_cov: 1e-3, bias: 1, bias_bar: " + coupling)
		dir, output, err := compileWith(t, Must(render(policy, Options{Name: "law", SelfTest: true})), givenMean, "cc", "-xc")
		if err != nil {
			t.Fatalf("%s", output)
		}
		if got := string(Must(exec.Command(filepath.Join(dir, "law")).Output())); got != want {
			t.Errorf("bias_bar %s: got %s, want %s", coupling, got, want)
		}
	}
}
