package facade

import (
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/pybind/bridge"
)

// onFile works on the file that a names. That may be slow, or a pipe that never ends.
func onFile(args bridge.Address, work func(path string) (any, error)) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		path := a.Get("path").Text()
		return bridge.Finish(false, func() (any, error) { return work(path) })
	})
}

// WriteFile writes text atomically.
func WriteFile(args bridge.Address, text string) (bridge.Handle, error) {
	return onFile(args, func(path string) (any, error) { return nil, document.WriteFile(path, []byte(text)) })
}
