"""The quadrotors of formation.py, where clamping loses them and looking ahead does not.

First they fly the figure of eight on weaker rotors, through five seeds of gusts. Then
their setpoint jumps by 5 m, under a limit on their tilt. This needs what formation.py does.
"""

import numpy as np
from formation import TIMES, Array, Flight, against_wind, fly, gusts, hover_problem

import mflq

WEAK_ROTOR, TILT_LIMIT, JUMP = 3.2, 0.6, 5.0  # N, rad and m
TARGET = JUMP * np.eye(12)[0]
LOST = 1.0  # metres from a slot, which is the formation's own radius


def policies(game: mflq.Game, **planning: Array) -> dict[str, mflq.Policy]:
    planned = game.replace(lookahead=True, **planning)
    return {"clamped": mflq.solve(game).policy, "planned": mflq.solve(planned).policy}


def weak_rotors(game: mflq.Game) -> None:
    print("law      held  worst distance from the slots (rms), by seed")
    for name, policy in policies(game).items():
        worst = [fly(policy, gusts(seed)).slot_error().max() for seed in range(5)]
        held = sum(distance < LOST for distance in worst)
        print(f"{name}  {held}/5 ", *(f"{distance:7.2f} m" for distance in worst))


def jump(game: mflq.Game) -> dict[str, Flight]:
    tilt = np.full(12, np.inf)
    tilt[3:5] = TILT_LIMIT
    setpoint = np.tile(TARGET, (len(TIMES), 1))
    laws = policies(game, x_min=-tilt, x_max=tilt)
    return {name: fly(policy, 0 * gusts(), setpoint) for name, policy in laws.items()}


def main() -> None:
    game = against_wind(*hover_problem()).replace(u_max=WEAK_ROTOR)
    weak_rotors(game)
    print("\nlaw      greatest tilt  distance from the setpoint at last")
    for name, flight in jump(game).items():
        distance = np.linalg.norm(flight.places[-1] - TARGET[:3], axis=1).max()
        print(f"{name} {np.abs(flight.tilts).max():10.2f} rad {distance:10.3f} m")


if __name__ == "__main__":
    main()
