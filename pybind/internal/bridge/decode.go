package bridge

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// usualKeys is room for the keys that most calls give.
const usualKeys = 12

// Decode copies the arguments, which must all be keys of the table, into its struct T.
func Decode[T any](t document.Table, a Args) *T {
	decoded := new(T)
	Must(0, t.Decode(decoded, a.values(make([]document.Value, 0, usualKeys), t, slices.Clone)))
	return decoded
}

// A Viewer is [Decode] without its copies and allocations, for work that keeps nothing of the struct.
type Viewer[T any] struct {
	Keys  document.Table
	views sync.Pool
}

type view[T any] struct {
	decoded T
	headers []mat.Dense
}

// With returns what use makes of the struct, whose arrays are Python's own memory.
func (w *Viewer[T]) With(a Args, use func(*T) any) any {
	v, ok := w.views.Get().(*view[T])
	if !ok {
		v = new(view[T])
	}
	v.headers = slices.Grow(v.headers[:0], len(a))[:len(a)]
	defer func() {
		// No pointer to Python's memory may outlast the call.
		v.decoded = *new(T)
		clear(v.headers)
		w.views.Put(v)
	}()
	values := a.values(make([]document.Value, 0, usualKeys), w.Keys, func(entries []float64) []float64 { return entries })
	for i := range values {
		values[i].Room = &v.headers[i]
	}
	Must(0, w.Keys.Decode(&v.decoded, values))
	return use(&v.decoded)
}

// values appends those that are given to room, with each array's entries passed through take.
func (a Args) values(room []document.Value, t document.Table, take func([]float64) []float64) []document.Value {
	for i := range a {
		if a[i].Given() {
			room = append(room, document.Value{})
			a[i].decode(&room[len(room)-1], t, take)
		}
	}
	return room
}

func (v *Value) decode(value *document.Value, t document.Table, take func([]float64) []float64) {
	k := t.Lookup(v.name)
	if k == nil {
		panic(refusal{fault.Input("%s", t.Unknown(v.name))})
	}
	if v.boolean && k.Has("automatic") {
		*value = k.Switched(v.Flag())
		return
	}
	value.Key = k
	switch k.Kind {
	case document.Text:
		value.Whole = v.Text()
	case document.Seed:
		value.Whole = v.Seed()
	case document.Names:
		value.Whole = Each(v, (*Value).Text)
	case document.Group:
		// A call of values from here would move its room to the heap.
		for i, members := 0, v.Members(); i < len(members); i++ {
			if members[i].Given() {
				value.Members = append(value.Members, document.Value{})
				members[i].decode(&value.Members[len(value.Members)-1], k.Members, take)
			}
		}
	default:
		v.limit(k)
		shape, entries := v.Array()
		value.Shape, value.Data = shape, take(entries)
	}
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
