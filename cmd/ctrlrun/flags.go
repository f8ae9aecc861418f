package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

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
