// Package facade is the Go API that the Python package mflq calls. It only
// unpacks arguments and names the parts of results.
//
// gopy binds the exported functions, and releases the GIL around each. All have one
// form: the [bridge.Address] of their keywords in, and a handle and an error out of
// [bridge.With], which stops panics. The briefest calls are in [bridge.Direct] instead.
package facade
