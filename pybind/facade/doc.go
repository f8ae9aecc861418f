// Package facade is the Go API that gopy binds, and that the Python package
// mflq calls. It only unpacks arguments and names the parts of results.
//
// Every function has the same form: handles and a [bridge.Address] in, and a handle
// and an error out of [bridge.Do], which stops panics. gopy
// releases the GIL around each.
package facade
