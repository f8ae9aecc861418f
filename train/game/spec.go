package game

import (
	"cmp"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/internal/fault"
)

// A Spec holds a game's matrices and settings, for [New] to check. Weights and
// covariances must be positive semi-definite. So must each weight's sum with
// its barred term, though that term alone may be indefinite.
//
// A field that is nil or zero takes the default in its tag, where 1 is the identity.
type Spec struct {
	A  *mat.Dense `key:"A,required" shape:"states,states"`
	B1 *mat.Dense `key:"B1,required" shape:"states,inputs" alias:"B"`
	Q  *mat.Dense `key:"Q,required,symmetric" shape:"states,states"`
	R1 *mat.Dense `key:"R1,required,symmetric" shape:"inputs,inputs" alias:"R"`

	// Without B2 and R2 there is no player 2.
	B2 *mat.Dense `key:"B2" shape:"states,inputs2" needs:"R2"`
	R2 *mat.Dense `key:"R2,symmetric" shape:"inputs2,inputs2" needs:"B2"`

	ABar  *mat.Dense `key:"A_bar" shape:"states,states" default:"0"`
	B1Bar *mat.Dense `key:"B1_bar" shape:"states,inputs" default:"0"`
	B2Bar *mat.Dense `key:"B2_bar" shape:"states,inputs2" default:"0" needs:"B2"`
	QBar  *mat.Dense `key:"Q_bar,symmetric" shape:"states,states" default:"0"`
	R1Bar *mat.Dense `key:"R1_bar,symmetric" shape:"inputs,inputs" default:"0"`
	R2Bar *mat.Dense `key:"R2_bar,symmetric" shape:"inputs2,inputs2" default:"0" needs:"B2"`

	Gamma float64 `key:"gamma" default:"1"` // the discount, in (0, 1]

	InitCov        *mat.Dense `key:"init_cov,symmetric" shape:"states,states" default:"1"`
	InitCovCommon  *mat.Dense `key:"init_cov_common,symmetric" shape:"states,states" default:"1"`
	InitMean       []float64  `key:"init_mean" shape:"states" default:"0"`
	NoiseCov       *mat.Dense `key:"noise_cov,symmetric" shape:"states,states" default:"0"`
	NoiseCovCommon *mat.Dense `key:"noise_cov_common,symmetric" shape:"states,states" default:"0"`

	Dt float64 `key:"dt"` // the step in seconds; zero means unknown
	// Continuous says that A and B give dx/dt, and that inputs are held for Dt.
	// Weights, noise and discount are per step either way.
	Continuous bool `key:"continuous"`

	// Setpoint passes to the policies made for the game, and affects no gain.
	control.Setpoint
	// Sensing passes to them too, with the filter and targets that it asks for. Under Continuous, Bias is
	// as B1. Of its keys only a fractional delay affects a gain, a cost or a certificate, which are all
	// about feedback from the exact state: player 1's last input is then a further state, after the others.
	control.Sensing
}

var keys = document.TableOf[Spec]()

// Diag returns the diagonal matrix with the given entries.
func Diag(entries ...float64) *mat.Dense { return document.Diagonal(entries) }

// clone returns a Spec that shares no storage with s.
func (s Spec) clone() Spec {
	keys.Unshare(&s)
	return s
}

// validate checks everything but definiteness.
func (s *Spec) validate() error {
	if err := keys.Validate(s, check.MaxEntry); err != nil {
		return err
	}
	n, m1 := s.B1.Dims()
	if s.InitMean != nil {
		if err := check.Entries("init_mean", mat.NewDense(n, 1, s.InitMean), check.MaxEntry); err != nil {
			return err
		}
	}
	switch {
	case s.Gamma > 1:
		return fault.Key("gamma", "is %v, but a discount must be above 0 and at most 1", s.Gamma)
	case s.Continuous && s.Dt == 0:
		return fault.Key("continuous", "is true, but dt is missing: give the step in seconds")
	}
	return cmp.Or(s.Validate(n, m1), s.CheckSensing(s.Setpoint))
}
