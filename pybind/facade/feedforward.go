package facade

import (
	"slices"

	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train/game"
)

// Feedforward returns the references for a path, in its own shape.
func Feedforward(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, path := gameOf(a.Get("game")), a.Get("path")
		n, m, _ := g.Sizes()
		shape, _ := path.Array()
		if len(shape) == 0 {
			path.Refuse("must have a row for each step")
		}
		rows := slices.Clone(shape[:max(1, len(shape)-1)])
		agents := 1
		if len(rows) == 2 {
			agents = rows[1]
		}
		wanted := slices.Clone(series(path, rows[0], agents, n))
		return bridge.Finish(false, func() (any, error) {
			r, err := game.Feedforward(g, wanted, agents)
			if err != nil {
				return nil, err
			}
			return []any{bridge.Array{Shape: slices.Concat(rows, []int{n}), Data: r.X}, bridge.Array{Shape: slices.Concat(rows, []int{m}), Data: r.U}, worded(r.Warning)}, nil
		})
	})
}
