package game_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mflq/mflq/control"
	. "github.com/mflq/mflq/internal/gametest"
	"github.com/mflq/mflq/train/game"
)

// Files that users hold must open in every later release, so this one never changes.
func TestStoredGameOpensWhole(t *testing.T) {
	twoRows := func(entries ...float64) *mat.Dense { return mat.NewDense(2, len(entries)/2, entries) }
	requireSameGame(t, Must(game.Load("testdata/stored.yaml")), Must(game.New(game.Spec{
		Gamma: 0.95, Dt: 0.1, Continuous: true,
		A: twoRows(0, 1, -2, -0.5), B1: twoRows(0, 1), B2: twoRows(0.25, 0),
		ABar: twoRows(0, 0, 0.125, 0), B1Bar: twoRows(0, 0.5), B2Bar: twoRows(0, 0.75),
		Q: game.Diag(4, 1), R1: game.Diag(2), R2: game.Diag(50),
		QBar: twoRows(-3, 0.5, 0.5, 0), R1Bar: game.Diag(1.5), R2Bar: game.Diag(10),
		InitCov: game.Diag(3, 3), InitCovCommon: game.Diag(5, 6), InitMean: []float64{7, -7},
		NoiseCov: game.Diag(1e-5, 1e-5), NoiseCovCommon: game.Diag(0.01, 0.02),
		Setpoint: control.Setpoint{XRef: []float64{8, 0}, URef: []float64{0.3}, UMin: []float64{math.Inf(-1)}, UMax: []float64{9}},
	})))
}
