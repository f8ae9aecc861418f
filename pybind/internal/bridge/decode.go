package bridge

import (
	"slices"

	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// usualKeys is room for the keys that most calls give.
const usualKeys = 8

// Decode copies the arguments, which must all be keys of the table, into its struct T.
func Decode[T any](t document.Table, a Args) *T {
	decoded := new(T)
	Must(0, t.Decode(decoded, a.values(t)))
	return decoded
}

func (a Args) values(t document.Table) []document.Value {
	values := make([]document.Value, 0, usualKeys)
	for i := range a {
		v := &a[i]
		if !v.Given() {
			continue
		}
		k := t.Lookup(v.name)
		if k == nil {
			panic(refusal{fault.Input("%s", t.Unknown(v.name))})
		}
		if v.boolean && k.Has("automatic") {
			values = append(values, k.Switched(v.Flag()))
			continue
		}
		value := document.Value{Key: k}
		switch k.Kind {
		case document.Text:
			value.Whole = v.Text()
		case document.Seed:
			value.Whole = v.Seed()
		case document.Names:
			value.Whole = Each(v, (*Value).Text)
		case document.Group:
			value.Members = v.Members().values(k.Members)
		default:
			v.limit(k)
			shape, entries := v.Array()
			value.Shape, value.Data = shape, slices.Clone(entries)
		}
		values = append(values, value)
	}
	return values
}

// Each reads the items of a list of strings or handles.
func Each[T any](list *Value, read func(*Value) T) []T {
	members := list.Members()
	items := make([]T, len(members))
	for i := range members {
		items[i] = read(&members[i])
	}
	return items
}
