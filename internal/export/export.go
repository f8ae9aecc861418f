// Package export writes a policy's law as a C header.
package export

import (
	"bytes"
	"embed"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/fault"
)

//go:embed *.h.tmpl
var templates embed.FS

// placeholder matches the prefix that the templates give their C names.
var placeholder = regexp.MustCompile(`\b(law|LAW)_`)

var notIdentifier = regexp.MustCompile(`[^A-Za-z0-9]+`)

// takenPrefixes would give a name that is in use, such as R_OK of unistd.h: in the
// daemon's client header, in glibc, which covers C and POSIX, or in avr-libc.
var takenPrefixes = strings.Fields(`MFLQ MFLQ_ROW MFLQ_STEP F R W X EX MM PS TD TIME MCHECK SG_INFO
	ARGP_HELP_EXIT NS_OPT_DNSSEC TELCMD TELOPT AUTHTYPE_NAME ENCRYPT_NAME ENCTYPE_NAME SLC_NAME
	AVDD DVDD BATMON`)

// Identifier turns any text into a prefix for C names that are neither reserved nor taken.
func Identifier(text string) string {
	name := strings.Trim(notIdentifier.ReplaceAllString(text, "_"), "_")
	if name == "" || name[0] <= '9' || slices.Contains(takenPrefixes, strings.ToUpper(name)) {
		return strings.TrimSuffix("policy_"+name, "_")
	}
	return name
}

// A header is what the templates are given.
type header struct {
	*design
	// Type is the C type, and Limits the prefix of its macros in float.h.
	Type, Limits string
	// Narrow stands in for Values where double has 32 bits, unless there is a NarrowError.
	Values, Narrow *values
	NarrowError    error
}

// Header returns player 1's law in double or, if single is set, in float. Every C name starts with Identifier(name).
func Header(p *control.Policy, name string, single bool) ([]byte, error) {
	d, err := newDesign(p)
	if err != nil {
		return nil, err
	}
	h := header{design: d, Type: "float", Limits: "FLT"}
	if single {
		h.Values, err = d.values(floatFormat("f"))
	} else {
		h.Type, h.Limits = "double", "DBL"
		h.Values, _ = d.values(doubleFormat())
		h.Narrow, h.NarrowError = d.values(floatFormat(""))
	}
	if err != nil {
		return nil, fault.Input("%w; export in double", err)
	}
	var text bytes.Buffer
	err = template.Must(template.ParseFS(templates, "*.h.tmpl")).ExecuteTemplate(&text, "header.h.tmpl", h)
	name = Identifier(name)
	prefixes := map[string]string{"law_": name + "_", "LAW_": strings.ToUpper(name) + "_"}
	return placeholder.ReplaceAllFunc(text.Bytes(), func(found []byte) []byte { return []byte(prefixes[string(found)]) }), err
}
