package game

import (
	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/dense"
)

// An OpenLoop is one block of the loop that [Margins] judges, cut where the inputs act on the plant:
//
//	s′ = A·s + B·v,   u = −C·s
//
// The plant receives v, and the policy's inputs, after their delay, are u. So the loop's transfer function is
// C(zI − A)⁻¹B, and v = u closes it to A − BC. The state s is the plant's, then any estimates, and
// then the inputs on their way. It keeps the free modes.
type OpenLoop struct{ A, B, C *mat.Dense }

// OpenLoops returns the deviation's loop and the mean's. It refuses a loop of over 1,200 states.
func OpenLoops(g *Game, policy *control.Policy) (loops [2]OpenLoop, err error) {
	report, err := LoopStability(g, policy)
	if err != nil {
		return loops, err
	}
	whole, err := g.loopsOf(policy, report.States)
	if err != nil {
		return loops, err
	}
	for i := range loops {
		l := whole[0]
		l.block = i
		loops[i] = l.opened()
	}
	return loops, nil
}

func (l wholeLoop) opened() OpenLoop {
	a := l.law.Around(l.block, &l.plant, 0)
	states, _ := a.Dims()
	plant := &l.plant.Blocks[l.block]
	n, m := plant.B.Dims()
	b, c := mat.NewDense(states, m, nil), mat.NewDense(m, states, nil)
	b.Copy(plant.B)
	// A plant with x′ = −u shows C in its own rows of the loop, n inputs at a time.
	plant.A = mat.NewDense(n, n, nil)
	for first := 0; first < m; first += n {
		count := min(n, m-first)
		plant.B = mat.NewDense(n, m, nil)
		dense.AddAt(plant.B, 0, first, -1, dense.Identity(count))
		dense.Part(c, first, 0, count, states).Copy(l.law.Around(l.block, &l.plant, 1))
	}
	return OpenLoop{a, b, c}
}
