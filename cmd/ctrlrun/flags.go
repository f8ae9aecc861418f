package main

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mflq/mflq/internal/document"
)

// optionFlags adds a flag for each key of a struct of options, and returns those that must be positive.
func optionFlags[T any](cmd *cobra.Command, options *T) (positive []string) {
	flags := cmd.Flags()
	for _, k := range document.TableOf[T]() {
		name, pointer := strings.ReplaceAll(k.Name, "_", "-"), k.Field(options).Addr()
		switch field := pointer.Interface().(type) {
		case *bool:
			flags.BoolVar(field, name, false, k.Help)
		case *int:
			flags.IntVar(field, name, 0, k.Help)
		case *int64:
			flags.Var((*largeCount)(field), name, k.Help)
		case *uint64:
			flags.Uint64Var(field, name, 0, k.Help)
		case *float64:
			flags.Float64Var(field, name, 0, k.Help)
		default:
			choiceFlag(cmd, pointer.Convert(reflect.TypeFor[*string]()).Interface().(*string), name, k.Help, k.Choices...)
		}
		if (k.Kind == document.Count || k.Kind == document.Number) && !k.Has("zero") {
			positive = append(positive, name)
		}
	}
	return positive
}

// largeCount is a flag's whole number that may be written as 2e7.
type largeCount int64

func (c *largeCount) Type() string   { return "float" }
func (c *largeCount) String() string { return strconv.FormatInt(int64(*c), 10) }

func (c *largeCount) Set(text string) error {
	const most = 1e18 // fits an int64
	x, err := strconv.ParseFloat(text, 64)
	if err == nil && !(x > 0) {
		return errors.New("it must be positive")
	}
	*c = largeCount(math.Ceil(min(x, most)))
	return err
}

// choiceFlag adds a flag whose help and shell completion list its choices.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, choices ...T) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	cmd.Flags().Func(name, fmt.Sprintf("%s; one `word` of %s", usage, strings.Join(words, ", ")), func(word string) error {
		*value = T(word)
		return nil
	})
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// requirePositive refuses any of the named flags that is given a number that is
// not positive. The libraries read zero as their default, which one typed out is not.
func requirePositive(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		if value, _ := strconv.ParseFloat(flag.Value.String(), 64); flag.Changed && !(value > 0) {
			return wrongCall(fmt.Errorf("--%s is %s, but must be positive", name, flag.Value))
		}
	}
	return nil
}
