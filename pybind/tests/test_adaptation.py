"""The daemon's recipe of record, identify, solve and reload, on MuJoCo quadrotors."""

import json
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from select import select

import numpy as np
import pytest
from problems import run

import mflq

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the daemon reloads on SIGHUP"),
]
mujoco = pytest.importorskip("mujoco")

XML = str(Path(__file__).parents[2] / "examples/quadrotors/quadrotor.xml")
AGENTS, HEAVIER, GUST = 4, 1.2, 0.1
# Of place, tilt, velocity and spin.
SENSOR_NOISE = np.repeat([0.002, 0.005, 0.02, 0.02], 3)


def hover_game(sensors):
    """The model of a craft of the nominal mass, which measures its first so many states."""
    model = mujoco.MjModel.from_xml_path(XML)
    data = mujoco.MjData(model)
    data.ctrl = hover = np.full(4, -model.opt.gravity[2] * model.body_mass[1] / 4)
    A, B = np.empty((12, 12)), np.empty((12, 4))
    mujoco.mjd_transitionFD(model, data, 1e-6, True, A, B, None, None)
    Q, limits = np.repeat([20, 1, 1, 0.1], 3), {"u_min": 0, "u_max": 3.4}
    game = mflq.Game(A=A, B1=B, Q=Q, R1=10, dt=model.opt.timestep, u_ref=hover, **limits)
    if sensors == 12:
        return game
    return game.replace(
        C=np.eye(12)[:sensors],
        sensor_cov=SENSOR_NOISE[:sensors] ** 2,
        noise_cov=np.repeat([1e-8, 1e-8, 1e-4, 1e-3], 3),
    )


class OwnClock:
    """The link of a plant that does not wait: a reply acts for what is left of its step.

    Its clock is slower than the daemon's, so over a run the delay takes every fraction of a step.
    """

    PERIOD = 0.01 * 1.001
    HEADER = struct.Struct("<4sBBHIIQ")

    def __init__(self, address):
        host, port = address.split(":")
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.connect((host, int(port)))
        self.socket.settimeout(30)
        self.sent = self.answered = self.swaps = 0
        self.held, self.end = np.zeros((AGENTS, 4)), 0.0

    def step(self, Y):
        """Return the mean input over the step that starts with these readings."""
        self.sent += 1
        self.socket.send(self.HEADER.pack(b"MFLQ", 1, 0, 12, AGENTS, 0, self.sent) + Y.tobytes())
        # A busy machine may stop either side for long. The plant's time then stops too.
        late = time.monotonic() - self.end > self.PERIOD
        self.end = (time.monotonic() if late else self.end) + self.PERIOD
        mean = self.held.copy()
        while self.sent - self.answered > 2 or select([self.socket], [], [], self.left())[0]:
            reply = self.socket.recv(1 << 16)
            self.swaps, self.answered = self.HEADER.unpack_from(reply)[-2:]
            U = np.frombuffer(reply, offset=self.HEADER.size).reshape(AGENTS, 4)
            mean += self.left() / self.PERIOD * (U - self.held)
            self.held = U
        return mean

    def left(self):
        return max(self.end - time.monotonic(), 0)

    def close(self):
        self.socket.close()


class Quadrotors:
    def __init__(self, sensors):
        self.model = mujoco.MjModel.from_xml_path(XML)
        self.model.body_mass[1] *= HEAVIER
        self.model.body_inertia[1] *= HEAVIER
        self.craft = [mujoco.MjData(self.model) for _ in range(AGENTS)]
        self.sensors, self.random = sensors, np.random.default_rng(0)

    def fly(self, link, steps):
        """Return the distance from the setpoint in the later half, as a root mean square."""
        X, places = np.empty((AGENTS, 12)), []
        for _ in range(steps):
            for x, craft in zip(X, self.craft, strict=True):
                mujoco.mj_differentiatePos(self.model, x[:6], 1, self.model.qpos0, craft.qpos)
                x[6:] = craft.qvel
            places.append(X[:, :3].copy())
            Y = X + SENSOR_NOISE * self.random.standard_normal(X.shape)
            for craft, u in zip(self.craft, link.step(Y[:, : self.sensors]), strict=True):
                craft.ctrl, craft.xfrc_applied[1, :3] = u, GUST * self.random.standard_normal(3)
                mujoco.mj_step(self.model, craft)
        return np.sqrt(3 * np.mean(np.square(places[steps // 2 :])))


def transitions(path, run_of):
    """Count the steps of a recording that follow so many others without a gap."""
    steps = np.unique([int(line.split(",")[0]) for line in path.read_text().split("\n")[1:-1]])
    return np.count_nonzero(steps[run_of:] - steps[:-run_of] == run_of)


@pytest.mark.parametrize(("sensors", "rate"), [(6, []), (12, ["--rate", "100"])])
def test_a_refitted_policy_holds_a_heavier_fleet(sensors, rate, environment, tmp_path):
    def ctrlrun(*arguments):
        run("ctrlrun", *arguments, cwd=tmp_path, env=environment)

    hover_game(sensors).save(tmp_path / "model.yaml")
    ctrlrun("solve", "model.yaml", "-o", "policy.json")
    fleet, deadline = Quadrotors(sensors), time.monotonic() + 600
    command = ["ctrlrun", "run", "policy.json", "--json", "--listen", "127.0.0.1:0"]
    command += ["--timeout", "10m", "--record", "run.csv", "--dither", "0.25", *rate]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes) as daemon:
        try:
            address = json.loads(daemon.stderr.readline())["address"]
            with closing(OwnClock(address) if rate else mflq.Client(address, timeout=30)) as link:
                before = fleet.fly(link, 2000)
                # Each tick that a busy machine makes the plant miss is a gap, so record for longer.
                while transitions(tmp_path / "run.csv", run_of=20) < 1900:
                    assert time.monotonic() < deadline, "the machine is too busy to keep time"
                    fleet.fly(link, 500)
                ctrlrun("identify", "model.yaml", "run.csv", "-o", "fitted.yaml")
                ctrlrun("solve", "fitted.yaml", "-o", "policy.json")
                daemon.send_signal(signal.SIGHUP)
                after = fleet.fly(link, 1000)
                assert link.swaps == 1
        finally:
            daemon.terminate()

    fitted = mflq.Game.load(tmp_path / "fitted.yaml")
    print(f"from {100 * before:.1f} cm to {100 * after:.1f} cm, with a delay of {fitted.delay:.2f}")
    assert after < before / 3
    assert (fitted.delay > 0) == bool(rate)
    np.testing.assert_allclose(fitted.u_ref, HEAVIER * hover_game(12).u_ref, rtol=0.01)
    # A delay that varies passes for noise on the spin, which the inputs drive hardest.
    found = np.diag(fitted.sensor_cov)[:9] ** 0.5
    np.testing.assert_allclose(found, SENSOR_NOISE[: len(found)], rtol=0.1)
