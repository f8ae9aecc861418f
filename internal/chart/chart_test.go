package chart

import (
	"encoding/xml"
	"errors"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mflq/mflq/internal/fault"
)

var awkward = Figure{Title: "a <b> & $c$", Columns: 2, Panels: []Panel{
	{LogY: true, Lines: []Line{{Label: "gaps", Y: []float64{1, 0, -1, math.NaN(), 1e-200, math.Inf(1)}}}},
	{LogY: true},
	{Lines: []Line{{Y: []float64{1e20, 1e20}, Dashed: true}}},
	{LogY: true, Lines: []Line{{Y: []float64{3}, Color: 9, Faint: true}}},
}}

func saved(t *testing.T, name string) *os.File {
	path := filepath.Join(t.TempDir(), name)
	if err := Save(path, awkward); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestTitleStaysText(t *testing.T) {
	var svg struct {
		Text []string `xml:"g>text"`
	}
	if err := xml.NewDecoder(saved(t, "a.svg")).Decode(&svg); err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(svg.Text, awkward.Title) {
		t.Errorf("the title is not among %q", svg.Text)
	}
}

func TestPNGDecodes(t *testing.T) {
	if _, err := png.Decode(saved(t, "a.PNG")); err != nil {
		t.Error(err)
	}
}

func TestOtherFormatsAreRefused(t *testing.T) {
	if err := Save(filepath.Join(t.TempDir(), "a.gif"), awkward); !errors.Is(err, fault.ErrInput) {
		t.Errorf("got %v", err)
	}
}
