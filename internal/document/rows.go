package document

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mflq/mflq/internal/check"
)

// The parser takes microseconds and hundreds of bytes for each value, and holds them
// all at once. So a long row of plain numbers passes through it as one tagged key.
const (
	rowTag      = "!mflq-row"
	shortestRow = 16
)

// setRowsAside returns text with a key in place of the entries of each such row. Lines keep their numbers.
func (s *source) setRowsAside(text string) string {
	s.rows = map[string]string{}
	var rest strings.Builder
	for piece := range strings.SplitAfterSeq(text, "[") {
		// Each piece but the first follows a bracket.
		if row, after, closed := strings.Cut(piece, "]"); closed && rest.Len() > 0 && isPlainRow(row) {
			key := strconv.Itoa(len(s.rows))
			s.rows[key], piece = row, rowTag+" "+key+"]"+after
		}
		rest.WriteString(piece)
	}
	return rest.String()
}

func isPlainRow(row string) bool {
	entries := strings.Count(row, ",") + 1
	return entries >= shortestRow && entries <= check.MaxSize &&
		strings.Trim(row, "0123456789.eE+-, ") == "" && !strings.HasSuffix(strings.TrimSpace(row), ",")
}

// resolve returns the node that an alias or a row's key stands for.
func (s *source) resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind != yaml.SequenceNode || len(node.Content) != 1 || node.Content[0].Tag != rowTag {
		return node
	}
	entries := strings.Split(s.rows[node.Content[0].Value], ",")
	row, nodes := *node, make([]yaml.Node, len(entries))
	row.Content = make([]*yaml.Node, len(entries))
	for i, entry := range entries {
		nodes[i] = yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(entry), Line: node.Line}
		row.Content[i] = &nodes[i]
	}
	return &row
}
