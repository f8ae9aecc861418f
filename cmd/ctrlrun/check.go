package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/observer"
	"github.com/mflq/mflq/train/game"
)

func init() { commands = append(commands, newCheckCommand) }

type checkOptions struct {
	agents                  int
	theory, strict, margins bool
	allow                   control.Allow
}

func newCheckCommand() *cobra.Command {
	var opts checkOptions
	cmd := &cobra.Command{
		Use:   "check GAME POLICY",
		Short: "Report a policy's cost, exploitability, stability and margins",
		Long: `Report a policy's cost, exploitability and stability in a game, and whether it is
the game's saddle point. Those are about feedback from the exact state. The margins
are those of the whole loop: the policy's filter and predictor, round the game's
plant, sensors and delay. The report itself is a success, unless --strict is given.`,
		Example: `  ctrlrun check examples/zhang-1.yaml policy.json
  ctrlrun check examples/zhang-1.yaml policy.json --theory --agents 10
  ctrlrun check examples/zhang-1.yaml policy.json --strict --json`,
		Args: operands("GAME", "POLICY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := requirePositive(cmd, "agents"); err != nil {
				return err
			}
			g, policy, err := loadGameAndPolicy(args)
			if err != nil {
				return err
			}
			result, err := interruptible(cmd, func() (*checkResult, error) { return opts.check(g, policy) })
			if err != nil {
				return fmt.Errorf("%s: %w", args[1], err)
			}
			warn(cmd, result.onGame.CheckRest())
			if err := report(cmd, result, func(w io.Writer) { result.print(w, g) }); err != nil || !opts.strict {
				return err
			}
			return result.verdict(opts.allow)
		},
	}
	cmd.Flags().IntVar(&opts.agents, "agents", 0, "also give the cost for this `many` agents")
	cmd.Flags().BoolVar(&opts.theory, "theory", false, "also give assumptions A1 and A2, the PL bounds and the breakdown level")
	cmd.Flags().BoolVar(&opts.strict, "strict", false, "fail unless the policy is a saddle point, and its whole loop stable")
	cmd.Flags().BoolVar(&opts.margins, "margins", false, fmt.Sprintf("find the gain and delay margins of a loop of over %d states too", quickLoopStates))
	freeModesFlag(cmd, &opts.allow.FreeModes)
	return cmd
}

// quickLoopStates is the largest loop whose margins take about a second.
const quickLoopStates = 150

type checkResult struct {
	Cost           game.Real        `json:"cost"`
	Exploitability game.Real        `json:"exploitability"`
	Reason         string           `json:"reason,omitempty"`
	Admissible     bool             `json:"admissible"`
	Stable         bool             `json:"stable"`
	Certificate    game.Certificate `json:"certificate"`
	// Margins is nil if the whole loop cannot be judged. MarginsReason says why it, or a part of it, is missing.
	Margins       *game.MarginReport `json:"margins"`
	MarginsReason string             `json:"margins_reason,omitempty"`

	// Lookahead is the policy's, in steps. The other figures hold while no limit would bind.
	Lookahead int `json:"lookahead,omitempty"`

	// Horizon is the game's. With one there is no stability, and so no margins, assumptions or PL bounds.
	Horizon int `json:"horizon,omitempty"`

	Agents         int        `json:"agents,omitempty"`
	PopulationCost *game.Real `json:"population_cost,omitempty"`

	Assumptions    *game.AssumptionReport `json:"assumptions,omitempty"`
	PL             *game.PLReport         `json:"pl_bounds,omitempty"`
	BreakdownLevel *game.Real             `json:"breakdown_level,omitempty"`

	// onGame is the policy with the game's plant, and ownPlant with the one that it came with.
	onGame, ownPlant *control.Policy
}

func (o checkOptions) check(g *game.Game, policy *control.Policy) (*checkResult, error) {
	evaluation, err := game.Evaluate(g, policy)
	if err != nil {
		return nil, err
	}
	c, err := game.Certify(g, policy)
	if err != nil {
		return nil, err
	}
	r := &checkResult{
		Cost: game.Real(evaluation.Cost), Exploitability: game.Real(evaluation.Exploitability), Reason: evaluation.Reason,
		Admissible: c.Deviation.Admissible && c.Mean.Admissible, Stable: c.Deviation.Stable && c.Mean.Stable,
		Certificate: c, Agents: o.agents, Horizon: g.Horizon(),
	}
	if o.agents > 0 {
		cost, err := game.PopulationCost(g, policy, o.agents)
		if err != nil {
			return nil, err
		}
		r.PopulationCost = new(game.Real(cost))
	}
	if o.theory {
		r.addBreakdownLevel(g)
	}
	if r.Horizon > 0 && !o.margins {
		r.onGame, r.MarginsReason = policy, "the game has a horizon"
		return r, nil
	}
	gains, err := block.Of(g).Gains(policy)
	if err != nil {
		return nil, err
	}
	r.onGame, r.ownPlant = block.Of(g).PolicyWith(gains, block.Of(g).Offsets(policy)[block.Mean]), policy
	r.onGame.Setpoint = policy.Setpoint
	if policy.Lookahead != 0 {
		// Only making a fleet shows that the plan can be designed.
		if _, err := control.NewFleet(policy, control.FleetOptions{Allow: control.Allow{Unstable: true, FreeModes: true}}); err != nil {
			return nil, err
		}
		r.Lookahead = observer.LawOf(policy).Plan.Steps
	}
	r.addMargins(g, policy, o.margins)
	if o.theory {
		err = r.addTheory(g, policy)
	}
	return r, err
}

func (r *checkResult) addMargins(g *game.Game, policy *control.Policy, anySize bool) {
	margins, err := game.LoopStability(g, policy)
	if err != nil {
		r.MarginsReason = err.Error()
		return
	}
	r.Margins = &margins
	if !margins.Stable {
		return
	}
	if margins.States > quickLoopStates && !anySize {
		r.MarginsReason = fmt.Sprintf("they take a while in a loop of %d states; pass --margins", margins.States)
		return
	}
	if found, err := game.Margins(g, policy); err != nil {
		r.MarginsReason = err.Error()
	} else {
		margins = found
	}
}

func (r *checkResult) addBreakdownLevel(g *game.Game) {
	if level, err := game.BreakdownLevel(g); err == nil {
		r.BreakdownLevel = new(game.Real(level))
	} else if errors.Is(err, game.ErrNoSolution) {
		r.BreakdownLevel = new(game.Real(math.Inf(1)))
	}
}

func (r *checkResult) addTheory(g *game.Game, policy *control.Policy) (err error) {
	r.Assumptions, err = game.Assumptions(g)
	if err == nil && r.Admissible {
		r.PL, err = game.PLBounds(g, policy)
	}
	return err
}

// verdict passes only what the daemon would run.
func (r *checkResult) verdict(allow control.Allow) error {
	c := r.Certificate
	if !c.Saddle {
		return fmt.Errorf("not %s: %s", optimum(c), c.Reason)
	}
	if r.Horizon > 0 {
		return r.onGame.CheckLimits()
	}
	err := cmp.Or(r.onGame.Check(allow), r.ownPlant.Check(allow))
	for _, b := range []game.BlockCertificate{c.Deviation, c.Mean} {
		if err == nil && !b.Settles {
			err = fmt.Errorf("%w: with player 2, it has a pole of magnitude %.6g", control.ErrUnstable, b.SpectralRadius)
		}
	}
	if errors.Is(err, control.ErrUnstable) {
		return fmt.Errorf("%s, but %w; raise gamma or Q, if an input reaches that mode", optimum(c), err)
	}
	switch {
	case err != nil:
		return withAllowFlag(err)
	case r.Margins == nil:
		return fmt.Errorf("%s under state feedback, but the whole loop cannot be judged: %s", optimum(c), r.MarginsReason)
	case !r.Margins.Stable:
		return fmt.Errorf("%s under state feedback, but with this game's sensors and delay the whole loop has a pole of magnitude %.6g; solve this game for a policy that knows them", optimum(c), r.Margins.SpectralRadius)
	}
	return nil
}

func (r *checkResult) print(w io.Writer, g *game.Game) {
	printCost(w, g, float64(r.Cost))
	if r.PopulationCost != nil {
		fmt.Fprintf(w, "cost for %d agents\t%.10g\n", r.Agents, *r.PopulationCost)
	}
	if r.Reason == "" {
		fmt.Fprintf(w, "exploitability\t%.3g\n", r.Exploitability)
	} else {
		fmt.Fprintf(w, "exploitability\t%.3g (%s)\n", r.Exploitability, r.Reason)
	}
	if r.BreakdownLevel != nil {
		fmt.Fprintf(w, "breakdown level\t%.6g times R2\n", *r.BreakdownLevel)
	}
	if r.Lookahead > 0 {
		fmt.Fprintf(w, "look-ahead\t%d steps%s; these figures hold while no limit would bind\n", r.Lookahead, inSeconds(float64(r.Lookahead), g.Spec().Dt))
	}
	printCertificate(w, r.Certificate)
	t, gap := blockTable{w, r.Certificate.Plain}, "player 1's gap"
	if t.plain {
		gap = "gap"
	}
	if r.PL != nil {
		y, z := r.PL.Deviation, r.PL.Mean
		t.figures(gap, "%.3g", y.Player1.Gap, z.Player1.Gap)
		t.figures("its PL bound", "%.3g", y.Player1.Bound, z.Player1.Bound)
		if !t.plain {
			t.figures("player 2's gap", "%.3g", y.Player2.Gap, z.Player2.Gap)
			t.figures("its PL bound", "%.3g", y.Player2.Bound, z.Player2.Bound)
		}
	}
	if r.Assumptions != nil {
		y, z := r.Assumptions.Deviation, r.Assumptions.Mean
		if t.plain {
			fmt.Fprintln(w, "\nleast eigenvalues at the optimum")
		} else {
			fmt.Fprintln(w, "\nleast eigenvalues at the equilibrium\tdeviation\tmean")
		}
		t.row("A1 holds", "%s", yesNo(y.A1), yesNo(z.A1))
		t.figures("  P", "%.4g", y.P, z.P)
		t.figures("  Q - K2'R2 K2", "%.4g", y.NetQ, z.NetQ)
		t.row("A2 holds", "%s", yesNo(y.A2), yesNo(z.A2))
		t.figures("  W", "%.4g", y.W, z.W)
		t.figures("  H1", "%.4g", y.H1, z.H1)
		t.figures("  H2", "%.4g", y.H2, z.H2)
		t.figures("  O1", "%.4g", y.O1, z.O1)
		t.figures("  O2", "%.4g", y.O2, z.O2)
	}
	if r.Horizon == 0 {
		r.printMargins(w, g.Spec().Dt)
	}
}

func (r *checkResult) printMargins(w io.Writer, dt float64) {
	certificate, silent := "saddle certificate", ", and player 2 silent"
	if r.Certificate.Plain {
		certificate, silent = "certificate", ""
	}
	fmt.Fprintf(w, "\nThe figures above, and the %s, are about state feedback alone.\n", certificate)
	fmt.Fprintf(w, "The whole loop has the sensors, filter and delay too%s:\n", silent)
	m := r.Margins
	if m == nil {
		fmt.Fprintf(w, "whole loop\tunknown: %s\n", r.MarginsReason)
		return
	}
	verdict := "stable"
	if !m.Stable {
		verdict = "unstable"
	}
	fmt.Fprintf(w, "whole loop\t%s, with a spectral radius of %.6g\n", verdict, m.SpectralRadius)
	if r.MarginsReason != "" {
		fmt.Fprintf(w, "margins\tunknown: %s\n", r.MarginsReason)
	} else if m.Stable {
		bound := ""
		if m.DelayAtLeast {
			bound = "at least "
		}
		fmt.Fprintf(w, "gain margin\tinputs may act %.3g to %.3g times as strongly\n", m.GainLow, m.GainHigh)
		fmt.Fprintf(w, "delay margin\t%s%.3g more steps%s\n", bound, m.Delay, inSeconds(float64(m.Delay), dt))
	}
}

func inSeconds(steps, dt float64) string {
	if dt == 0 {
		return ""
	}
	return fmt.Sprintf(" (%.3g s)", steps*dt)
}
