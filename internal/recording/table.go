package recording

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mflq/mflq/internal/fault"
)

// Limits on what is read. A recording may be of any length.
const (
	MaxRowBytes   = 1 << 20
	maxTitleLines = 100
)

// table reads CSV as spreadsheets and people write it: under title lines, with
// commas, semicolons or tabs, and with either decimal mark.
type table struct {
	name    string
	opening string   // the first line that is not blank
	header  []string // trimmed
	titles  int      // lines before the CSV reader's first
	start   int64    // bytes before it
	line    int      // where the current row starts
	source  *meter
	rows    *csv.Reader
	marks   [2]int // the first line with a decimal point, and with a decimal comma
	grouped error  // set while every comma so far could be a thousands separator
}

// meter stops a row that never ends, and knows whether the last one did.
type meter struct {
	io.Reader
	read, limit int64
	last        byte
	ended       bool
}

var errLongRow = fmt.Errorf("the row is longer than %d bytes; is a quote left open?", MaxRowBytes)

func (m *meter) Read(p []byte) (int, error) {
	if m.read > m.limit {
		return 0, errLongRow
	}
	n, err := m.Reader.Read(p)
	m.read += int64(n)
	if n > 0 {
		m.last = p[n-1]
	}
	m.ended = err == io.EOF
	return n, err
}

// newlines ends every line with LF, whether it had that, CRLF or a bare CR.
type newlines struct {
	io.Reader
	afterCR bool
}

func (l *newlines) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, b := range p[:n] {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || !l.afterCR:
			kept = append(kept, b)
		}
		l.afterCR = b == '\r'
	}
	return len(kept), err
}

var errNoHeader = errors.New("no header")

// newTable reads up to the header. With errNoHeader, the table still has its opening.
func newTable(name string, r io.Reader, isHeader func(cells []string) bool) (*table, error) {
	decoded := &newlines{Reader: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
	t := &table{name: name, source: &meter{Reader: decoded, limit: MaxRowBytes}}
	text := bufio.NewReaderSize(t.source, 1<<16)
	for t.line = 1; t.line <= maxTitleLines; t.line++ {
		line, err := text.ReadString('\n')
		t.start, t.opening = t.start+int64(len(line)), cmp.Or(t.opening, strings.TrimSpace(line))
		for _, delimiter := range ",;\t" {
			header, _ := newCSV(strings.NewReader(strings.TrimPrefix(line, "#")), delimiter).Read()
			for i, cell := range header {
				header[i] = strings.TrimSpace(cell)
			}
			if isHeader(header) {
				t.header, t.titles, t.rows = header, t.line, newCSV(text, delimiter)
				return t, nil
			}
		}
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, t.failure(err)
		}
	}
	return t, errNoHeader
}

// title names a column in a message.
func (t *table) title(column int) string { return cmp.Or(t.header[column], "the index") }

func newCSV(r io.Reader, delimiter rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.Comment, rows.FieldsPerRecord, rows.ReuseRecord = delimiter, '#', -1, true
	rows.TrimLeadingSpace = delimiter != '\t'
	return rows
}

func (t *table) errorf(format string, args ...any) error {
	return fault.Input("%s:%d: %s", t.name, t.line, fmt.Sprintf(format, args...))
}

// failure places an error of the text, and passes on one of the disk.
func (t *table) failure(err error) error {
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		t.line, err = t.titles+parse.StartLine, parse.Err
	} else if !errors.Is(err, errLongRow) {
		return err
	}
	return t.errorf("%v", err)
}

// next returns the next row that is not blank, or io.EOF.
func (t *table) next() ([]string, error) {
	for {
		t.source.limit = t.source.read + MaxRowBytes
		row, err := t.rows.Read()
		if err == io.EOF && t.grouped != nil {
			return nil, t.grouped
		} else if err != nil {
			t.line++
			return nil, t.failure(err)
		}
		line, _ := t.rows.FieldPos(0)
		t.line = t.titles + line
		filled := 0
		for i, cell := range row {
			row[i] = strings.TrimSpace(cell)
			if row[i] != "" {
				filled = i + 1
			}
		}
		switch {
		case filled > len(t.header):
			return nil, t.errorf("the row has %d cells, but the header has %d; numbers with decimal commas need semicolons between them", len(row), len(t.header))
		case filled > 0:
			return row, nil
		}
	}
}

// unfinished reports whether the row just read ended the file with no line
// break, as a writer that was killed leaves it.
func (t *table) unfinished() bool {
	return t.source.ended && t.source.last != '\n' && t.start+t.rows.InputOffset() == t.source.read
}

var thousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)

// number reads a cell of the current row.
func (t *table) number(row []string, column int) (float64, error) {
	if column >= len(row) || row[column] == "" {
		return 0, t.errorf("%s is missing", t.title(column))
	}
	cell := row[column]
	text, comma := cell, strings.IndexByte(cell, ',') >= 0
	if comma {
		text = strings.Replace(text, ",", ".", 1)
	}
	if rest, ok := strings.CutPrefix(text, "−"); ok {
		text = "-" + rest
	}
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
		return 0, t.errorf("%s is %.40q, which is not a plain finite number", t.title(column), cell)
	}

	switch {
	case comma && t.marks[1] == 0:
		t.marks[1] = t.line
		if t.rows.Comma != ';' && thousands.MatchString(cell) {
			t.grouped = t.errorf("%s is %q, whose comma may mark decimals or thousands; write numbers with a decimal point and no separators", t.title(column), cell)
		}
	case comma && t.grouped != nil && !thousands.MatchString(cell):
		t.grouped = nil
	case !comma && t.marks[0] == 0 && strings.IndexByte(cell, '.') >= 0:
		t.marks[0] = t.line
	}
	if t.marks[0] > 0 && t.marks[1] > 0 {
		return 0, t.errorf("%s is %q, but line %d has a point in a number and line %d a comma; use one decimal mark and no thousands separators", t.title(column), cell, t.marks[0], t.marks[1])
	}
	return v, nil
}
