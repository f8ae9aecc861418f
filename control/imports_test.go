package control

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestLinksNoTrainerNetworkingOrCgo(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{len .CgoFiles}}", ".")
	list.Env = append(os.Environ(), "CGO_ENABLED=1")
	for line := range strings.Lines(string(must(list.Output()))) {
		path, cgoFiles, _ := strings.Cut(strings.TrimSpace(line), " ")
		if path == "net" || strings.Contains(path, "mflq/train") || strings.Contains(path, "mflq/control/") || cgoFiles != "0" {
			t.Errorf("control links %s", path)
		}
	}
}
