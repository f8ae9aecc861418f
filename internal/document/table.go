package document

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/mflq/mflq/internal/fault"
)

// A Table is a set of keys and their values. Keys match in any letter case.
// Its getters return the zero value for a key that is absent or null. The first
// malformed value is kept for Err, so a caller reads all keys and checks once.
type Table struct {
	*source
	prefix string // "plant." in a nested table
	values map[string]*yaml.Node
}

// source is what the tables of one file share.
type source struct {
	name  string
	lines map[string]int // of each key
	rows  map[string]row // that the parser did not see, by index
	err   error
}

func newTable(src *source, prefix string, node *yaml.Node, keys []string) *Table {
	t := &Table{source: src, prefix: prefix, values: map[string]*yaml.Node{}}
	if node.Kind != yaml.MappingNode {
		t.fail(node, "expected keys and their values, such as %q, but found %s", keys[0]+": ...", describe(node))
		return t
	}
	for pair := range slices.Chunk(node.Content, 2) {
		written, value := pair[0], t.resolve(pair[1])
		i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, strings.TrimSpace(written.Value)) })
		if i < 0 {
			t.fail(written, "unknown key %s; %s", describe(written), Suggest(written.Value, keys))
			break
		}
		name := prefix + keys[i]
		if first, repeated := src.lines[name]; repeated {
			t.fail(written, "%s is repeated; it is first given on line %d", name, first)
		}
		src.lines[name] = written.Line
		switch {
		case !isNull(value):
			t.values[keys[i]] = value
		case value.Value == "":
			t.fail(written, "%s has no value", name)
		}
	}
	return t
}

// Suggest names the key nearest to an unknown one, or all of them if none is near.
func Suggest(unknown string, keys []string) string {
	const shown = 40
	unknown = strings.ToLower(unknown[:min(len(unknown), shown)])
	distance := func(key string) int { return levenshtein.ComputeDistance(unknown, strings.ToLower(key)) }
	nearest := slices.MinFunc(keys, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(len(nearest), len(unknown))/2 {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	return "the keys are " + strings.Join(keys, ", ")
}

// Has reports whether the file gives key a value.
func (t *Table) Has(key string) bool { return t.values[key] != nil }

// Table returns the table nested under key, whose own keys must be among those given.
func (t *Table) Table(key string, keys ...string) *Table {
	if !t.Has(key) {
		return nil
	}
	return newTable(t.source, t.prefix+key+".", t.values[key], keys)
}

// Err returns the first fault that any table of the file has met.
func (t *Table) Err() error { return t.err }

// Locate puts the file's name before err, and a line number too when the first
// word of err is a key in the file, as in "B1 has 11 rows, but A has 12".
func (t *Table) Locate(err error) error {
	if err == nil {
		return nil
	}
	subject, _, _ := strings.Cut(err.Error(), " ")
	if line, ok := t.lines[subject]; ok {
		return fmt.Errorf("%s:%d: %w", t.name, line, err)
	}
	return fmt.Errorf("%s: %w", t.name, err)
}

func (s *source) fail(at *yaml.Node, format string, args ...any) {
	if s.err == nil {
		s.err = fault.Input("%s:%d: %s", s.name, at.Line, fmt.Sprintf(format, args...))
	}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return "a set of keys"
	default:
		return fmt.Sprintf("%.40q", node.Value)
	}
}
