package document

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"unique"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/fault"
)

// A Value is what a file or Python gives for a key, before its shorthand is expanded.
type Value struct {
	Key     *Key
	Shape   []int     // empty for a number, and one length for a flat list
	Data    []float64 // row by row; a flag is 0 or 1
	Whole   any       // the value itself, for the kinds Text, Seed and Names
	Members []Value   // of a group
	// Room, unless it is nil, takes the header of a matrix, which saves allocating one.
	Room *mat.Dense
}

// states is the size along which a flat list runs.
var states = unique.Make("states")

// maxCount is the limit on a whole number, below which it converts to an int64 safely.
const maxCount = 1 << 62

type decoder struct {
	all   []Value
	known sizes
}

// Decode expands the shorthands of values, and sets their fields, which keep their storage.
// It leaves to [Table.Validate] whatever the fields can show.
func (t Table) Decode(pointer any, values []Value) error {
	d := decoder{all: values}
	return d.decode(t, pointer, values)
}

// decode goes in the table's order, as earlier keys set the sizes of later shorthands.
func (d *decoder) decode(t Table, pointer any, values []Value) error {
	r, order := t.recordAt(pointer), make([]int, 0, usualKeys)
	for i := range values {
		at := len(order)
		order = append(order, i)
		for ; at > 0 && values[order[at-1]].Key.position > values[i].Key.position; at-- {
			order[at] = order[at-1]
		}
		order[at] = i
	}
	for i, at := range order {
		k := values[at].Key
		if i+1 < len(order) && values[order[i+1]].Key == k {
			return fault.At(k.path, fault.Input("%s and %s are both given, but they name the same matrix", k.Alias, k.Name))
		}
		if err := d.set(&r, &values[at]); err != nil {
			return err
		}
		if k.Name == horizon {
			d.known.addHorizon(k, r.field(k))
		}
	}
	return nil
}

// Fill gives each absent key its default, if it has one and its sizes are known.
func (t Table) Fill(pointer any) {
	var d decoder
	for k, field := range t.Given(pointer) {
		if k.Kind == Matrix {
			d.known.addMatrix(k, as[*mat.Dense](field))
		} else if k.Name == horizon {
			d.known.addHorizon(k, field)
		}
	}
	unknown := func(axis []sizeName) bool { return d.known.of(axis...).key == nil }
	r := t.recordAt(pointer)
	for _, k := range t {
		if k.byDefault == "" || r.has(k) || slices.ContainsFunc(k.shape, unknown) {
			continue
		}
		number, err := strconv.ParseFloat(k.byDefault, 64)
		if err != nil || d.set(&r, &Value{Key: k, Data: []float64{number}}) != nil {
			panic("the default of " + k.path + " is no value of it")
		}
	}
}

func (d *decoder) set(r *record, v *Value) error {
	k := v.Key
	if k.varying {
		timed, err := d.setSteps(r, v)
		if timed || err != nil {
			return err
		}
	}
	var field reflect.Value
	if k.Kind != Matrix {
		field = r.field(k)
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	switch {
	case k.Kind == Group:
		return d.decode(k.Members, members(field), v.Members)
	case v.Whole != nil:
		field.Set(reflect.ValueOf(v.Whole).Convert(field.Type()))
	case len(v.Shape) > 2:
		return fault.Key(k.path, "has %d axes, but a matrix has 2", len(v.Shape))
	case len(v.Data) == 0:
		return fault.Key(k.path, "is empty")
	case k.Kind == Matrix:
		m, err := d.matrix(v)
		if err != nil {
			return err
		}
		d.known.addMatrix(k, m)
		*r.matrix(k) = m
	case k.Kind == Vector && len(v.Shape) == 2 && min(v.Shape[0], v.Shape[1]) > 1:
		return fault.Key(k.path, "must be a flat list, but is a %d×%d matrix", v.Shape[0], v.Shape[1])
	case k.Kind == Vector:
		entries := v.Data
		if len(v.Shape) == 0 || len(entries) == 1 && k.unbounded != 0 {
			entries = slices.Repeat(entries, d.known.of(k.shape[0]...).length)
		}
		*as[*[]float64](field.Addr()) = entries
	case len(v.Data) > 1:
		return fault.Key(k.path, "must be one number, but has %d", len(v.Data))
	default:
		return k.setNumber(field, v.Data[0])
	}
	return nil
}

func (k *Key) setNumber(field reflect.Value, x float64) error {
	if k.Kind == Flag {
		if x != 0 && x != 1 {
			return fault.Key(k.path, "must be true or false, but is %v", x)
		}
		field.SetBool(x == 1)
		return nil
	}
	// In a field zero means the default, which a zero that is written out must not.
	if err := k.validateNumber(x); err != nil {
		return err
	}
	switch {
	case k.Kind == Number:
		field.SetFloat(x)
	case x != math.Trunc(x) || x >= maxCount:
		return fault.Key(k.path, "must be a whole number below 2**62, not %v", x)
	default:
		field.SetInt(int64(x))
	}
	return nil
}

func (d *decoder) matrix(v *Value) (*mat.Dense, error) {
	k, entries := v.Key, len(v.Data)
	if len(v.Shape) == 2 {
		return v.view(v.Shape[0], v.Shape[1]), nil
	}
	rows, cols := d.known.of(k.shape[0]...).length, d.known.of(k.shape[1]...).length
	switch rank := len(v.Shape); {
	case k.symmetric && entries == 1 && rows <= 1:
		return v.view(1, 1), nil
	case k.symmetric && rank == 0:
		return Diagonal(slices.Repeat(v.Data, max(rows, 1))), nil
	case k.symmetric && rows > 0 && entries != rows:
		return nil, fault.Key(k.path, "lists %d diagonal entries, but needs %d", entries, rows)
	case k.symmetric:
		return Diagonal(v.Data), nil
	case rank == 0 && v.Data[0] == 0 && rows > 0 && cols > 0:
		return mat.NewDense(rows, cols, nil), nil
	case rank == 0 && d.known.of(states).length > 1:
		return nil, fault.Key(k.path, "is one number, but there are %d states: write it as a list of rows", d.known.of(states).length)
	case k.square() && entries > 1:
		return nil, fault.Key(k.path, "is a flat list, but must be a list of rows, such as [[1, 2], [3, 4]]")
	case (k.shape[0][0] == states) == d.oneState(v):
		// A flat list runs along the states, or across them if there is only one.
		return v.view(1, entries), nil
	}
	return v.view(entries, 1), nil
}

// view returns the value's own entries as a matrix.
func (v *Value) view(rows, cols int) *mat.Dense {
	m := v.Room
	if m == nil {
		m = new(mat.Dense)
	}
	m.SetRawMatrix(blas64.General{Rows: rows, Cols: cols, Stride: cols, Data: v.Data})
	return m
}

// oneState reports whether the keys show that there is one state, for a matrix written flat.
func (d *decoder) oneState(flat *Value) bool {
	if n := cmp.Or(d.known.of(states).length, statesShown(d.all)); n > 0 {
		return n == 1
	}
	// K1: [1, 2] beside u_max: [3, 4] has a row for each input.
	return slices.ContainsFunc(d.all, func(v Value) bool {
		return v.Key.Kind == Vector && v.Key.shape[0][0] == flat.Key.shape[0][0] && len(v.Data) == len(flat.Data)
	})
}

// statesShown returns the number of states by the first value that leaves no doubt, or zero.
func statesShown(values []Value) int {
	for _, v := range values {
		k := v.Key
		axis := slices.IndexFunc(k.shape, func(names []sizeName) bool { return names[0] == states })
		switch {
		case k.Kind == Group && statesShown(v.Members) > 0:
			return statesShown(v.Members)
		case axis < 0:
		case k.Kind == Matrix && len(v.Shape) == 2:
			return v.Shape[axis]
		case k.Kind == Vector && len(v.Shape) > 0 && k.unbounded == 0, k.square() && k.required && !k.symmetric:
			return len(v.Data)
		}
	}
	return 0
}

// Diagonal returns the diagonal matrix with the given entries.
func Diagonal(entries []float64) *mat.Dense {
	m := mat.NewDense(len(entries), len(entries), nil)
	for i, v := range entries {
		m.Set(i, i, v)
	}
	return m
}
