package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/recording"
	"github.com/mflq/mflq/train/game"
)

func init() { commands = append(commands, newFeedforwardCommand) }

func newFeedforwardCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "feedforward GAME PATH -o REFERENCES",
		Short: "Turn a wanted path into references that the plant can follow",
		Long: `Find the plant's own trajectory that is nearest to a wanted path, in the game's weights.
PATH is CSV with the columns step, x1, x2, ... and, for several agents, agent.
The output has those, and the inputs u1, u2, ...: each row's x_ref and u_ref.`,
		Example: "  ctrlrun feedforward game.yaml path.csv -o references.csv",
		Args:    operands("GAME", "PATH"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkOutput(cmd, "output", args...); err != nil {
				return err
			}
			g, err := loadGame(args[0])
			if err != nil {
				return err
			}
			wanted, err := readPath(g, args[1])
			if err != nil {
				return err
			}
			references, err := interruptible(cmd, func() (*game.References, error) { return game.Feedforward(g, wanted.x, len(wanted.agents)) })
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			warn(cmd, references.Warning)
			if err := document.StreamFile(output, func(w io.Writer) error { return wanted.write(contextWriter{cmd.Context(), w}, g, references) }); err != nil {
				return err
			}
			return report(cmd, map[string]int{"steps": wanted.steps, "agents": len(wanted.agents)}, func(w io.Writer) { fmt.Fprintf(w, "wrote %s\n", output) })
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the references to this CSV `file`")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

// A wantedPath has the same agents at each of some consecutive steps.
type wantedPath struct {
	x      []float64
	agents []int64
	first  int64
	steps  int
}

func readPath(g *game.Game, name string) (*wantedPath, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	states, _, _ := g.Sizes()
	reader, err := recording.NewReader(name, file, recording.Sizes{States: states, Dt: g.Spec().Dt, StateNames: g.Names().StateNames})
	if err != nil {
		return nil, err
	}
	p := new(wantedPath)
	for before := (*recording.Frame)(nil); len(p.x) <= game.MaxPath; p.steps++ {
		frame, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return p, nil
		case err != nil:
			return nil, err
		case before == nil:
			p.first = frame.Step
			for _, label := range frame.Agents {
				id, err := strconv.ParseInt(cmp.Or(label, "0"), 10, 64)
				if err != nil {
					return nil, fmt.Errorf("%s:%d: an agent is called %.40q, but must have a whole number as its id", name, frame.Line, label)
				}
				p.agents = append(p.agents, id)
			}
		case frame.Step != before.Step+1 || !slices.Equal(frame.Agents, before.Agents):
			return nil, fmt.Errorf("%s:%d: a path needs the same agents at every step, and no step left out", name, frame.Line)
		}
		p.x, before = append(p.x, frame.X...), frame
	}
	return p, nil
}

func (p *wantedPath) write(w io.Writer, g *game.Game, r *game.References) error {
	n, m, _ := g.Sizes()
	out, rows, dt := bufio.NewWriter(w), len(p.agents), cmp.Or(g.Spec().Dt, 1)
	csv := recording.Writer{Out: out, States: n, Inputs: m, StateNames: g.Names().StateNames, InputNames: g.Names().InputNames}
	err := csv.WriteHeader()
	for t := 0; t < p.steps && err == nil; t++ {
		step := max(p.first, 0) + int64(t)
		err = csv.WriteRows(&recording.Rows{Step: uint64(step), Seconds: float64(step) * dt, IDs: p.agents, X: r.X[t*rows*n:][:rows*n], U: r.U[t*rows*m:]})
	}
	return cmp.Or(err, out.Flush())
}
