package identify

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/dense"
)

const (
	// noiseRounds bounds the search for the covariances. One that the data does not show falls up to fourfold in a round.
	noiseRounds = 60
	// noiseTolerance is the gain in a row's log likelihood at which that search ends.
	noiseTolerance = 1e-7
	// noiseDamping slows the change of a covariance along directions that account for less than this share of the innovation.
	noiseDamping = 1e-4
)

// noises holds the covariances of a step's noise, W, and of the sensors', V.
type noises struct{ process, sensor *mat.Dense }

// kalman returns the steady predictor's gain and innovation covariance, or nil if there is none.
func (ns noises) kalman(a, c *mat.Dense) (gain, innovation *mat.Dense) {
	// The filter is the regulator of the transposed plant.
	p, err := fastmat.DARE(mat.DenseCopyOf(a.T()), mat.DenseCopyOf(c.T()), ns.process, ns.sensor, nil)
	if err != nil {
		return nil, nil
	}
	innovation = dense.Plus(ns.sensor, 1, dense.Product(c, p, c.T()))
	weight := inverse(innovation)
	if weight == nil {
		return nil, nil
	}
	return dense.Product(a, p, c.T(), weight), innovation
}

// congruent returns a·m·aᵀ, exactly symmetric.
func congruent(a, m mat.Matrix) *mat.Dense {
	product := dense.Product(a, m, a.T())
	return dense.Plus(dense.Scaled(0.5, product), 0.5, product.T())
}

// lyapunov returns X = Q + FXFᵀ, or nil if F is not stable.
func lyapunov(f, q mat.Matrix) *mat.Dense {
	n, _ := f.Dims()
	x := fastmat.New(n, n)
	if !fastmat.NewLyapunov(n).Solve(x, fastmat.From(f), fastmat.From(q)) {
		return nil
	}
	return x.Dense()
}

// explain returns the covariances under which a model's own outputs are most likely, from a start. It also
// returns the log determinant of their innovation. Solving K and Λ for them would not keep them definite.
//
// The score of a covariance is the variance of its smoothed disturbance, less what that should be
// (Koopman, 1993). Each round takes a step of Heron's method towards the covariance's square root.
func (s *series) explain(m *model, ns noises) (best noises, cost float64) {
	truth := s.floored(m.innovation)
	best, cost = ns, math.Inf(1)
	for range noiseRounds {
		k, innovation := ns.kalman(m.a(), s.c)
		if k == nil {
			break
		}
		// This filter's state is off the model's by ξ′ = Fξ + (K₀ − K)e₀, and its innovation is Cξ + e₀.
		f, apart, weight := dense.Plus(m.a(), -1, dense.Product(k, s.c)), dense.Plus(m.k(), -1, k), inverse(innovation)
		seen := dense.Product(s.c.T(), weight)
		xi, n := lyapunov(f, congruent(apart, truth)), lyapunov(f.T(), congruent(s.c.T(), weight))
		if xi == nil || n == nil {
			break
		}
		actual := dense.Plus(truth, 1, congruent(s.c, xi))
		own := logDet(innovation) + mat.Trace(dense.Product(weight, actual)) - float64(s.p)
		done := math.Abs(own-cost) < noiseTolerance
		if own < cost {
			best, cost = ns, own
		}
		// The smoother's r = CᵀΛ⁻¹e + Fᵀr′ should have the variance N, and u = Λ⁻¹e − Kᵀr′ the variance Λ⁻¹ + KᵀNK.
		later := dense.Product(n, dense.Plus(dense.Product(f, xi, s.c.T()), 1, dense.Product(apart, truth))) // E[r′eᵀ]
		cross := dense.Product(f.T(), later, seen.T())
		r := lyapunov(f.T(), dense.Plus(congruent(seen, actual), 1, dense.Plus(cross, 1, cross.T())))
		if done || r == nil {
			break
		}
		cross = dense.Product(k.T(), later, weight)
		u := dense.Plus(dense.Plus(congruent(weight, actual), 1, congruent(k.T(), r)), -1, dense.Plus(cross, 1, cross.T()))
		ns = noises{heron(ns.process, r, n), heron(ns.sensor, u, dense.Plus(weight, 1, congruent(k.T(), n)))}
	}
	return best, cost
}

// heron returns TWTᵀ, with T = I + ½(δI + WN)⁻¹W(R − N), for a disturbance of variance R that should have N.
func heron(w, r, n *mat.Dense) *mat.Dense {
	size, _ := w.Dims()
	// With W = LLᵀ, the inverse is that of a definite matrix without units.
	l, identity := covarianceRoot(w, w), dense.Identity(size)
	damped := inverse(dense.Plus(congruent(l.T(), n), noiseDamping, identity))
	if damped == nil {
		return w
	}
	return congruent(dense.Plus(identity, 0.5, dense.Product(l, damped, l.T(), dense.Plus(r, -1, n))), w)
}
