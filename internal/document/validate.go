package document

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// A size is one that the shapes of keys share, with the axis of the key that set it.
type size struct {
	name         string
	length, axis int
	key          *Key
}

type sizes []size

// usualSizes is room for the sizes of a game or policy, so that they stay on the stack.
const usualSizes = 8

var axes = [2]string{"rows", "columns"}

// of returns the first of the named sizes that has been set, or one of length zero.
func (s sizes) of(names ...string) size {
	for _, name := range names {
		for i := range s {
			if s[i].name == name {
				return s[i]
			}
		}
	}
	return size{}
}

// with adds the sizes that a matrix is the first to have.
func (s sizes) with(k *Key, m *mat.Dense) sizes {
	rows, cols := m.Dims()
	rows, _ = s.perStep(k, rows, cols)
	for axis, length := range [2]int{rows, cols} {
		if s.of(k.shape[axis]...).key == nil {
			s = append(s, size{k.shape[axis][0], length, axis, k})
		}
	}
	return s
}

func (k *Key) square() bool { return k.Kind == Matrix && k.shape[0][0] == k.shape[1][0] }

// Validate reports the first key that is missing, misshapen or out of range.
// No entry of a matrix may be greater in magnitude than maxEntry.
func (t Table) Validate(pointer any, maxEntry float64) error {
	_, err := t.validate(pointer, make(sizes, 0, usualSizes), maxEntry)
	return err
}

func (t Table) validate(pointer any, known sizes, maxEntry float64) (_ sizes, err error) {
	for _, k := range t {
		if k.required && k.Field(pointer).IsZero() {
			return nil, t.missing(k)
		}
	}
	finite := false
	for k, field := range t.Given(pointer) {
		if k.needs != "" && t.Lookup(k.needs).Field(pointer).IsZero() {
			return nil, fault.Key(k.path, "is given, but %s is not; add that, or leave %s out", k.needs, k.Name)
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
				known, finite, err = known.withHorizon(k, field), true, check.Deadline(int(field.Int()), 0)
			}
		case Number:
			err = k.validateNumber(reflect.Indirect(field).Float())
		case Names:
			err = check.Length(k.path, field.Len(), known.of(k.shape[0]...).length, k.shape[0][0])
		case Vector:
			entries := as[[]float64](field)
			if finite && k.varying && len(entries) > 0 {
				first, err := known.validateSteps(k, mat.NewDense(len(entries), 1, entries), maxEntry)
				if err != nil {
					return nil, err
				}
				entries = entries[:first.RawMatrix().Rows]
			}
			err = check.Vector(k.path, entries, known.of(k.shape[0]...).length, k.shape[0][0], k.unbounded)
		case Matrix:
			m := as[*mat.Dense](field)
			first := m
			if finite && k.varying {
				first, err = known.validateSteps(k, m, maxEntry)
			}
			if err == nil {
				known = known.with(k, m)
				err = k.validateMatrix(first, known, maxEntry)
			}
		case Group:
			known, err = k.Members.validate(members(field), known, maxEntry)
		}
		if err != nil {
			return nil, err
		}
	}
	return known, nil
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

func (k *Key) validateMatrix(m *mat.Dense, known sizes, maxEntry float64) error {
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
