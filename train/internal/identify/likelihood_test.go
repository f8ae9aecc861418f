package identify

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/internal/block"
	"github.com/mflq/mflq/internal/dense"
	. "github.com/mflq/mflq/internal/gametest"
)

func TestDerivativesMatchFiniteDifferences(t *testing.T) {
	for _, c := range []*mat.Dense{mat.NewDense(2, 2, []float64{1, 0, 0, 1}), mat.NewDense(1, 2, []float64{1, 0.5})} {
		random := seeded(1)
		p, _ := c.Dims()
		s := newSeries(shape{n: 2, m1: 1, m: 2, p: p, c: c, hidden: p < 2}, block.Mean)
		s.floor = normals(random, p, 0)
		truth := &model{ab: Normal(random, 2, 5, 0.3), gain: Normal(random, 2, p, 0.3), innovation: dense.Scaled(1e-10, Positive(random, p, 1)), start: Positive(random, 2, 1), delay: 0.4}
		// Data all but free of noise makes the Gauss-Newton Hessian exact.
		var before []float64
		x, last := mat.NewVecDense(2, nil), 0.0
		for step := range 60 {
			e, u := normals(random, p, 1e-5), normals(random, 2, 1)
			row := append(floats.AddTo(make([]float64, p), e, mat.Col(nil, 0, product(c, mat.DenseCopyOf(x)))), u...)
			s.add(before, row, step > 0 && step != 25)
			var pushed mat.VecDense
			pushed.MulVec(truth.gain, mat.NewVecDense(p, e))
			x.MulVec(truth.ab, mat.NewVecDense(5, []float64{x.AtVec(0), x.AtVec(1), 0.6*u[0] + 0.4*last, u[1], 1}))
			x.AddVec(x, &pushed)
			before, last = row, u[0]
		}
		free := freedom{block.Mean: {inputs: []int{0, 1}, intercepts: []int{0, 1}}}
		l := newLikelihood([2]*predictor{block.Mean: newPredictor(s, s.pieces(cutting{lead: 1}))}, free, structure{mostDelay: 1})
		centre := models{block.Mean: truth}
		descent, h := l.quadratic(l.at(t.Context(), centre, withCurvature))
		for range 10 {
			direction := normals(random, l.count, 0.01)
			for i := range direction {
				direction[i] /= math.Sqrt(h.At(i, i))
			}
			cost := func(times float64) float64 {
				return l.at(t.Context(), l.moved(centre, floats.ScaleTo(make([]float64, l.count), times, direction)), costOnly).cost
			}
			if got, want := floats.Dot(descent, direction), (cost(-1)-cost(1))/2; !(math.Abs(got-want) <= 1e-5) {
				t.Errorf("%d sensors: the slope is %v, want %v", p, got, want)
			}
			for entry, at := range l.places[block.Mean] {
				if column := entry % (6 + p); column >= 5 && column < 5+p {
					direction[at] = 0 // the curvature in K is the Hessian only on average
				}
			}
			v := mat.NewVecDense(l.count, direction)
			if got, want := mat.Inner(v, h, v), cost(1)+cost(-1)-2*cost(0); !(math.Abs(got/want-1) <= 1e-3) {
				t.Errorf("%d sensors: the curvature is %v, want %v", p, got, want)
			}
		}
	}
}
