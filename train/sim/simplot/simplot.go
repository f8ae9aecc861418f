// Package simplot draws simulated runs. It stands apart from package sim so
// that a program which only simulates links no fonts or graphics.
package simplot

import (
	"cmp"
	"fmt"

	"github.com/mflq/mflq/internal/chart"
	"github.com/mflq/mflq/internal/law"
	"github.com/mflq/mflq/train/sim"
)

// The most panels of each kind, and the most agents, that a plot shows.
const (
	mostStates = 12
	mostInputs = 4
	mostAgents = 20
)

// Save plots a run in a .svg or .png file: a panel for each state and input,
// with the population's mean over the first few agents.
func Save(path string, run *sim.Run) error {
	n, m1, m2 := run.Dims()
	figure := chart.Figure{Title: fmt.Sprintf("cost %.4g ± %.2g", run.Cost, run.StdErr)}
	for i := range min(n, mostStates) {
		title := fmt.Sprintf("state %d of %d", i+1, n)
		if run.StateNames != nil {
			title = run.StateNames[i]
		}
		figure.Panels = append(figure.Panels, panel(run, title, run.X, run.Mean, i, n))
	}
	for player, inputs := range [][]float64{run.U1, run.U2} {
		width := []int{m1, m2}[player]
		for i := range min(width, mostInputs) {
			title := fmt.Sprintf("input %d of %d", i+1, width)
			if player == 0 && run.InputNames != nil {
				title = run.InputNames[i]
			} else if m2 > 0 {
				title = fmt.Sprintf("player %d, %s", player+1, title)
			}
			figure.Panels = append(figure.Panels, panel(run, title, inputs, nil, i, width))
		}
	}
	for figure.Columns < 4 && figure.Columns*figure.Columns < len(figure.Panels) {
		figure.Columns++
	}
	lines := figure.Panels[0].Lines
	lines[0].Label, lines[len(lines)-1].Label = "agents", "mean"
	return chart.Save(path, figure)
}

// panel draws one entry of a table of (step, agent, entry), and its mean, which
// is taken over the agents unless given.
func panel(run *sim.Run, title string, table, means []float64, entry, width int) chart.Panel {
	steps := len(table) / (run.Agents * width)
	p := chart.Panel{Title: title, XLabel: "step"}
	if run.Dt > 0 {
		p.XLabel = "time (s)"
	}
	times, mean := make([]float64, steps), make([]float64, steps)
	for range min(run.Agents, mostAgents) {
		p.Lines = append(p.Lines, chart.Line{X: times, Y: make([]float64, steps), Faint: true})
	}
	rows := law.NewAverager(width)
	for t := range steps {
		times[t] = float64(t) * cmp.Or(run.Dt, 1)
		step := table[t*run.Agents*width:][:run.Agents*width]
		for agent, line := range p.Lines {
			line.Y[t] = step[agent*width+entry]
		}
		if means != nil {
			mean[t] = means[t*width+entry]
		} else {
			mean[t] = rows.Mean(step)[entry]
		}
	}
	p.Lines = append(p.Lines, chart.Line{X: times, Y: mean, Color: 1})
	return p
}
