package facade

import (
	"math"

	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train/game"
)

type heldGame struct{ *game.Game }

func gameOf(v *bridge.Value) *game.Game { return bridge.As[heldGame](v.Handle()).Game }

func holdGame(g *game.Game, err error) (any, error) { return heldGame{g}, err }

// brief reports whether solving or evaluating g ends within milliseconds.
func brief(g *game.Game) bool {
	const briefSteps, briefWork = 2000, 1 << 22 // the second in steps times the states cubed
	n, _, _ := g.Sizes()
	return bridge.Brief(g.Sizes()) && g.Horizon() <= min(briefSteps, briefWork/(n*n*n))
}

func (g heldGame) Part(name string) any {
	switch name {
	case "sizes":
		n, m1, m2 := g.Sizes()
		return []int{n, m1, m2}
	case "gamma":
		return g.Gamma()
	case "keys":
		return bridge.TimedRecord(gameKeys, new(g.Spec()))
	case "discrete":
		return bridge.Opaque{Value: bridge.Aside(brief(g.Game), func() (any, error) { return holdGame(game.New(g.Discrete())) })}
	}
	s := g.Spec()
	gameKeys.Fill(&s)
	return bridge.Timed(gameKeys, &s, name)
}

var gameViewer = bridge.Viewer[game.Spec]{Keys: gameKeys}

// newGame makes a game from the keys of its file.
func newGame(args bridge.Args) any {
	keys, largest := args.Get("keys").Members(), 0
	for i := range keys {
		largest = max(largest, keys[i].Size())
	}
	if bridge.Brief(int(math.Sqrt(float64(largest)))) {
		return gameViewer.With(keys, func(spec *game.Spec) any { return bridge.Opaque{Value: bridge.Must(holdGame(game.New(*spec)))} })
	}
	spec := bridge.Decode[game.Spec](gameKeys, keys)
	return bridge.Opaque{Value: bridge.Aside(false, func() (any, error) { return holdGame(game.New(*spec)) })}
}

// LoadGame reads a game file.
func LoadGame(args bridge.Address) (bridge.Handle, error) {
	return onFile(args, func(path string) (any, error) { return holdGame(game.Load(path)) })
}
