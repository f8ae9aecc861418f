package facade

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/pybind/bridge"
	"github.com/mflq/mflq/train/game"
)

type heldGame struct{ *game.Game }

func gameOf(h bridge.Handle) *game.Game { return bridge.As[heldGame](h).Game }

func holdGame(g *game.Game, err error) (any, error) { return heldGame{g}, err }

// brief reports whether solving or evaluating g ends within milliseconds.
func brief(g *game.Game) bool { return bridge.Brief(g.Sizes()) }

func (g heldGame) Part(name string) any {
	switch name {
	case "sizes":
		n, m1, m2 := g.Sizes()
		return []int{n, m1, m2}
	case "keys":
		keys := bridge.Record{}
		for key, value := range g.Keys() {
			keys[key] = bridge.Array(value)
		}
		return keys
	case "discrete":
		return bridge.Opaque{Value: bridge.Aside(brief(g.Game), func() (any, error) { return holdGame(game.New(g.Discrete())) })}
	case "continuous":
		return g.Spec().Continuous
	}
	s := g.Discrete()
	if given := g.Spec(); given.Continuous {
		s.A, s.B1, s.B2 = given.A, given.B1, given.B2
		s.ABar, s.B1Bar, s.B2Bar = orZero(given.ABar, s.A), orZero(given.B1Bar, s.B1), orZero(given.B2Bar, s.B2)
	}
	parts := bridge.Record{
		"A": s.A, "B1": s.B1, "B2": s.B2, "Q": s.Q, "R1": s.R1, "R2": s.R2,
		"A_bar": s.ABar, "B1_bar": s.B1Bar, "B2_bar": s.B2Bar, "Q_bar": s.QBar, "R1_bar": s.R1Bar, "R2_bar": s.R2Bar,
		"init_cov": s.InitCov, "init_cov_common": s.InitCovCommon, "init_mean": s.InitMean,
		"noise_cov": s.NoiseCov, "noise_cov_common": s.NoiseCovCommon, "gamma": s.Gamma, "dt": optional(s.Dt),
		"x_ref": s.XRef, "u_ref": s.URef, "u_min": s.UMin, "u_max": s.UMax,
	}
	return parts[name]
}

// orZero returns bar, or else zeros of the shape of like, if there is one.
func orZero(bar, like *mat.Dense) *mat.Dense {
	if bar != nil || like == nil {
		return bar
	}
	rows, cols := like.Dims()
	return mat.NewDense(rows, cols, nil)
}

// NewGame makes a game from the keys of its file.
func NewGame(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		keys := map[string]game.Value{}
		largest := 0
		for i := range a {
			if v := &a[i]; v.Given() {
				v.Limit()
				shape, entries := v.Array()
				keys[strings.Clone(v.Name())] = game.Value{Shape: slices.Clone(shape), Data: slices.Clone(entries)}
				largest = max(largest, len(entries))
			}
		}
		return bridge.Finish(bridge.Brief(int(math.Sqrt(float64(largest)))), func() (any, error) {
			g, err := game.FromKeys(keys)
			if err != nil {
				return nil, err
			}
			return holdGame(g, g.CheckLimits())
		})
	})
}

// LoadGame reads a game file.
func LoadGame(args bridge.Address) (bridge.Handle, error) {
	return onFile(args, func(path string) (any, error) { return holdGame(game.Load(path)) })
}

// SaveGame writes a game file.
func SaveGame(g bridge.Handle, args bridge.Address) (bridge.Handle, error) {
	saved := gameOf(g)
	return onFile(args, func(path string) (any, error) { return nil, saved.Save(path) })
}
