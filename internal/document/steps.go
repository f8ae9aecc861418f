package document

import (
	"bytes"
	"reflect"
	"slices"
	"unique"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// horizon is the key, and the size, that counts the steps of a time axis. It comes first in its table.
const horizon = "horizon"

var horizonSize = unique.Make(horizon)

// perStep returns how many of a matrix's rows, or of a vector's entries, belong to one step,
// and whether it has a time axis. A vector passes no columns.
func (s *sizes) perStep(k *Key, rows, cols int) (each int, timed bool) {
	if !k.varying {
		return rows, false
	}
	steps := s.of(horizonSize).length
	if steps == 0 || rows%steps != 0 {
		return rows, false
	}
	each = s.of(k.shape[0]...).length
	if each == 0 && k.square() {
		each = cols
	}
	if k.Has("stepwise") || steps > 1 && rows == steps*each {
		return rows / steps, true
	}
	return rows, false
}

// validateSteps checks a value's time axis, and returns its first step. A vector is a column.
func (s *sizes) validateSteps(k *Key, m *mat.Dense, maxEntry float64) (*mat.Dense, error) {
	rows, cols := m.Dims()
	each, timed := s.perStep(k, rows, cols)
	switch {
	case !timed && k.Has("stepwise"):
		return nil, fault.Key(k.path, "has %d rows, but must have as many for each of the horizon's %d steps", rows, s.of(horizonSize).length)
	case !timed || rows == 0:
		return m, nil
	}
	if check.Entries(k.path, m, maxEntry) != nil {
		for t := 0; ; t++ {
			if err := check.Entries(k.path, StepOf(m, each, t), maxEntry); err != nil {
				return nil, fault.AtStep(t, err)
			}
		}
	}
	return StepOf(m, each, 0), nil
}

// StepOf views the rows of step t in a matrix that has so many for each step.
func StepOf(m *mat.Dense, rows, t int) *mat.Dense {
	return m.Slice(t*rows, (t+1)*rows, 0, m.RawMatrix().Cols).(*mat.Dense)
}

// setSteps takes a value that may have a time axis, and reports whether it has one. An axis
// must be written in full, so that no misshapen value passes for one.
func (d *decoder) setSteps(r *record, v *Value) (timed bool, err error) {
	k, steps, rank := v.Key, d.known.of(horizonSize).length, len(v.Shape)
	axes := len(k.shape) + 1
	if steps == 0 && rank != axes {
		return false, nil
	}
	each := d.known.of(k.shape[0]...).length
	timed = rank == axes && (k.Kind == Matrix || v.Shape[1] == each && v.Shape[0] > 1 && (each > 1 || steps > 0) || k.Has("stepwise") && steps > 0)
	if !timed {
		rows, cols := len(v.Data), 0
		if k.Kind == Matrix && rank == 2 {
			rows, cols = v.Shape[0], v.Shape[1]
		}
		_, stacked := d.known.perStep(k, rows, cols)
		if steps > 0 && (k.Has("stepwise") || stacked && (rank == 2 || rank == 1 && !k.symmetric)) {
			return false, fault.Key(k.path, "has the shape %v, but a time axis is written in full: %d axes, of which the first has the horizon's %d steps", v.Shape, axes, steps)
		}
		return false, nil
	}
	if each == 0 && k.square() {
		each = v.Shape[2]
	}
	switch {
	case steps == 0:
		return true, fault.Key(k.path, "has %d axes, but only with a horizon may it have one for time", rank)
	case len(v.Data) == 0:
		return true, fault.Key(k.path, "is empty")
	case v.Shape[0] != steps:
		return true, fault.Key(k.path, "has %d steps, but horizon is %d", v.Shape[0], steps)
	case each > 0 && v.Shape[1] != each:
		return true, fault.Key(k.path, "has %d rows at each step, but needs %d", v.Shape[1], each)
	case k.Kind == Vector:
		r.field(k).Set(reflect.ValueOf(v.Data))
		return true, nil
	}
	m := mat.NewDense(steps*v.Shape[1], v.Shape[2], v.Data)
	d.known.addMatrix(k, m)
	*r.matrix(k) = m
	return true, nil
}

// An Axis is a key whose value has a time axis.
type Axis struct {
	*Key
	Shape []int // with the steps first
}

// Axes lists the keys of a valid struct that have a time axis.
func (t Table) Axes(pointer any) (axes []Axis) {
	var known sizes
	for k, field := range t.Given(pointer) {
		steps := known.of(horizonSize).length
		switch {
		case k.Name == horizon:
			known.addHorizon(k, field)
		case steps == 0 && t[0].Name == horizon:
			return nil
		case steps == 0:
		case k.Kind == Matrix:
			m := as[*mat.Dense](field)
			rows, cols := m.Dims()
			if each, timed := known.perStep(k, rows, cols); timed {
				axes = append(axes, Axis{k, []int{steps, each, cols}})
			}
			known.addMatrix(k, m)
		case k.Kind == Vector:
			if each, timed := known.perStep(k, field.Len(), 0); timed {
				axes = append(axes, Axis{k, []int{steps, each}})
			}
		}
	}
	return axes
}

func (s *sizes) addHorizon(k *Key, field reflect.Value) { s.add(horizonSize, int(field.Int()), 0, k) }

// Select points the key's field in dst at step t of its field in src.
func (a Axis) Select(dst, src any, t int) {
	if whole, each := a.Field(src), a.Shape[1]; a.Kind == Vector {
		a.Field(dst).Set(whole.Slice(t*each, (t+1)*each))
	} else {
		a.Field(dst).Set(reflect.ValueOf(StepOf(as[*mat.Dense](whole), each, t)))
	}
}

// Readable refuses the content of a file that is past the reader's limits, as only a time axis makes one.
func Readable(content []byte) error {
	if values := bytes.Count(content, []byte(",")) + bytes.Count(content, []byte("[")) + 2*mostKeys; values > MaxValues || len(content) > MaxBytes {
		return fault.Input("horizon is too long for a file, which holds at most %d values in %d MiB; shorten it", MaxValues, MaxBytes>>20)
	}
	return nil
}

// timed reports whether any of the table's keys may have a time axis.
func (t Table) timed() bool { return slices.ContainsFunc(t, func(k *Key) bool { return k.varying }) }

// MayBeTimed reports whether the first of so many axes would be the key's time axis.
func (k *Key) MayBeTimed(rank int) bool { return k.varying && rank == len(k.shape)+1 }
