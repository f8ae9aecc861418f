package document

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"gonum.org/v1/gonum/mat"
)

// WriteFile replaces the file at path in one step, so that a reader or a crash
// finds the old content or the new. Windows has no such step, and gets a plain
// write. A link is followed, and a device or pipe is written to, not replaced.
func WriteFile(path string, data []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o666)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	if err := maybe.WriteFile(target, data, 0o666); err != nil {
		if step, ok := errors.AsType[*fs.PathError](err); ok {
			err = step.Err // its path is a temporary file's
		}
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// FormatNumber gives the shortest text that reads back as exactly v. An
// infinity, which only a limit may be, becomes null.
func FormatNumber(v float64) string {
	if math.IsInf(v, 0) {
		return "null"
	}
	return strconv.FormatFloat(v, 'g', -1, 64)
}

// FormatVector gives v as a list that is both JSON and YAML.
func FormatVector(v []float64) string {
	entries := make([]string, len(v))
	for i, entry := range v {
		entries[i] = FormatNumber(entry)
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

// FormatMatrix gives m as a list of rows, one a line, that is both JSON and
// YAML. Every row starts a new line with indent.
func FormatMatrix(m *mat.Dense, indent string) string {
	rows := make([]string, m.RawMatrix().Rows)
	for i := range rows {
		rows[i] = "\n" + indent + FormatVector(m.RawRowView(i))
	}
	return "[" + strings.Join(rows, ",") + "]"
}
