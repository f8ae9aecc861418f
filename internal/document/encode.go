package document

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"
)

const indentStep = "  "

// JSON writes the keys that are given, with one matrix row a line, which encoding/json cannot.
func (t Table) JSON(pointer any) []byte { return []byte(t.object(pointer, "") + "\n") }

// YAML is [Table.JSON] without the outer braces and quotes.
func (t Table) YAML(pointer any) []byte {
	return []byte(strings.Join(t.lines(pointer, "%s: %s", ""), "\n") + "\n")
}

func (t Table) object(pointer any, indent string) string {
	return "{\n" + strings.Join(t.lines(pointer, "%q: %s", indent+indentStep), ",\n") + "\n" + indent + "}"
}

// lines writes each key and its value by layout. Single values come before lists, and those before matrices.
func (t Table) lines(pointer any, layout, indent string) (lines []string) {
	sorted := slices.Clone(t)
	slices.SortStableFunc(sorted, func(a, b *Key) int { return cmp.Compare(max(a.Kind, Number), max(b.Kind, Number)) })
	axes := t.Axes(pointer)
	for k, field := range sorted.Given(pointer) {
		var text string
		if i := slices.IndexFunc(axes, func(a Axis) bool { return a.Key == k }); i >= 0 {
			text = axes[i].formatSteps(field, indent+indentStep)
		} else {
			text = k.format(field, indent)
		}
		lines = append(lines, indent+fmt.Sprintf(layout, k.Name, text))
	}
	return lines
}

// format gives text that is both JSON and YAML.
func (k *Key) format(field reflect.Value, indent string) string {
	if k.IsAutomatic(field) {
		return "true"
	}
	switch k.Kind {
	case Number:
		x := reflect.Indirect(field).Float()
		if math.IsInf(x, 1) {
			return `"inf"` // null would mean the default
		}
		return formatNumber(x)
	case Vector:
		return formatVector(as[[]float64](field))
	case Matrix:
		return k.formatMatrix(as[*mat.Dense](field), indent+indentStep)
	case Group:
		return k.Members.object(members(field), indent)
	}
	text, _ := json.Marshal(field.Interface()) // the other kinds cannot fail
	// The reader takes \/ for an escaped slash, even after another backslash.
	return strings.ReplaceAll(string(text), `\/`, `\\u002f`)
}

// formatNumber gives the shortest text that reads back as exactly v. An
// infinity, which only a limit may be, becomes null.
func formatNumber(v float64) string {
	if math.IsInf(v, 0) {
		return "null"
	}
	text := strconv.FormatFloat(v, 'g', -1, 64)
	if !strings.Contains(text, ".") {
		// YAML 1.1, which PyYAML reads, takes 1e-05 for text.
		return strings.Replace(text, "e", ".0e", 1)
	}
	return text
}

func formatVector(v []float64) string {
	entries := make([]string, len(v))
	for i, entry := range v {
		entries[i] = formatNumber(entry)
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

// formatMatrix gives m's shortest form. Every row starts a new line with indent.
func (k *Key) formatMatrix(m *mat.Dense, indent string) string {
	rows := make([]string, m.RawMatrix().Rows)
	if k.symmetric {
		diagonal := make([]float64, len(rows))
		for i := range diagonal {
			diagonal[i] = m.At(i, i)
		}
		switch {
		case !mat.Equal(m, Diagonal(diagonal)):
		case slices.Min(diagonal) == slices.Max(diagonal):
			return formatNumber(diagonal[0])
		default:
			return formatVector(diagonal)
		}
	}
	for i := range rows {
		rows[i] = "\n" + indent + formatVector(m.RawRowView(i))
	}
	return "[" + strings.Join(rows, ",") + "]"
}

// formatSteps writes a value in full, with a line for each step.
func (a Axis) formatSteps(field reflect.Value, indent string) string {
	steps, rows := make([]string, a.Shape[0]), make([]string, a.Shape[1])
	for t := range steps {
		if a.Kind == Vector {
			steps[t] = formatVector(as[[]float64](field)[t*len(rows):][:len(rows)])
			continue
		}
		for i := range rows {
			rows[i] = formatVector(as[*mat.Dense](field).RawRowView(t*len(rows) + i))
		}
		steps[t] = "[" + strings.Join(rows, ", ") + "]"
	}
	return "[\n" + indent + strings.Join(steps, ",\n"+indent) + "]"
}
