package export

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/dense"
	"github.com/mflq/mflq/internal/fault"
	"github.com/mflq/mflq/internal/observer"
)

// A design says which parts of the fleet a policy needs.
type design struct {
	observer.Sizes
	FleetKey string // empty if the stateless functions can honour the policy
	Memory   bool
	Filter   bool
	Sensing  bool // there is a C
	Screened bool // there is a sensor_limit
	Strays   bool
	Barred   bool  // the blocks differ in their dynamics or filter
	Aims     bool  // there is a delay to predict over, or a target
	Averages bool  // the fleet keeps its mean memory
	Seats    bool  // agents are followed by their ids
	Coupled  bool  // one agent's plan moves the others'
	Plan     *plan // nil without a look-ahead
	Run      *run  // nil without a self-test
	Hash     string
	Names    []nameList

	law *observer.Law
	dt  float64
}

func newDesign(p *control.Policy, o *Options) (*design, error) {
	file, err := p.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if p.Horizon > 0 {
		return nil, fault.Finite("policy")
	}
	w := observer.LawOf(p)
	d := &design{
		Sizes: w.Sizes(), FleetKey: p.FleetKey(), Memory: w.Memory, Filter: p.Filter != nil, Sensing: p.Filter != nil && p.C != nil,
		Screened: slices.ContainsFunc(p.SensorLimit, check.IsFinite), Strays: check.IsFinite(w.Stray), law: w, dt: p.Dt,
		Hash: fmt.Sprintf("%x", sha256.Sum256(file)), Names: nameLists(p.StateNames, p.InputNames),
	}
	if d.Plan, err = newPlan(w.Plan, o); err != nil {
		return nil, err
	}
	// C must refuse what a Fleet does.
	asFleet := control.FleetOptions{Allow: o.Allow, Effort: control.Effort{Tolerance: o.Tolerance, Iterations: o.Iterations}}
	if _, err := control.NewFleet(p, asFleet); err != nil {
		return nil, err
	}
	if o.SelfTest {
		if d.Run, err = d.newRun(p, asFleet); err != nil {
			return nil, err
		}
	}
	d.Seats, d.Coupled = d.Memory || d.Plan != nil, d.Plan != nil && d.Plan.Coupling != nil
	if !d.Memory {
		return d, nil
	}
	d.Barred = !mat.Equal(w.Advance(0), w.Advance(1)) || d.Filter && !mat.Equal(w.Blocks[0].Gain, w.Blocks[1].Gain)
	d.Aims = d.Biases > 0 || d.Whole > 0 || d.Fraction > 0
	d.Averages = d.Barred || d.Aims
	return d, nil
}

// AimRows is the C name of [observer.Sizes.Aimed].
func (d *design) AimRows() string {
	if d.Biases > 0 {
		return "LAW_FLEET_AIM"
	}
	return "LAW_FLEET_FED"
}

// values holds a policy's numbers as literals of one type.
type values struct {
	Dt, Bound, Run   string
	Stateless, Gains []field
}

// A field is a C declaration and its value.
type field struct{ Type, Name, Shape, Comment, Literal string }

const (
	realType  = "law_real"
	countType = "unsigned long"
	// inMacro continues a line of the gains' initialiser.
	inMacro = " \\\n    "
)

func countField(name string, count int, comment string) field {
	return field{countType, name, "", comment, fmt.Sprintf("%dUL", count)}
}

func (f *formatter) numberField(name string, v float64, comment string) field {
	return field{realType, name, "", comment, f.number(name, v)}
}

func (f *formatter) vectorField(name string, v []float64, comment string) field {
	return field{realType, name, fmt.Sprintf("[%d]", len(v)), comment, f.vector(name, v)}
}

func (f *formatter) matrixField(name string, m *mat.Dense, comment string) field {
	rows, cols := m.Dims()
	return field{realType, name, fmt.Sprintf("[%d][%d]", rows, cols), comment, f.matrix(name, m, inMacro)}
}

// values returns an error if a number does not fit f's type.
func (d *design) values(f *formatter) (*values, error) {
	w := d.law
	low, high := f.limits(w.Low, -1), f.limits(w.High, 1)
	for i := range low {
		if low[i] > high[i] {
			return nil, fault.Input("no float lies between u_min and u_max in %v", fault.Entry("inputs", i))
		}
	}
	v := &values{Bound: f.number("", f.bound)}
	if d.dt != 0 {
		v.Dt = f.number("dt", d.dt)
	}
	setpoint := []field{
		f.vectorField("x_ref", w.XRest, ""), f.vectorField("u_ref", w.URest, ""), f.vectorField("u_min", low, ""), f.vectorField("u_max", high, ""),
	}
	if d.FleetKey == "" {
		const shape = "[LAW_INPUTS][LAW_STATES]"
		v.Stateless = append([]field{
			{Name: "K", Shape: shape, Literal: f.matrix("K1", w.Gains[0], "\n")}, {Name: "L", Shape: shape, Literal: f.matrix("L1", w.Gains[1], "\n")},
		}, setpoint...)
	} else if largest := max(slices.Max(w.XRest), -slices.Min(w.XRest)); largest > f.bound {
		return nil, fault.Input("x_ref holds %v, but a reading above %v counts as not finite", largest, f.bound)
	}
	gains := append([]field{f.matrixField("K1", w.Gains[0], ""), f.matrixField("L1", w.Gains[1], "")}, setpoint...)
	gains = append(gains, f.vectorField("safe", w.Safe, "what a failed agent gets"))
	if d.Screened {
		gains = append(gains, f.vectorField("sensor_limit", capped(w.Limit, f.bound), ""))
	}
	if d.Strays {
		gains = append(gains, f.numberField("stray", w.Stray, ""))
	}
	if d.Memory {
		gains = append(gains, d.observerFields(f)...)
	}
	if d.Plan != nil {
		gains = append(gains, d.planFields(f)...)
	}
	if d.Run != nil {
		v.Run = d.Run.literal(f)
	}
	v.Gains = append([]field{d.layout(f, gains)}, gains...)
	return v, f.err
}

func capped(v []float64, bound float64) []float64 {
	v = slices.Clone(v)
	for i := range v {
		v[i] = math.Min(v[i], bound)
	}
	return v
}

// layout is a checksum of all that two policies must share for one's code to run the other's gains.
func (d *design) layout(f *formatter, gains []field) field {
	text := fmt.Sprint(f.bits, d.Remembered(), d.Acting())
	if d.Plan != nil {
		text += fmt.Sprint(d.Plan.Limited)
	}
	for _, each := range gains {
		text += each.Name + each.Shape
	}
	return field{countType, "layout", "", "a checksum of this struct's fields and sizes", fmt.Sprintf("%#08xUL", crc32.ChecksumIEEE([]byte(text)))}
}

// observerFields gives the maps of the memory as changes to the state, so that C never multiplies a large state by 1.
// It leaves out the rows and columns that are zero in every policy.
func (d *design) observerFields(f *formatter) []field {
	w := d.law
	fields := []field{countField("coast", w.Coast, "the most steps on prediction alone")}
	// add takes some columns of both blocks' maps.
	add := func(name, comment string, blocks [2]*mat.Dense, rows, first, cols int) {
		fields = append(fields, f.matrixField(name, dense.Part(blocks[0], 0, first, rows, cols), comment))
		if d.Barred {
			fields = append(fields, f.matrixField(name+"_mean", dense.Part(shared(blocks), 0, first, rows, cols), ""))
		}
	}
	memory, due := d.Estimated()+d.Remembered(), d.Acting()*d.Inputs
	advance := d.lessState(w.Advance)
	add("motion", "the state's change in a step, from the estimate", advance, d.States, 0, d.Estimated())
	add("drive", "and from the inputs that are due", advance, d.States, memory-due, due)
	if d.Filter {
		add("filter", "the Kalman gain", [2]*mat.Dense{w.Blocks[0].Gain, w.Blocks[1].Gain}, d.Estimated(), 0, d.Sensors)
		fields = append(fields, f.vectorField("gate", capped(w.Gate, f.bound), "the greatest innovation"))
		first, again := w.Settling()
		fields = append(fields, countField("settling", first, "the readings after a start for which the gate is wider"), countField("resettling", again, "and after a restart"))
	}
	if d.Sensing {
		fields = append(fields, f.matrixField("sensing", w.C, "the policy's C"), f.matrixField("sensing_inverse", dense.PseudoInverse(w.C), ""))
	}
	if !d.Aims {
		return fields
	}
	// The oldest input has already acted.
	aim := d.lessState(w.Aim)
	add("ahead", "from w, the change over the delay less the target", aim, d.Aimed(), 0, memory-d.Inputs)
	if d.Biases == 0 {
		return fields
	}
	if !d.Barred {
		fields = append(fields, f.matrixField("ahead_mean", dense.Part(shared(aim), 0, d.States, d.Aimed(), d.Biases), "on the mean bias"))
	}
	add("bias_inverse", "", [2]*mat.Dense{dense.PseudoInverse(w.Blocks[0].Bias), dense.PseudoInverse(w.Blocks[1].Bias)}, d.Biases, 0, d.States)
	return fields
}

// lessState returns both blocks' maps of the memory, less the state itself.
func (d *design) lessState(of func(block int) *mat.Dense) (blocks [2]*mat.Dense) {
	for i := range blocks {
		blocks[i] = of(i)
		dense.AddAt(blocks[i], 0, 0, -1, dense.Identity(d.States))
	}
	return blocks
}

// shared returns the part of the blocks' maps that acts on the population's mean, which may be zero.
func shared(blocks [2]*mat.Dense) *mat.Dense {
	if m := observer.NewAffine(blocks[0], blocks[1], nil, nil).Shared; m != nil {
		return m
	}
	rows, cols := blocks[0].Dims()
	return mat.NewDense(rows, cols, nil)
}
