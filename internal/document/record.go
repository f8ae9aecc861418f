package document

import (
	"fmt"
	"reflect"
	"unsafe"

	"gonum.org/v1/gonum/mat"
)

// A record is a struct of a table's keys. It reaches matrices and absent keys by
// their offsets, as reflecting on each would take as long as a small solve.
type record struct {
	structure reflect.Value
	base      unsafe.Pointer
}

func (t Table) recordAt(pointer any) record {
	address := reflect.ValueOf(pointer)
	structure := address.Elem()
	if len(t) > 0 && structure.Type() != t[0].owner {
		panic(fmt.Sprintf("the keys of %v cannot read a %T", t[0].owner, pointer))
	}
	return record{structure, address.UnsafePointer()}
}

func (r *record) field(k *Key) reflect.Value { return r.structure.FieldByIndex(k.index) }

// matrix returns the field of a key of that kind.
func (r *record) matrix(k *Key) **mat.Dense { return (**mat.Dense)(unsafe.Add(r.base, k.offset)) }

// blank is a quick test that most absent keys pass, and no given one.
func (r *record) blank(k *Key) bool {
	return k.leadingWord && *(*uintptr)(unsafe.Add(r.base, k.offset)) == 0
}

// has reports whether a key is given. Loops over a table try [record.blank] first, which needs no call.
func (r *record) has(k *Key) bool {
	switch k.Kind {
	case Matrix:
		return *r.matrix(k) != nil
	case Flag:
		return *(*bool)(unsafe.Add(r.base, k.offset))
	}
	return !r.field(k).IsZero()
}
