"""Fitting a game to recorded data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from problems import run
from scipy.linalg import expm, solve_discrete_are

import mflq

TANK = mflq.Game(A=1, B1=0, Q=1, R1=0.01, x_ref=45)


def fill_tank(steps, seed=0, delay=0, noise=0.0):
    """x' = 0.9 x + 0.05 u + 2, in open loop."""
    rng = np.random.default_rng(seed)
    u, x = 40 + 10 * rng.standard_normal(steps + delay), [40.0]
    for acting in u[:steps]:
        x.append(0.9 * x[-1] + 0.05 * acting + 2)
    return np.array(x) + noise * rng.standard_normal(steps + 1), u[delay:]


def test_the_fit_of_a_noisy_delayed_tank_settles_at_its_reference():
    x, u = fill_tank(4000, delay=2, noise=0.3)
    x[1234] = 999
    fit = mflq.fit(TANK, x, u)
    assert (fit.delay, fit.game.delay, fit.refusal, fit.lost) == (2, 2, None, 0)
    assert 0 < fit.outliers < 10
    assert_allclose(fit.sensor_noise, 0.3, rtol=0.05)
    assert_allclose(fit.u_ref, 50, rtol=0.01)

    fleet, level, sent = mflq.Fleet(mflq.solve(fit.game).policy, agents=1), 20.0, [0.0, 0.0]
    for _ in range(200):
        sent.append(fleet.step([[level]]).item())
        level = 0.9 * level + 0.05 * sent[-3] + 2
    assert_allclose(level, 45, atol=0.1)


def test_episodes_and_a_file_give_one_fit(tmp_path):
    episodes = [fill_tank(50 + 10 * seed, seed, noise=0.1) for seed in range(8)]
    path = tmp_path / "run.csv"
    with path.open("w") as file:
        print("step,x1,u1", file=file)
        for number, (x, u) in enumerate(episodes):
            for step, row in enumerate(zip(x, [*u, ""], strict=True)):
                print(1000 * number + step, *row, sep=",", file=file)
    fit = mflq.fit(TANK, episodes)
    assert (fit.transitions, fit.gaps) == (680, 7)
    assert_allclose(fit.game.A, 0.9, atol=0.01)
    for data in ([path], [str(path)], [list(part) for part in zip(*episodes, strict=True)]):
        assert mflq.identify(TANK, *data).A == fit.game.A


def tank_frame():
    x, u = fill_tank(300)
    return pd.DataFrame({"level": x[:-1], "inflow": u}).drop(index=[100, 200, 201])


def test_a_data_frame_is_read_by_its_index_or_its_times():
    game, frame = TANK.replace(dt=0.5), tank_frame()
    since = pd.to_timedelta(0.5 * frame.index, unit="s")
    for data, keywords in (
        (frame, {}),
        (frame.set_index(since), {}),
        (frame.set_index(pd.Timestamp("2030-01-01", tz="UTC") + since), {}),
        (frame.assign(ms=500 * frame.index).reset_index(), {"time": "ms", "time_unit": "ms"}),
        (frame.reset_index(names="k"), {"step": "k"}),
    ):
        fit = mflq.fit(game, data, states=["level"], inputs="inflow", **keywords)
        assert (fit.transitions, fit.gaps) == (294, 2)
        assert_allclose([fit.game.A.item(), fit.game.B1.item(), *fit.u_ref], [0.9, 0.05, 50])


def test_a_bad_data_frame_is_named():
    frame, names = tank_frame(), {"states": "level", "inputs": "inflow"}
    for data, keywords, message in (
        (frame, {}, "starts with .,level,inflow"),
        (frame.assign(t=frame.index), names, "steps of 1 s, but the game's dt is 0.5 s"),
        (frame.assign(level=frame.level.drop(7)), names, "DataFrame, row 7: level is missing"),
        ([fill_tank(100)], names, "states describes a recording"),
    ):
        with pytest.raises(mflq.InputError, match=message):
            mflq.identify(TANK.replace(dt=0.5), data, **keywords)


@pytest.fixture(params=["Python", "ctrlrun"])
def identify(request, tmp_path):
    """Fit one agent's x and u, from arrays or from the command line."""
    if request.param == "Python":
        return mflq.identify

    def from_a_file(game, x, u):
        game.save(tmp_path / "game.yaml")
        states = {f"x{i + 1}": state[:-1] for i, state in enumerate(x.reshape(len(x), -1).T)}
        pd.DataFrame(states | {"u1": u}).to_csv(tmp_path / "log.csv")
        command = ["ctrlrun", "identify", "game.yaml", "log.csv", "-o", "fitted.yaml"]
        run(*command, cwd=tmp_path, env=request.getfixturevalue("environment"))
        return mflq.Game.load(tmp_path / "fitted.yaml")

    return from_a_file


@pytest.mark.parametrize(("noise", "delay", "outlier"), [(1e-3, 0, 0), (0, 1, 0), (0, 0, 0.1)])
def test_a_spoiled_log_of_a_pendulum_gives_its_gain(identify, noise, delay, outlier):
    game = mflq.Game(A=[[0, 1], [9.81, 0]], B1=[0, 1], Q=[4, 1], R1=1, continuous=True, dt=0.01)
    A, B = np.hsplit(expm(0.01 * np.array([[0, 1, 0], [9.81, 0, 1], [0, 0, 0]]))[:2], [2])
    P = solve_discrete_are(A, B, np.diag([4, 1]), 1)
    K = np.linalg.solve(1 + B.T @ P @ B, B.T @ P @ A)
    rng, x, u = np.random.default_rng(0), np.zeros(2), [0.0] * delay
    y = noise * rng.standard_normal((6001, 2))
    y[3000, 0] += outlier
    for step in range(6000):
        u.append(0.1 * rng.standard_normal() - (K @ y[step]).item())
        x = A @ x + B[:, 0] * u[step]
        y[step + 1] += x

    fitted = identify(game, y, np.array(u[delay:]))
    assert_allclose(mflq.solve(fitted).policy.K1, K, rtol=0.03)
    assert fitted.delay == delay
    if noise:
        assert_allclose(np.diag(fitted.sensor_cov), noise**2, rtol=0.1)
    else:
        assert fitted.sensor_cov is None


def test_an_intercept_becomes_u_ref(identify):
    policy, level = mflq.solve(identify(TANK, *fill_tank(200))).policy, 20.0
    assert_allclose(policy.u_ref, 50)
    for _ in range(200):
        level = 0.9 * level + 0.05 * (policy.u_ref - policy.K1 @ [level - 45]).item() + 2
    assert_allclose(level, 45)


def test_runs_are_episodes(game, policy):
    options = {"agents": 4, "steps": 300, "rollouts": 2, "adversary": "silent", "dither": 1}
    runs = [mflq.simulate(game, policy, seed=seed, **options) for seed in range(3)]
    assert mflq.fit(game, runs[0]).transitions == 1200
    assert_allclose(mflq.identify(game, runs).B1, game.B1, atol=0.02)


def test_draws_show_the_uncertainty():
    fit = mflq.fit(TANK, *fill_tank(500, noise=0.3))
    drawn = np.array([fit.draw(seed).A.item() for seed in range(100)])
    assert 1e-4 < drawn.std() < 1e-2
    assert abs(fit.game.A.item() - 0.9) < 4 * drawn.std()
    assert fit.draw(7).A == fit.draw(7).A
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.game.A == fit.game.A
    with pytest.raises(mflq.InputError, match="pickled"):
        copy.draw(0)


def test_a_refusal_carries_its_fit():
    with pytest.raises(mflq.NoSolution, match="--dither") as raised:
        mflq.identify(TANK, *fill_tank(300, noise=3))
    assert raised.value.result.refusal == str(raised.value)
    assert "refused" in repr(raised.value.result)


def test_a_reference_that_no_input_holds_draws_a_warning():
    with pytest.warns(mflq.SetpointWarning, match="no u_ref") as caught:
        assert mflq.identify(TANK.replace(u_max=30), *fill_tank(100)).u_ref == 30
    assert caught[0].filename == __file__


def test_bad_data_is_named(tmp_path):
    x, u = fill_tank(100)
    for data, message in (
        ([x], "without u1"),
        ([[]], "no episodes"),
        ([[(x, u), (x, u[1:])]], r"u1 has shape \(99,\)"),
        ([[(x, u), (x * np.nan, u)]], "episode at index 1, x is not finite"),
        ([x, None, u], "u1 is not"),
        ([tmp_path / "absent.csv"], "absent.csv"),
    ):
        with pytest.raises(mflq.InputError, match=message):
            mflq.identify(TANK, *data)
