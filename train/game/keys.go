package game

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// A Value is what a key of a game file holds: a number (no Shape), a flat list
// or a matrix, row by row. A truth value is the number 0 or 1.
type Value struct {
	Shape []int
	Data  []float64
}

// aliases maps a key to the shorter one that LQR's users write.
var aliases = map[string]string{"B1": "B", "R1": "R"}

// keys lists every key of a game file, in the order of a saved one.
var keys = func() []string {
	var s Spec
	list := []string{"gamma", "dt", "continuous"}
	for _, f := range s.matrices() {
		list = append(list, f.key)
	}
	for _, f := range s.vectors() {
		list = append(list, f.key)
	}
	return append(list, "B", "R")
}()

// FromKeys makes a game from the keys of a game file, with its shorthands. For
// a weight or covariance, a number is that multiple of the identity and a flat
// list is a diagonal. A flat B1 or B2 is a column. For a vector, a number stands
// for every entry.
func FromKeys(values map[string]Value) (*Game, error) {
	// Of several faults, the first by its key is named, so that the error is repeatable.
	var first string
	var failure error
	for key, v := range values {
		if err := v.validate(key); err != nil && (failure == nil || key < first) {
			first, failure = key, err
		}
	}
	if failure != nil {
		return nil, failure
	}
	var s Spec
	if err := s.setMatrices(values); err != nil {
		return nil, err
	}
	if err := s.validatePresence(); err != nil {
		return nil, err
	}
	if err := s.setVectors(values); err != nil {
		return nil, err
	}
	if err := s.setNumbers(values); err != nil {
		return nil, err
	}
	return build(s)
}

func (v Value) validate(key string) error {
	if !slices.Contains(keys, key) {
		return fault.Input("unknown key %q; %s", key, document.Suggest(key, keys))
	}
	if len(v.Shape) > 2 {
		return fault.Input("%s has %d axes, but a matrix has 2", key, len(v.Shape))
	}
	count := 1
	for _, length := range v.Shape {
		if length <= 0 {
			return fault.Input("%s is empty", key)
		}
		if err := check.Size(key, length, "rows or columns"); err != nil {
			return err
		}
		count *= length
	}
	if count != len(v.Data) {
		return fault.Input("%s has %d entries, but its shape is %v", key, len(v.Data), v.Shape)
	}
	return nil
}

// setMatrices relies on the fields' order: A and the Bs set the sizes that
// later shorthands expand to.
func (s *Spec) setMatrices(values map[string]Value) error {
	for _, f := range s.matrices() {
		v, given := values[f.key]
		if short, ok := values[aliases[f.key]]; ok {
			if given {
				return fault.Input("%s and %s are both given, but they name the same matrix", aliases[f.key], f.key)
			}
			v, given = short, true
		}
		if !given {
			continue
		}
		m, err := f.expand(v, s.sizes())
		if err != nil {
			return err
		}
		*f.value = m
	}
	return nil
}

func (f matrixField) expand(v Value, size [3]int) (*mat.Dense, error) {
	rows, cols := size[f.rows], size[f.cols]
	switch rank := len(v.Shape); {
	case rank == 2:
		return mat.NewDense(v.Shape[0], v.Shape[1], v.Data), nil
	case f.symmetric && rank == 0:
		return scaledIdentity(max(rows, 1), v.Data[0]), nil
	case f.symmetric && rows > 0 && len(v.Data) != rows:
		return nil, fault.Input("%s lists %d diagonal entries, but needs %d", f.key, len(v.Data), rows)
	case f.symmetric:
		return Diag(v.Data...), nil
	case rank == 0 && v.Data[0] == 0 && rows > 0 && cols > 0:
		return mat.NewDense(rows, cols, nil), nil
	case rank == 0 && rows > 1:
		return nil, fault.Input("%s is one number, but there are %d states: write it as a list of rows", f.key, rows)
	case f.cols == states && len(v.Data) > 1:
		return nil, fault.Input("%s is a flat list, but must be a list of rows, such as [[1, 2], [3, 4]]", f.key)
	case rows == 1:
		return mat.NewDense(1, len(v.Data), v.Data), nil
	}
	return mat.NewDense(len(v.Data), 1, v.Data), nil
}

func (s *Spec) setVectors(values map[string]Value) error {
	size := s.sizes()
	for _, f := range s.vectors() {
		switch v, given := values[f.key]; {
		case !given:
		case len(v.Shape) == 0:
			*f.value = slices.Repeat(v.Data, size[f.length])
		case len(v.Shape) == 2 && min(v.Shape[0], v.Shape[1]) > 1:
			return fault.Input("%s must be a flat list, but is a %d×%d matrix", f.key, v.Shape[0], v.Shape[1])
		default:
			*f.value = v.Data
		}
	}
	return nil
}

func (s *Spec) setNumbers(values map[string]Value) error {
	for _, key := range []string{"gamma", "dt", "continuous"} {
		v, given := values[key]
		if !given {
			continue
		}
		if len(v.Data) != 1 {
			return fault.Input("%s must be one number, but has %d", key, len(v.Data))
		}
		// In a Spec zero means the default, which a zero written out must not.
		switch number := v.Data[0]; {
		case key == "gamma" && number == 0:
			return badDiscount(number)
		case key == "gamma":
			s.Gamma = number
		case key == "dt" && number == 0:
			return badStep(number)
		case key == "dt":
			s.Dt = number
		case number != 0 && number != 1:
			return fault.Input("continuous must be true or false, but is %v", number)
		default:
			s.Continuous = number == 1
		}
	}
	return nil
}

// Keys returns what the game was made from, as [FromKeys] takes it.
func (g *Game) Keys() map[string]Value {
	s := g.Spec()
	values := map[string]Value{}
	for _, f := range s.matrices() {
		if m := *f.value; m != nil {
			raw := m.RawMatrix()
			values[f.key] = Value{[]int{raw.Rows, raw.Cols}, raw.Data}
		}
	}
	for _, f := range s.vectors() {
		if v := *f.value; v != nil {
			values[f.key] = Value{[]int{len(v)}, v}
		}
	}
	if s.Gamma != 0 {
		values["gamma"] = Value{Data: []float64{s.Gamma}}
	}
	if s.Dt != 0 {
		values["dt"] = Value{Data: []float64{s.Dt}}
	}
	if s.Continuous {
		values["continuous"] = Value{Data: []float64{1}}
	}
	return values
}
