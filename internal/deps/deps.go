// Package deps pins the libraries that the design calls for until code imports them.
package deps

import (
	_ "github.com/agnivade/levenshtein"
	_ "github.com/coreos/go-systemd/v22/daemon"
	_ "github.com/google/renameio/v2/maybe"
	_ "github.com/klauspost/cpuid/v2"
	_ "github.com/prometheus/client_golang/prometheus/promhttp"
	_ "github.com/rogpeppe/go-internal/testscript"
	_ "github.com/schollz/progressbar/v3"
	_ "github.com/spf13/cobra"
	_ "go.yaml.in/yaml/v3"
	_ "golang.org/x/sync/errgroup"
	_ "golang.org/x/sys/unix"
	_ "golang.org/x/term"
	_ "golang.org/x/text/encoding/unicode"
	_ "gonum.org/v1/gonum/diff/fd"
	_ "gonum.org/v1/gonum/stat/distuv"
	_ "gonum.org/v1/plot/plotutil"
	_ "pgregory.net/rapid"
)
