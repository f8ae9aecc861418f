package identify

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/fault"
)

// A rival is a second fit of a block, free of a bias that least squares may
// have, which suits the data better than chance allows. It has
//
//	x′ = ab·(x, u, s₁ − s₀, s₂ − s₁, …)
//
// where s₀ = (x, u), and the other s are the first stages of the lag filter.
type rival struct {
	ab     *mat.Dense
	stages int
	cause  string // what it shows, and the way out
}

const (
	// rivalChance is how often noise alone may give a fit a rival.
	rivalChance = 1e-5
	// stageChance is how often a rival may take a stage that it does not need.
	stageChance = 1e-2
	// minRivalFreedom is the fewest degrees of freedom that a rival leaves its residuals.
	minRivalFreedom = 8
)

const (
	causeOutliers = "a few rows are far from the rest. The likely cause is outliers, or steps of unequal length, as when the plant keeps its own clock under --rate; delete such rows, which leaves a gap, or record in lockstep"
	causeDelay    = "earlier inputs explain what it cannot. The likely cause is a delay before the inputs act, as when the plant keeps its own clock under --rate; record in lockstep, log each input at the step when it acts, or make the delayed inputs states"
	causeNoise    = "earlier steps explain what it cannot. The likely cause is sensor noise, or else outliers or a state that is not recorded; record with more dither (--dither), so that the motion dwarfs the noise, or with a longer step"
)

func (r *rival) refusal(subject string, mismatch float64) error {
	effect := "nothing like the fit's"
	if mismatch < 1 {
		effect = fmt.Sprintf("%.0f%% off the fit's", 100*mismatch)
	}
	return fault.NoSolution("the fit is biased, and its policy could lose the plant: in %s, the data shows a response that is %s, for %s", subject, effect, r.cause)
}

// A refit regresses, on some of a block's rows, what the block's fit leaves
// unexplained. The rows are (x, u, further regressors, x′ − x, 1).
type refit struct {
	fit     *estimate
	gram    *mat.Dense
	states  int
	target  int       // the first column of the residuals
	spread  []float64 // the Gram matrix's diagonal before any regressor was swept
	swept   []int
	share   float64 // of the rows that are independent
	freedom float64
}

// newRefit takes over gram.
func newRefit(fit *estimate, gram *mat.Dense, intercept bool, share float64) *refit {
	n, p := fit.ab.Dims()
	width, _ := gram.Dims()
	r := &refit{fit: fit, gram: gram, states: n, target: width - 1 - n, share: share, freedom: share * gram.At(width-1, width-1)}
	if intercept && r.freedom > 0 {
		sweep(gram, width-1)
		r.freedom--
	}
	// e = (x′ − x) − ([A B] − [I 0])(x, u)
	change := mat.NewDense(width, width, nil)
	for j := range width {
		change.Set(j, j, 1)
	}
	for i := range n {
		for j := range p {
			change.Set(r.target+i, j, -fit.ab.At(i, j))
		}
		change.Set(r.target+i, i, 1-fit.ab.At(i, i))
	}
	gram.Product(change, mat.DenseCopyOf(gram), change.T())
	for j := range r.target {
		r.spread = append(r.spread, gram.At(j, j))
	}
	return r
}

func (r *refit) clone() *refit {
	c := *r
	c.gram, c.swept = mat.DenseCopyOf(r.gram), slices.Clone(r.swept)
	return &c
}

// include adds the regressors from first up to last, but for those that the others fix.
func (r *refit) include(first, last int) {
	for j := first; j < last; j++ {
		if r.spread[j] > 0 && r.gram.At(j, j)*maxInflation > r.spread[j] {
			sweep(r.gram, j)
			r.swept, r.freedom = append(r.swept, j), r.freedom-1
		}
	}
}

// squares is the sum of state i's squared residuals, down to round-off.
func (r *refit) squares(i int) float64 {
	return max(r.gram.At(r.target+i, r.target+i), 0) + r.fit.roundOff[i]*r.fit.freedom
}

// improves reports whether r explains some state better than an earlier stage
// of itself, by more than has the given chance.
func (r *refit) improves(before *refit, chance float64) bool {
	for i := 0; i < r.states && r.freedom >= minRivalFreedom; i++ {
		if exceedsChance((before.squares(i)/r.squares(i)-1)*r.freedom, len(r.swept)-len(before.swept), r.freedom, chance/float64(r.states)) {
			return true
		}
	}
	return false
}

// information is what r gains on another refit of the same rows, in log likelihood.
func (r *refit) information(other *refit) (gain float64) {
	for i := range r.states {
		gain += math.Log(other.squares(i) / r.squares(i))
	}
	return gain
}

func (r *refit) rival(stages int, cause string) *rival {
	n, p := r.fit.ab.Dims()
	ab := mat.NewDense(n, p*(1+stages), nil)
	ab.Copy(r.fit.ab)
	for i := range n {
		for _, j := range r.swept {
			ab.Set(i, j, ab.At(i, j)+r.gram.At(j, r.target+i))
		}
	}
	return &rival{ab, stages, cause}
}
