package document

import (
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
	"strings"
	"unique"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/dense"
)

// A Kind is what a key holds. It follows from the type of the key's field.
type Kind int

// The kinds, in the order of a saved file.
const (
	Text   Kind = iota // string
	Flag               // bool
	Count              // int or int64
	Seed               // uint64
	Number             // float64, or *float64 where a zero differs from the default
	Names              // []string
	Vector             // []float64
	Matrix             // *mat.Dense
	Group              // a struct with keys of its own, or a pointer to one
)

// A Table is the keys of a struct: its fields that have a key tag, and those of the
// structs that it embeds. A field's zero value stands for an absent key. The tags are:
//
//	key:"Q,required,symmetric"  the name, and then any of the options below
//	alias:"B"                   another name
//	shape:"states,inputs"       each axis's size, which the first key that has it sets;
//	                            "sensors|states" is the first of those that has been set
//	needs:"B2"                  a key that must be given with this one
//	default:"1"                 the number that [Table.Fill] expands, as if it were written
//	choices:"nested,..."        the only values
//	help:"..."                  the text of a command-line flag
//
// and the options are:
//
//	required      it must be given
//	symmetric     a number is that multiple of the identity, and a flat list a diagonal
//	lower, upper  a limit: an entry may be null or infinite, and one entry stands for all
//	zero, inf     a number, which is otherwise positive and finite, may be this too
//	varying       under a horizon it may have a time axis: each step's rows, or entries, in turn
//	stepwise      under a horizon it must
//	automatic     a whole number may be written true, for [Automatic], or false, for absent
//
// The methods take a pointer to the struct.
type Table []*Key

// Automatic is the whole number that leaves the choice to the program.
const Automatic = -1

// A Key is one field of a [Table].
type Key struct {
	// What a pass over the table reads comes first, to share a cache line.
	offset              uintptr
	leadingWord         bool // the field is zero if its first word is
	required, symmetric bool
	varying             bool // or stepwise

	Kind              Kind
	Name, Alias, Help string
	Choices           []string
	Members           Table // of a group

	path      string // "plant.A"
	position  int    // in its table
	index     []int
	owner     reflect.Type // the table's struct
	options   []string
	shape     [][]sizeName // for each axis, the names of its size
	needs     *Key
	byDefault string
	unbounded float64 // the entry that means no limit; zero unless this is a limit
}

// usualKeys is room on the stack for the keys that a struct is given.
const usualKeys = 16

// TableOf reads the tags of T.
func TableOf[T any]() Table { return tableOf(reflect.TypeFor[T](), "") }

func tableOf(structure reflect.Type, prefix string) (t Table) {
	var needs []string
	for _, field := range reflect.VisibleFields(structure) {
		words := split(field.Tag.Get("key"))
		if words == nil {
			continue
		}
		k := &Key{
			Name: words[0], Alias: field.Tag.Get("alias"), Help: field.Tag.Get("help"),
			Kind: kindOf(field.Type), Choices: split(field.Tag.Get("choices")),
			path: prefix + words[0], position: len(t), index: field.Index, options: words[1:],
			byDefault: field.Tag.Get("default"),
		}
		k.owner, k.leadingWord = structure, field.Type.Size() == unsafe.Sizeof(k.offset) || k.Kind == Text || k.Kind == Vector || k.Kind == Names
		for depth := range field.Index {
			k.offset += structure.FieldByIndex(field.Index[:depth+1]).Offset
		}
		k.required, k.symmetric = k.Has("required"), k.Has("symmetric")
		k.varying = k.Has("varying") || k.Has("stepwise")
		for _, axis := range split(field.Tag.Get("shape")) {
			var names []sizeName
			for name := range strings.SplitSeq(axis, "|") {
				names = append(names, unique.Make(name))
			}
			k.shape = append(k.shape, names)
		}
		switch {
		case k.Has("lower"):
			k.unbounded = math.Inf(-1)
		case k.Has("upper"):
			k.unbounded = math.Inf(1)
		case k.Kind == Group && field.Type.Kind() == reflect.Pointer:
			k.Members = tableOf(field.Type.Elem(), k.path+".")
		case k.Kind == Group:
			k.Members = tableOf(field.Type, k.path+".")
		}
		t, needs = append(t, k), append(needs, field.Tag.Get("needs"))
	}
	for i, name := range needs {
		t[i].needs = t.Lookup(name)
	}
	return t
}

func split(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}

func kindOf(field reflect.Type) Kind {
	switch field {
	case reflect.TypeFor[*mat.Dense]():
		return Matrix
	case reflect.TypeFor[[]float64]():
		return Vector
	case reflect.TypeFor[[]string]():
		return Names
	}
	switch field.Kind() {
	case reflect.String:
		return Text
	case reflect.Bool:
		return Flag
	case reflect.Int, reflect.Int64:
		return Count
	case reflect.Uint64:
		return Seed
	case reflect.Float64:
		return Number
	case reflect.Struct:
		return Group
	case reflect.Pointer:
		return kindOf(field.Elem())
	}
	panic(fmt.Sprintf("a key cannot hold a %v", field))
}

// Has reports whether the key's tag lists an option.
func (k *Key) Has(option string) bool { return slices.Contains(k.options, option) }

// Switched returns what true or false stands for in an automatic key.
func (k *Key) Switched(on bool) Value {
	if on {
		return Value{Key: k, Whole: Automatic}
	}
	return Value{Key: k, Whole: 0}
}

// IsAutomatic reports whether the key's field holds [Automatic].
func (k *Key) IsAutomatic(field reflect.Value) bool {
	return k.Kind == Count && field.Int() == Automatic && k.Has("automatic")
}

// Field returns the key's field in the struct that pointer points to.
func (k *Key) Field(pointer any) reflect.Value {
	return reflect.ValueOf(pointer).Elem().FieldByIndex(k.index)
}

// Lookup returns the key with a name or alias, or nil.
func (t Table) Lookup(name string) *Key {
	if name == "" {
		return nil
	}
	// Many names have one length, and their first letters tell most apart without a call.
	matches := func(own string) bool { return len(own) == len(name) && own[0] == name[0] && own == name }
	for _, k := range t {
		if matches(k.Name) || matches(k.Alias) {
			return k
		}
	}
	return nil
}

func (t Table) names() (names []string) {
	for _, k := range t {
		names = append(names, k.Name)
		if k.Alias != "" {
			names = append(names, k.Alias)
		}
	}
	return names
}

// Given yields each key that is not absent, with its field.
func (t Table) Given(pointer any) iter.Seq2[*Key, reflect.Value] {
	return func(yield func(*Key, reflect.Value) bool) {
		r := t.recordAt(pointer)
		for _, k := range t {
			if !r.blank(k) && r.has(k) && !yield(k, r.field(k)) {
				return
			}
		}
	}
}

// Unshare gives every key storage of its own, which makes a shallow copy a deep one.
func (t Table) Unshare(pointer any) {
	r, matrices := t.recordAt(pointer), make([]**mat.Dense, 0, usualKeys)
	for _, k := range t {
		switch {
		case r.blank(k) || !r.has(k):
		case k.Kind == Matrix:
			matrices = append(matrices, r.matrix(k))
		default:
			k.unshare(r.field(k))
		}
	}
	dense.CloneEach(matrices...)
}

func (k *Key) unshare(field reflect.Value) {
	switch {
	case k.Kind == Vector:
		vector := as[*[]float64](field.Addr())
		*vector = slices.Clone(*vector)
	case field.Kind() == reflect.Slice:
		field.Set(reflect.AppendSlice(reflect.MakeSlice(field.Type(), 0, field.Len()), field))
	case field.Kind() == reflect.Pointer:
		own := reflect.New(field.Type().Elem())
		own.Elem().Set(field.Elem())
		field.Set(own)
	}
	if k.Kind == Group {
		k.Members.Unshare(members(field))
	}
}

// members returns a pointer to the struct of a group that is not absent.
func members(field reflect.Value) any { return reflect.Indirect(field).Addr().Interface() }

func as[T any](field reflect.Value) T {
	value, _ := reflect.TypeAssert[T](field)
	return value
}
