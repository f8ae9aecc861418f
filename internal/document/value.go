package document

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mflq/mflq/internal/check"
)

// value reads what a key of its kind may hold. It leaves NaN and infinities for validation to name.
func (f *File) value(k *Key, name string, node *yaml.Node) Value {
	var on bool
	if k.Has("automatic") && node.ShortTag() == "!!bool" && node.Decode(&on) == nil {
		return k.Switched(on)
	}
	v := Value{Key: k}
	switch k.Kind {
	case Text:
		v.Whole = f.text(name, node)
	case Flag:
		var set bool
		if node.Kind != yaml.ScalarNode || node.Decode(&set) != nil {
			f.fail(node, "%s must be true or false, but is %s", name, describe(node))
		}
		v.Data = []float64{0}
		if set {
			v.Data[0] = 1
		}
	case Names:
		if node.Kind != yaml.SequenceNode {
			f.fail(node, "%s must be a list of names, but is %s", name, describe(node))
		}
		names := make([]string, len(node.Content))
		for i, entry := range node.Content {
			names[i] = f.text(fmt.Sprintf("%s, entry %d,", name, i+1), f.resolve(entry))
		}
		v.Whole = names
	case Group:
		v.Members = f.values(k.Members, node)
	default:
		if f.timed && k.MayBeTimed(f.depth(node)) {
			v.Shape, v.Data = f.steps(name, node)
		} else {
			v.Shape, v.Data = f.array(name, node, k.unbounded)
		}
	}
	return v
}

func (f *File) text(name string, node *yaml.Node) string {
	if node.Kind != yaml.ScalarNode {
		f.fail(node, "%s must be text, but is %s", name, describe(node))
	}
	return strings.TrimSpace(node.Value)
}

// array reads a number, a flat list or a list of rows. In a limit a null entry,
// JSON's way to say none, reads as unbounded.
func (f *File) array(name string, node *yaml.Node, unbounded float64) (shape []int, entries []float64) {
	rows, rank := f.rectangle(name, node)
	if f.err != nil {
		return nil, nil
	}
	entries = make([]float64, 0, len(rows)*len(rows[0]))
	for i, row := range rows {
		for j, written := range row {
			entry := f.resolve(written)
			if unbounded != 0 && isNull(entry) {
				entries = append(entries, unbounded)
				continue
			}
			value, err := parseNumber(entry)
			if err != nil {
				place := []string{"", fmt.Sprintf(", entry %d,", j+1), fmt.Sprintf(", row %d, column %d,", i+1, j+1)}
				f.fail(written, "%s%s %v", name, place[rank], err)
				return nil, nil
			}
			entries = append(entries, value)
		}
	}
	return []int{len(rows), len(rows[0])}[2-rank:], entries
}

// depth counts the lists round a value's first entry, up to a time axis of matrices.
func (f *File) depth(node *yaml.Node) (depth int) {
	for ; depth < timedDepth && node.Kind == yaml.SequenceNode && len(node.Content) > 0; depth++ {
		node = f.resolve(node.Content[0])
	}
	return depth
}

// steps reads a list of arrays of one shape.
func (f *File) steps(name string, node *yaml.Node) (shape []int, entries []float64) {
	for t, written := range node.Content {
		own, data := f.array(fmt.Sprintf("%s, step %d", name, t), f.resolve(written), 0)
		if t == 0 {
			shape = own
		}
		switch {
		case !slices.Equal(own, shape):
			f.fail(written, "%s has the shape %v at step %d, but %v at step 0", name, own, t, shape)
		case len(data)*len(node.Content) > MaxValues:
			f.fail(node, "%s holds more than the limit of %d values", name, MaxValues)
		}
		if f.err != nil {
			return nil, nil
		}
		entries = append(entries, data...)
	}
	return append([]int{len(node.Content)}, shape...), entries
}

// rectangle lays a value out as rows within the size limit.
func (f *File) rectangle(name string, node *yaml.Node) (rows [][]*yaml.Node, rank int) {
	if node.Kind != yaml.SequenceNode {
		return [][]*yaml.Node{{node}}, 0
	}
	if !f.fits(name, node, "entries") {
		return nil, 0
	}
	if f.resolve(node.Content[0]).Kind != yaml.SequenceNode {
		return [][]*yaml.Node{node.Content}, 1
	}
	for i, written := range node.Content {
		row := f.resolve(written)
		switch {
		case row.Kind != yaml.SequenceNode:
			f.fail(written, "%s, row %d, must be a list like row 1, but is %s", name, i+1, describe(row))
		case i > 0 && len(row.Content) != len(rows[0]):
			f.fail(written, "%s has %d entries in row %d, but %d in row 1", name, len(row.Content), i+1, len(rows[0]))
		default:
			f.fits(name, row, "columns")
		}
		if f.err != nil {
			return nil, 0
		}
		rows = append(rows, row.Content)
	}
	return rows, 2
}

func (f *File) fits(name string, list *yaml.Node, of string) bool {
	if len(list.Content) == 0 {
		f.fail(list, "%s has no %s", name, of)
	} else if err := check.Size(name, len(list.Content), of); err != nil {
		f.fail(list, "%v", err)
	}
	return f.err == nil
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
