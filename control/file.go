package control

import (
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

const format = "mflq-policy/1"

var (
	policyKeys = []string{"format", "K1", "L1", "K2", "L2", "dt", "x_ref", "u_ref", "u_min", "u_max", "plant", "free_modes"}
	plantKeys  = []string{"A", "A_bar", "B1", "B1_bar", "B2", "B2_bar"}
	freeKeys   = []string{"deviation", "mean"}
)

// LoadPolicy reads and validates a policy file.
func LoadPolicy(path string) (*Policy, error) {
	file, err := document.Read(path, policyKeys...)
	if err != nil {
		return nil, err
	}
	return decodePolicy(file)
}

// ParsePolicy is [LoadPolicy] for a file's content; name stands for the file in errors.
func ParsePolicy(name string, data []byte) (*Policy, error) {
	file, err := document.Parse(name, data, policyKeys...)
	if err != nil {
		return nil, err
	}
	return decodePolicy(file)
}

func decodePolicy(file *document.Table) (*Policy, error) {
	if !file.Has("format") {
		return nil, file.Locate(fault.Input(`not a policy: it lacks "format": %q`, format))
	}
	if found := file.Text("format"); !strings.EqualFold(found, format) {
		return nil, file.Locate(fault.Input("format is %.40q, but this release reads %q", found, format))
	}
	p := &Policy{Dt: file.Number("dt")}
	plant := file.Table("plant", plantKeys...)
	oneState := check.OneState(func(key string) []int {
		table := file
		if key == "A" {
			table = plant
		}
		if table == nil || !table.Has(key) {
			return nil
		}
		if key == "u_min" || key == "u_max" {
			return []int{len(table.Limits(key, 0, 0))}
		}
		if m, rank := table.Array(key); m != nil {
			return []int{m.RawMatrix().Rows, m.RawMatrix().Cols}[2-rank:]
		}
		return nil
	})
	gain := func(key string) *mat.Dense {
		m, rank := file.Array(key)
		if rank == 1 && oneState {
			return mat.DenseCopyOf(m.T())
		}
		return m
	}
	p.K1, p.L1, p.K2, p.L2 = gain("K1"), gain("L1"), gain("K2"), gain("L2")
	states, inputs, _ := p.Dims()
	p.Setpoint = Setpoint{
		XRef: file.Vector("x_ref", states),
		URef: file.Vector("u_ref", inputs),
		UMin: file.Limits("u_min", inputs, math.Inf(-1)),
		UMax: file.Limits("u_max", inputs, math.Inf(1)),
	}
	if plant != nil {
		read := func(key string) *mat.Dense {
			m, rank := plant.Array(key)
			if rank == 1 && states > 1 {
				return mat.DenseCopyOf(m.T()) // a flat B is a column
			}
			return m
		}
		p.Plant = &Plant{read("A"), read("A_bar"), read("B1"), read("B1_bar"), read("B2"), read("B2_bar")}
	}
	if free := file.Table("free_modes", freeKeys...); free != nil {
		p.FreeModes.Deviation, _ = free.Array("deviation")
		p.FreeModes.Mean, _ = free.Array("mean")
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	if err := p.Validate(); err != nil {
		return nil, file.Locate(err)
	}
	return p, nil
}

// Save writes p to path, atomically, in numbers that read back exactly.
func (p *Policy) Save(path string) error {
	data, err := p.MarshalJSON()
	if err != nil {
		return err
	}
	return document.WriteFile(path, data)
}

// MarshalJSON returns the content of p's file.
func (p *Policy) MarshalJSON() ([]byte, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	file := object{indent: "  "}
	file.add("format", `"`+format+`"`)
	if p.Dt != 0 {
		file.add("dt", document.FormatNumber(p.Dt))
	}
	file.addVector("x_ref", p.XRef)
	file.addVector("u_ref", p.URef)
	file.addVector("u_min", p.UMin)
	file.addVector("u_max", p.UMax)
	file.addMatrix("K1", p.K1)
	file.addMatrix("L1", p.L1)
	file.addMatrix("K2", p.K2)
	file.addMatrix("L2", p.L2)
	if d := p.Plant; d != nil {
		plant := object{indent: "    "}
		for i, m := range []*mat.Dense{d.A, d.ABar, d.B1, d.B1Bar, d.B2, d.B2Bar} {
			plant.addMatrix(plantKeys[i], m)
		}
		file.add("plant", plant.String())
	}
	if p.FreeModes != (FreeModes{}) {
		free := object{indent: "    "}
		free.addMatrix("deviation", p.FreeModes.Deviation)
		free.addMatrix("mean", p.FreeModes.Mean)
		file.add("free_modes", free.String())
	}
	return []byte(file.String() + "\n"), nil
}

// UnmarshalJSON sets p from the content of a policy file.
func (p *Policy) UnmarshalJSON(data []byte) error {
	parsed, err := ParsePolicy("policy", data)
	if err == nil {
		*p = *parsed
	}
	return err
}

// object lays JSON out with one matrix row a line, which encoding/json cannot.
type object struct {
	indent  string
	members []string
}

func (o *object) add(key, value string) {
	o.members = append(o.members, fmt.Sprintf("%s%q: %s", o.indent, key, value))
}

func (o *object) addVector(key string, v []float64) {
	if v != nil {
		o.add(key, document.FormatVector(v))
	}
}

func (o *object) addMatrix(key string, m *mat.Dense) {
	if m != nil {
		o.add(key, document.FormatMatrix(m, o.indent+"  "))
	}
}

func (o *object) String() string {
	return "{\n" + strings.Join(o.members, ",\n") + "\n" + o.indent[2:] + "}"
}
