package dense

import (
	"reflect"
	"slices"
)

// CloneVectors returns a copy of a struct that shares none of its []float64 fields' storage.
func CloneVectors[T any](s T) T {
	for _, field := range reflect.ValueOf(&s).Elem().Fields() {
		if vector, ok := field.Addr().Interface().(*[]float64); ok {
			*vector = slices.Clone(*vector)
		}
	}
	return s
}
