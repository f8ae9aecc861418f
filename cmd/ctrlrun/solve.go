package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/train/game"
)

func init() { commands = append(commands, newSolveCommand) }

func newSolveCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "solve GAME [-o POLICY]",
		Short: "Find a game's exact equilibrium",
		Long: `Find a game's equilibrium from its Riccati equations, and certify it.
A game without a saddle point is an error that names the block and the condition,
and with a horizon the step.`,
		Example: "  ctrlrun solve examples/zhang-1.yaml -o policy.json\n  ctrlrun solve examples/zhang-1.yaml --json",
		Args:    operands("GAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkOutput(cmd, "output", args[0]); err != nil {
				return err
			}
			g, err := loadGame(args[0])
			if err != nil {
				return err
			}
			solution, err := interruptible(cmd, func() (*game.Solution, error) { return game.Solve(g) })
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			result := struct {
				Cost        game.Real        `json:"cost"`
				Certificate game.Certificate `json:"certificate"`
				FreeStates  []int            `json:"free_states"`
				Policy      *control.Policy  `json:"policy"`
			}{game.Real(solution.Cost), solution.Certificate(), append([]int{}, solution.FreeStates...), solution.Policy}
			if err := savePolicy(cmd, solution.Policy, output); err != nil {
				return err
			}
			return report(cmd, result, func(w io.Writer) {
				printCost(w, g, solution.Cost)
				printCertificate(w, result.Certificate)
				printPolicy(w, solution.Policy, output)
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the policy to this `file`, instead of printing its gains")
	return cmd
}

// savePolicy writes policy if there is a path, and warns if it would not hold its plant.
func savePolicy(cmd *cobra.Command, policy *control.Policy, path string) error {
	warn(cmd, policy.Warnings()...)
	if err := cmd.Context().Err(); err != nil || path == "" {
		return err
	}
	return policy.Save(path)
}

func warn(cmd *cobra.Command, warnings ...error) {
	for _, warning := range warnings {
		if warning != nil {
			cmd.PrintErrln("ctrlrun: warning:", warning)
		}
	}
}
