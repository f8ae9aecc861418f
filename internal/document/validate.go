package document

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unique"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// A sizeName is interned, so that two compare in one step.
type sizeName = unique.Handle[string]

// A size is one that the shapes of keys share, with the axis of the key that set it.
type size struct {
	name         sizeName
	length, axis int
	key          *Key
}

// sizes lists those that have been set. It is an array so that it stays on the stack.
type sizes struct {
	list  [mostSizes]size
	count int
}

// mostSizes is more than any table names.
const mostSizes = 12

var axes = [2]string{"rows", "columns"}

// unset is a size that no key has set.
var unset size

// of returns the first of the named sizes that has been set, or one of length zero.
func (s *sizes) of(names ...sizeName) *size {
	for _, name := range names {
		for i := range s.list[:s.count] {
			if s.list[i].name == name {
				return &s.list[i]
			}
		}
	}
	return &unset
}

func (s *sizes) add(name sizeName, length, axis int, k *Key) {
	s.list[s.count] = size{name, length, axis, k}
	s.count++
}

// addMatrix sets the sizes that a matrix is the first to have.
func (s *sizes) addMatrix(k *Key, m *mat.Dense) {
	rows, cols := m.Dims()
	if s.of(k.shape[0]...).key == nil {
		rows, _ = s.perStep(k, rows, cols)
		s.add(k.shape[0][0], rows, 0, k)
	}
	if s.of(k.shape[1]...).key == nil {
		s.add(k.shape[1][0], cols, 1, k)
	}
}

func (k *Key) square() bool { return k.Kind == Matrix && k.shape[0][0] == k.shape[1][0] }

// Validate reports the first key that is missing, misshapen or out of range.
// No entry of a matrix may be greater in magnitude than maxEntry.
func (t Table) Validate(pointer any, maxEntry float64) error {
	return t.validate(pointer, new(sizes), maxEntry)
}

func (t Table) validate(pointer any, known *sizes, maxEntry float64) (err error) {
	r, given := t.recordAt(pointer), make([]*Key, 0, usualKeys)
	for _, k := range t {
		if !r.blank(k) && r.has(k) {
			given = append(given, k)
		} else if k.required {
			return t.missing(k)
		}
	}
	finite := false
	for _, k := range given {
		if k.needs != nil && !r.has(k.needs) {
			return fault.Key(k.path, "is given, but %s is not; add that, or leave %s out", k.needs.Name, k.Name)
		}
		var field reflect.Value
		if k.Kind != Matrix {
			field = r.field(k)
		}
		switch k.Kind {
		case Text:
			err = k.validateChoice(field.String(), strconv.Quote)
		case Count:
			if k.IsAutomatic(field) {
				continue
			}
			if k.Choices != nil {
				err = k.validateChoice(strconv.FormatInt(field.Int(), 10), func(digits string) string { return digits })
			}
			err = cmp.Or(err, k.validateNumber(float64(field.Int())))
			if err == nil && k.Name == horizon && t.timed() {
				known.addHorizon(k, field)
				finite, err = true, check.Deadline(int(field.Int()), 0)
			}
		case Number:
			err = k.validateNumber(reflect.Indirect(field).Float())
		case Names:
			err = check.Length(k.path, field.Len(), known.of(k.shape[0]...).length, k.shape[0][0].Value())
		case Vector:
			entries := as[[]float64](field)
			if finite && k.varying && len(entries) > 0 {
				first, err := known.validateSteps(k, mat.NewDense(len(entries), 1, entries), maxEntry)
				if err != nil {
					return err
				}
				entries = entries[:first.RawMatrix().Rows]
			}
			err = check.Vector(k.path, entries, known.of(k.shape[0]...).length, k.shape[0][0].Value(), k.unbounded)
		case Matrix:
			m := *r.matrix(k)
			first := m
			if finite && k.varying {
				first, err = known.validateSteps(k, m, maxEntry)
			}
			if err == nil {
				known.addMatrix(k, m)
				err = k.validateMatrix(first, known, maxEntry)
			}
		case Group:
			err = k.Members.validate(members(field), known, maxEntry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t Table) missing(absent *Key) error {
	var required []string
	for _, k := range t {
		if k.required {
			required = append(required, k.Name)
		}
	}
	return fault.Key(absent.path, "is missing; the required keys are %s", strings.Join(required, ", "))
}

func (k *Key) validateChoice(word string, show func(string) string) error {
	if k.Choices == nil || slices.Contains(k.Choices, word) {
		return nil
	}
	return fault.Key(k.path, "is %s, but must be one of %v", show(word), k.Choices)
}

func (k *Key) validateNumber(x float64) error {
	if (x > 0 || x == 0 && k.Has("zero")) && (!math.IsInf(x, 0) || k.Has("inf")) {
		return nil
	}
	must := "positive"
	if k.Has("zero") {
		must = "at least zero"
	}
	if !k.Has("inf") {
		must += " and finite"
	}
	return fault.Key(k.path, "is %v, but must be %s", x, must)
}

func (k *Key) validateMatrix(m *mat.Dense, known *sizes, maxEntry float64) error {
	rows, cols := m.Dims()
	if m.IsEmpty() {
		return fault.Key(k.path, "is empty")
	}
	for axis, length := range [2]int{rows, cols} {
		if err := check.Size(k.path, length, axes[axis]); err != nil {
			return err
		}
		switch want := known.of(k.shape[axis]...); {
		case length == want.length:
		case want.key == k:
			return fault.Key(k.path, "is %d×%d, but must be square", rows, cols)
		default:
			return fault.Key(k.path, "has %d %s, but %s has %d %s", length, axes[axis], want.key.path, want.length, axes[want.axis])
		}
	}
	if err := check.Entries(k.path, m, maxEntry); err != nil || !k.symmetric {
		return err
	}
	return check.Symmetric(k.path, m)
}
