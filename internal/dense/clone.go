package dense

import (
	"reflect"
	"slices"
)

// CloneVectors returns a copy of a struct that shares none of its []float64 fields' storage.
func CloneVectors[T any](s T) T {
	fields := reflect.ValueOf(&s).Elem()
	for i := range fields.NumField() {
		if vector, ok := fields.Field(i).Addr().Interface().(*[]float64); ok {
			*vector = slices.Clone(*vector)
		}
	}
	return s
}
