"""The README's picture: three things that befall six quadrotors, with and without the remedy.

It reuses the flights of sensors.py and limits.py, and writes overview.png.
"""

import limits
import matplotlib.pyplot as plt
import mujoco
import numpy as np
import sensors
from formation import DT, Array, hover_problem

import mflq

SECONDS, FAILURE = 8, 3


def distance(game: mflq.Game, *, one_falls: bool = False) -> Array:
    """Return how far all craft but the first are from their references, rms, at each step."""

    def fault(t: float, readings: Array, first: mujoco.MjModel) -> None:
        if one_falls and t > FAILURE:
            sensors.lose_rotors(first)

    fleet = mflq.Fleet(mflq.solve(game).policy)
    errors = sensors.fly(fleet.step, sensors.CAPTURE, seconds=SECONDS, fault=fault)
    return np.sqrt(np.mean(errors[:, 1:] ** 2, axis=1))


def main() -> None:
    game = sensors.real_problem(sensors.CAPTURE)
    jumps = limits.jump(hover_problem()[0])
    left = {
        name: np.linalg.norm(flight.places.mean(axis=1) - limits.TARGET[:3], axis=1)
        for name, flight in jumps.items()
    }
    panels = {
        "Overweight, in wind, on late poses alone": (
            {"without": distance(game.replace(bias=None)), "with the load learned": distance(game)},
            0.5,
        ),
        f"One of six falls at {FAILURE} s: the other five": (
            {
                "without": distance(game.replace(stray=np.inf), one_falls=True),
                "with the stray left out": distance(game, one_falls=True),
            },
            0.5,
        ),
        f"The setpoint jumps {limits.JUMP:g} m": (
            {"clamped": left["clamped"], "planned for its limits": left["planned"]},
            8,
        ),
    }
    figure, grid = plt.subplots(1, 3, figsize=(12, 3.3), layout="constrained")
    for axes, (title, (lines, top)) in zip(grid, panels.items(), strict=True):
        for (label, metres), color in zip(lines.items(), ("0.6", "C0"), strict=True):
            axes.plot(DT * np.arange(len(metres)), metres, color=color, label=label, linewidth=2)
        axes.set(title=title, xlabel="s", xlim=(0, SECONDS), ylim=(0, top))
        axes.legend(loc="upper left" if axes is grid[1] else "upper right", framealpha=1)
    grid[0].set_ylabel("metres from the reference")
    figure.savefig("overview.png", dpi=100)


if __name__ == "__main__":
    main()
