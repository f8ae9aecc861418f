// Ctrlrun solves, learns, checks and runs policies for zero-sum mean-field
// linear-quadratic games. Run "ctrlrun help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commands holds the constructor of each subcommand; its file appends it.
var commands []func() *cobra.Command

func main() {
	os.Exit(execute())
}

// execute runs the command line and returns the exit status.
func execute() int {
	ctx := stopOn(context.Background(), os.Interrupt, syscall.SIGTERM)
	root := newRoot()
	called := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		called = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !called || errors.As(err, new(callError)):
		fmt.Fprintf(os.Stderr, "ctrlrun: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return 2
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, "ctrlrun:", err)
	return 1
}

// stopOn returns a context that the first of the signals ends. A later one kills the program,
// but not at once: GNU timeout, for one, signals both its child and the child's group.
func stopOn(parent context.Context, signals ...os.Signal) context.Context {
	const grace = time.Second
	ctx, restore := signal.NotifyContext(parent, signals...)
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, restore) })
	return ctx
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "ctrlrun",
		Short: "Solve, learn, check and run policies for mean-field linear-quadratic games",
		Long: `Solve, learn, check and run policies for zero-sum mean-field linear-quadratic games.

Results go to standard output, and progress and errors to standard error.
The exit status is 0 on success, 2 for a wrong call and 1 for any other failure.`,
		Example: `  ctrlrun demo
  ctrlrun solve examples/zhang-1.yaml -o policy.json
  ctrlrun check examples/zhang-1.yaml policy.json`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().Bool("json", false, "print the result as JSON")
	// Python's keywords, such as inner_steps, serve as flags too.
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	refuseUnknownTopics(root)
	return root
}

// refuseUnknownTopics makes a wrong call of an unknown shell or help topic, which cobra answers with status 0.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() } // only a runnable command checks its arguments
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
}

// version is the module version that the Go tool stamped on the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// callError marks a mistake in the call itself, rather than in a file.
type callError struct{ error }

func (e callError) Unwrap() error { return e.error }

// wrongCall makes err end the program with status 2.
func wrongCall(err error) error { return callError{err} }

// operands requires exactly the named positional arguments.
func operands(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s needs %s", cmd.Name(), strings.Join(names[len(args):], " and "))
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// interruptible runs work that takes no context, and abandons it once the command's ends.
func interruptible[T any](cmd *cobra.Command, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-cmd.Context().Done():
		return none, cmd.Context().Err()
	}
}
