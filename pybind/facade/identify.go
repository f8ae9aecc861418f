package facade

import (
	"math/rand/v2"
	"os"

	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

type heldFit struct{ *train.Fit }

func (f heldFit) Part(name string) any {
	switch name {
	case "game":
		return bridge.Opaque{Value: heldGame{f.Game}}
	case "refusal":
		return f.Refusal
	case "warnings":
		return worded(f.Warnings()...)
	}
	return bridge.Field(f.Fit, name)
}

// holdFit keeps a fit that was refused, too.
func holdFit(fit *train.Fit, err error) (any, error) {
	if fit == nil {
		return nil, err
	}
	return heldFit{fit}, nil
}

// episodeOf views the arrays x, u1 and u2 as a run of g.
func episodeOf(g *game.Game, a bridge.Args) *sim.Trajectory {
	sensors, m1, m2 := g.Sizes()
	if c := g.Spec().C; c != nil {
		sensors, _ = c.Dims()
	}
	x := a.Get("x")
	shape, _ := x.Array()
	if len(shape) == 0 || shape[0] < 2 {
		x.Refuse("must hold at least two steps")
	}
	t := &sim.Trajectory{Steps: shape[0] - 1, Agents: 1}
	if len(shape) == 3 {
		t.Agents = shape[1]
	}
	recorded := func(v *bridge.Value, steps, width int) []float64 {
		if t.Agents > 1 {
			v.Shaped(steps, t.Agents, width)
		}
		return series(v, steps, t.Agents, width)
	}
	t.X, t.U1 = recorded(x, t.Steps+1, sensors), recorded(a.Get("u1"), t.Steps, m1)
	if u2 := a.Get("u2"); u2.Given() {
		t.U2 = recorded(u2, t.Steps, m2)
	}
	return t
}

// Identify fits a game's dynamics to episodes.
func Identify(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g := gameOf(a.Get("game"))
		runs := bridge.Each(a.Get("episodes"), func(v *bridge.Value) *sim.Trajectory { return episodeOf(g, v.Members()) })
		// Inline work may read Python's arrays in place, however long they are.
		return bridge.Run(true, nil, func(c *bridge.Call) (any, error) { return holdFit(train.IdentifyEpisodes(c, g, runs...)) })
	})
}

// IdentifyRecording fits a game's dynamics to a file.
func IdentifyRecording(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, path, name := gameOf(a.Get("game")), a.Get("path").Text(), a.Get("name").Text()
		names := func(key string) []string {
			if !a.Get(key).Given() {
				return nil
			}
			return bridge.Each(a.Get(key), (*bridge.Value).Text)
		}
		columns := train.Columns{
			States: names("states"), Inputs: names("inputs"), AdversaryInputs: names("adversary_inputs"),
			Step: a.Get("step").Text(), Time: a.Get("time").Text(), Agent: a.Get("agent").Text(), TimeUnit: a.Get("time_unit").Text(),
		}
		return bridge.Run(false, a.Get("progress").Callable(), func(c *bridge.Call) (any, error) {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			return holdFit(train.IdentifyColumns(c, g, name, file, columns))
		})
	})
}

// DrawGame draws a game from a fit's uncertainty.
func DrawGame(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		fit, seed := bridge.As[heldFit](a.Get("fit").Handle()), a.Get("seed").Seed()
		return bridge.Finish(brief(fit.Game), func() (any, error) { return holdGame(fit.Draw(rand.New(rand.NewPCG(seed, 0)))) })
	})
}
