package document

import (
	"strings"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

const (
	// The parser reads this many values in a quarter of a second, and names faults
	// better than an outline can. Only past it are shapes refused here.
	fewValues = 100_000
	// mostKeys is more than any file has.
	mostKeys = 64
	// timedDepth is the lists round an entry of a matrix with a time axis.
	timedDepth = 3
)

// An outline follows a file's lists and keys without building them. It refuses
// what would take the parser long to refuse, and sets long rows aside.
type outline struct {
	*File
	text         string
	at           int
	line, start  int    // the current line, and where it starts
	open         []list // outermost first
	values, keys int
	key          string // the latest
	misshapen    error

	rest   strings.Builder // what the parser is to read
	copied int             // how much of text that covers
}

type list struct {
	column  int // of a block list's dashes, or inBrackets
	entries int
}

const inBrackets = -1

// abridge returns text for the parser, with every line at its own number.
func (f *File) abridge(text string) (string, error) {
	o := outline{File: f, text: text, line: 1, key: "the file"}
	for o.at < len(text) {
		o.step()
		if o.misshapen != nil && o.values > fewValues {
			return "", o.misshapen
		}
		if o.values > MaxValues {
			return "", fault.Input("%s: the file holds more than the limit of %d values", f.name, MaxValues)
		}
	}
	o.rest.WriteString(text[o.copied:])
	return o.rest.String(), nil
}

func (o *outline) step() {
	mark := o.text[o.at]
	o.at++
	switch mark {
	case '\n':
		o.line, o.start = o.line+1, o.at
	case '#':
		o.skipTo("\n\u0085\u2028\u2029")
	case '"', '\'':
		// What is quoted is a key, a number or a name, and so ends on its line.
		o.skipTo("\n" + string(mark))
		if strings.HasPrefix(o.text[o.at:], string(mark)) {
			o.at++
		}
	case '{', ':', '?':
		o.startKey(mark)
	case '[':
		o.startList(inBrackets)
		o.addEntries(1)
		o.takeBracketedRow()
	case ']':
		if o.innermost() == inBrackets {
			o.open = o.open[:len(o.open)-1]
		}
	case ',':
		if o.innermost() != inBrackets {
			o.startKey(mark)
		} else if !strings.HasPrefix(strings.TrimLeft(o.text[o.at:], blanks), "]") {
			o.addEntries(1)
		}
	case '-':
		if o.innermost() != inBrackets && o.at < len(o.text) && strings.IndexByte(blanks, o.text[o.at]) >= 0 {
			o.dash(o.at - 1 - o.start)
		}
	}
}

func (o *outline) skipTo(ends string) {
	length := strings.IndexAny(o.text[o.at:], ends)
	if length < 0 {
		length = len(o.text) - o.at
	}
	o.at += length
}

// innermost returns the column of the innermost list, which is zero if none is open.
func (o *outline) innermost() int {
	if len(o.open) == 0 {
		return 0
	}
	return o.open[len(o.open)-1].column
}

// startKey takes any mark of a mapping. No list may hold one, so it ends them all.
func (o *outline) startKey(mark byte) {
	o.open = o.open[:0]
	o.values++
	o.keys++
	// In JSON, each key has a comma as well as a colon.
	if o.keys > 2*mostKeys {
		o.refuse("the file has more than %d keys", mostKeys)
	}
	if mark == ':' && o.misshapen == nil {
		before := strings.TrimRight(o.text[o.start:o.at-1], ` "'`)
		o.key = before[strings.LastIndexAny(before, " \t\"'{,")+1:]
	}
}

func (o *outline) dash(column int) {
	for o.innermost() > column {
		o.open = o.open[:len(o.open)-1]
	}
	if len(o.open) == 0 || o.innermost() < column {
		o.startList(column)
	}
	o.addEntries(1)
	o.takeDashedRow(column)
}

func (o *outline) startList(column int) {
	o.open = append(o.open, list{column: column})
	if len(o.open) > timedDepth || len(o.open) == timedDepth && !o.timed {
		o.refuse("%.40s is nested deeper than a list of rows", o.key)
	}
}

func (o *outline) addEntries(count int) {
	o.values += count
	innermost := &o.open[len(o.open)-1]
	innermost.entries += count
	most := check.MaxSize
	if o.timed && len(o.open) == 1 {
		most = check.MaxDeadline
	}
	if innermost.entries > most {
		o.refuse("%.40s has a list of more than %d entries, which is the limit", o.key, most)
	}
}

func (o *outline) refuse(format string, args ...any) {
	if o.misshapen == nil {
		o.misshapen = fault.Input("%s:%d: "+format, append([]any{o.name, o.line}, args...)...)
	}
}
