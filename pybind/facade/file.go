package facade

import (
	"github.com/mflq/mflq/internal/document"
	"github.com/mflq/mflq/pybind/internal/bridge"
)

// onFile works on the file that a names. That may be slow, or a pipe that never ends.
func onFile(args bridge.Address, work func(path string) (any, error)) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		path := a.Get("path").Text()
		return bridge.Finish(false, func() (any, error) { return work(path) })
	})
}

// Save writes a game's or a policy's file.
func Save(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		saved, path := bridge.As[interface{ Save(path string) error }](a.Get("saved").Handle()), a.Get("path").Text()
		return bridge.Finish(false, func() (any, error) { return nil, saved.Save(path) })
	})
}

// WriteFile writes text atomically.
func WriteFile(args bridge.Address) (bridge.Handle, error) {
	return bridge.With(args, func(a bridge.Args) (any, error) {
		path, text := a.Get("path").Text(), a.Get("text").Text()
		return bridge.Finish(false, func() (any, error) { return nil, document.WriteFile(path, []byte(text)) })
	})
}
