package trace

import (
	"regexp"
	"strings"
)

// shortNames has the macros to which common.h gives a short name. A key that ends in ",s" stands for a use of the scratch space.
var shortNames = map[string]string{
	"LD,s": "L", "ST,s": "S", "SPLAT,s": "P", "FMAS,s": "AS", "FMULS,s": "MS", "FNMAS,s": "NS", "FMAM,s": "AM", "FMA2,s": "A2",
	"FMA": "A", "FMUL": "M", "FNMA": "N", "SPLAT": "SL", "FADD": "AD", "BITCLEAR": "BC", "BITAND": "BA",
	"EVENLANES": "EV", "ODDLANES": "OD", "LOWHALVES": "LO", "HIGHHALVES": "HI",
}

var (
	splatAndTwoUses = regexp.MustCompile(`SPLAT\((.),(.*)\)\n(FMUL|FMA|FNMA)\((.),(.),(.)\)\n(FMUL|FMA|FNMA)\((.),(.),(.)\)\n`)
	loadAndUse      = regexp.MustCompile(`(?m)^L\((.),(\d+)\)\n([AMN])\((.),(.),(.)\)$`)
	resultAndStore  = regexp.MustCompile(`(?m)^([AMN])\((.),(.),(.)\)\nS\((.),(\d+)\)$`)
)

// abbreviate shortens a listing, whose lines are most of the generated source.
func abbreviate(listing string) string {
	listing = join(listing, splatAndTwoUses, "${3}2($1,$4,$6,$8,$10,$2)\n", func(m []string) bool { return m[3] == m[7] && m[5] == m[1] && m[9] == m[1] })
	var text strings.Builder
	for line := range strings.Lines(listing) {
		macro, operands, _ := strings.Cut(line, "(")
		if rest, inScratch := strings.CutSuffix(operands, ",s)\n"); inScratch && shortNames[macro+",s"] != "" {
			line = shortNames[macro+",s"] + "(" + rest + ")\n"
		} else if shortNames[macro] != "" {
			line = shortNames[macro] + "(" + operands
		}
		text.WriteString(line)
	}
	listing = join(text.String(), resultAndStore, "${1}T($2,$3,$4,$6)", func(m []string) bool { return m[2] == m[5] })
	listing = join(listing, loadAndUse, "L$3($4,$5,$6,$2)", func(m []string) bool { return m[1] == m[6] })
	return join(listing, loadAndUse, "K$3($4,$5,$6,$2)", func(m []string) bool { return m[1] == m[5] })
}

// join writes as one line each run of lines that matches, if its registers agree.
func join(listing string, run *regexp.Regexp, line string, agree func(groups []string) bool) string {
	return run.ReplaceAllStringFunc(listing, func(lines string) string {
		if !agree(run.FindStringSubmatch(lines)) {
			return lines
		}
		return run.ReplaceAllString(lines, line)
	})
}
