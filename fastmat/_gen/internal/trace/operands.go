package trace

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Operands is a struct that some kernels take in place of many parameters. Each field is a word.
type Operands struct {
	// Fields has their declarations.
	Fields []string
}

// word returns where a field is, which it adds if it is new.
func (o *Operands) word(name, kind string) int {
	field := strings.ToUpper(name[:1]) + name[1:] + " " + kind
	if !slices.Contains(o.Fields, field) {
		o.Fields = append(o.Fields, field)
	}
	return slices.Index(o.Fields, field)
}

// Given returns a number that the caller has put among the operands.
func Given(name string) Scalar {
	return Splat(fetched(load, nil, place{pointerRegister(0), current.operands.word(name, "float64") * wordBytes}), 0)
}

// fieldBase stands for the pointer in a word of the operands, until loadPointers gives it a register.
const fieldBase = "@"

var fieldUse = regexp.MustCompile(fieldBase + `\d+`)

// loadPointers puts each of the operands' pointers in a register before it is used: the one that has been idle longest.
func loadPointers(parts []string) {
	const registers = 8 // besides the first, which points at the operands
	var held [registers]string
	var lastUse [registers]int
	now := 0
	for i, part := range parts {
		var text strings.Builder
		for line := range strings.Lines(part) {
			if field := fieldUse.FindString(line); field != "" {
				if i%2 == 1 {
					panic("a loop reads a matrix of the operands that it does not carry")
				}
				r := slices.Index(held[:], field)
				if r < 0 {
					r = slices.Index(lastUse[:], slices.Min(lastUse[:]))
					fmt.Fprintf(&text, "POINTER(%s,%s)\n", pointerRegister(r+1), field[len(fieldBase):])
				}
				now++
				held[r], lastUse[r], line = field, now, strings.Replace(line, field, pointerRegister(r+1), 1)
			}
			text.WriteString(line)
		}
		parts[i] = text.String()
	}
}
