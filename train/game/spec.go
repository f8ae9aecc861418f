package game

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

// A Spec holds a game's matrices and settings, for [New] to check. Weights and
// covariances must be positive semi-definite. So must each weight's sum with
// its barred term, though that term alone may be indefinite.
type Spec struct {
	A, B1, Q, R1 *mat.Dense // required
	B2, R2       *mat.Dense // nil means that there is no player 2

	ABar, B1Bar, B2Bar *mat.Dense // nil means zero
	QBar, R1Bar, R2Bar *mat.Dense // nil means zero

	Gamma float64 // the discount, in (0, 1]; zero means 1

	InitCov, InitCovCommon   *mat.Dense // nil means the identity
	InitMean                 []float64  // nil means zero
	NoiseCov, NoiseCovCommon *mat.Dense // nil means zero

	Dt float64 // the step in seconds; zero means unknown
	// Continuous says that A and B give dx/dt, and that inputs are held for Dt.
	// Weights, noise and discount are per step either way.
	Continuous bool

	// Setpoint passes to the policies made for the game, and affects no gain.
	control.Setpoint
}

// Diag returns the diagonal matrix with the given entries.
func Diag(entries ...float64) *mat.Dense {
	m := mat.NewDense(len(entries), len(entries), nil)
	for i, v := range entries {
		m.Set(i, i, v)
	}
	return m
}

func scaledIdentity(n int, scale float64) *mat.Dense {
	m := mat.NewDense(n, n, nil)
	for i := range n {
		m.Set(i, i, scale)
	}
	return m
}

// An extent is one of a game's three sizes.
type extent int

const (
	states extent = iota
	inputs1
	inputs2
)

// A matrixField is one of a Spec's matrices, under its key in a file.
type matrixField struct {
	key        string
	value      **mat.Dense
	rows, cols extent
	symmetric  bool
}

func (s *Spec) matrices() [16]matrixField {
	return [...]matrixField{
		{"A", &s.A, states, states, false},
		{"B1", &s.B1, states, inputs1, false},
		{"B2", &s.B2, states, inputs2, false},
		{"Q", &s.Q, states, states, true},
		{"R1", &s.R1, inputs1, inputs1, true},
		{"R2", &s.R2, inputs2, inputs2, true},
		{"A_bar", &s.ABar, states, states, false},
		{"B1_bar", &s.B1Bar, states, inputs1, false},
		{"B2_bar", &s.B2Bar, states, inputs2, false},
		{"Q_bar", &s.QBar, states, states, true},
		{"R1_bar", &s.R1Bar, inputs1, inputs1, true},
		{"R2_bar", &s.R2Bar, inputs2, inputs2, true},
		{"init_cov", &s.InitCov, states, states, true},
		{"init_cov_common", &s.InitCovCommon, states, states, true},
		{"noise_cov", &s.NoiseCov, states, states, true},
		{"noise_cov_common", &s.NoiseCovCommon, states, states, true},
	}
}

// A vectorField is one of a Spec's vectors, under its key in a file.
type vectorField struct {
	key       string
	value     *[]float64
	length    extent
	unbounded float64 // what stands for no limit; zero unless it is a limit
}

func (s *Spec) vectors() [5]vectorField {
	return [...]vectorField{
		{"init_mean", &s.InitMean, states, 0},
		{"x_ref", &s.XRef, states, 0},
		{"u_ref", &s.URef, inputs1, 0},
		{"u_min", &s.UMin, inputs1, math.Inf(-1)},
		{"u_max", &s.UMax, inputs1, math.Inf(1)},
	}
}

// sizes returns the extents that A, B1 and B2 set.
func (s *Spec) sizes() (size [3]int) {
	if s.A != nil {
		size[states], _ = s.A.Dims()
	}
	if s.B1 != nil {
		_, size[inputs1] = s.B1.Dims()
	}
	if s.B2 != nil {
		_, size[inputs2] = s.B2.Dims()
	}
	return size
}

// clone returns a Spec that shares no storage with s.
func (s Spec) clone() Spec {
	for _, f := range s.matrices() {
		if *f.value != nil {
			*f.value = mat.DenseCopyOf(*f.value)
		}
	}
	for _, f := range s.vectors() {
		*f.value = slices.Clone(*f.value)
	}
	return s
}

// validate checks everything but definiteness. Each message starts with the
// key at fault, so that a file can add its line.
func (s *Spec) validate() error {
	if err := s.validatePresence(); err != nil {
		return err
	}
	size := s.sizes()
	for _, f := range s.matrices() {
		if err := f.validate(size); err != nil {
			return err
		}
	}
	if s.InitMean != nil {
		if len(s.InitMean) != size[states] {
			return fault.Input("init_mean has %d entries, but there are %d states", len(s.InitMean), size[states])
		}
		if err := checkEntries("init_mean", mat.NewDense(size[states], 1, s.InitMean)); err != nil {
			return err
		}
	}
	switch {
	case !(s.Gamma >= 0 && s.Gamma <= 1):
		return badDiscount(s.Gamma)
	case !(s.Dt >= 0) || math.IsInf(s.Dt, 0):
		return badStep(s.Dt)
	case s.Continuous && s.Dt == 0:
		return fault.Input("continuous is true, but dt is missing: give the step in seconds")
	}
	return s.Validate(size[states], size[inputs1])
}

func badDiscount(gamma float64) error {
	return fault.Input("gamma is %v, but a discount must be above 0 and at most 1", gamma)
}

func badStep(dt float64) error {
	return fault.Input("dt is %v, but must be a positive number of seconds", dt)
}

func (s *Spec) validatePresence() error {
	for _, f := range s.matrices() {
		switch {
		case *f.value != nil && f.cols == inputs2 && s.B2 == nil:
			return fault.Input("%s is given, but B2 is not: player 2 needs both B2 and R2", f.key)
		case *f.value != nil:
		case f.key == "A", f.key == "B1", f.key == "Q", f.key == "R1":
			return fault.Input("%s is missing: a game needs A, B1, Q and R1", f.key)
		case f.key == "R2" && s.B2 != nil:
			return fault.Input("B2 is given, but R2 is not: player 2 needs both B2 and R2")
		}
	}
	return nil
}

func (f matrixField) validate(size [3]int) error {
	m := *f.value
	if m == nil {
		return nil
	}
	rows, cols := m.Dims()
	if err := cmp.Or(check.Size(f.key, rows, "rows"), check.Size(f.key, cols, "columns")); err != nil {
		return err
	}
	source := [3]string{"A has %d rows", "B1 has %d columns", "B2 has %d columns"}
	switch {
	case m.IsEmpty():
		return fault.Input("%s is empty", f.key)
	case f.key == "A" && rows != cols:
		return fault.Input("A is %d×%d, but must be square", rows, cols)
	case rows != size[f.rows]:
		return fault.Input("%s has %d rows, but "+source[f.rows], f.key, rows, size[f.rows])
	case cols != size[f.cols]:
		return fault.Input("%s has %d columns, but "+source[f.cols], f.key, cols, size[f.cols])
	}
	if err := checkEntries(f.key, m); err != nil || !f.symmetric {
		return err
	}
	return check.Symmetric(f.key, m)
}

// maxEntry keeps the product of two entries finite.
const maxEntry = 1e150

func checkEntries(key string, m *mat.Dense) error {
	if size := check.Largest(m); !(size <= maxEntry) {
		return cmp.Or(check.Finite(key, m), fault.Input("%s is too large: it has an entry of size %g, but the limit is %g", key, size, maxEntry))
	}
	return nil
}
