package trace

import (
	"math"
	"slices"
)

// What follows mirrors the project's package trace, which documents it. An operand is a Scalar or a constant.

type (
	Scalar = Value
	// A Truth is all ones in the lanes where it holds.
	Truth = Value
)

func scalar(operand any) Scalar {
	switch v := operand.(type) {
	case int:
		return Number(float64(v))
	case float64:
		return Number(v)
	}
	return operand.(Scalar)
}

func Times(a, b any) Scalar   { return AddProduct(Number(0), 1, scalar(a), scalar(b)) }
func Over(a, b any) Scalar    { return record("FDIV", scalar(a), scalar(b)) }
func Max(a, b any) Scalar     { return record("FMAX", scalar(a), scalar(b)) }
func Min(a, b any) Scalar     { return record("FMIN", scalar(a), scalar(b)) }
func AtMost(a, b any) Truth   { return record("ATMOST", scalar(a), scalar(b)) }
func Finite(a Scalar) Truth   { return AtMost(Abs(a), math.MaxFloat64) }
func Both(a, b Truth) Truth   { return record("BITAND", a, b) }
func Either(a, b Truth) Truth { return record("BITOR", a, b) }
func Surely(Truth) bool       { return false }

func Not(a Truth) Truth {
	if a.op == "ATMOST" {
		return record("NOTATMOST", a.args...)
	}
	return record("BITCLEAR", Mask(0, widestVector), a)
}

func Choose(test Truth, a, b any) Scalar {
	return Either(Both(test, scalar(a)), record("BITCLEAR", scalar(b), test))
}

// A Loop's body is recorded once.
type Loop struct {
	limit int
	// variables point at what is carried, and tops holds their values at the top of the body.
	variables []*Value
	tops      []Value
	span      Scalar
	// restore gives every variable the value that it had at the way out.
	restore []func()
	entered bool
}

func Repeat(limit int, variables ...any) *Loop {
	l := &Loop{limit: limit, span: Number(2)}
	record(enterLoop).loop = l
	for _, variable := range append(variables, &l.span) {
		if s, ok := variable.(*Scalar); ok {
			l.carry(s, nil)
			continue
		}
		values := variable.(interface{ Values() []Value }).Values()
		first := slices.Clone(values)
		for i, v := range first {
			// The two sides of a symmetric matrix stay one value.
			if twin := slices.Index(first, v); twin < i && !v.constant {
				l.carry(&values[i], values[twin])
			} else {
				l.carry(&values[i], nil)
			}
		}
	}
	return l
}

func (l *Loop) carry(variable *Value, top Value) {
	if top == nil {
		top = record(carried, *variable, nil)
		top.loop = l
	}
	*variable = top
	l.variables, l.tops = append(l.variables, variable), append(l.tops, top)
}

func (l *Loop) Next() bool {
	if !l.entered {
		l.entered = true
		return true
	}
	for i, top := range l.tops {
		if top.args[1] != nil && top.args[1] != *l.variables[i] {
			panic("a matrix enters a loop symmetric, but a pass does not keep it so")
		}
		top.args[1] = *l.variables[i]
	}
	record(endLoop).loop = l
	for _, restore := range l.restore {
		restore()
	}
	return false
}

func (l *Loop) Leave(done Truth) bool {
	record(leave, done).loop = l
	for _, values := range current.tracked {
		saved := slices.Clone(values)
		l.restore = append(l.restore, func() { copy(values, saved) })
	}
	for _, variable := range l.variables {
		saved := *variable
		l.restore = append(l.restore, func() { *variable = saved })
	}
	growth := l.span
	if current.layout == ByLane {
		growth = record("BITCLEAR", growth, done)
	}
	l.span = Add(l.span, growth)
	return false
}

func (l *Loop) Span() Scalar { return l.span }

func Share(worthwhile bool, part func(), operands ...any) {
	if !worthwhile {
		part()
		return
	}
	loop := Repeat(1, operands...)
	for loop.Next() {
		part()
		loop.Leave(Number(0))
	}
}
