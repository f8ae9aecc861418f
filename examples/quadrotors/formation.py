"""Six MuJoCo quadrotors fly a figure of eight in formation, through gusts.

The policy is learned from MuJoCo's linearisation at hover, with the wind as player 2,
and flown through the daemon against the full nonlinear physics. Plain LQR with the same
weights flies through the same gusts. This needs `pip install mujoco`, and `ctrlrun` on
the PATH. It writes formation.png.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import mujoco
import numpy as np
from numpy.typing import NDArray

import mflq

Array = NDArray[np.float64]

MODEL = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("quadrotor.xml")))
DT, MASS = MODEL.opt.timestep, MODEL.body_mass[1]
HOVER = np.full(4, -MODEL.opt.gravity[2] * MASS / 4)
TIMES = np.arange(0, 20, DT)
AGENTS = 6
ANGLES = 2 * np.pi * np.arange(AGENTS) / AGENTS
SLOTS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES), np.zeros(AGENTS)])


def hover_problem() -> tuple[mflq.Game, Array]:
    """Return the problem without an adversary, and how a gust's force moves the state.

    A state is position, tilt, velocity and spin, three entries each.
    """
    data = mujoco.MjData(MODEL)
    data.ctrl = HOVER
    A, B = np.empty((12, 12)), np.empty((12, 4))
    mujoco.mjd_transitionFD(MODEL, data, 1e-6, True, A, B, None, None)
    push = np.kron([[DT**2], [0], [DT], [0]], np.eye(3)) / MASS
    # Holding a slot matters four times as much as the formation's own place.
    Q, Q_bar = np.repeat([20, 1, 1, 0.1], 3), np.repeat([-15, 0, 0, 0], 3)
    low, high = MODEL.actuator_ctrlrange.T
    problem = mflq.Game(
        A=A, B1=B, Q=Q, Q_bar=Q_bar, R1=1, dt=DT, u_ref=HOVER, u_min=low, u_max=high
    )
    return problem, push


def reference(t: float) -> Array:
    """The formation's setpoint: a figure of eight that starts from rest."""
    phase, rate = 0.4 * (t - np.tanh(t)), 0.4 * np.tanh(t) ** 2
    x_ref = np.zeros(12)
    x_ref[0:2] = 4 * np.sin(phase), 1.5 * np.sin(2 * phase)
    x_ref[6:8] = 4 * rate * np.cos(phase), 3 * rate * np.cos(2 * phase)
    return x_ref


PATH = np.array([reference(t) for t in TIMES])


def gusts(seed: int = 0) -> Array:
    """Forces in newtons by (step, agent, axis): a shared wind and each agent's own eddies."""
    memory = np.exp(-DT / 0.7)
    kicks = np.random.default_rng(seed).normal(size=(len(TIMES), AGENTS + 1, 3))
    forces = np.zeros_like(kicks)
    for step in range(1, len(TIMES)):
        forces[step] = memory * forces[step - 1] + np.sqrt(1 - memory**2) * kicks[step]
    return 0.8 * forces[:, :1] + 0.8 * forces[:, 1:]


@contextmanager
def daemon(policy: mflq.Policy) -> Iterator[mflq.Client]:
    with tempfile.TemporaryDirectory() as folder:
        policy.save(f"{folder}/policy.json")
        # A simulation may pause as a machine never would, so its states are slow to go stale.
        flags = ["--listen", ":0", "--timeout", "10s", "--json"]
        command = ["ctrlrun", "run", f"{folder}/policy.json", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                with mflq.Client(json.loads(process.stderr.readline())["address"]) as client:
                    yield client
            finally:
                process.terminate()


@dataclass
class Flight:
    places: Array  # (step, agent, axis), each measured from its slot
    tilts: Array  # (step, agent, axis), in radians
    thrusts: Array  # (step, agent, rotor)

    def slot_error(self) -> Array:
        offsets = self.places - self.places.mean(axis=1, keepdims=True)
        return np.sqrt((offsets**2).sum(axis=2).mean(axis=1))

    def path_error(self) -> Array:
        return np.linalg.norm(self.places.mean(axis=1) - PATH[:, :3], axis=1)


def fly(
    policy: mflq.Policy, wind: Array, x_ref: Array = PATH, u_ref: Array | None = None
) -> Flight:
    """Fly after references for the whole formation, which have a row for each step."""
    drones = [mujoco.MjData(MODEL) for _ in range(AGENTS)]
    for drone, slot in zip(drones, SLOTS, strict=True):
        drone.qpos[:3] = slot
    flight = Flight(*(np.empty((len(TIMES), AGENTS, width)) for width in (3, 2, 4)))
    X = np.empty((AGENTS, 12))
    with daemon(policy) as client:
        for step in range(len(TIMES)):
            for x, drone in zip(X, drones, strict=True):
                mujoco.mj_differentiatePos(MODEL, x[:6], 1, MODEL.qpos0, drone.qpos)
                x[6:] = drone.qvel
            X[:, :3] -= SLOTS
            U = client.step(X, x_ref=x_ref[step], u_ref=None if u_ref is None else u_ref[step])
            flight.places[step], flight.tilts[step], flight.thrusts[step] = X[:, :3], X[:, 3:5], U
            for drone, u, force in zip(drones, U, wind[step], strict=True):
                drone.ctrl, drone.xfrc_applied[1, :3] = u, force
                mujoco.mj_step(MODEL, drone)
    return flight


def plot(flights: dict[str, Flight]) -> None:
    figure, axes = plt.subplots(2, 2, figsize=(11, 7.5), layout="constrained")
    above, slots, thrust, path = axes.flat
    above.plot(*PATH.T[:2], "k:", label="setpoint")
    for name, flight in flights.items():
        (line,) = above.plot(*flight.places.mean(axis=1).T[:2], label=name)
        for step in (400, 1350):
            ring = (flight.places[step] + SLOTS)[[*range(AGENTS), 0]]
            above.plot(*ring.T[:2], "o-", color=line.get_color(), linewidth=0.5, markersize=4)
        slots.plot(TIMES, 100 * flight.slot_error())
        path.plot(TIMES, 100 * flight.path_error())
        lowest, highest = flight.thrusts.min(axis=(1, 2)), flight.thrusts.max(axis=(1, 2))
        thrust.fill_between(TIMES, lowest, highest, alpha=0.5, linewidth=0)
    for limit in MODEL.actuator_ctrlrange[0]:
        thrust.axhline(limit, color="k", linestyle=":")
    above.set(title="From above, with the formation at two moments", xlabel="m", ylabel="m")
    above.set_aspect("equal", adjustable="datalim")
    above.legend(ncols=3, loc="upper center")
    slots.set(title="Distance from the slots (rms)", xlabel="s", ylabel="cm", ylim=0)
    path.set(title="Distance of the centre from its setpoint", xlabel="s", ylabel="cm", ylim=0)
    thrust.set(title="Range of all rotors' thrust, and its limits", xlabel="s", ylabel="N")
    figure.savefig("formation.png", dpi=110)


def against_wind(plain: mflq.Game, push: Array) -> mflq.Game:
    """Make the wind as strong an opponent as leaves a margin before the game breaks down."""
    game = plain.replace(B2=push, R2=1)
    return game.replace(R2=1.5 * mflq.breakdown_level(game))


def main() -> None:
    plain, push = hover_problem()
    game = against_wind(plain, push)
    policies = {"LQR": mflq.solve(plain).policy, "game": mflq.train(game).policy}
    wind = gusts()
    flights = {name: fly(policy, wind) for name, policy in policies.items()}

    low, high = MODEL.actuator_ctrlrange[0]
    print("policy  slot error  path error  thrust used  thrust range  at a limit")
    for name, flight in flights.items():
        u = flight.thrusts
        slot, path, used = (
            np.sqrt(np.mean(v**2)) for v in (flight.slot_error(), flight.path_error(), u - HOVER)
        )
        print(
            f"{name:6} {100 * slot:8.1f} cm {100 * path:8.1f} cm {used:10.2f} N "
            f"{u.min():6.2f}-{u.max():.2f} N {np.mean((u == low) | (u == high)):11.1%}"
        )
    plot(flights)


if __name__ == "__main__":
    main()
