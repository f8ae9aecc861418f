package document

import (
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"
)

// FormatNumber gives the shortest text that reads back as exactly v. An
// infinity, which only a limit may be, becomes null.
func FormatNumber(v float64) string {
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
