"""The daemon flies a fleet and records it; Python, Go and the exported C then replay the record."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured
from problems import run

import mflq
from mflq.export import export

ROOT = Path(__file__).parents[2]
AGENTS, INPUTS, DT = 7, 2, 0.05
C_STATUSES = np.array(["ok", "clamped", "failsafe", "coasting", "stray"])

# Pucks on a table: the state is place and speed, and only the place is measured.
A = np.kron([[1, DT], [0, 1]], np.eye(2))
B = np.kron([[DT**2 / 2], [DT]], np.eye(2))
PUCKS = dict(A=A, B1=B, Q=[4, 4, 1, 1], Q_bar=[-3, -3, 0, 0], R1=1, dt=DT, u_min=-2, u_max=2)
SENSING = dict(C=np.eye(2, 4), sensor_cov=1e-6, noise_cov=1e-5, bias=B, delay=1.4, coast=0.5)
BARRED = dict(A_bar=np.diag([0, 0, -0.01, -0.01]), stray=10)
PLANNED = dict(lookahead=8, x_max=[np.inf, np.inf, 1, 1])


def fly(client):
    """Return the inputs and statuses of each row of a run in which much goes wrong."""
    rng = np.random.default_rng(0)
    ids = 2**40 + 11 * np.arange(AGENTS)
    places = np.c_[rng.normal(size=(AGENTS, 2)), np.zeros((AGENTS, 2))]
    x, sent, wind = places.copy(), np.zeros((3, AGENTS, 2)), rng.normal(0.2, 0.05, (AGENTS, 2))
    inputs, statuses = [], []
    for step in range(300):
        y = x[:, :2] + rng.normal(0, 1e-3, (AGENTS, 2))
        y[rng.random(AGENTS) < 0.05 * (step > 0), 0] = np.nan
        if 40 <= step < 48:  # a gust in a blackout, so that the next innovation is large
            y[1], x[1, 2] = np.nan, x[1, 2] + 0.2
        if 80 <= step < 100:  # longer than coast
            y[2] = np.nan
        if 120 <= step < 124:
            y[3, 1] = 65535
        if 160 <= step < 190:  # dragged away
            x[4, 2] += 0.3
        places[:, :2] += 1e-3 + 3 * (step == 250)
        u_ref = rng.normal(0, 0.01, (AGENTS, 2))
        # The last puck joins late, and the first leaves for a while.
        rows = rng.permutation(np.arange(int(130 <= step < 140), AGENTS - (step < 20)))
        sent = np.r_[np.zeros((1, AGENTS, 2)), sent[:2]]
        sent[0, rows] = client.step(y[rows], ids[rows], places[rows], u_ref[rows])
        inputs.extend(sent[0, rows])
        statuses.extend(client.statuses)
        x = x @ A.T + (0.6 * sent[1] + 0.4 * sent[2] + wind) @ B.T
    return np.array(inputs), statuses


def columns(rows, stem, count):
    return structured_to_unstructured(rows[[f"{stem}{i + 1}" for i in range(count)]], copy=True)


class Flight:
    """What the client was told, and the steps as the daemon recorded them."""

    def __init__(self, policy, folder, environment):
        self.file, record = folder / "policy.json", folder / "run.csv"
        policy.save(self.file)
        command = ["ctrlrun", "run", self.file, "--json", "--record", record]
        command += ["--listen", "127.0.0.1:0", "--timeout", "1m"]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment
        ) as daemon:
            try:
                address = json.loads(daemon.stderr.readline())["address"]
                with mflq.Client(address, timeout=10) as client:
                    self.inputs, self.statuses = fly(client)
            finally:
                daemon.terminate()
                daemon.communicate()
        self.rows = np.genfromtxt(record, delimiter=",", names=True, dtype=None, encoding="utf-8")
        self.steps = [
            (columns(r, "y", 2), columns(r, "x_ref", 4), columns(r, "u_ref", 2), r["agent"].copy())
            for r in np.split(self.rows, 1 + np.flatnonzero(np.diff(self.rows["step"])))
        ]

    def replay(self, *command, **options):
        """Return the lines that a program prints for these steps, as words."""
        words = [AGENTS]
        for y, x_ref, u_ref, ids in self.steps:
            words.append(0)
            for part in (y, np.empty(0), x_ref, u_ref, ids):
                words += [part.size, *part.ravel().tolist()]
        output = run(*command, input=" ".join(map(str, words)), **options)
        return [line.split() for line in output.splitlines()]

    def check(self, inputs, statuses, tolerance):
        assert list(statuses) == self.statuses
        np.testing.assert_allclose(np.array(inputs, float), self.inputs, rtol=0, atol=tolerance)


@pytest.fixture(scope="module", params=[{}, BARRED, PLANNED], ids=["plain", "barred", "planned"])
def flight(request, environment, tmp_path_factory):
    policy = mflq.solve(mflq.Game(**PUCKS, **SENSING, **request.param)).policy
    return Flight(policy, tmp_path_factory.mktemp("flight"), environment)


def test_the_record_has_the_whole_run(flight):
    assert set(flight.statuses) == set(C_STATUSES)
    flight.check(columns(flight.rows, "u", INPUTS), flight.rows["status"], 0)


def test_python_agrees(flight):
    fleet, inputs, statuses = mflq.Fleet(mflq.Policy.load(flight.file), AGENTS), [], []
    for y, x_ref, u_ref, ids in flight.steps:
        inputs.extend(fleet.step(y, ids, x_ref, u_ref))
        statuses.extend(fleet.status)
    flight.check(inputs, statuses, 0)


def test_go_agrees(flight):
    program = "./pybind/tests/testdata/replay"
    rows = np.array(flight.replay("go", "run", program, flight.file, cwd=ROOT))
    flight.check(rows[:, :-1], rows[:, -1], 0)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no cc")
@pytest.mark.parametrize(
    ("flags", "tolerance"), [([], 1e-10), (["--float"], 1e-4)], ids=["double", "float"]
)
def test_exported_c_agrees(flight, flags, tolerance, environment, tmp_path):
    for header in ("law.h", "other.h"):
        run("ctrlrun", "export", flight.file, "-o", tmp_path / header, *flags, env=environment)
    run("cc", "-I.", ROOT / "control/export/testdata/replay.c", "-o", "replay", cwd=tmp_path)
    # A line has the step's own status, and then its rows.
    words = [word for line in flight.replay(tmp_path / "replay") for word in line[1:]]
    rows = np.reshape(words, (-1, INPUTS + 1))
    flight.check(rows[:, :-1], C_STATUSES[rows[:, -1].astype(int)], tolerance)


def test_python_exports_what_the_command_does(flight, environment, tmp_path):
    policy, own, other = mflq.Policy.load(flight.file), tmp_path / "2d.h", tmp_path / "other.h"
    assert export(policy, own, float=True, self_test=True) == "policy_2d"
    flags = ["--name", "2d", "--float", "--self-test"]
    run("ctrlrun", "export", flight.file, "-o", other, *flags, env=environment)
    assert own.read_text() == other.read_text()
    assert hashlib.sha256(flight.file.read_bytes()).hexdigest() in own.read_text()


def test_export_refuses_what_a_fleet_does(tmp_path):
    with pytest.warns(mflq.UnstableWarning):
        policy = mflq.solve(mflq.Game(A=1.2, B1=1, Q=1e-3, R1=1, gamma=0.5)).policy
    with pytest.raises(mflq.InputError, match="allow_unstable=True"):
        export(policy, tmp_path / "law.h")
    with pytest.raises(mflq.InputError, match="has no lookahead"):
        export(policy, tmp_path / "law.h", iterations=5, allow_unstable=True)
    with pytest.raises(mflq.FileError, match="cannot write"):
        export(policy, tmp_path / "missing/law.h", allow_unstable=True)
    assert export(policy, tmp_path / "law.h", name="hover", allow_unstable=True) == "hover"
