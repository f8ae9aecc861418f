package bridge

// Direct holds, by name, the facade's calls that are too brief to go through gopy, whose
// functions give up the GIL and can then wait milliseconds to get it back.
// They are entered with the GIL held, and release it only for long work.
var Direct map[string]func(Args) any

// CallDirect runs the named function, and returns its result as [Export] does.
func CallDirect(name string, a Args) (_ any, err error) {
	defer Recover(&err)
	return Export(Direct[name](a)), nil
}

// Untimed is the t of a step that is given none.
const Untimed = -1

// A Stepper is what the extension's class of that name calls on every tick, with the GIL held.
type Stepper interface {
	// Step writes to out the input of one agent, or of many, whose states are the rows of x.
	Step(x, xbar, out *Value, t int, many bool) error
}

// Step calls the [Stepper] behind h.
func Step(h Handle, x, xbar, out *Value, t int, many bool) (err error) {
	defer Recover(&err)
	return As[Stepper](h).Step(x, xbar, out, t, many)
}

// FleetArgs are the arguments of a fleet's step, in the order in which the extension lays them out.
type FleetArgs struct{ Y, IDs, XRef, URef, Out, XBar Value }

// A FleetStepper is to a fleet what a [Stepper] is to a controller.
type FleetStepper interface{ Step(*FleetArgs) error }

// StepFleet calls the [FleetStepper] behind h.
func StepFleet(h Handle, a *FleetArgs) (err error) {
	defer Recover(&err)
	return As[FleetStepper](h).Step(a)
}
