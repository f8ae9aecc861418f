package dense

import (
	"reflect"
	"slices"
)

// CloneVectors returns a copy of a struct that shares none of its []float64 fields' storage.
func CloneVectors[T any](s T) T {
	if reflect.ValueOf(s).IsZero() {
		return s // without the allocation below, which a small solve would notice
	}
	clone := s
	fields := reflect.ValueOf(&clone).Elem()
	for i := range fields.NumField() {
		if vector, ok := fields.Field(i).Addr().Interface().(*[]float64); ok {
			*vector = slices.Clone(*vector)
		}
	}
	return clone
}
