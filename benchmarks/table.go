package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mflq/mflq/benchmarks/measure"
)

// A comparison is one work against one peer, at each size measured.
type comparison []measure.Measurement

func group(all []measure.Measurement) (comparisons []comparison) {
	for _, m := range all {
		i := slices.IndexFunc(comparisons, func(c comparison) bool { return c[0].Work == m.Work && c[0].Peer == m.Peer })
		if i < 0 {
			i, comparisons = len(comparisons), append(comparisons, nil)
		}
		comparisons[i] = append(comparisons[i], m)
	}
	for i, c := range comparisons {
		comparisons[i] = c.averaged()
	}
	return comparisons
}

// averaged takes the geometric mean of the times of each size's draws.
func (c comparison) averaged() (sizes comparison) {
	for len(c) > 0 {
		mean, logOurs, logTheirs, draws := c[0], 0.0, 0.0, 0.0
		c = slices.DeleteFunc(c, func(m measure.Measurement) bool {
			if m.Size == mean.Size {
				logOurs, logTheirs, draws = logOurs+math.Log(m.Ours), logTheirs+math.Log(m.Theirs), draws+1
			}
			return m.Size == mean.Size
		})
		mean.Ours, mean.Theirs = math.Exp(logOurs/draws), math.Exp(logTheirs/draws)
		sizes = append(sizes, mean)
	}
	return sizes
}

func ratio(m measure.Measurement) float64 { return m.Theirs / m.Ours }

// printTables writes Markdown: every measurement, and then a line for each comparison.
func printTables(w io.Writer, all []measure.Measurement) {
	comparisons := group(all)
	for _, c := range comparisons {
		fmt.Fprintf(w, "### %s, against %s\n\n| size | mflq | peer | ratio |\n|---|--:|--:|--:|\n", c[0].Work, c[0].Peer)
		for _, m := range c {
			fmt.Fprintf(w, "| %s | %s | %s | %s |\n", m.Size, duration(m.Ours), duration(m.Theirs), figure(ratio(m)))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, "### Summary\n\n| work | against | sizes | mean ratio | least ratio | target |\n|---|---|---|--:|--:|---|")
	for _, c := range comparisons {
		fmt.Fprintln(w, c.summary())
	}
}

// summary covers the sizes that have a target, or all if none has.
func (c comparison) summary() string {
	if judged := slices.DeleteFunc(slices.Clone(c), func(m measure.Measurement) bool { return m.Target == 0 && m.MeanTarget == 0 }); len(judged) > 0 {
		c = judged
	}
	logSum, worst := 0.0, c[0]
	byTarget := map[float64]comparison{}
	for _, m := range c {
		logSum += math.Log(ratio(m))
		if ratio(m) < ratio(worst) {
			worst = m
		}
		if m.Target > 0 {
			byTarget[m.Target] = append(byTarget[m.Target], m)
		}
	}
	mean := math.Exp(logSum / float64(len(c)))

	var verdicts []string
	if target := c[0].MeanTarget; target > 0 {
		verdicts = append(verdicts, fmt.Sprintf("mean %g: %s", target, verdict(mean >= target)))
	}
	for _, target := range slices.Sorted(maps.Keys(byTarget)) {
		verdicts = append(verdicts, byTarget[target].judge(target))
	}
	sizes := c[0].Size
	if len(c) > 1 {
		sizes += " to " + c[len(c)-1].Size
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s |", c[0].Work, c[0].Peer, sizes, figure(mean), figure(ratio(worst)), strings.Join(verdicts, "; "))
}

// judge words how the sizes that share a target fared.
func (c comparison) judge(target float64) string {
	var missed []string
	for _, m := range c {
		if ratio(m) < target {
			missed = append(missed, m.Size)
		}
	}
	switch {
	case len(c) == 1:
		return fmt.Sprintf("%g at %s: %s", target, c[0].Size, verdict(missed == nil))
	case missed == nil:
		return fmt.Sprintf("each %g: met", target)
	}
	return fmt.Sprintf("each %g: %s at %s", target, verdict(false), strings.Join(missed, ", "))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// figure keeps three digits, without an exponent.
func figure(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

func duration(nanoseconds float64) string {
	for _, unit := range []string{"ns", "µs", "ms"} {
		if nanoseconds < 1000 {
			return figure(nanoseconds) + " " + unit
		}
		nanoseconds /= 1000
	}
	return figure(nanoseconds) + " s"
}
