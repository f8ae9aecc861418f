import csv
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import NumpySimulator, gains, random_game, relative_error

import mflq


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"leader": 1},
        {"method": "gradient"},
        {"method": "natural", "project": True},
        {"scheme": "alternating", "inner_steps": 3},
        {"scheme": "simultaneous"},
    ],
    ids=str,
)
def test_training_on_the_model_reaches_the_equilibrium(game, policy, options):
    result = mflq.train(game, **options)
    assert result.converged
    assert result.certificate
    assert relative_error(gains(result.policy), gains(policy)) < 1e-6
    assert result.scheme == options.get("scheme", "nested")
    assert result.method == options.get("method", result.method)


def test_a_given_step_and_start_make_the_textbook_iteration(game, policy):
    start = policy.replace(K1=0.5 * policy.K1, L2=0 * policy.L2)
    options = dict(method="gradient", scheme="simultaneous", step=1e-3, start=start)
    result = mflq.train(game, iterations=2, **options)
    history = result.history
    assert not result.converged
    assert_array_equal(history.iteration, [0, 1, 2])
    assert_array_equal(history.step[1:], 1e-3)
    for row in (0, 1):
        at = mflq.evaluate(game, history.policy(row))
        assert history.cost[row] == pytest.approx(at.cost)
        assert history.gradient_norm[row] == pytest.approx(np.linalg.norm(np.vstack(at.gradient)))
        for (name, gradient), sign in zip(
            at.gradient._asdict().items(), (-1, -1, 1, 1), strict=True
        ):
            K = getattr(history, name)
            assert_allclose(K[row + 1], K[row] + sign * 1e-3 * gradient)


def test_failed_training_keeps_its_history(game, policy):
    start = policy.replace(K1=0.5 * policy.K1)
    with pytest.raises(mflq.NotConverged) as caught:
        mflq.train(game, method="gradient", scheme="simultaneous", step=10, start=start)
    assert not caught.value.result.converged
    assert_array_equal(caught.value.result.history.K1[0], start.K1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "newton"}, "quasi-newton"),
        ({"method": 3}, "method must be a string"),
        ({"method": "quasi-newton", "scheme": "simultaneous"}, "nested"),
        ({"leader": 3}, r"leader is 3, but must be one of \[1 2\]"),
        ({"step": 0}, "step is 0, but must be positive"),
        ({"iterations": 2.5}, "iterations must be a whole number"),
        ({"workers": -1}, "workers is -1, but must be positive"),
        ({"seed": -1}, "seed must be an int"),
        ({"start": np.eye(3)}, "start must be an mflq.Policy"),
        ({"oracle": "mkv", "method": "gauss-newton"}, "model"),
        ({"progress": "yes"}, "progress must be"),
        ({"oracle": lambda *batch, **options: 1.0}, r"must return \(cost, Sy, Sz\)"),
        ({"oracle": lambda *batch, **options: ([1], None, None)}, r"cost has shape \(1,\)"),
    ],
)
def test_bad_options_are_named(game, options, cause):
    with pytest.raises(mflq.InputError, match=cause):
        mflq.train(game, **options)


def test_the_history_is_written_and_drawn(game, tmp_path):
    result = mflq.train(game, method="natural")
    result.write_csv(tmp_path / "history.csv")
    with open(tmp_path / "history.csv") as file:
        assert_array_equal(
            [float(row["cost"]) for row in csv.DictReader(file)], result.history.cost
        )
    figure = result.plot(tmp_path / "history.png")
    exact = gains(mflq.solve(game).policy)
    errors = [relative_error(gains(result.history.policy(i)), exact) for i in range(3)]
    assert np.allclose(figure.axes[0].lines[0].get_ydata()[:3], errors, rtol=1e-9, atol=0)
    assert (tmp_path / "history.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("options", [{"oracle": "mkv"}, {"oracle": "population", "agents": 4}])
def test_sampled_training_nears_the_equilibrium(game, policy, options):
    result = mflq.train(game, **options)
    assert 0 < result.samples <= 2e7
    assert relative_error(gains(result.policy), gains(policy)) < 0.1


def test_a_seed_fixes_the_result_for_any_workers(game):
    def learn(**options):
        return gains(mflq.train(game, oracle="mkv", samples=5e5, **options).policy)

    assert_array_equal(learn(seed=2**63 + 1, workers=1), learn(seed=2**63 + 1, workers=2))
    assert not np.array_equal(learn(seed=2**63 + 1), learn(seed=2**63))


def test_a_users_simulator_needs_no_model():
    truth = random_game(seed=1, n=2, m1=1)
    blind = truth.replace(A=0 * truth.A, B1=0 * truth.B1, B2=0 * truth.B2)
    result = mflq.train(blind, oracle=NumpySimulator(truth), samples=3e6)
    assert result.certificate is None
    assert relative_error(gains(result.policy), gains(mflq.solve(truth).policy)) < 0.05


def test_the_gradient_rule_needs_no_moments(game):
    def costs_only(*batch, **options):
        return mflq.Simulator(game)(*batch, moments=False, **options)

    result = mflq.train(game, oracle=costs_only, method="gradient", samples=5e5)
    assert mflq.evaluate(game, result.policy).exploitability < np.inf
    with pytest.raises(mflq.InputError, match="gradient"):
        mflq.train(game, oracle=costs_only)


@pytest.mark.parametrize("threads", [None, 2])
def test_a_simulators_exception_reaches_the_caller(game, threads):
    def broken(*batch, gamma, horizon):
        raise ZeroDivisionError("in the simulator")

    with ThreadPoolExecutor(threads) as pool, pytest.raises(ZeroDivisionError, match="simulator"):
        mflq.train(game, oracle=broken, executor=threads and pool)


def assert_same_on(executor, game):
    options = dict(oracle=mflq.Simulator(game, agents=2), samples=1e5, workers=3)
    spread = mflq.train(game, executor=executor, **options)
    assert_array_equal(gains(spread.policy), gains(mflq.train(game, **options).policy))


def test_threads_change_no_result(game):
    with ThreadPoolExecutor(2) as threads:
        assert_same_on(threads, game)


def test_a_dask_cluster_changes_no_result(game, tmp_path):
    from distributed import Client, LocalCluster

    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=loopback,
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster) as client,
    ):
        assert_same_on(client.get_executor(pure=False), game)


def test_a_short_horizon_is_named_and_bounded():
    carts = mflq.Game(
        A=[[1, 0.1], [0, 1]], B1=[0, 0.1], B2=[0, 0.1], Q=[4, 1], Q_bar=[-3, 0], R1=1, R2=10
    )
    with pytest.raises(mflq.NotConverged, match="leave out horizon") as caught:
        mflq.train(carts, oracle=mflq.Simulator(carts), horizon=20)
    result = caught.value.result
    assert 0.1 < relative_error(result.policy.L1, mflq.solve(carts).policy.L1) < result.error_bound


def test_a_sampled_gradient_nears_the_exact_one():
    truth = random_game(seed=1, n=2, m1=1).replace(noise_cov=0, noise_cov_common=0)
    best = mflq.solve(truth).policy
    at = best.replace(K1=0.7 * best.K1, L1=0.7 * best.L1, K2=-best.K2, L2=-best.L2)
    exact = mflq.evaluate(truth, at)
    for oracle in ("mkv", NumpySimulator(truth)):
        sample = mflq.sampled_gradient(
            truth, at, oracle=oracle, radius=1e-3, horizon=50, batch=10_000
        )
        assert relative_error(np.vstack(sample.gradient), np.vstack(exact.gradient)) < 0.1
        assert sample.cost == pytest.approx(exact.cost, rel=0.05)
        assert (sample.samples, sample.horizon, sample.diverged) == (2_000_000, 50, 0)


def test_a_sampled_gradient_takes_every_keyword(game, policy):
    keywords = dict(oracle="population", estimator="one-point", seed=1, samples=1e4, radius=0.01)
    keywords |= dict(horizon=5, batch=8, agents=3, workers=1, executor=None)
    assert {"game", "policy", *keywords} == set(inspect.signature(mflq.sampled_gradient).parameters)
    assert mflq.sampled_gradient(game, policy, **keywords).samples == 2 * 8 * 5 * 3
    with pytest.raises(mflq.InputError, match="radius is 0, but must be positive"):
        mflq.sampled_gradient(game, policy, radius=0)


def test_a_row_of_the_history_is_a_whole_policy(tmp_path):
    game = mflq.Game(A=0.9, B=1, Q=1, R=1, dt=0.1, x_ref=1, u_ref=0.1, u_min=-1, u_max=1)
    result = mflq.train(game)
    result.policy.save(tmp_path / "final.json")
    pickle.loads(pickle.dumps(result.history)).policy(-1).save(tmp_path / "row.json")
    assert (tmp_path / "row.json").read_text() == (tmp_path / "final.json").read_text()
