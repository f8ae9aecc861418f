package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Listings are most of the generated source, so the commonest pairs of their lines become macros of their own,
// round after round, as in byte pair encoding (Gage, 1994).

// A line is a call of a macro, or else text that stays as it is.
type line struct {
	macro    string
	operands []string
	text     string
}

var macroCall = regexp.MustCompile(`^(\w+)\(([\w,]+)\)\n$`)

func parseLines(listing string) (lines []line) {
	for text := range strings.Lines(listing) {
		if call := macroCall.FindStringSubmatch(text); call != nil {
			lines = append(lines, line{macro: call[1], operands: strings.Split(call[2], ",")})
		} else {
			lines = append(lines, line{text: text})
		}
	}
	return lines
}

func (l line) String() string {
	if l.macro == "" {
		return l.text
	}
	return l.macro + "(" + strings.Join(l.operands, ",") + ")\n"
}

// merged returns the body of a macro for some lines, and the operands that it still needs. A register that recurs
// is given once, and the scratch space not at all. If relative, a line's first offset counts from the one before it.
func merged(relative bool, lines ...line) (body string, operands []string) {
	var text strings.Builder
	last := -1
	for _, l := range lines {
		text.WriteString(l.macro + "(")
		follows := relative && last >= 0
		for i, operand := range l.operands {
			isOffset, at, change := operand[0] <= '9', slices.Index(operands, operand), ""
			if isOffset && follows {
				here, _ := strconv.Atoi(operand)
				there, _ := strconv.Atoi(operands[last])
				at, change, follows = last, fmt.Sprintf("%+d", here-there), false
			} else if isOffset {
				at, last = -1, len(operands)
			}
			if at < 0 && operand != "s" {
				at, operands = len(operands), append(operands, operand)
			}
			switch {
			case change != "":
				operand = "(" + parameter(at) + change + ")"
			case at >= 0:
				operand = parameter(at)
			}
			text.WriteString(operand + separators[min(1, len(l.operands)-1-i)])
		}
	}
	return strings.TrimSuffix(text.String(), ";"), operands
}

var separators = [2]string{");", ","}

const letters = 26

func parameter(i int) string { return string(rune('A' + i)) }

var parameterUse = regexp.MustCompile(`\b[A-Z]\b`)

func parametersOf(body string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(parameterUse.FindAllString(body, -1)))), ",")
}

// eachMerge visits the ways to write the lines from the first on as one, until visit accepts one.
func eachMerge(lines []line, visit func(body string, operands []string, count int) bool) {
	for count := min(2, len(lines)); count > 0; count-- {
		for _, relative := range []bool{true, false}[2-count:] {
			if lines[0].macro == "" || lines[count-1].macro == "" {
				continue
			}
			if body, operands := merged(relative, lines[:count]...); len(operands) <= letters && visit(body, operands, count) {
				return
			}
		}
	}
}

// macroName returns a small letter and a capital, and then perhaps a number, which no instruction or register is.
func macroName(i int) string {
	return fmt.Sprintf("%c%c%.0d", 'a'+i/letters%letters, 'A'+i%letters, i/(letters*letters))
}

// abbreviate shortens some listings, and returns the definitions of the macros that they then use.
func abbreviate(listings ...*string) (definitions string) {
	const mostMacros, eachRound = 1600, 32
	var all [][]line
	for _, listing := range listings {
		all = append(all, parseLines(*listing))
	}
	for defined := 0; defined < mostMacros; {
		names := map[string]string{}
		for _, body := range bestMerges(all, eachRound) {
			names[body] = macroName(defined)
			definitions += fmt.Sprintf("#define %s(%s) %s\n", names[body], parametersOf(body), body)
			defined++
		}
		if len(names) == 0 {
			break
		}
		for i := range all {
			all[i] = rewrite(all[i], names)
		}
	}
	for i, lines := range all {
		var text strings.Builder
		for _, l := range lines {
			text.WriteString(l.String())
		}
		*listings[i] = text.String()
	}
	return definitions
}

// bestMerges returns the bodies of the macros that would save most. No two start with the same macro, as they would compete for lines.
func bestMerges(listings [][]line, most int) (bodies []string) {
	savings := map[string]int{}
	for _, lines := range listings {
		for i := range lines {
			eachMerge(lines[i:], func(body string, operands []string, count int) bool {
				for _, l := range lines[i:][:count] {
					savings[body] += len(l.String())
				}
				savings[body] -= len(line{macro: "aA", operands: operands}.String())
				return false
			})
		}
	}
	maps.DeleteFunc(savings, func(body string, saved int) bool { return saved < 3*len(body) }) // which its definition would cost
	taken := map[string]bool{}
	for _, body := range slices.SortedFunc(maps.Keys(savings), func(a, b string) int { return cmp.Or(savings[b]-savings[a], cmp.Compare(a, b)) }) {
		if first, _, _ := strings.Cut(body, "("); !taken[first] && len(bodies) < most {
			bodies, taken[first] = append(bodies, body), true
		}
	}
	return bodies
}

func rewrite(lines []line, names map[string]string) (shorter []line) {
	for len(lines) > 0 {
		next, taken := lines[0], 1
		eachMerge(lines, func(body string, operands []string, count int) bool {
			if names[body] != "" {
				next, taken = line{macro: names[body], operands: operands}, count
			}
			return names[body] != ""
		})
		shorter, lines = append(shorter, next), lines[taken:]
	}
	return shorter
}
