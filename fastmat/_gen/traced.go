package main

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mflq/mflq/internal/trace"
)

// A traced kernel is long, so it is written once for all processors, as a listing of
// macros. Each instruction set has a short assembly file that defines those and includes the listing.
//
//go:embed macros
var macros embed.FS

// A routine is Go source that becomes a kernel for each of some sizes.
type routine struct {
	name, doc string
	// sizes has up to three numbers for each kernel, of which the first is the states.
	sizes [][]int
	// trace runs the source on matrices from Input, and hands the results to Output, Report and Return.
	trace func(sizes []int)
	// byLane gives each lane a problem. inRows forbids the layout of entries, whose results a vector load must wait for.
	byLane, inRows bool
	// narrowOnly leaves the wide set with the narrow kernels.
	narrowOnly bool
	// inStruct passes the matrices in the package's Operands, for a caller that has many and seldom changes them.
	inStruct bool
}

var routinesByOwner = map[string][]routine{}

// registerTraced adds routines whose kernels go to the owner's internal/kernel, each as a simd.Traced of its name.
func registerTraced(owner string, routines ...routine) {
	routinesByOwner[owner] = append(routinesByOwner[owner], routines...)
}

// sizesUpTo returns every combination of sizes from 1 to their limits.
func sizesUpTo(limits ...int) (all [][]int) {
	if len(limits) == 0 {
		return [][]int{nil}
	}
	for size := 1; size <= limits[0]; size++ {
		for _, rest := range sizesUpTo(limits[1:]...) {
			all = append(all, append([]int{size}, rest...))
		}
	}
	return all
}

func (r routine) layouts(states int) []trace.Layout {
	switch {
	case r.byLane:
		return []trace.Layout{trace.ByLane}
	case states <= 2 && !r.inRows:
		return []trace.Layout{trace.Entries}
	case states <= lanes || r.narrowOnly:
		return []trace.Layout{trace.Rows}
	}
	return []trace.Layout{trace.Rows, trace.WideRows}
}

// A listing is kernels, and the loops that they call.
type listing struct {
	name   string
	layout trace.Layout
	text   string
	loops  []string
}

// add writes a kernel. The macro KERNEL picks its name for the set, since one that is ByLane serves both.
func (l *listing) add(name string, k trace.Kernel) {
	body := ""
	for i, part := range k.Parts {
		if i%2 == 0 {
			body += part
			continue
		}
		if !slices.Contains(l.loops, part) {
			l.text += fmt.Sprintf("\nTEXT %sLoop%d<>(SB), NOSPLIT|NOFRAME, $0\nagain:\n%sJMP again\ndone:\nRET\n", l.name, len(l.loops), part)
			l.loops = append(l.loops, part)
		}
		body += fmt.Sprintf("CALL %sLoop%d<>(SB)\n", l.name, slices.Index(l.loops, part))
	}
	words := len(k.Pointers) + 1
	l.text += fmt.Sprintf("\nTEXT KERNEL(·%s, ·%[1]sWide), NOSPLIT, $0-%d\n", name, (words+min(k.Verdicts, 1))*wordBytes)
	for i := range k.Pointers {
		l.text += fmt.Sprintf("ARG(arg+%d(FP),p%d)\n", i*wordBytes, i)
	}
	l.text += fmt.Sprintf("ARG(arg+%d(FP),s)\nCONSTANTS(constants<>(SB))\n%s", len(k.Pointers)*wordBytes, body)
	if k.Verdicts > 0 {
		l.text += fmt.Sprintf("RESULT(ret+%d(FP))\n", words*wordBytes)
	}
	l.text += "RETURN\n"
}

// A catalogue is the Go source that declares one set's kernels, and enters them in their tables.
type catalogue struct{ set, suffix, declarations, entries string }

func (c *catalogue) add(r routine, name, signature string, sizes []int, k trace.Kernel) {
	c.declarations += fmt.Sprintf("func %s%s%s\n", name, c.suffix, signature)
	c.entries += fmt.Sprintf("%s.Add(simd.%s, %s%s, %d, %s)\n", r.name, c.set, name, c.suffix, k.ScratchWords, joined(sizes, ", "))
}

func (c *catalogue) file(constraint string) []byte {
	text := fmt.Sprintf("//go:build %s\n\npackage kernel\n\n", constraint)
	if c.entries != "" {
		text += fmt.Sprintf("%s%s\nfunc init() {\n%s}\n", simdImport, c.declarations, c.entries)
	}
	return goFile(text)
}

func joined(sizes []int, separator string) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", separator)
}

func writeTraced(owner string, routines []routine) {
	var table trace.Constants
	var operands trace.Operands
	entries, narrow := &listing{name: "entries", layout: trace.Entries}, &listing{name: "narrow", layout: trace.Rows}
	wide, byLane := &listing{name: "wide", layout: trace.WideRows}, &listing{name: "lanes", layout: trace.ByLane}
	listings := []*listing{trace.Entries: entries, trace.Rows: narrow, trace.WideRows: wide, trace.ByLane: byLane}
	narrowSet, wideSet := &catalogue{set: "Narrow"}, &catalogue{set: "Wide", suffix: "Wide"}
	tables := "package kernel\n\n" + simdImport
	for _, r := range routines {
		signature, kind, fields := "", "", (*trace.Operands)(nil)
		if r.inStruct {
			kind, fields = " *Operands", &operands
		}
		for _, sizes := range r.sizes {
			name := strings.ToLower(r.name[:1]) + r.name[1:] + joined(sizes, "x")
			for _, layout := range r.layouts(sizes[0]) {
				k := trace.Compile(layout, &table, fields, func() { r.trace(sizes) })
				signature = fmt.Sprintf("(%s%s, scratch *float64)", strings.Join(k.Pointers, ", "), kind)
				if k.Verdicts > 0 {
					signature += " simd.Failures"
				}
				listings[layout].add(name, k)
				if layout != trace.WideRows {
					narrowSet.add(r, name, signature, sizes, k)
				}
				if layout == trace.WideRows || layout == trace.ByLane {
					wideSet.add(r, name, signature, sizes, k)
				}
			}
		}
		tables += fmt.Sprintf("// %sFunc %s\ntype %[1]sFunc = func%[3]s\n\n// %[1]s has its kernels by size.\nvar %[1]s = simd.Traced[%[1]sFunc]{}\n\n",
			r.name, strings.ReplaceAll(r.doc, "\n", "\n// "), signature)
	}
	if operands.Fields != nil {
		tables += fmt.Sprintf("// Operands has the matrices' data, and the numbers, that the kernels read and write.\ntype Operands struct {\n%s\n}\n", strings.Join(operands.Fields, "\n"))
	}
	files := map[string][]byte{
		".go": goFile(tables), "_asm.go": narrowSet.file("(amd64 || arm64) && !noasm"), "wide_amd64.go": wideSet.file("!noasm"),
		"_amd64.s":        instructionSet("Y", []string{"x86", "avx2"}, narrow, byLane),
		"wide_amd64.s":    instructionSet("Z", []string{"x86", "avx512"}, wide, byLane),
		"entries_amd64.s": instructionSet("X", []string{"x86", "avx2", "entries"}, entries),
		"_arm64.s":        instructionSet("", []string{"neon"}, entries, narrow, byLane),
		"_constants.h":    constantsFile(table),
		"_macros.h":       []byte(generatedHeader + "\n" + abbreviate(&entries.text, &narrow.text, &wide.text, &byLane.text)),
	}
	for _, l := range listings {
		files["_"+l.name+".h"] = []byte(generatedHeader + l.text)
	}
	for suffix, text := range files {
		must(os.WriteFile(filepath.Join(kernelFolder(owner), "ztraced"+suffix), text, 0o644))
	}
}

// instructionSet returns an assembly file that defines the vector registers and the macros, and includes some listings.
func instructionSet(registerPrefix string, macroFiles []string, listings ...*listing) []byte {
	text := generatedHeader + "\n//go:build !noasm\n\n#include \"textflag.h\"\n\n"
	for number, name := range trace.Registers {
		text += fmt.Sprintf("#define %c %s%d\n", name, registerPrefix, number)
	}
	for _, name := range macroFiles {
		definitions, err := macros.ReadFile("macros/" + name + ".h")
		must(err)
		text += "\n" + string(definitions)
	}
	text += "\n#include \"ztraced_constants.h\"\n#include \"ztraced_macros.h\"\n"
	for _, l := range listings {
		text += fmt.Sprintf("#define UNIT %d\n#include \"ztraced_%s.h\"\n#undef UNIT\n", trace.OffsetBytes(l.layout), l.name)
	}
	return []byte(text)
}

func constantsFile(table trace.Constants) []byte {
	text := generatedHeader + "\n"
	for i, word := range table.Words {
		if word != 0 {
			text += fmt.Sprintf("DATA constants<>+%d(SB)/8, $%#x\n", i*wordBytes, word)
		}
	}
	return fmt.Appendf(nil, "%sGLOBL constants<>(SB), RODATA|NOPTR, $%d\n", text, max(1, len(table.Words))*wordBytes)
}
