package chart

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

// fitAxis gives an axis a range that can be drawn, even for empty or constant
// data, with a share of that range spare at each end.
func fitAxis(axis *plot.Axis, logarithmic bool, spare float64) {
	if axis.Min > axis.Max {
		axis.Min, axis.Max = 1, 1
	}
	if logarithmic {
		axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.TickerFunc(decades)
		low, high := math.Log10(axis.Min), math.Log10(axis.Max)
		if high-low < 2 {
			low, high = math.Floor(low), math.Floor(high)+1 // so that there are two labels
		}
		pad := min(spare*(high-low), 2)
		axis.Min, axis.Max = math.Pow(10, low-pad), math.Pow(10, high+pad)
		return
	}
	axis.Tick.Marker = plot.TickerFunc(roundNumbers)
	pad := spare * (axis.Max - axis.Min)
	if size := max(math.Abs(axis.Min), math.Abs(axis.Max)); size < 1e-290 {
		pad = 1
	} else if axis.Max-axis.Min <= 1e-9*size {
		pad = 1e-3 * size
	}
	axis.Min, axis.Max = axis.Min-pad, axis.Max+pad
}

// roundNumbers marks multiples of 1, 2 or 5 times a power of ten.
func roundNumbers(low, high float64) (ticks []plot.Tick) {
	stride := math.Pow10(int(math.Floor(math.Log10(high-low))) - 1)
	for _, factor := range []float64{2, 2.5, 2, 2} {
		if (high-low)/stride > 7 {
			stride *= factor
		}
	}
	digits := max(6, int(math.Log10(max(-low, high)/stride))+2)
	for i := math.Ceil(low / stride); i*stride <= high; i++ {
		value := i*stride + 0 // which clears a negative zero
		ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', digits, 64)})
	}
	return ticks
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
	p.Legend.Padding = 2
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
