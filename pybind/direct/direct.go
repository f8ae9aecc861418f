// Package direct holds the calls that are too brief to go through gopy, whose
// functions give up the GIL and can then wait milliseconds to get it back.
// They are entered with the GIL held, and release it only for long work.
package direct

import "github.com/mflq/mflq/pybind/bridge"

var functions = map[string]func(bridge.Args) any{
	"dare":          dare,
	"dlqr":          dlqr,
	"dlyap":         dlyap,
	"set_reference": setReference,
}

// Call runs the named function, and returns its result as [bridge.Export] does.
func Call(name string, a bridge.Args) (_ any, err error) {
	defer bridge.Recover(&err)
	return bridge.Export(functions[name](a)), nil
}
