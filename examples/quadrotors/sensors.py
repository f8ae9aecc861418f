"""Six MuJoCo quadrotors fly a turning formation on noisy poses alone, late, overweight and in wind.

The controller knows none of the masses, nor the wind. It sees no velocities, and its inputs
act three ticks after they are sent. This needs what formation.py does.
"""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np
from formation import DT, HOVER, MASS, MODEL, Array, daemon, hover_problem

import mflq

DELAY = 3
GRAVITY = -MODEL.opt.gravity[2]
WIND = np.array([0.8, 0.6, 0])  # m/s^2
GUSTS = 0.1  # m/s^2, rms along each axis


@dataclass(frozen=True)
class Sensors:
    """The standard deviations of a pose."""

    metres: float
    degrees: float

    def deviations(self) -> Array:
        return np.repeat([self.metres, np.radians(self.degrees)], 3)


CAPTURE, COARSE = Sensors(0.001, 0.3), Sensors(0.05, 1)


def real_problem(sensors: Sensors) -> mflq.Game:
    """Return the hover problem with its sensors, its delay, and a steady force along each axis."""
    plain, push = hover_problem()
    twist = np.kron([[0], [DT**2], [0], [DT]], np.eye(3))
    # What the model misses in a step is mostly a push of 0.3 N, or a twist of 1 rad/s^2.
    missed = np.hstack([0.3 * push, twist])
    return plain.replace(
        Q=np.repeat([100, 1, 4, 0.1], 3),
        Q_bar=np.repeat([-50, 0, 0, 0], 3),
        C=np.eye(6, 12),
        sensor_cov=sensors.deviations() ** 2,
        noise_cov=missed @ missed.T,
        bias=push,
        delay=DELAY,
        coast=1,
    )


def carousel(t: float, agents: int, pace: float) -> Array:
    """Return each craft's reference: its slot on a ring that turns, and travels, from rest."""

    def places(t: float) -> Array:
        phase = pace * (t - 3 * np.tanh(t / 3))
        angles = phase + 2 * np.pi * np.arange(agents) / agents
        centre = [2 * np.sin(phase / 2), np.sin(phase), 0]
        return centre + np.column_stack([np.cos(angles), np.sin(angles), np.zeros(agents)])

    before, now, after = places(t - DT), places(t), places(t + DT)
    # A quadrotor leans into its acceleration.
    lean = np.cross([0, 0, 1], after - 2 * now + before) / (GRAVITY * DT**2)
    return np.hstack([now, lean, (after - before) / (2 * DT), np.zeros_like(now)])


def fly(
    step: Callable[..., Array],
    sensors: Sensors | None,
    *,
    agents: int = 6,
    seconds: float = 25,
    pace: float = 0.4,
    fault: Callable[[float, Array, mujoco.MjModel], None] | None = None,
) -> Array:
    """Return each craft's distance from its reference, by (step, agent).

    Without sensors the plant is the model's own: exact states, no delay, and gusts alone.
    A fault may change the readings, or the first craft's model, before each step.
    """
    random = np.random.default_rng(0)
    delay, wind, heaviest = (DELAY, WIND, 1.25) if sensors else (0, 0, 1)
    models = [copy.copy(MODEL) for _ in range(agents)]
    for model, share in zip(
        models, np.linspace(min(1.05, heaviest), heaviest, agents), strict=True
    ):
        model.body_mass[1] = share * MASS
        mujoco.mj_setConst(model, mujoco.MjData(model))
    drones = [mujoco.MjData(model) for model in models]
    for drone, start in zip(drones, carousel(0, agents, pace), strict=True):
        drone.qpos[:3] = start[:3]
    on_the_way = deque([np.tile(HOVER, (agents, 1))] * delay)
    poses, gusts, errors = np.empty((agents, 6)), np.zeros((agents, 3)), []
    memory = np.exp(-DT / 0.7)
    for t in np.arange(0, seconds, DT):
        for pose, drone in zip(poses, drones, strict=True):
            mujoco.mj_differentiatePos(MODEL, pose, 1, MODEL.qpos0, drone.qpos)
        errors.append(np.linalg.norm(poses[:, :3] - carousel(t, agents, pace)[:, :3], axis=1))
        if sensors:
            Y = poses + sensors.deviations() * random.standard_normal(poses.shape)
        else:
            Y = np.hstack([poses, [drone.qvel for drone in drones]])
        if fault:
            fault(t, Y, models[0])
        # A reference is for the time at which the input will act.
        on_the_way.append(step(Y, x_ref=carousel(t + delay * DT, agents, pace)))
        gusts = memory * gusts + GUSTS * np.sqrt(1 - memory**2) * random.normal(size=gusts.shape)
        for model, drone, u, gust in zip(models, drones, on_the_way.popleft(), gusts, strict=True):
            drone.ctrl, drone.xfrc_applied[1, :3] = u, model.body_mass[1] * (wind + gust)
            mujoco.mj_step(model, drone)
    return np.array(errors)


def lose_rotors(model: mujoco.MjModel) -> None:
    model.actuator_gear[:] = 0


def rms(errors: Array, since: float = 5) -> float:
    """Return the error once the masses and the wind have been learned."""
    return float(np.sqrt(np.mean(errors[round(since / DT) :] ** 2)))


def main() -> None:
    flights = {
        "tracking, 1 mm and 0.3°": (real_problem(CAPTURE), CAPTURE, 0.4),
        "the same without bias": (real_problem(CAPTURE).replace(bias=None), CAPTURE, 0.4),
        "hovering, 5 cm and 1°": (real_problem(COARSE), COARSE, 0),
    }
    for name, (game, sensors, pace) in flights.items():
        with daemon(mflq.solve(game).policy) as client:
            errors = fly(client.step, sensors, pace=pace)
        print(f"{name:26} {100 * rms(errors):5.1f} cm rms")


if __name__ == "__main__":
    main()
