"""Fitting a game to recorded data."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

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
