package document

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The parser takes microseconds and hundreds of bytes for each value, and holds them
// all at once. So a long run of plain numbers passes through it as one tagged index.
const (
	rowTag      = "!mflq-row"
	shortestRow = 16
	blanks      = " \t\n"
	numerals    = "0123456789.eE+-"
)

// A row is entries of a list, as written from the start of the first to the end of the last.
type row struct {
	text   string
	dashed bool // one entry a line, and not between commas
}

// takeBracketedRow sets aside the list that has just opened, if it is a long one of plain numbers.
func (o *outline) takeBracketedRow() {
	ahead := o.text[o.at:]
	after := strings.TrimLeft(ahead, numerals+blanks+",")
	text := strings.TrimRight(ahead[:len(ahead)-len(after)], blanks)
	if strings.HasPrefix(after, "]") {
		text = strings.TrimSuffix(text, ",")
		o.setAside(row{text: text}, strings.Count(text, ",")+1)
	}
}

// takeDashedRow sets aside a long run of lines that each hold a dash at column and a
// plain number. The first of those dashes has just been read.
func (o *outline) takeDashedRow(column int) {
	end, entries := o.at, 0
	for next := o.at; ; {
		ahead := strings.TrimLeft(o.text[next:], " ")
		after := strings.TrimLeft(ahead, numerals)
		number := ahead[:len(ahead)-len(after)]
		line, ended := strings.CutPrefix(strings.TrimLeft(after, " "), "\n")
		if !ended || number == "" || number == "-" {
			break
		}
		end, entries = len(o.text)-len(after), entries+1
		dashed := strings.TrimLeft(line, " ")
		if len(line)-len(dashed) != column || !strings.HasPrefix(dashed, "- ") {
			break
		}
		next = len(o.text) - len(dashed) + 1
	}
	o.setAside(row{o.text[o.at:end], true}, entries)
}

// setAside passes over a row that starts here, whose first entry has been counted.
func (o *outline) setAside(r row, entries int) {
	if entries < shortestRow {
		return
	}
	o.addEntries(entries - 1)
	breaks := strings.Count(r.text, "\n")
	o.rest.WriteString(o.text[o.copied:o.at])
	o.rest.WriteString(" " + rowTag + " " + strconv.Itoa(len(o.rows)) + strings.Repeat("\n", breaks))
	o.rows[strconv.Itoa(len(o.rows))] = r
	if breaks > 0 {
		o.line, o.start = o.line+breaks, o.at+strings.LastIndexByte(r.text, '\n')+1
	}
	o.at += len(r.text)
	o.copied = o.at
}

// resolve returns the node that an alias stands for, and a list with its rows put back.
func (f *File) resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	isRow := func(entry *yaml.Node) bool { return entry.Tag == rowTag }
	if node.Kind != yaml.SequenceNode || !slices.ContainsFunc(node.Content, isRow) {
		return node
	}
	list := *node
	list.Content = nil
	for _, entry := range node.Content {
		if isRow(entry) {
			list.Content = f.rows[entry.Value].appendTo(list.Content, entry.Line)
		} else {
			list.Content = append(list.Content, entry)
		}
	}
	return &list
}

// appendTo appends the entries of a row that starts on line.
func (r row) appendTo(list []*yaml.Node, line int) []*yaml.Node {
	separator := ","
	if r.dashed {
		separator = "\n"
	}
	entries := strings.SplitAfter(r.text, separator)
	nodes := make([]yaml.Node, len(entries))
	list = slices.Grow(list, len(entries))
	for i, entry := range entries {
		value := strings.TrimLeft(entry, blanks)
		nodes[i] = yaml.Node{Kind: yaml.ScalarNode, Line: line + strings.Count(entry[:len(entry)-len(value)], "\n")}
		if r.dashed && i > 0 {
			value = value[len("- "):]
		}
		nodes[i].Value = strings.TrimSpace(strings.TrimSuffix(value, separator))
		list, line = append(list, &nodes[i]), line+strings.Count(entry, "\n")
	}
	return list
}
