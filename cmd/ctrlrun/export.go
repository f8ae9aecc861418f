package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/export"
)

func init() { commands = append(commands, newExportCommand) }

func newExportCommand() *cobra.Command {
	var output, name string
	var single bool
	var allow control.Allow
	cmd := &cobra.Command{
		Use:   "export POLICY -o FILE.h",
		Short: "Write a policy's law as a C header with no dependencies",
		Example: `  ctrlrun export policy.json -o hover.h
  ctrlrun export policy.json -o law.h --name hover --float`,
		Args: operands("POLICY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkOutput(cmd, "output", args[0]); err != nil {
				return err
			}
			policy, err := loadPolicy(args[0])
			if err != nil {
				return err
			}
			if err := policy.Check(allow); err != nil {
				return fmt.Errorf("%s: %w", args[0], withAllowFlag(err))
			}
			warn(cmd, policy.CheckRest())
			prefix := export.Identifier(cmp.Or(name, strings.TrimSuffix(filepath.Base(output), filepath.Ext(output))))
			header, err := export.Header(policy, prefix, single)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if err := document.WriteFile(output, header); err != nil {
				return err
			}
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
	flags.StringVar(&name, "name", "", "the `prefix` of the C names (default the file's name)")
	flags.BoolVar(&single, "float", false, "use float, not double")
	allowFlags(cmd, &allow.Unstable, &allow.FreeModes)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}
