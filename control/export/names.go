package export

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A nameList is the names of the states or of the inputs, as C.
type nameList struct {
	Noun        string // STATE or INPUT
	Identifiers []string
	Literals    string
}

func nameLists(states, inputs []string) (lists []nameList) {
	for i, names := range [][]string{states, inputs} {
		if names == nil {
			continue
		}
		list := nameList{Noun: []string{"STATE", "INPUT"}[i]}
		literals := make([]string, len(names))
		for j, name := range names {
			word := cmp.Or(strings.ToUpper(strings.Trim(notIdentifier.ReplaceAllString(name, "_"), "_")), strconv.Itoa(j))
			for slices.Contains(list.Identifiers, word) {
				word += "_" + strconv.Itoa(j)
			}
			list.Identifiers, literals[j] = append(list.Identifiers, word), stringLiteral(name)
		}
		list.Literals = strings.Join(literals, ", ")
		lists = append(lists, list)
	}
	return lists
}

// stringLiteral writes in octal each byte that could end the string, make a trigraph or be taken for a [placeholder].
func stringLiteral(text string) string {
	var literal strings.Builder
	for i, c := range []byte(text) {
		if c > '~' || strings.IndexByte(`"\?`, c) >= 0 || c == '_' && strings.HasSuffix(strings.ToLower(text[:i]), "law") {
			fmt.Fprintf(&literal, `\%03o`, c)
		} else {
			literal.WriteByte(c)
		}
	}
	return `"` + literal.String() + `"`
}
