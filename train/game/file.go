package game

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// Load reads a game from a YAML or JSON file. Its errors name the file, the
// line and the cause, and match [ErrInput].
func Load(path string) (*Game, error) {
	file, err := document.Read(path, keys...)
	if err != nil {
		return nil, err
	}
	return decode(file)
}

// Parse is [Load] for a file's content; name stands for the file in errors.
func Parse(name string, data []byte) (*Game, error) {
	file, err := document.Parse(name, data, keys...)
	if err != nil {
		return nil, err
	}
	return decode(file)
}

func decode(file *document.Table) (*Game, error) {
	unbounded := map[string]float64{}
	for _, f := range new(Spec).vectors() {
		unbounded[f.key] = f.unbounded
	}
	values := map[string]Value{}
	for _, key := range keys {
		switch {
		case !file.Has(key):
		case key == "continuous":
			if file.Bool(key) {
				values[key] = Value{Data: []float64{1}}
			}
		case unbounded[key] != 0:
			// One limit stands for every input's.
			limits := file.Limits(key, 1, unbounded[key])
			if len(limits) == 1 {
				values[key] = Value{Data: limits}
			} else {
				values[key] = Value{[]int{len(limits)}, limits}
			}
		default:
			if m, rank := file.Array(key); m != nil {
				raw := m.RawMatrix()
				values[key] = Value{[]int{raw.Rows, raw.Cols}[2-rank:], raw.Data}
			}
		}
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	g, err := FromKeys(values)
	if err != nil {
		return nil, file.Locate(asWritten(err, values))
	}
	return g, nil
}

// asWritten starts err with the alias, if the file used one for the key at fault.
func asWritten(err error, values map[string]Value) error {
	subject, rest, _ := strings.Cut(err.Error(), " ")
	if _, used := values[aliases[subject]]; used {
		return fault.Input("%s %s", aliases[subject], rest)
	}
	return err
}

// Save writes the game to path, atomically and in numbers that read back
// exactly. The file is JSON if its name ends in .json, and otherwise YAML.
func (g *Game) Save(path string) error {
	if strings.EqualFold(filepath.Ext(path), ".json") {
		return document.WriteFile(path, []byte("{\n"+strings.Join(g.entries("  %q: %s", "    "), ",\n")+"\n}\n"))
	}
	return document.WriteFile(path, g.Marshal())
}

// Marshal returns the game as YAML.
func (g *Game) Marshal() []byte {
	return []byte(strings.Join(g.entries("%s: %s", "  "), "\n") + "\n")
}

// entries writes each key and its value by layout, with matrix rows indented.
func (g *Game) entries(layout, indent string) (lines []string) {
	s := g.given
	add := func(key, value string) { lines = append(lines, fmt.Sprintf(layout, key, value)) }
	if s.Gamma != 0 {
		add("gamma", document.FormatNumber(s.Gamma))
	}
	if s.Dt != 0 {
		add("dt", document.FormatNumber(s.Dt))
	}
	if s.Continuous {
		add("continuous", "true")
	}
	for _, f := range s.matrices() {
		if *f.value != nil {
			add(f.key, f.format(indent))
		}
	}
	for _, f := range s.vectors() {
		if *f.value != nil {
			add(f.key, document.FormatVector(*f.value))
		}
	}
	return lines
}

// format writes the matrix in the shortest form that it has.
func (f matrixField) format(indent string) string {
	m := *f.value
	if f.symmetric {
		diagonal := make([]float64, m.RawMatrix().Rows)
		for i := range diagonal {
			diagonal[i] = m.At(i, i)
		}
		if mat.Equal(m, Diag(diagonal...)) {
			if slices.Min(diagonal) == slices.Max(diagonal) {
				return document.FormatNumber(diagonal[0])
			}
			return document.FormatVector(diagonal)
		}
	}
	return document.FormatMatrix(m, indent)
}
