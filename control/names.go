package control

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mflq/mflq/internal/fault"
)

// Names are what messages, tables, plots, recordings and exported C call the states
// and player 1's inputs. Either may be nil, and its entries are then numbered.
type Names struct {
	StateNames []string `key:"states" shape:"states"`
	InputNames []string `key:"inputs" shape:"inputs"`
}

// maxNameLength, in characters, leaves room for a few words and a unit.
const maxNameLength = 64

// recordedColumn matches the columns that recordings have of their own accord.
var recordedColumn = regexp.MustCompile(`(?i)^(step|time|agent|status|(x|y|u|w|xbar|x_ref|u_ref|load)\d+)$`)

// CheckNames refuses a name that is not a short line of text, or that could be taken for another.
func (n Names) CheckNames() error {
	for list, names := range [...][]string{n.StateNames, n.InputNames} {
		key, stem := [...]string{"states", "inputs"}[list], [...]string{"x", "u"}[list]
		for i, name := range names {
			var flaw string
			switch {
			case name == "" || utf8.RuneCountInString(name) > maxNameLength:
				flaw = "a name has 1 to " + strconv.Itoa(maxNameLength) + " characters"
			case !utf8.ValidString(name) || strings.TrimSpace(name) != name || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
				flaw = "a name is one line of printable text, with no space at either end"
			case slices.Contains(names[:i], name) || list == 1 && slices.Contains(n.StateNames, name):
				flaw = "that name is already in use; give each state and input its own"
			case recordedColumn.MatchString(name) && !strings.EqualFold(name, stem+strconv.Itoa(i+1)):
				flaw = "a recording has that name for another column; choose another"
			default:
				continue
			}
			return fault.Key(key, "has %.80q as %v, but %s", name, fault.Entry("", i), flaw)
		}
	}
	return nil
}

// reword puts the policy's names into err.
func (n Names) reword(err error) error {
	return fault.Terms{States: n.StateNames, Inputs: n.InputNames}.Reword(err)
}
