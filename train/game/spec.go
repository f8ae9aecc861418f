package game

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// A Spec holds a game's matrices and settings, for [New] to check. Weights and
// covariances must be positive semi-definite. So must each weight's sum with
// its barred term, though that term alone may be indefinite, and the cost as a
// form in x and u1, unless Indefinite is set.
//
// A field that is nil or zero takes the default in its tag, where 1 is the identity.
type Spec struct {
	// Horizon is the number of steps after which the game ends, or zero if it never does. With one, each
	// field that is tagged varying may hold a value for every step: the steps' matrices one below
	// another, as [mat.Dense.Stack] joins them, or their vectors end to end.
	Horizon int `key:"horizon"`

	A  *mat.Dense `key:"A,required,varying" shape:"states,states"`
	B1 *mat.Dense `key:"B1,required,varying" shape:"states,inputs" alias:"B"`
	Q  *mat.Dense `key:"Q,required,symmetric,varying" shape:"states,states"`
	R1 *mat.Dense `key:"R1,required,symmetric,varying" shape:"inputs,inputs" alias:"R"`

	// Without B2 and R2 there is no player 2.
	B2 *mat.Dense `key:"B2,varying" shape:"states,inputs2" needs:"R2"`
	R2 *mat.Dense `key:"R2,symmetric,varying" shape:"inputs2,inputs2" needs:"B2"`

	ABar  *mat.Dense `key:"A_bar,varying" shape:"states,states" default:"0"`
	B1Bar *mat.Dense `key:"B1_bar,varying" shape:"states,inputs" default:"0"`
	B2Bar *mat.Dense `key:"B2_bar,varying" shape:"states,inputs2" default:"0" needs:"B2"`
	QBar  *mat.Dense `key:"Q_bar,symmetric,varying" shape:"states,states" default:"0"`
	R1Bar *mat.Dense `key:"R1_bar,symmetric,varying" shape:"inputs,inputs" default:"0"`
	R2Bar *mat.Dense `key:"R2_bar,symmetric,varying" shape:"inputs2,inputs2" default:"0" needs:"B2"`

	// Cross terms: a block's cost gains 2xᵀS₁u₁ + 2xᵀS₂u₂.
	S1    *mat.Dense `key:"S1,varying" shape:"states,inputs" alias:"S"`
	S2    *mat.Dense `key:"S2,varying" shape:"states,inputs2" needs:"B2"`
	S1Bar *mat.Dense `key:"S1_bar,varying" shape:"states,inputs"`
	S2Bar *mat.Dense `key:"S2_bar,varying" shape:"states,inputs2" needs:"B2"`

	// x′ gains Drift, and the cost gains 2·QLinᵀx + 2·R1Linᵀu₁. Like all else they are measured from
	// the setpoint. They change no gain, but give the policy its offsets.
	Drift []float64 `key:"drift,varying" shape:"states"`
	QLin  []float64 `key:"Q_lin,varying" shape:"states"`
	R1Lin []float64 `key:"R1_lin,varying" shape:"inputs"`

	// The last state costs xᵀ·QFinal·x + 2·QFinalLinᵀx, discounted like any other. Nil is zero.
	QFinal    *mat.Dense `key:"Q_final,symmetric" shape:"states,states" needs:"horizon"`
	QFinalBar *mat.Dense `key:"Q_final_bar,symmetric" shape:"states,states" needs:"horizon"`
	QFinalLin []float64  `key:"Q_final_lin" shape:"states" needs:"horizon"`

	// Indefinite allows a cost that is not semi-definite in x and u1.
	Indefinite bool `key:"indefinite"`

	Gamma float64 `key:"gamma" default:"1"` // the discount, in (0, 1]
	// DiscountRate, for each second, takes Gamma's place: γ = exp(−DiscountRate·Dt).
	DiscountRate float64 `key:"discount_rate,zero"`

	InitCov        *mat.Dense `key:"init_cov,symmetric" shape:"states,states" default:"1"`
	InitCovCommon  *mat.Dense `key:"init_cov_common,symmetric" shape:"states,states" default:"1"`
	InitMean       []float64  `key:"init_mean" shape:"states" default:"0"`
	NoiseCov       *mat.Dense `key:"noise_cov,symmetric,varying" shape:"states,states" default:"0"`
	NoiseCovCommon *mat.Dense `key:"noise_cov_common,symmetric,varying" shape:"states,states" default:"0"`

	Dt float64 `key:"dt"` // the step in seconds; zero means unknown
	// Continuous says that A, B and Drift give dx/dt, and that inputs are held for Dt.
	// Weights, noise and discount are per step either way.
	Continuous bool `key:"continuous"`

	// Names pass to the policies made for the game, and into its messages.
	control.Names
	// Setpoint passes to the policies made for the game, and affects no gain.
	control.Setpoint
	// Sensing passes to them too, with the filter and targets that it asks for. Under Continuous, Bias is
	// as B1. Of its keys only a fractional delay affects a gain, a cost or a certificate, which are all
	// about feedback from the exact state: player 1's last input is then a further state, after the others.
	control.Sensing
	// Planning passes to them as well, and affects no gain, cost or certificate.
	control.Planning
}

var keys = document.TableOf[Spec]()

// Diag returns the diagonal matrix with the given entries.
func Diag(entries ...float64) *mat.Dense { return document.Diagonal(entries) }

// clone returns a Spec that shares no storage with s.
func (s Spec) clone() Spec {
	keys.Unshare(&s)
	return s
}

// discount returns γ, however it is given.
func (s *Spec) discount() float64 {
	if s.DiscountRate > 0 {
		return math.Exp(-s.DiscountRate * s.Dt)
	}
	return cmp.Or(s.Gamma, 1)
}

// terms returns the words for messages about s, which need not be valid.
func (s *Spec) terms() fault.Terms {
	plain := s.B2 == nil && check.Largest(s.ABar, s.B1Bar, s.QBar, s.R1Bar, s.S1Bar, s.QFinalBar, s.BiasBar) == 0
	return fault.Terms{States: s.StateNames, Inputs: s.InputNames, Plain: plain}
}

// column views v as a matrix, which is nil if v is.
func column(v []float64) *mat.Dense {
	if v == nil {
		return nil
	}
	return mat.NewDense(len(v), 1, v)
}

// validate checks everything but definiteness.
func (s *Spec) validate() error {
	if err := keys.Validate(s, check.MaxEntry); err != nil {
		return s.withShockHint(err)
	}
	if err := s.CheckNames(); err != nil {
		return err
	}
	n, m1 := s.A.RawMatrix().Cols, s.B1.RawMatrix().Cols
	for i, v := range [...][]float64{s.InitMean, s.Drift, s.QLin, s.R1Lin, s.QFinalLin} {
		if v == nil {
			continue
		}
		if err := check.Entries([...]string{"init_mean", "drift", "Q_lin", "R1_lin", "Q_final_lin"}[i], column(v), check.MaxEntry); err != nil {
			return err
		}
	}
	switch {
	case s.Gamma > 1:
		return fault.Key("gamma", "is %v, but a discount must be above 0 and at most 1", s.Gamma)
	case s.DiscountRate > 0 && s.Gamma != 0:
		return fault.Key("discount_rate", "and gamma are both given, but each sets the discount; leave one out")
	case s.DiscountRate > 0 && s.Dt == 0:
		return fault.Key("discount_rate", "is for each second, but dt is missing: give the step in seconds")
	case s.discount() == 0:
		return fault.Key("discount_rate", "is %v, which leaves nothing of the next step after a dt of %v", s.DiscountRate, s.Dt)
	case s.Continuous && s.Dt == 0:
		return fault.Key("continuous", "is true, but dt is missing: give the step in seconds")
	}
	return cmp.Or(s.Validate(n, m1), s.withShockHint(s.CheckSensing(s.Setpoint)), s.CheckPlanning(m1))
}

// withShockHint adds to an error about C, which may have been meant as economists write it.
func (s *Spec) withShockHint(err error) error {
	if err == nil || fault.KeyOf(err) != "C" || s.SensorCov != nil {
		return err
	}
	return fault.At("C", fmt.Errorf("%w; C is the sensors, so if yours loads shocks, give noise_cov = C C' in its place", err))
}
