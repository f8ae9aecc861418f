package main

import (
	"fmt"

	"github.com/mflq/mflq/internal/chart"
	"github.com/mflq/mflq/train"
)

const (
	plottedIterates = 1000 // more would only swell the file
	plottedEntries  = 48   // of the gains
)

// historyFigure shows the gains' error, the norms, the step and the gains over training.
func historyFigure(result *train.Result) chart.Figure {
	history := result.History()
	var records []train.Record
	for i, record := range history {
		if i < plottedIterates/2 || i%(1+2*len(history)/plottedIterates) == 0 || i == len(history)-1 {
			records = append(records, record)
		}
	}
	across := "iteration"
	if result.Samples > 0 {
		across = "samples"
	}
	const mostMarked = 30 // records; more marks would hide the line
	line := func(label string, color int, value func(train.Record) (float64, bool)) chart.Line {
		l := chart.Line{Label: label, Color: color, Points: len(records) <= mostMarked}
		for _, record := range records {
			x := float64(record.Iteration)
			if result.Samples > 0 {
				x = float64(record.Samples)
			}
			if y, known := value(record); known {
				l.X, l.Y = append(l.X, x), append(l.Y, y)
			}
		}
		return l
	}
	column := func(label string, color int, value func(train.Record) float64) chart.Line {
		return line(label, color, func(r train.Record) (float64, bool) { return value(r), true })
	}
	meanStep := column("in L", 1, func(r train.Record) float64 { return r.Step[1] })
	meanStep.Dashed = true

	relative := result.GainErrors()
	gainError := chart.Panel{Title: "Relative distance from the final policy", XLabel: across, LogY: true, Lines: []chart.Line{
		line("iterates", 0, func(r train.Record) (float64, bool) { return relative.Iterates[r.Iteration], r.Gains != nil }),
	}}
	if relative.Exact {
		gainError.Title = "Relative error of the gains"
	}
	if relative.Exact && result.Samples > 0 {
		average := column("final policy", 1, func(train.Record) float64 { return relative.Policy })
		average.Dashed, average.Points = true, false
		gainError.Lines = append(gainError.Lines, average)
	}

	var gains []chart.Line
	n, m1, m2 := result.Policy.Dims()
	first := 0
	for g, name := range []string{"K1", "L1", "K2", "L2"} {
		entries := n * []int{m1, m1, m2, m2}[g]
		for entry := 0; entry < entries; entry += 1 + 4*(entries-1)/plottedEntries {
			l := line(name, g, func(r train.Record) (float64, bool) {
				if r.Gains == nil {
					return 0, false
				}
				return r.Gains[first+entry], true
			})
			l.Dashed, l.Points, name = g%2 == 1, false, ""
			gains = append(gains, l)
		}
		first += entries
	}
	outcome := "converged"
	if !result.Converged {
		outcome = "not converged"
	}
	return chart.Figure{Title: fmt.Sprintf("%s %s: %s", result.Scheme, result.Method, outcome), Columns: 2, Panels: []chart.Panel{
		gainError,
		{Title: "Distance from stationarity", XLabel: across, LogY: true, Lines: []chart.Line{
			column("gradient", 0, func(r train.Record) float64 { return r.GradientNorm }),
			column("gradient mapping", 1, func(r train.Record) float64 { return r.MappingNorm }),
			column("residual", 2, func(r train.Record) float64 { return r.Residual }),
		}},
		{Title: "The leader's step size", XLabel: across, LogY: true, Lines: []chart.Line{
			column("in K", 0, func(r train.Record) float64 { return r.Step[0] }), meanStep,
		}},
		{Title: "Entries of the gains", XLabel: across, Lines: gains},
	}}
}
