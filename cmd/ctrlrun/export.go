package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control/export"
)

func init() { commands = append(commands, newExportCommand) }

func newExportCommand() *cobra.Command {
	var output string
	var options export.Options
	cmd := &cobra.Command{
		Use:   "export POLICY -o FILE.h",
		Short: "Write a policy's law as a C header with no dependencies",
		Example: `  ctrlrun export policy.json -o hover.h
  ctrlrun export policy.json -o law.h --name hover --float --self-test`,
		Args: operands("POLICY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkOutput(cmd, "output", args[0]); err != nil {
				return err
			}
			policy, err := loadPolicy(args[0])
			if err != nil {
				return err
			}
			prefix, err := export.Write(output, policy, options)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], withAllowFlag(err))
			}
			warn(cmd, policy.CheckRest())
			return report(cmd, map[string]string{"file": output, "prefix": prefix}, func(w io.Writer) {
				if key := policy.FleetKey(); key != "" {
					fmt.Fprintf(w, "wrote %[1]s; the policy has %[2]s, so call %[3]s_fleet_init and then %[3]s_fleet_update\n", output, key, prefix)
					return
				}
				fmt.Fprintf(w, "wrote %s; call %s_step(x, xbar, u)\n", output, prefix)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&output, "output", "o", "", "the header `file` to write")
	flags.StringVar(&options.Name, "name", "", "the `prefix` of the C names (default the file's name)")
	flags.BoolVar(&options.Float, "float", false, "use float, not double")
	flags.BoolVar(&options.SelfTest, "self-test", false, "add test vectors, and a function that replays them")
	flags.IntVar(&options.Iterations, "iterations", 0, "the most `iterations` of the look-ahead in a step (default automatic)")
	flags.Float64Var(&options.Tolerance, "tolerance", 0, "the `share` of the room to a limit at which a plan has converged (default automatic)")
	allowFlags(cmd, &options.Unstable, &options.FreeModes)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}
