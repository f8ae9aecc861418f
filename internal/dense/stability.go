package dense

import (
	"slices"

	"gonum.org/v1/gonum/mat"
)

// StableRadius bounds a stable loop's spectral radius. Round-off can put a pole
// that is on the unit circle just inside it.
const StableRadius = 1 - 1e-12

// A Loop is the verdict on a closed loop.
type Loop struct {
	// FreeStates names the free modes that the loop leaves on the unit circle.
	FreeStates []int
	// Radius is the spectral radius of its other modes.
	Radius float64
}

// Judge is the one test of stability, for the loop x′ = fx. Free holds the directions
// of the plant's free modes; those that the loop has moved count as any other mode.
func Judge(f *mat.Dense, free [][]float64) Loop {
	left := LeftAlone(f, free)
	if left == nil {
		return Loop{Radius: Radius(f)}
	}
	states := LeadingStates(left)
	slices.Sort(states)
	return Loop{states, Radius(Product(f, Projector(left)))}
}

// LeftAlone returns the part of the free directions that is marginal under f, and that none of the gains sees.
func LeftAlone(f *mat.Dense, free [][]float64, gains ...*mat.Dense) [][]float64 {
	if len(free) == 0 {
		return nil
	}
	seen := Rows(Projector(free))
	for _, k := range gains {
		if k, _, ok := normalised(k); ok {
			seen = append(seen, Rows(k)...)
		}
	}
	// The margin keeps round-off from undoing the verdict that made these modes free.
	return Unseen(f, FromRows(seen), 2*ModelError).Directions
}

// Settles reports whether every mode but the free ones decays.
func (l Loop) Settles() bool { return l.Radius < StableRadius }

// Stable reports whether every mode decays.
func (l Loop) Stable() bool { return l.Settles() && l.FreeStates == nil }
