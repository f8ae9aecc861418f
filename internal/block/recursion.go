package block

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/fastmat"
	"github.com/mflq/mflq/internal/check"
	"github.com/mflq/mflq/internal/fault"
)

var errOverflow = errors.New("the value overflows, as a mode that grows is out of the inputs' reach")

// A recursion takes one block of a finite game back from its end.
type recursion struct {
	*Finite
	index int
	block *Block // of this step
	stage *Stage
	in    *Inputs // joined
	// step is this step's law and value, and next the following one's.
	step, next *Step
	// level scales R₂, into scaled and its negative.
	level  float64
	scaled [2]*fastmat.Matrix
}

func (f *Finite) newRecursion(i int) *recursion {
	r := &recursion{Finite: f, index: i, stage: NewStage(f.Final[i], f.Final[i].Gamma), level: 1}
	r.step, r.next = r.stage.NewStep(), r.stage.NewStep()
	return r
}

// enter turns the stage to step t.
func (r *recursion) enter(t int) {
	b := r.At(t)[r.index]
	if b == r.block {
		return
	}
	r.block = b
	r.stage.Set(b, b.Gamma)
	if second := &r.stage.Players[Player2]; r.level != 1 {
		r.scaled[0].Scale(r.level, second.weight)
		r.scaled[1].Scale(r.level, second.R)
		second.weight, second.R = r.scaled[0], r.scaled[1]
	}
	r.in = r.stage.Joined()
}

// run calls back for each step from the last, to set the step's value from the next one's.
// If that fails, it returns the step.
func (r *recursion) run(back func(t int) error) (total Total, t int, err error) {
	final := r.Final[r.index]
	r.block, r.next.Const = nil, 0
	r.next.P.Copy(final.Q)
	r.next.Lin.Zero()
	if final.Affine != nil {
		r.next.Lin.Copy(final.Affine.QLin)
	}
	for t = r.Horizon - 1; t >= 0; t-- {
		r.enter(t)
		r.addNoise(&total, t, r.next.P)
		if err = back(t); err != nil {
			if !r.next.finite() {
				err = errOverflow
			}
			return total, t, err
		}
		r.step, r.next = r.next, r.step
	}
	total.Value = r.next.Value
	return total, 0, r.addStart(&total)
}

// addNoise takes the cost of the noise back over step t, whose next value matrix is p.
func (f *Finite) addNoise(total *Total, t int, p *fastmat.Matrix) {
	for i, b := range f.At(t) {
		if f.noisy[i] {
			total.spread[i] = b.Gamma * (total.spread[i] + fastmat.Dot(p, b.Noise))
		}
	}
}

// addStart completes a total that has its value at step 0.
func (f *Finite) addStart(total *Total) error {
	for i, b := range f.At(0) {
		total.spread[i] += fastmat.Dot(total.P, b.Init)
	}
	total.affine = total.Const
	if start := f.At(0)[Mean].InitMean; start != nil {
		total.affine += 2 * fastmat.Dot(total.Lin, start)
	}
	if !total.finite() {
		return errOverflow
	}
	return nil
}

// backUpFused solves block i, with nothing affine, by the fused backup. It reports false if the
// block is not of that kind, or if a step needs the care or the words of [Stage.Back].
func (f *Finite) backUpFused(i int, laws Laws) (total Total, solved bool) {
	n, m1, m2 := f.Final[i].Sizes()
	if laws.affine() {
		return total, false
	}
	total.P, total.Lin = fastmat.From(f.Final[i].Q), fastmat.New(n, 1)
	m, stride := m1+m2, 1
	backup, stage, b, sT := fastmat.NewBackup(n, m), NewStage(f.Final[i], 1), fastmat.New(n, m), fastmat.New(m, n)
	backup.Maximisers = m2
	if len(f.Steps) == 1 && f.noisy == [2]bool{} {
		stride = f.Horizon
	}
	var joined []float64 // both players' gains, for the steps of one run
	if m2 > 0 {
		joined = make([]float64, stride*m*n)
	}
	var own *Block
	var in *Inputs
	for t := f.Horizon - stride; t >= 0; t -= stride {
		if own != f.At(t)[i] {
			// The stage's inputs are Kx, and the backup's −Kx.
			own = f.At(t)[i]
			stage.Set(own, own.Gamma)
			in = stage.Joined()
			b.Scale(-1, in.B)
			sT.Zero()
			if own.Crossed() {
				sT.Scale(-1, in.st)
			}
		}
		f.addNoise(&total, t, total.P)
		gains := joined
		if m2 == 0 {
			gains = laws.Gains[Player1].RawMatrix().Data[t*m*n:][:stride*m*n]
		}
		if own.singularR1 || !backup.Run(gains, total.P, stage.A, b, own.Q, in.R, sT) {
			return total, false
		}
		for step, rest := t, joined; len(rest) > 0; step++ {
			for p, size := range [2]int{m1 * n, m2 * n} {
				rest = rest[copy(laws.Gains[p].RawMatrix().Data[step*size:][:size], rest):]
			}
		}
	}
	return total, f.addStart(&total) == nil
}

func (v *Value) finite() bool {
	return check.IsFinite(v.P.Trace() + v.P.MaxAbs() + v.Lin.MaxAbs() + v.Const)
}

// firmlyConvex reports whether a positive definite H₁ is so by more than round-off, as it must be where R₁ is singular.
func (r *recursion) firmlyConvex() bool {
	if !r.block.singularR1 {
		return true
	}
	values := make([]float64, len(r.block.unitCost))
	for i := range values {
		values[i] = r.block.Gamma * math.Abs(r.next.P.At(i, i))
	}
	b, weight := r.block.B[Player1], r.block.R[Player1]
	return FactorsWith(r.step.backups[Player1].H, func(j int, diagonal float64) float64 {
		size := math.Abs(weight.At(j, j))
		for i, value := range values {
			size += value * b.At(i, j) * b.At(i, j)
		}
		return diagonal - convexMargin*size
	})
}

// saddle takes both players' best step.
func (r *recursion) saddle(int) error {
	if err := r.stage.backGain(r.step, r.in, r.next.P); err != nil {
		return err
	}
	if !r.firmlyConvex() {
		return errNotConvex
	}
	if r.affine && r.index == Mean {
		r.stage.backOffset(r.step, r.in, r.next.Value)
	}
	return nil
}

// solved lists the blocks to solve. Without barred terms the mean's gains serve the deviation too.
func (f *Finite) solved() []int {
	if f.MeanField {
		return []int{Deviation, Mean}
	}
	return []int{Mean}
}

func (f *Finite) noSaddle(i, t int, flaw error) error {
	if !f.MeanField {
		i = Deviation // the first to fail, as in a stationary game
	}
	advice := ""
	if errors.Is(flaw, errNotConcave) {
		advice = "; raise " + f.At(t)[i].Term("R2") + ", by the factor that breakdown_level gives"
	}
	return fault.NoSolution("no saddle point in the %s block at step %d of %d: %w%s", f.Final[i].Name, t, f.Horizon, flaw, advice)
}

// Solve finds the saddle point. H₁ and H₂ are positive definite at every step of it.
func (f *Finite) Solve() (laws [2]Laws, values [2]Total, err error) {
	for _, i := range f.solved() {
		own := f.newLaws(i == Mean && f.affine)
		total, solved := f.backUpFused(i, own)
		if !solved {
			r, t := f.newRecursion(i), 0
			total, t, err = r.run(func(t int) error {
				err := r.saddle(t)
				own.store(r.step.K, r.step.Offset, t, f.Horizon)
				return err
			})
			if err != nil {
				return laws, values, f.noSaddle(i, t, err)
			}
		}
		laws[i], values[i] = own, total
	}
	if !f.MeanField {
		values[Deviation] = values[Mean]
		for p, gain := range laws[Mean].Gains {
			if gain != nil {
				raw := gain.RawMatrix()
				laws[Deviation].Gains[p] = mat.NewDense(raw.Rows, raw.Cols, slices.Clone(raw.Data))
			}
		}
	}
	return laws, values, nil
}

// BreakdownLevel bisects for the least scaling of every step's R₂ that leaves a saddle point.
func (f *Finite) BreakdownLevel(tolerance float64) (level float64, err error) {
	for _, i := range f.solved() {
		r := f.newRecursion(i)
		_, _, m2 := f.Final[i].Sizes()
		r.scaled = [2]*fastmat.Matrix{fastmat.New(m2, m2), fastmat.New(m2, m2)}
		solvable := func(level float64) bool {
			r.level = level
			_, _, err := r.run(r.saddle)
			return err == nil
		}
		if low := unsolvableLevel(solvable); low > 0 {
			own, err := f.Final[i].leastLevel(solvable, low, tolerance)
			if err != nil {
				return 0, err
			}
			level = max(level, own)
		}
	}
	return level, nil
}
