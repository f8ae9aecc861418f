package facade

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

var gradientKeys = document.TableOf[train.GradientOptions]()

// Train learns a game's saddle point, from the model or a built-in simulator,
// from the one that NewSimulator made, or from a Python function. Training
// that fails still has a result, whose part "error" says why.
func Train(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, o := gameOf(a.Get("game")), *bridge.Decode[train.Options](trainKeys, a.Get("options").Members())
		o.Start = policyOf(a.Get("start"))
		given := givenSimulator(a)
		exact := given.absent() && (o.Oracle == "" || o.Oracle == train.Model)
		return bridge.Run(exact && brief(g), a.Get("progress").Callable(), func(c *bridge.Call) (any, error) {
			o.Simulator = given.on(c, g)
			o.Progress = func(r train.Record) {
				switch total := cmp.Or(o.Samples, train.DefaultSamples); {
				case exact || o.Iterations > 0:
					c.Report(int64(r.Iteration), int64(o.Iterations))
				case r.Samples <= total:
					c.Report(r.Samples, total)
				default:
					c.Report(r.Samples, 0)
				}
			}
			r, err := train.Train(c, g, o)
			if r != nil && (err == nil || errors.Is(err, fault.ErrNotConverged)) {
				return result{r, g, err, worded(r.Warnings()...)}, nil
			}
			return nil, err
		})
	})
}

// SampledGradient estimates a policy's gradient, on any simulator that Train takes.
func SampledGradient(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		g, p, given := gameOf(a.Get("game")), policyOf(a.Get("policy")), givenSimulator(a)
		o := *bridge.Decode[train.GradientOptions](gradientKeys, a.Get("options").Members())
		return bridge.Run(false, a.Get("progress").Callable(), func(c *bridge.Call) (any, error) {
			o.Simulator = given.on(c, g)
			s, err := train.SampledGradient(c, g, p, o)
			return gradientSample{s}, err
		})
	})
}

type gradientSample struct{ *train.GradientSample }

func (s gradientSample) Part(name string) any { return bridge.Field(s.GradientSample, name) }

// simulatorArgument is one that NewSimulator made, a Python function, or neither.
type simulatorArgument struct {
	linear   sim.Simulator
	function bridge.Callable
}

func givenSimulator(a bridge.Args) simulatorArgument {
	s := simulatorArgument{function: a.Get("simulator").Callable()}
	if handle := a.Get("simulator").Handle(); handle != 0 {
		s.linear = bridge.As[simulator](handle).Linear
	}
	return s
}

func (s simulatorArgument) absent() bool { return s.linear == nil && s.function == nil }

// on returns the simulator for a call to use, or nil.
func (s simulatorArgument) on(c *bridge.Call, g *game.Game) sim.Simulator {
	if s.function != nil {
		return pythonSimulator{c, s.function, g}
	}
	return s.linear
}

// pythonSimulator is a user's simulator, behind the Oracle class of mflq._oracle.
type pythonSimulator struct {
	call     *bridge.Call
	function bridge.Callable
	game     *game.Game
}

func (s pythonSimulator) Rollouts(_ context.Context, b *sim.Batch) (*sim.Outcome, error) {
	n, m1, m2 := s.game.Sizes()
	count := len(b.Seeds)
	stack := func(gains []float64, inputs int) any {
		return bridge.Array{Shape: []int{count, inputs, n}, Data: gains}
	}
	batch := []any{stack(b.K1, m1), stack(b.L1, m1), stack(b.K2, m2), stack(b.L2, m2), b.Seeds}
	out := &sim.Outcome{}
	return out, s.call.Callback(s.function, bridge.Record{"batch": batch, "gamma": b.Gamma, "horizon": b.Horizon}, func(a bridge.Args) {
		moments := func(name string) []float64 {
			if v := a.Get(name); v.Given() && b.Moments {
				return slices.Clone(v.Shaped(count, n, n))
			}
			return nil
		}
		out.Cost, out.Sy, out.Sz = slices.Clone(a.Get("cost").Shaped(count)), moments("Sy"), moments("Sz")
	})
}

type result struct {
	*train.Result
	game     *game.Game
	err      error
	warnings []any
}

func (r result) Part(name string) any {
	short := brief(r.game) && r.Iterations < 100
	switch name {
	case "error":
		return r.err
	case "warnings":
		return r.warnings
	case "policy":
		return bridge.Opaque{Value: heldPolicy{r.Policy}}
	case "certificate":
		return bridge.Aside(brief(r.game), func() (any, error) { return r.Certificate(), nil })
	case "history":
		return bridge.Aside(short, func() (any, error) { return r.columns(), nil })
	case "gain_errors":
		return bridge.Aside(short, func() (any, error) { return r.GainErrors(), nil })
	case "csv":
		return bridge.Aside(short, func() (any, error) {
			var text strings.Builder
			err := r.WriteCSV(&text)
			return text.String(), err
		})
	}
	return bridge.Field(r.Result, name)
}

// columns lays the history out as arrays, with NaN for gains that were not kept.
func (r result) columns() bridge.Record {
	history := r.History()
	column := func(entries func(train.Record) []float64, shape ...int) bridge.Array {
		a := bridge.Array{Shape: append([]int{len(history)}, shape...)}
		for _, record := range history {
			a.Data = append(a.Data, entries(record)...)
		}
		return a
	}
	numbers := func(of func(train.Record) float64) bridge.Array {
		return column(func(h train.Record) []float64 { return []float64{of(h)} })
	}
	n, m1, m2 := block.Of(r.game).Blocks[block.Deviation].Sizes()
	missing := slices.Repeat([]float64{math.NaN()}, max(m1, m2)*n)
	gains := func(firstRow, rows int) bridge.Array {
		return column(func(h train.Record) []float64 {
			if h.Gains == nil {
				return missing[:rows*n]
			}
			return h.Gains[firstRow*n:][:rows*n]
		}, rows, n)
	}
	return bridge.Record{
		"_last":         bridge.Opaque{Value: heldPolicy{r.Policy}},
		"iteration":     numbers(func(h train.Record) float64 { return float64(h.Iteration) }),
		"samples":       numbers(func(h train.Record) float64 { return float64(h.Samples) }),
		"cost":          numbers(func(h train.Record) float64 { return h.Cost }),
		"gradient_norm": numbers(func(h train.Record) float64 { return h.GradientNorm }),
		"mapping_norm":  numbers(func(h train.Record) float64 { return h.MappingNorm }),
		"residual":      numbers(func(h train.Record) float64 { return h.Residual }),
		"step":          column(func(h train.Record) []float64 { return h.Step[:] }, 2),
		"K1":            gains(0, m1), "L1": gains(m1, m1), "K2": gains(2*m1, m2), "L2": gains(2*m1+m2, m2),
	}
}
