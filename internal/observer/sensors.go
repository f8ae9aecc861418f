package observer

import "github.com/mflq/mflq/internal/fault"

// CheckSensors refuses a game's plant whose readings are not as long as those of a policy of these sizes.
func (s Sizes) CheckSensors(plant Sizes) error {
	if s.Sensors != plant.Sensors {
		return fault.Input("the policy reads %d sensors, but the game gives %d; make the policy from a game with as many rows of C", s.Sensors, plant.Sensors)
	}
	return nil
}
