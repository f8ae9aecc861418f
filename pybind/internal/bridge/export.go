package bridge

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/document"
)

// Array becomes a float64 NumPy array, or a float if it has no dimensions.
type Array struct {
	Shape []int
	Data  []float64
}

// Unfilled becomes a matrix that Fill writes in place, which saves a copy. If
// Fill fails, so does the call. If it has warnings, the result is a list of the matrix and them.
type Unfilled struct {
	Rows, Cols int
	Fill       func(entries []float64) (warnings []any, err error)
}

// Record becomes a dict.
type Record = map[string]any

// Opaque wraps a value that Python is to hold by a handle of its own.
type Opaque struct{ Value any }

// Parted is a value whose parts are made only when Python asks for them by
// name. Part runs with the GIL held.
type Parted interface {
	Part(name string) any
}

// Read returns a part of the value behind h, or the whole of it if name is
// empty, as [Export] does.
func (h Handle) Read(name string) (_ any, err error) {
	defer Recover(&err)
	value := As[any](h)
	if name != "" {
		value = value.(Parted).Part(name)
	}
	return Export(value), nil
}

// Export reduces value to the types that have a twin in Python: nil, bool,
// int64, float64, string, error, []uint64, Array, Unfilled, Opaque, []any and Record.
// A struct becomes a Record keyed by its fields' names, as [Field] has them.
func Export(value any) any {
	switch value := value.(type) {
	case nil, error, []uint64, Array, Unfilled, Opaque:
		return value
	case []float64:
		if value == nil {
			return nil
		}
		return Array{[]int{len(value)}, value}
	case *mat.Dense:
		if value == nil {
			return nil
		}
		raw := value.RawMatrix()
		if raw.Stride != raw.Cols {
			raw = mat.DenseCopyOf(value).RawMatrix()
		}
		return Array{[]int{raw.Rows, raw.Cols}, raw.Data[:raw.Rows*raw.Cols]}
	}
	return exportKind(reflect.ValueOf(value))
}

func exportKind(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Bool:
		return v.Bool()
	case reflect.Int, reflect.Int64:
		return v.Int()
	case reflect.Float64:
		return v.Float()
	case reflect.String:
		return v.String()
	case reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		return Export(v.Elem().Interface())
	case reflect.Slice, reflect.Array:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = Export(v.Index(i).Interface())
		}
		return list
	case reflect.Map:
		record := Record{}
		for key, item := range v.Seq2() {
			record[key.String()] = Export(item.Interface())
		}
		return record
	case reflect.Struct:
		return exportStruct(v)
	}
	panic(fmt.Sprintf("%v has no twin in Python", v.Type()))
}

func exportStruct(v reflect.Value) Record {
	record := Record{}
	for _, f := range fieldsOf(v.Type()) {
		record[f.name] = Export(f.of(v))
	}
	return record
}

// Field returns a field of the struct that pointer points to. It is named by its key tag, its
// JSON tag, or its name in Go, so that free_states is FreeStates. An absent key is nil.
func Field(pointer any, name string) any {
	v := reflect.ValueOf(pointer).Elem()
	joined := strings.ReplaceAll(name, "_", "")
	for _, f := range fieldsOf(v.Type()) {
		if f.name == name || !f.isKey && strings.EqualFold(f.name, joined) {
			return f.of(v)
		}
	}
	panic(fmt.Sprintf("%v has no field %s", v.Type(), name))
}

type field struct {
	name  string
	index []int
	isKey bool
	// automatic says that the key reads as True when it holds [document.Automatic].
	automatic bool
}

func (f field) of(structure reflect.Value) any {
	v := structure.FieldByIndex(f.index)
	if f.isKey && v.IsZero() {
		return nil
	}
	if f.automatic && v.Int() == document.Automatic {
		return true
	}
	return v.Interface()
}

// fields holds the result of fieldsOf for each type, as reading tags takes microseconds.
var fields sync.Map

func fieldsOf(structure reflect.Type) (list []field) {
	if known, ok := fields.Load(structure); ok {
		return known.([]field)
	}
	for _, f := range reflect.VisibleFields(structure) {
		key := f.Tag.Get("key")
		name, _, _ := strings.Cut(cmp.Or(key, f.Tag.Get("json")), ",")
		if f.IsExported() && !f.Anonymous && name != "-" {
			list = append(list, field{cmp.Or(name, f.Name), f.Index, key != "", strings.Contains(key, ",automatic")})
		}
	}
	fields.Store(structure, list)
	return list
}

// Timed is [Field] for a struct of the table's keys. It gives a value its time axis, if it has one.
func Timed(t document.Table, pointer any, name string) any {
	value := Field(pointer, name)
	for _, axis := range t.Axes(pointer) {
		if axis.Name == name {
			return Array{axis.Shape, Export(value).(Array).Data}
		}
	}
	return value
}

// TimedRecord is [Timed] for every key.
func TimedRecord(t document.Table, pointer any) Record {
	record := Export(pointer).(Record)
	for _, axis := range t.Axes(pointer) {
		record[axis.Name] = Array{axis.Shape, record[axis.Name].(Array).Data}
	}
	return record
}
