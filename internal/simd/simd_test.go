package simd_test

import (
	"testing"

	"github.com/mflq/mflq/internal/simd"
	"github.com/mflq/mflq/internal/simd/simdtest"
)

// The Makefile shows this test's skips, which name the sets that go untested on a machine.
func TestEverySetIsTested(t *testing.T) {
	seen := map[simd.Set]bool{}
	simdtest.EachSet(t, func(*testing.T) { seen[simd.Active] = true })
	for set := range simd.Supported() + 1 {
		if !seen[set] {
			t.Errorf("EachSet left out %v", set)
		}
	}
}
