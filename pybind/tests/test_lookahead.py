import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mflq

pytest.importorskip("osqp")
from exact_mpc import ExactMPC

INF = np.inf
EXACT = {"tolerance": 1e-10, "iterations": 10**6}


def convoy(**keys):
    own = dict(A=[[0, 1], [0, 0]], B1=[0, 1], Q=[40, 1], Q_bar=[-39, 0], R1=1, u_min=-1, u_max=1.5)
    return mflq.Game(**dict(own, continuous=True, dt=0.1, stray=INF, lookahead=True) | keys)


def cart_pole():
    A = [[0, 1, 0, 0], [0, 0, -0.98, 0], [0, 0, 0, 1], [0, 0, 21.6, 0]]
    keys = dict(A=A, B1=[0, 1, 0, -2], Q=[10, 1, 10, 1], Q_bar=None, R1=0.1, dt=0.02)
    return convoy(**keys, u_min=-3, u_max=3)


def quadrotor(dt):
    A, B, roll, yaw = np.eye(12, k=6), np.zeros((12, 4)), 0.17 / 0.0078, 0.02 / 0.015
    A[6, 4], A[7, 3] = 9.81, -9.81
    B[8:] = [[1, 1, 1, 1], [0, roll, 0, -roll], [-roll, 0, roll, 0], [yaw, -yaw, yaw, -yaw]]
    Q, Q_bar = np.repeat([20, 1, 1, 0.1], 3), np.repeat([-15, 0, 0, 0], 3)
    return convoy(A=A, B1=B, Q=Q, Q_bar=Q_bar, dt=dt, u_min=-2.45, u_max=0.75)


def fleet_of(game, agents, **options):
    return mflq.Fleet(mflq.solve(game).policy, agents, **options)


def unplanned(game):
    return game.replace(lookahead=None, x_min=None, x_max=None)


@pytest.mark.parametrize("references", ["none", "common", "each"])
@pytest.mark.parametrize(
    ("barred", "gamma", "limited"),
    [
        (False, 1, []),
        (True, 1, []),
        (True, 0.9, []),
        pytest.param(False, 0.8, [2], marks=pytest.mark.slow),
        (True, 0.95, [0, 3]),
    ],
)
def test_converged_inputs_are_osqps(barred, gamma, limited, references):
    rng = np.random.default_rng(len(limited) + 3 * barred)
    agents, steps, units = 7, 9, np.array([1, 50])
    A, B = np.eye(4) + 0.15 * rng.normal(size=(4, 4)), 0.4 * rng.normal(size=(4, 2)) / units
    Q, R = rng.uniform(1, 5, 4), 1 / units**2
    bound = np.where(np.isin(range(4), limited), 1, INF)
    game = mflq.Game(A=A, B1=B, Q=Q, R1=R, gamma=gamma, stray=INF, lookahead=steps)
    game = game.replace(u_min=[-0.8, -INF], u_max=[1, 30], x_min=-0.9 * bound, x_max=0.7 * bound)
    if barred:
        A_bar, B1_bar = 0.1 * rng.normal(size=A.shape), B * rng.uniform(-0.5, 1, B.shape)
        game = game.replace(A_bar=A_bar, B1_bar=B1_bar, Q_bar=-0.7 * Q, R1_bar=R)
    rows = {"none": None, "common": (), "each": (agents,)}[references]
    given = {}
    if rows is not None:
        given["x_ref"] = 0.1 * rng.normal(size=(*rows, 4))
        given["u_ref"] = 0.1 * rng.normal(size=(*rows, 2)) * units
    fleet = fleet_of(game, agents, allow_unstable=True, **EXACT)
    law, exact = (
        fleet_of(unplanned(game), agents, allow_unstable=True),
        ExactMPC(game, agents, steps, 1e-8),
    )
    for _ in range(2):  # cold, and then from the plans of other states
        X = rng.normal(size=(agents, 4)) * rng.choice([0.1, 1], (agents, 1)) + 0.2 * rng.normal(
            size=4
        )
        wanted = exact.step(X, **given) / units
        assert_allclose(fleet.step(X, **given) / units, wanted, atol=1e-5)
        assert fleet.plan == "converged"
        assert np.abs(law.step(X, **given) / units - wanted).max() > 0.01


def closed_loop_cost(controller, whole, X, steps, noise):
    rng, cost, x = np.random.default_rng(0), 0, X.ravel()
    for _ in range(steps):
        u = controller.step(x.reshape(X.shape)).ravel()
        cost += x @ whole["Q"] @ x + u @ whole["R"] @ u
        x = whole["A"] @ x + whole["B"] @ u + noise * rng.normal(size=x.size)
    return cost + x @ whole["P"] @ x


@pytest.mark.parametrize(
    ("game", "start", "steps"),
    [
        (convoy(), [[4, 0], [-3, 1], [0.5, 0], [1, -1], [6, 1]], 80),
        pytest.param(
            cart_pole(), [[1.2, 0, 0.05, 0], [-1, -0.3, -0.08, 0]], 100, marks=pytest.mark.slow
        ),
        (quadrotor(0.05), np.eye(3, 12) * [[2], [-3], [2.5]] + np.eye(3, 12, 2), 30),
        # Here the horizon has more steps than a plan has points.
        pytest.param(quadrotor(0.0125), [[6, -5, -4] + 9 * [0]], 150, marks=pytest.mark.slow),
    ],
    ids=["convoy", "cart-pole", "quadrotor", "quadrotor in spans"],
)
def test_defaults_cost_what_the_exact_controller_does(game, start, steps):
    X = np.array(start, float)
    fleet = fleet_of(game, len(X))
    exact = ExactMPC(game, len(X), fleet.policy.lookahead, 1e-5)
    best, own, clamped = (
        closed_loop_cost(controller, exact.whole, X, steps, noise=0.002)
        for controller in (exact, fleet, fleet_of(unplanned(game), len(X)))
    )
    print(f"{own / best:.4f} of the exact cost, and clamping {clamped / best:.4g}")
    assert own == pytest.approx(best, rel=0.02)
    assert own < 0.99 * clamped


def test_true_survives_copies_and_files_until_a_solve_settles_it(tmp_path):
    game = convoy()
    game.save(tmp_path / "game.yaml")
    copies = game.replace(R1=2), pickle.loads(pickle.dumps(game)), game.load(tmp_path / "game.yaml")
    assert all(copy.lookahead is True for copy in copies)
    assert [game.replace(lookahead=v).lookahead for v in (False, np.True_)] == [None, True]
    assert game.replace(lookahead=1).lookahead is not True

    policy = mflq.solve(game).policy
    sampled = game.discrete()
    slowest = np.abs(np.linalg.eigvals(sampled.A - sampled.B1 @ policy.L1)).max()
    assert policy.lookahead == np.ceil(-3 / np.log(slowest))
    policy.save(tmp_path / "policy.json")
    X = np.array([[3.0, 0], [-2, 1]])
    copies = policy.load(tmp_path / "policy.json"), pickle.loads(pickle.dumps(policy))
    for copy in (*copies, policy.replace(lookahead=True)):
        assert_array_equal(mflq.Fleet(copy).step(X), mflq.Fleet(policy).step(X))


def test_training_gives_the_plans_that_solving_does():
    X = np.array([[0.3, 1.0], [-1, 1.5]])
    trained = mflq.Fleet(mflq.train(convoy()).policy, **EXACT)
    assert_allclose(trained.step(X), fleet_of(convoy(), 2, **EXACT).step(X), atol=1e-4)
    assert trained.plan == "converged"


def test_simulate_keeps_a_speed_limit():
    game = convoy(x_min=[-INF, -1], x_max=[INF, 1])
    start = np.array([[5.0, 0], [-4, 0], [6, 0]])
    planned, clamped = (
        mflq.simulate(g, mflq.solve(g).policy, agents=3, steps=150, start=start).x
        for g in (game, unplanned(game))
    )
    assert np.abs(planned[..., 1]).max() < 1.15 < 2 < np.abs(clamped[..., 1]).max()
    assert np.abs(planned[-1]).max() < 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: convoy(lookahead=-1), "lookahead is -1"),
        (lambda: convoy(lookahead=2.5), "whole number"),
        (lambda: convoy(lookahead=10**9), "the limit is 10000 steps"),
        (lambda: convoy(lookahead=None, x_max=1), "x_max is given, but lookahead is not"),
        (lambda: convoy(x_min=2, x_max=1), "x_min is above x_max"),
        (lambda: mflq.Policy(K1=1, L1=1, u_max=1, lookahead=5), "lookahead needs the plant"),
        (lambda: mflq.Controller(mflq.solve(convoy()).policy), "lookahead .* with a Fleet"),
        (lambda: fleet_of(convoy(), 10**8), "agents is 100000000"),
        (lambda: fleet_of(convoy(), 2, budget=-1), "budget"),
        (lambda: fleet_of(unplanned(convoy()), 2, tolerance=1e-3), "has no lookahead"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mflq.InputError, match=message):
        call()


def test_a_budget_clamps_and_says_so():
    X = np.random.default_rng(0).normal(size=(2000, 2)) * 5
    fleet = fleet_of(convoy(), len(X), budget=1e-9)
    assert_array_equal(fleet.step(X), fleet_of(unplanned(convoy()), len(X)).step(X))
    copy = pickle.loads(pickle.dumps(fleet))
    copy.step(X)
    assert fleet.plan == copy.plan == "abandoned"


@pytest.mark.slow
def test_the_command_line(environment, tmp_path):
    def ctrlrun(*args):
        keys = dict(env=environment, cwd=tmp_path, capture_output=True, text=True)
        return subprocess.run(["ctrlrun", *args], check=False, **keys)

    convoy(lookahead=20).save(tmp_path / "game.yaml")
    assert ctrlrun("solve", "game.yaml", "-o", "policy.json").returncode == 0
    checked = ctrlrun("check", "game.yaml", "policy.json", "--strict")
    assert checked.returncode == 0 and "20 steps (2 s)" in checked.stdout
    flags = ["--simulate", "--rate", "0", "--ticks", "200", "--start", "5,0", "--json"]
    plans = json.loads(ctrlrun("run", "policy.json", *flags).stdout)["plans"]
    assert 0 < plans["converged"] < 200
    assert ctrlrun("export", "policy.json", "-o", "law.h", "--iterations", "7").returncode == 0
    assert "/* iterations */ 7UL" in (tmp_path / "law.h").read_text()


@pytest.mark.slow
def test_the_quadrotors_hold_where_clamping_loses_them(environment, tmp_path):
    pytest.importorskip("mujoco")
    study = Path(__file__).parents[2] / "examples/quadrotors/limits.py"
    output = subprocess.check_output(
        [sys.executable, study], env=environment, cwd=tmp_path, text=True
    )
    clamped, planned = (
        [line.split() for line in output.splitlines() if line.startswith(law)]
        for law in ("clamped", "planned")
    )
    assert planned[0][1] == "5/5" != clamped[0][1]
    assert float(planned[1][3]) < 0.1 < float(clamped[1][3])
