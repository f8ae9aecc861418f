// Package document reads and writes the files that hold games and policies.
// They are YAML, of which JSON is a part, so one reader serves both.
package document

import (
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mflq/mflq/internal/fault"
)

// Limits on a file, with room for a game of the largest size at full precision.
// Both are checked before parsing. Values nest no deeper than a list of rows,
// and an alias counts at its expanded size, so neither can multiply the work.
const (
	MaxBytes  = 128 << 20
	MaxValues = 4_500_000
)

// respell mends what the parser lacks: the no-break spaces of text that is pasted
// from a page, and the escaped slash that some JSON encoders always write.
var respell = strings.NewReplacer("\u00a0", " ", "\u202f", " ", `\/`, "/")

// Read reads the file at path, whose keys must be among those given.
func Read(path string, keys ...string) (*Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > MaxBytes {
		return nil, tooLong(path)
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	return Parse(path, data, keys...)
}

// Parse is Read for a file's content; name stands for the file in errors.
func Parse(name string, data []byte, keys ...string) (*Table, error) {
	if len(data) > MaxBytes {
		return nil, tooLong(name)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, fault.Input("%s: %w", name, err)
	}
	if countValues(data) > MaxValues {
		return nil, fault.Input("%s: the file holds more than the limit of %d values", name, MaxValues)
	}
	src := &source{name: name, lines: map[string]int{}}
	text := respell.Replace(src.setRowsAside(string(data)))
	var root, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, fault.Input("%s: the file is empty", name)
	} else if err != nil {
		return nil, syntaxError(name, err)
	}
	switch err := decoder.Decode(&second); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return nil, syntaxError(name, err)
	case !isNull(second.Content[0]):
		return nil, fault.Input("%s:%d: a second document starts here, but a file holds one", name, second.Line)
	}
	table := newTable(src, "", root.Content[0], keys)
	if err := table.Err(); err != nil {
		return nil, err
	}
	return table, nil
}

func tooLong(name string) error {
	return fault.Input("%s: the file is longer than the limit of %d MiB", name, MaxBytes>>20)
}

// countValues estimates how many nodes the parser would build, from the marks that open one.
func countValues(data []byte) int {
	count := 0
	for _, mark := range []string{",", "[", "{", ":", "?", "- ", "-\n", "-\r"} {
		count += bytes.Count(data, []byte(mark))
	}
	return count
}

var (
	syntaxFault = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// The parser counts lines from 0 in these errors, and from 1 in its scanner's.
	countedFromZero = regexp.MustCompile(`^did not find expected (','|'-'|key|node|<document)`)
)

// syntaxError turns the parser's "yaml: line 3: cause" into "name:3: cause".
func syntaxError(name string, err error) error {
	parts := syntaxFault.FindStringSubmatch(err.Error())
	cause, hint := parts[2], ""
	if line, err := strconv.Atoi(parts[1]); err == nil {
		if countedFromZero.MatchString(cause) {
			line++
		}
		name += ":" + strconv.Itoa(line)
	}
	if strings.Contains(cause, "cannot start any token") {
		hint = "; indent with spaces, not tabs, and leave out any Markdown fence"
	}
	return fault.Input("%s: not valid YAML or JSON: %s%s", name, cause, hint)
}
