// Package export writes a policy's law as a C header that needs no library and allocates nothing.
package export

import (
	"bytes"
	"cmp"
	"embed"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// Options says how a header is written, and what it accepts in a policy.
type Options struct {
	Name     string // the prefix of the C names; empty means the file's name
	Float    bool   // use float, not double
	SelfTest bool   // add test vectors, and a function that replays them
	// Tolerance and Iterations bound the work of a look-ahead, as in [control.Effort]. Zero is automatic.
	Tolerance  float64
	Iterations int
	control.Allow
}

// Write writes player 1's law to path, atomically. It refuses what [control.NewFleet] refuses.
// It returns the prefix of the C names, which differs from the name asked for if C has no room for that.
func Write(path string, p *control.Policy, o Options) (prefix string, err error) {
	o.Name = identifier(cmp.Or(o.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))))
	text, err := render(p, o)
	if err != nil {
		return "", err
	}
	return o.Name, document.WriteFile(path, text)
}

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

// identifier turns any text into a prefix for C names that are neither reserved nor taken.
func identifier(text string) string {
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
	// RefusesMean says that a Fleet would refuse an xbar.
	RefusesMean bool
}

func (d *design) refusesMean(allow control.Allow) bool {
	return !allow.Unstable && d.law.DivergesGivenMean()
}

// render returns a header. o.Name must be an identifier.
func render(p *control.Policy, o Options) ([]byte, error) {
	d, err := newDesign(p, &o)
	if err != nil {
		return nil, err
	}
	h := header{design: d, Type: "float", Limits: "FLT", RefusesMean: d.refusesMean(o.Allow)}
	if o.Float {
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
	prefixes := map[string]string{"law_": o.Name + "_", "LAW_": strings.ToUpper(o.Name) + "_"}
	return placeholder.ReplaceAllFunc(text.Bytes(), func(found []byte) []byte { return []byte(prefixes[string(found)]) }), err
}
