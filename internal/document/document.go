// Package document holds the keys of games, policies and options: their [Table], their
// shorthands, and their files. Those are YAML, of which JSON is a part, so one reader serves both.
package document

import (
	"bufio"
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
// Both are checked before parsing. Values nest no deeper than a list of matrices,
// and an alias counts at its expanded size, so neither can multiply the work.
const (
	MaxBytes  = 128 << 20
	MaxValues = 4_250_000
)

// respellings mend what the parser lacks: the no-break spaces of text that is pasted
// from a page, and the escaped slash that some JSON encoders always write. They also
// leave one kind of line end.
var respellings = [][2]string{{"\u00a0", " "}, {"\u202f", " "}, {`\/`, "/"}, {"\r\n", "\n"}, {"\r", "\n"}}

// Read reads the file at path, whose keys must be in the table.
func (t Table) Read(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	return t.parse(path, file, info.Size())
}

// Parse is Read for a file's content; name stands for the file in errors.
func (t Table) Parse(name string, data []byte) (*File, error) {
	return t.parse(name, bytes.NewReader(data), int64(len(data)))
}

// readText reads a file of the given size, which is zero if unknown.
func readText(name string, file io.Reader, size int64) (string, error) {
	if size > MaxBytes {
		return "", tooLong(name)
	}
	var decoded strings.Builder
	decoded.Grow(int(size))
	limited := &io.LimitedReader{R: file, N: MaxBytes + 1}
	if _, err := io.Copy(&decoded, transform.NewReader(limited, unicode.BOMOverride(unicode.UTF8.NewDecoder()))); err != nil {
		return "", fault.Input("%w", err)
	}
	if limited.N == 0 {
		return "", tooLong(name)
	}
	text := decoded.String()
	for _, pair := range respellings {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text, nil
}

func (t Table) parse(name string, file io.Reader, size int64) (*File, error) {
	buffered := bufio.NewReaderSize(file, signatureBytes)
	start, err := buffered.Peek(signatureBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fault.Input("%w", err)
	}
	if err := t.refuseForeign(name, start); err != nil {
		return nil, err
	}
	text, err := readText(name, buffered, size)
	if err != nil {
		return nil, err
	}
	f := &File{name: name, places: map[string]place{}, rows: map[string]row{}}
	f.timed = strings.Contains(text, horizon[1:]) || strings.Contains(text, strings.ToUpper(horizon))
	text, err = f.abridge(text)
	if err != nil {
		return nil, err
	}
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
	f.Values = f.values(t, root.Content[0])
	return f, f.err
}

func tooLong(name string) error {
	return fault.Input("%s: the file is longer than the limit of %d MiB", name, MaxBytes>>20)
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
