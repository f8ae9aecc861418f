package chart

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

// fitAxis gives an axis a range that can be drawn, even for empty or constant data.
func fitAxis(axis *plot.Axis, logarithmic bool) {
	if axis.Min > axis.Max {
		axis.Min, axis.Max = 1, 1
	}
	if logarithmic {
		axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.TickerFunc(decades)
		if axis.Max < 10*axis.Min {
			axis.Min, axis.Max = math.Pow(10, math.Floor(math.Log10(axis.Min))), math.Pow(10, math.Floor(math.Log10(axis.Max))+1)
		}
		return
	}
	if size := max(math.Abs(axis.Min), math.Abs(axis.Max)); axis.Max-axis.Min <= 1e-9*size {
		pad := 1e-3 * size
		if size == 0 {
			pad = 1
		}
		axis.Min, axis.Max = axis.Min-pad, axis.Max+pad
	}
}

// decades marks powers of ten, few enough that their labels do not collide.
func decades(low, high float64) []plot.Tick {
	first, last := int(math.Ceil(math.Log10(low)-1e-9)), int(math.Floor(math.Log10(high)+1e-9))
	stride := (last-first)/8 + 1
	var ticks []plot.Tick
	for e := first; e <= last; e++ {
		if e%stride == 0 {
			ticks = append(ticks, plot.Tick{Value: math.Pow10(e), Label: strconv.FormatFloat(math.Pow10(e), 'g', 4, 64)})
		}
	}
	return ticks
}

// placeLegend puts the legend in the corner with the fewest points near it.
func placeLegend(p *plot.Plot, points plotter.XYs) {
	fewest := len(points) + 1
	for _, corner := range []struct{ top, left bool }{{true, false}, {false, false}, {true, true}, {false, true}} {
		near := 0
		for _, point := range points {
			x, y := p.X.Norm(point.X), p.Y.Norm(point.Y)
			if corner.left {
				x = 1 - x
			}
			if !corner.top {
				y = 1 - y
			}
			if x > 0.6 && y > 0.7 {
				near++
			}
		}
		if near < fewest {
			fewest, p.Legend.Top, p.Legend.Left = near, corner.top, corner.left
		}
	}
}
