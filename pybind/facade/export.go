package facade

import (
	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/export"
	"github.com/mflq/mflq/pybind/internal/bridge"
)

// Export writes a policy's C header.
func Export(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		p, path := policyOf(a.Get("policy")), a.Get("path").Text()
		o := export.Options{
			Name: a.Get("name").Text(), Float: a.Get("float").Flag(), SelfTest: a.Get("self_test").Flag(),
			Tolerance: a.Get("tolerance").Positive(), Iterations: a.Get("iterations").Count(),
			Allow: control.Allow{Unstable: a.Get("allow_unstable").Flag(), FreeModes: a.Get("allow_free_modes").Flag()},
		}
		return bridge.Finish(false, func() (any, error) {
			prefix, err := export.Write(path, p, o)
			return exported(prefix), withAllowKeyword(err)
		})
	})
}

// exported is the prefix of a header's names.
type exported string

// Part implements [bridge.Parted].
func (e exported) Part(string) any { return string(e) }
