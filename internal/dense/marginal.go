package dense

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// ModelError is the error in a plant's matrix that must not change which of its
// modes count as marginal. A finite difference leaves some 1e-8.
const ModelError = 1e-7

// A chain of four poles, under an error of ModelError, spreads this far.
const longestChain, spread = 4, 0.02

// A Marginal is an invariant subspace whose poles are all on the unit circle.
type Marginal struct {
	// Directions is an orthonormal basis, and Poles has the pole of each.
	Directions [][]float64
	Poles      []complex128
	// Chain is the length of the longest Jordan chain.
	Chain int
	// Leak is how far the subspace is from invariant: the largest change in the matrix that it takes.
	Leak float64
	// Exact says that it takes none, in either matrix.
	Exact bool
}

// Unseen returns the modes of a on the unit circle that c does not see, once a
// and c may each change by tolerance.
//
// An error ε splits a pole of multiplicity k by ε^(1/k), but moves the mean of the
// pieces by about ε. So it tries 1, −1 and the means of clusters as poles, and
// takes null vectors there, which ε moves little, in place of eigenvectors.
func Unseen(a, c *mat.Dense, tolerance float64) (found Marginal) {
	found.Exact = true
	s := search{given: a, a: a, c: c, tolerance: tolerance, found: &found}
	s.deflate(1)
	modes := Modes(s.a, s.c)
	if found.Leak > 0 && (s.splitsCluster(modes) || farFromOne(a)) {
		found, s.a, s.c = Marginal{Exact: true}, a, c
		modes = Modes(a, c)
	}
	// A try costs an SVD, and the likeliest poles come first.
	const patience = 4
	misses := 0
	for _, pole := range s.candidates(modes) {
		if s.deflate(pole) {
			continue
		}
		misses++
		if misses == patience {
			break
		}
	}
	return found
}

// A search holds a and c with the directions found so far projected out.
type search struct {
	given, a, c *mat.Dense
	tolerance   float64
	found       *Marginal
}

// deflate removes the Jordan chains of a pole, a link at a time, and reports whether there were any.
func (s *search) deflate(pole complex128) bool {
	n, _ := s.a.Dims()
	for chain := 0; ; chain++ {
		before := len(s.found.Directions)
		pencil := Pencil(s.a, s.c, pole)
		vectors := nullAxes(pencil, s.tolerance)
		if vectors == nil {
			vectors = NullSpace(pencil, s.tolerance)
		}
		for _, vector := range vectors {
			var image mat.VecDense
			image.MulVec(pencil, mat.NewVecDense(len(vector), vector))
			s.found.Leak = max(s.found.Leak, floats.Norm(image.RawVector().Data[:n], 2))
			s.found.Exact = s.found.Exact && image.Norm(1) == 0
			for part := range slices.Chunk(vector, n) {
				s.add(part, pole)
			}
		}
		if len(s.found.Directions) == before {
			return chain > 0
		}
		s.found.Chain = max(s.found.Chain, chain+1)
		rest := Projector(s.found.Directions)
		s.a, s.c = Product(rest, s.given, rest), Product(s.c, rest)
	}
}

// nullAxes returns the unit vectors that m takes to nearly zero. Most free modes
// are whole states, whose gains can then be exactly zero.
func nullAxes(m *mat.Dense, tolerance float64) (axes [][]float64) {
	_, cols := m.Dims()
	for j := range cols {
		if mat.Norm(m.ColView(j), 2) <= tolerance {
			axis := make([]float64, cols)
			axis[j] = 1
			axes = append(axes, axis)
		}
	}
	return axes
}

// add extends the basis by what is new in v. The parts of a complex pole's null vectors span each direction several times.
func (s *search) add(v []float64, pole complex128) {
	for range 2 { // Gram-Schmidt needs a second pass to be orthogonal to round-off
		for _, known := range s.found.Directions {
			floats.AddScaled(v, -floats.Dot(v, known), known)
		}
	}
	const repeated = 1e-6
	if length := floats.Norm(v, 2); length > repeated {
		floats.Scale(math.Copysign(1/length, v[LargestEntry(v)]), v)
		s.found.Directions, s.found.Poles = append(s.found.Directions, v), append(s.found.Poles, pole)
	}
}

// splitsCluster reports whether the modes found at 1 were pulled from a cluster whose mean is
// elsewhere. That leaves an unseen pole among the rest, about as near to 1 as any of the given ones.
func (s *search) splitsCluster(rest []Mode) bool {
	nearest := math.Inf(1)
	for _, mode := range rest {
		if mode.Seen <= 100*s.tolerance {
			nearest = min(nearest, cmplx.Abs(mode.Pole-1))
		}
	}
	return nearest <= spread && !slices.ContainsFunc(Eigenvalues(s.given), func(pole complex128) bool {
		return cmplx.Abs(pole-1) <= max(nearest/4, s.tolerance)
	})
}

// farFromOne reports whether every pole is farther from 1 than ModelError spreads even a chain of them all.
// In bad units A − I can be all but singular without such a pole.
func farFromOne(a *mat.Dense) bool {
	poles := Eigenvalues(a)
	reach := max(spread, 2*math.Pow(ModelError, 1/float64(len(poles))))
	return !slices.ContainsFunc(poles, func(pole complex128) bool { return cmplx.Abs(pole-1) <= reach })
}

// candidates returns the points of the circle, other than 1, at which a cluster of poles has its mean.
func (s *search) candidates(modes []Mode) (points []complex128) {
	for _, mode := range modes {
		if cmplx.Abs(mode.Pole+1) <= spread && !slices.Contains(points, -1) {
			points = append(points, -1)
		}
		nearest := slices.SortedFunc(slices.Values(modes), func(x, y Mode) int {
			return cmp.Compare(cmplx.Abs(x.Pole-mode.Pole), cmplx.Abs(y.Pole-mode.Pole))
		})
		var sum, point complex128
		for i, other := range nearest[:min(longestChain, len(nearest))] {
			if imag(other.Pole) == 0 || cmplx.Abs(other.Pole-mode.Pole) > 2*math.Pow(ModelError, 1/float64(i+1)) {
				break
			}
			sum += other.Pole
			if math.Abs(cmplx.Abs(sum)/float64(i+1)-1) <= s.tolerance {
				point = sum / complex(cmplx.Abs(sum), 0)
			}
		}
		if point != 0 && !slices.ContainsFunc(points, func(known complex128) bool { return cmplx.Abs(known-point) <= s.tolerance/2 }) {
			points = append(points, point)
		}
	}
	return points
}

// Projector returns I − Σvvᵀ, which removes some orthonormal directions, of which there must be one at least.
func Projector(directions [][]float64) *mat.Dense {
	basis := FromRows(directions)
	return Plus(Identity(len(directions[0])), -1, Product(basis.T(), basis))
}

// LargestEntry returns the place of v's entry of greatest magnitude.
func LargestEntry(v []float64) (place int) {
	for i, entry := range v {
		if math.Abs(entry) > math.Abs(v[place]) {
			place = i
		}
	}
	return place
}

// LeadingStates gives each direction a state of its own that has a large share in it, by elimination with pivoting.
func LeadingStates(directions [][]float64) (states []int) {
	if len(directions) == 0 {
		return nil
	}
	rows := Rows(FromRows(directions))
	for i, row := range rows {
		state := LargestEntry(row)
		for _, later := range rows[i+1:] {
			floats.AddScaled(later, -later[state]/row[state], row)
		}
		states = append(states, state)
	}
	return states
}
