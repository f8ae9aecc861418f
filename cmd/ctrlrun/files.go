package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/train/game"
)

// loadGame reads a game, and says so if it was handed a policy.
func loadGame(path string) (*game.Game, error) {
	g, err := game.Load(path)
	if err != nil && opensAs(control.LoadPolicy, path) {
		err = fmt.Errorf("%s is a policy, but a game is needed here", path)
	}
	return g, err
}

// loadPolicy reads a policy, and says so if it was handed a game.
func loadPolicy(path string) (*control.Policy, error) {
	policy, err := control.LoadPolicy(path)
	if err != nil && opensAs(game.Load, path) {
		err = fmt.Errorf("%s is a game, but a policy is needed here; 'ctrlrun solve' makes one", path)
	}
	return policy, err
}

func loadGameAndPolicy(paths []string) (*game.Game, *control.Policy, error) {
	g, err := loadGame(paths[0])
	if err != nil {
		return nil, nil, err
	}
	policy, err := loadPolicy(paths[1])
	return g, policy, err
}

func opensAs[T any](load func(string) (T, error), path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // a pipe cannot be read twice
	}
	_, err := load(path)
	return err == nil
}

// checkOutput refuses, before any work is done, a flag's file that could not be
// written, or that is one of the command's other files.
func checkOutput(cmd *cobra.Command, name string, others ...string) error {
	flag := cmd.Flags().Lookup(name)
	path := flag.Value.String()
	if !flag.Changed {
		return nil
	}
	if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
		return wrongCall(fmt.Errorf("--%s is %q, but must name a file", name, path))
	}
	target, err := document.Target(path)
	if err != nil {
		return err
	}
	for _, other := range others {
		// A file that does not exist yet is known by its folder and its name.
		reached, _ := document.Target(other)
		if sameFile(path, other) || filepath.Base(target) == filepath.Base(reached) && sameFile(filepath.Dir(target), filepath.Dir(reached)) {
			return wrongCall(fmt.Errorf("--%s would overwrite %s, which this command also uses; choose another name", name, other))
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
