package document

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mflq/mflq/internal/fault"
)

// A File is the values that a file gives, and where it gives them.
type File struct {
	Values []Value

	name   string
	places map[string]place // by each key's path
	rows   map[string]row   // that the parser did not see, by index
	timed  bool             // it mentions a horizon, so a value may have a time axis
	err    error            // the first fault
}

type place struct {
	line    int
	written string // the key's path, or its alias
}

// values reads a mapping. Its keys match in any letter case, and a null one is absent.
func (f *File) values(t Table, node *yaml.Node) (values []Value) {
	names := t.names()
	if node.Kind != yaml.MappingNode {
		f.fail(node, "expected keys and their values, such as %q, but found %s", names[0]+": ...", describe(node))
		return nil
	}
	for pair := range slices.Chunk(node.Content, 2) {
		label, content := pair[0], f.resolve(pair[1])
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(label.Value)) })
		if i < 0 {
			f.fail(label, "%s", t.Unknown(label.Value))
			return nil
		}
		k := t.Lookup(names[i])
		written := strings.TrimSuffix(k.path, k.Name) + names[i]
		first, repeated := f.places[k.path]
		switch {
		case repeated && first.written == written:
			f.fail(label, "%s is repeated; it is first given on line %d", written, first.line)
		case !isNull(content):
			values = append(values, f.value(k, written, content))
		case content.Value == "":
			f.fail(label, "%s has no value", written)
		}
		if f.err != nil {
			return nil
		}
		if !repeated {
			f.places[k.path] = place{label.Line, written}
		}
	}
	return values
}

// Locate puts the file's name before err, with the line of the key that err carries, or else of its group.
func (f *File) Locate(err error) error {
	if err == nil {
		return nil
	}
	err = fault.Verbatim(err)
	key := fault.KeyOf(err)
	group, _, _ := strings.Cut(key, ".")
	if at, given := f.places[key]; given {
		return fmt.Errorf("%s:%d: %w", f.name, at.line, fault.Rename(err, at.written))
	}
	if at, given := f.places[group]; given {
		return fmt.Errorf("%s:%d: %w", f.name, at.line, err)
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

func (f *File) fail(at *yaml.Node, format string, args ...any) {
	if f.err == nil {
		f.err = fault.Input("%s:%d: %s", f.name, at.Line, fmt.Sprintf(format, args...))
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
