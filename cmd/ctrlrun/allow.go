package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/control"
)

// allowFlags adds the flags by which a user accepts a risk in a policy.
func allowFlags(cmd *cobra.Command, unstable, freeModes *bool) {
	cmd.Flags().BoolVar(unstable, "allow-unstable", false, "accept a policy that leaves its plant unstable")
	freeModesFlag(cmd, freeModes)
}

func freeModesFlag(cmd *cobra.Command, allowed *bool) {
	cmd.Flags().BoolVar(allowed, "allow-free-modes", false, "accept a policy that leaves costless modes on the unit circle")
}

// withAllowFlag adds to a policy's refusal the flag that would lift it, if there is one.
func withAllowFlag(err error) error {
	switch {
	case errors.Is(err, control.ErrUnstable):
		return fmt.Errorf("%w; if that is meant, pass --allow-unstable", err)
	case errors.Is(err, control.ErrFreeModes):
		return fmt.Errorf("%w; if it is, pass --allow-free-modes", err)
	}
	return err
}
