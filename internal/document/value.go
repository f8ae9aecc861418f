package document

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
)

// Text returns a string.
func (t *Table) Text(key string) string {
	node := t.values[key]
	if node == nil {
		return ""
	}
	if node.Kind != yaml.ScalarNode {
		t.fail(node, "%s must be text, but is %s", t.prefix+key, describe(node))
	}
	return strings.TrimSpace(node.Value)
}

// Bool returns a truth value.
func (t *Table) Bool(key string) (value bool) {
	if node := t.values[key]; node != nil && (node.Kind != yaml.ScalarNode || node.Decode(&value) != nil) {
		t.fail(node, "%s must be true or false, but is %s", t.prefix+key, describe(node))
	}
	return value
}

// Number returns a number. Like every getter, it leaves NaN and infinities for
// the caller's validation to name.
func (t *Table) Number(key string) float64 {
	node := t.values[key]
	if node == nil {
		return 0
	}
	value, err := parseNumber(node)
	if err != nil {
		t.fail(node, "%s %v", t.prefix+key, err)
	}
	return value
}

// Array returns a value as a matrix, and how it was written: rank 0 is a number
// (1×1), rank 1 a flat list (1×n) and rank 2 a list of rows.
func (t *Table) Array(key string) (m *mat.Dense, rank int) { return t.array(key, parseNumber) }

// Vector returns a flat list, row or column. A lone number stands for size copies of it.
func (t *Table) Vector(key string, size int) []float64 { return t.vector(key, size, parseNumber) }

// Limits is Vector for bounds: a null entry, JSON's way to say none, reads as unbounded.
func (t *Table) Limits(key string, size int, unbounded float64) []float64 {
	return t.vector(key, size, func(node *yaml.Node) (float64, error) {
		if isNull(node) {
			return unbounded, nil
		}
		return parseNumber(node)
	})
}

type parser func(*yaml.Node) (float64, error)

func (t *Table) vector(key string, size int, parse parser) []float64 {
	m, rank := t.array(key, parse)
	if m == nil {
		return nil
	}
	raw := m.RawMatrix()
	if rank == 0 {
		return slices.Repeat(raw.Data, size)
	}
	if raw.Rows > 1 && raw.Cols > 1 {
		t.fail(t.values[key], "%s must be a flat list, but is a %d×%d matrix", t.prefix+key, raw.Rows, raw.Cols)
	}
	return raw.Data
}

func (t *Table) array(key string, parse parser) (*mat.Dense, int) {
	node, name := t.values[key], t.prefix+key
	if node == nil || t.err != nil {
		return nil, 0
	}
	rows, rank := t.rectangle(name, node)
	if t.err != nil {
		return nil, 0
	}
	m := mat.NewDense(len(rows), len(rows[0]), nil)
	for i, row := range rows {
		for j, entry := range row {
			value, err := parse(t.resolve(entry))
			if err != nil {
				place := []string{"", fmt.Sprintf(", entry %d,", j+1), fmt.Sprintf(", row %d, column %d,", i+1, j+1)}
				t.fail(entry, "%s%s %v", name, place[rank], err)
				return nil, 0
			}
			m.Set(i, j, value)
		}
	}
	return m, rank
}

// rectangle lays a value out as rows within the size limit.
func (t *Table) rectangle(name string, node *yaml.Node) (rows [][]*yaml.Node, rank int) {
	if node.Kind != yaml.SequenceNode {
		return [][]*yaml.Node{{node}}, 0
	}
	if !t.fits(name, node, "entries") {
		return nil, 0
	}
	if t.resolve(node.Content[0]).Kind != yaml.SequenceNode {
		return [][]*yaml.Node{node.Content}, 1
	}
	for i, written := range node.Content {
		row := t.resolve(written)
		switch {
		case row.Kind != yaml.SequenceNode:
			t.fail(written, "%s, row %d, must be a list like row 1, but is %s", name, i+1, describe(row))
		case i > 0 && len(row.Content) != len(rows[0]):
			t.fail(written, "%s has %d entries in row %d, but %d in row 1", name, len(row.Content), i+1, len(rows[0]))
		default:
			t.fits(name, row, "columns")
		}
		if t.err != nil {
			return nil, 0
		}
		rows = append(rows, row.Content)
	}
	return rows, 2
}

func (t *Table) fits(name string, list *yaml.Node, of string) bool {
	if len(list.Content) == 0 {
		t.fail(list, "%s has no %s", name, of)
	} else if err := check.Size(name, len(list.Content), of); err != nil {
		t.fail(list, "%v", err)
	}
	return t.err == nil
}

// parseNumber reads decimal notation itself, as YAML's rules would take 010 for eight.
func parseNumber(node *yaml.Node) (float64, error) {
	text := strings.TrimSpace(strings.ReplaceAll(node.Value, "−", "-"))
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err == nil:
		return value, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("is %s, which is too large for a float64", describe(node))
	case node.Tag == "!!float" && node.Kind == yaml.ScalarNode && node.Decode(&value) == nil:
		return value, nil // .inf and .nan
	}
	hint := ""
	if strings.ContainsAny(text, " \t;") {
		hint = "; write numbers with commas between them, and a matrix as [[1, 2], [3, 4]]"
	} else if strings.Contains(text, ",") {
		hint = "; write decimals with a point, and lists in square brackets"
	}
	return math.NaN(), fmt.Errorf("must be a number, but is %s%s", describe(node), hint)
}
