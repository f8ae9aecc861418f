package facade

import (
	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/pybind/internal/bridge"
	"github.com/mflq/mflq/train"
	"github.com/mflq/mflq/train/game"
	"github.com/mflq/mflq/train/sim"
)

var (
	gameKeys      = document.TableOf[game.Spec]()
	policyKeys    = document.TableOf[control.Policy]()
	nameKeys      = document.TableOf[control.Names]()
	trainKeys     = document.TableOf[train.Options]()
	scenarioKeys  = document.TableOf[sim.Scenario]()
	simulatorKeys = document.TableOf[sim.Options]()
)

// Keys returns the tables that Python's typed signatures must match, by their names there.
func Keys(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(bridge.Args) (any, error) {
		return bridge.Record{"Game": gameKeys, "Policy": policyKeys, "train": trainKeys, "simulate": scenarioKeys, "Simulator": simulatorKeys}, nil
	})
}

// CheckNames refuses names that no game or policy could have.
func CheckNames(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		return true, bridge.Decode[control.Names](nameKeys, a).CheckNames()
	})
}
