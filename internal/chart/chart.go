// Package chart draws grids of line charts as SVG or PNG.
package chart

import (
	"bytes"
	"image/color"
	"math"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// A Figure is a grid of panels, filled row by row.
type Figure struct {
	Title   string
	Columns int // zero means one
	Panels  []Panel
}

// A Panel is one pair of axes.
type Panel struct {
	Title, XLabel, YLabel string
	LogY                  bool
	Lines                 []Line
}

// A Line is one series. It breaks at points that its axes cannot show: those
// that are not finite, or not positive on a logarithmic axis.
type Line struct {
	Label  string    // empty keeps it out of the legend
	X, Y   []float64 // a nil X counts from zero
	Color  int       // an index into the palette, which repeats
	Dashed bool
	Faint  bool // thin and translucent, for one of many
	Points bool // mark each point as well
}

const (
	panelWidth  = 13 * vg.Centimeter
	panelHeight = 9 * vg.Centimeter
	margin      = 4 * vg.Millimeter
)

// palette is Okabe and Ito's, which colour-blind readers can tell apart.
var palette = []color.NRGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{230, 159, 0, 255}, {86, 180, 233, 255}, {0, 0, 0, 255},
}

// CheckPath refuses a name that Save could not use, so that a command can
// fail before its work.
func CheckPath(path string) error {
	if f := format(path); f != "svg" && f != "png" {
		return fault.Input("cannot plot to %s: the name must end in .svg or .png", path)
	}
	return nil
}

func format(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

// Save draws f and writes it atomically, in the format that path's ending names.
func Save(path string, f Figure) error {
	if err := CheckPath(path); err != nil {
		return err
	}
	columns := max(f.Columns, 1)
	rows := max((len(f.Panels)+columns-1)/columns, 1)
	canvas, err := draw.NewFormattedCanvas(panelWidth*vg.Length(columns), panelHeight*vg.Length(rows)+2*margin, format(path))
	if err != nil {
		return err
	}
	page := draw.New(canvas)
	heading := newPlot(f.Title)
	heading.Title.TextStyle.Font.Size = 14
	heading.Title.Padding = margin
	heading.HideAxes()
	heading.Draw(page)

	tiles := draw.Tiles{Rows: rows, Cols: columns, PadTop: 2 * margin, PadBottom: margin / 2, PadLeft: margin / 2, PadRight: margin, PadX: margin, PadY: margin}
	for i, panel := range f.Panels {
		if err := panel.draw(tiles.At(page, i%columns, i/columns)); err != nil {
			return err
		}
	}
	var image bytes.Buffer
	if _, err := canvas.WriteTo(&image); err != nil {
		return err
	}
	return document.WriteFile(path, image.Bytes())
}

func newPlot(title string) *plot.Plot {
	p := plot.New()
	p.Title.Text = title
	for _, f := range []*font.Font{
		&p.Title.TextStyle.Font, &p.Legend.TextStyle.Font,
		&p.X.Label.TextStyle.Font, &p.Y.Label.TextStyle.Font, &p.X.Tick.Label.Font, &p.Y.Tick.Label.Font,
	} {
		f.Variant = "Sans"
		f.Size *= 0.9
	}
	return p
}

func (panel Panel) draw(tile draw.Canvas) error {
	p := newPlot(panel.Title)
	p.X.Label.Text, p.Y.Label.Text = panel.XLabel, panel.YLabel
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 230}, color.Gray{Y: 230}
	p.Add(grid)

	var shown plotter.XYs
	for _, line := range panel.Lines {
		for i, piece := range panel.pieces(line) {
			marks, err := line.marks(piece)
			if err != nil {
				return err
			}
			p.Add(marks...)
			if i == 0 && line.Label != "" {
				p.Legend.Add(line.Label, marks[0].(plot.Thumbnailer))
			}
			shown = append(shown, piece...)
		}
	}
	fitAxis(&p.X, false, 0.01)
	fitAxis(&p.Y, panel.LogY, 0.05)
	placeLegend(p, shown)
	p.Draw(tile)
	return nil
}

// pieces splits a line into the runs of points that the panel can show.
func (panel Panel) pieces(line Line) []plotter.XYs {
	showable := func(v float64, logarithmic bool) bool {
		return math.Abs(v) < 1e300 && (!logarithmic || v > 1e-300)
	}
	var pieces []plotter.XYs
	broken := true
	for i, y := range line.Y {
		x := float64(i)
		if line.X != nil {
			x = line.X[i]
		}
		if !showable(x, false) || !showable(y, panel.LogY) {
			broken = true
			continue
		}
		if broken {
			pieces, broken = append(pieces, nil), false
		}
		last := &pieces[len(pieces)-1]
		*last = append(*last, plotter.XY{X: x, Y: y})
	}
	return pieces
}

// marks returns the stroke through piece, and its points if they are to show.
func (line Line) marks(piece plotter.XYs) ([]plot.Plotter, error) {
	stroke, points, err := plotter.NewLinePoints(piece)
	if err != nil {
		return nil, err
	}
	shade := palette[line.Color%len(palette)]
	stroke.Width = 1.5
	if line.Faint {
		shade.A, stroke.Width = 70, 0.5
	}
	if line.Dashed {
		stroke.Dashes = []vg.Length{5, 3}
	}
	stroke.Color = shade
	if !line.Points && len(piece) > 1 {
		return []plot.Plotter{stroke}, nil
	}
	points.GlyphStyle = draw.GlyphStyle{Color: shade, Radius: 2.2, Shape: draw.CircleGlyph{}}
	return []plot.Plotter{stroke, points}, nil
}
