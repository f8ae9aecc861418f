// Package export writes a policy's law as a C header.
package export

import (
	"bytes"
	_ "embed"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/fault"
)

//go:embed header.h.tmpl
var headerText string

var notIdentifier = regexp.MustCompile(`[^A-Za-z0-9]+`)

// takenPrefixes would give a name that is in use, such as R_OK of unistd.h: in the
// daemon's client header, in glibc, which covers C and POSIX, or in avr-libc.
var takenPrefixes = strings.Fields(`MFLQ F R W X EX MM PS TD TIME MCHECK SG_INFO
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

// Header returns player 1's law in double or, if single is set, in float. Every C name starts with Identifier(name).
func Header(p *control.Policy, name string, single bool) ([]byte, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	states, inputs, _ := p.Dims()
	name = Identifier(name)
	fields := map[string]any{"Name": name, "NAME": strings.ToUpper(name), "States": states, "Inputs": inputs}
	// values gives the template p's numbers in one type.
	values := func(f formatter) (map[string]any, error) {
		literals := f.literals(p)
		if f.err != nil {
			return nil, f.err
		}
		maps.Copy(literals, fields)
		return literals, nil
	}
	if single {
		floats, err := values(formatter{suffix: "f", bits: 32, largest: math.MaxFloat32})
		if err != nil {
			return nil, fault.Input("%w; export in double", err)
		}
		fields["Type"], fields["Largest"], fields["Values"] = "float", "FLT_MAX", floats
	} else {
		doubles, _ := values(formatter{bits: 64, largest: math.MaxFloat64})
		narrow, err := values(formatter{bits: 32, largest: math.MaxFloat32})
		fields["Type"], fields["Largest"], fields["Values"] = "double", "DBL_MAX", doubles
		fields["Narrow"], fields["NarrowError"] = narrow, err
	}
	var header bytes.Buffer
	err := template.Must(template.New("header").Parse(headerText)).Execute(&header, fields)
	return header.Bytes(), err
}

// A formatter writes C literals of one type, and keeps the first value that does not fit it.
type formatter struct {
	suffix  string
	bits    int
	largest float64
	err     error
}

func (f *formatter) literals(p *control.Policy) map[string]any {
	_, inputs, _ := p.Dims()
	low, high := f.limits(p.UMin, inputs, -1), f.limits(p.UMax, inputs, 1)
	for i := range inputs {
		if low[i] > high[i] && f.err == nil {
			f.err = fault.Input("no float lies between u_min and u_max in entry %d", i+1)
		}
	}
	literals := map[string]any{
		"K": f.matrix("K1", p.K1), "L": f.matrix("L1", p.L1),
		"XRef": f.vector("x_ref", p.XRef), "URef": f.vector("u_ref", p.URef),
		"UMin": f.vector("u_min", low), "UMax": f.vector("u_max", high),
	}
	if p.Dt != 0 {
		literals["Dt"] = f.number("dt", p.Dt)
	}
	return literals
}

func (f *formatter) number(name string, v float64) string {
	if math.Abs(v) > f.largest && f.err == nil {
		f.err = fault.Input("%s holds %v, which is too large for a float", name, v)
	}
	text := strconv.FormatFloat(v, 'g', -1, f.bits)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text + f.suffix
}

func (f *formatter) vector(name string, v []float64) string {
	if v == nil {
		return "{0}"
	}
	entries := make([]string, len(v))
	for i := range v {
		entries[i] = f.number(name, v[i])
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

func (f *formatter) matrix(name string, m *mat.Dense) string {
	text := "{\n"
	for i := range m.RawMatrix().Rows {
		text += "    " + f.vector(name, m.RawRowView(i)) + ",\n"
	}
	return text + "}"
}

// limits gives the upper (side 1) or lower (side −1) bounds, with the type's largest
// value for none. They are rounded inwards, so that no input exceeds the policy's.
func (f *formatter) limits(given []float64, inputs int, side float64) []float64 {
	limits := slices.Repeat([]float64{side * f.largest}, inputs)
	for i, v := range given {
		if side*v >= f.largest {
			continue
		}
		limits[i] = v
		if rounded := float32(v); f.bits == 32 && side*(float64(rounded)-v) > 0 {
			limits[i] = float64(math.Nextafter32(rounded, float32(-side*f.largest)))
		}
	}
	return limits
}
