"""Finite games, against QuantEcon, one dense solve, and published closed forms."""

import pickle

import numpy as np
import pytest
import quantecon
from numpy.testing import assert_allclose, assert_array_equal
from problems import random_lqr, relative_error

import mflq


@pytest.mark.parametrize("seed", range(14))
def test_a_regulator_agrees_with_lq(seed):
    n, m, beta, T = 1 + seed, 1 + seed % 4, [0.95, 1][seed % 2], 15
    A, B, Q, R, S = random_lqr(seed, n, m)
    shocks = np.random.default_rng(seed).standard_normal((n, 2)) * (seed % 3 > 0)
    noise = dict(noise_cov=shocks @ shocks.T, init_cov=0, init_cov_common=0)
    game = mflq.Game(A=A, B=B, Q=Q, R=R, S=S, gamma=beta, horizon=T, Q_final=2 * Q, **noise)
    solution = mflq.solve(game)
    lq = quantecon.LQ(R, Q, A, B, C=shocks, N=S.T, beta=beta, T=T, Rf=2 * Q)
    for t in reversed(range(T)):
        lq.update_values()
        assert relative_error(solution.policy.K1[t], lq.F) < 1e-9
    assert relative_error(solution.Py, lq.P) < 1e-9
    assert solution.cost == pytest.approx(lq.d, rel=1e-9)
    assert solution.certificate


def varying_keys(seed, T, n, m1, m2):
    normal = np.random.default_rng(seed).standard_normal

    def weight(*shape):
        root = normal((*shape, shape[-1]))
        return root @ root.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1])

    keys = dict(horizon=T, gamma=0.9, drift=normal((T, n)), Q_lin=normal((T, n)))
    keys |= dict(R1_lin=normal((T, m1)), Q_final_lin=normal(n))
    for bar in ("", "_bar"):
        keys |= {"A" + bar: 0.4 * normal((T, n, n)), "Q" + bar: weight(T, n)}
        keys |= {"Q_final" + bar: weight(n)}
        for p, m, price in (("1", m1, 1), ("2", m2, 500))[: 1 + (m2 > 0)]:
            keys |= {f"B{p}{bar}": normal((T, n, m)), f"R{p}{bar}": price * weight(T, m)}
            keys |= {f"S{p}{bar}": 0.1 * normal((T, n, m))}
    return keys


def dense_saddle(keys, start, mean):
    """Write one block's cost as a form in all the inputs and a 1, and make it stationary."""
    own = {key: keys[key] + mean * keys[key + "_bar"] for key in keys if key + "_bar" in keys}
    T, players = keys["horizon"], [p for p in "12" if "B" + p in keys]
    sizes = [own["B" + p].shape[2] for p in players]
    *inputs, (one,) = np.split(np.eye(T * sum(sizes) + 1), np.cumsum(sizes * T))
    x, form = np.outer(start, one), 0
    for t in range(T):
        u = dict(zip(players, inputs[t * len(players) :], strict=False))
        linear = keys["Q_lin"][t] @ x + keys["R1_lin"][t] @ u["1"]
        cost = x.T @ own["Q"][t] @ x + 2 * mean * np.outer(one, linear)
        following = own["A"][t] @ x + mean * np.outer(keys["drift"][t], one)
        for p, sign in zip(players, (1, -1), strict=False):
            cost += (sign * u[p].T @ own["R" + p][t] + 2 * x.T @ own["S" + p][t]) @ u[p]
            following += own["B" + p][t] @ u[p]
        x, form = following, form + keys["gamma"] ** t * cost
    last = x.T @ own["Q_final"] @ x + 2 * mean * np.outer(one, keys["Q_final_lin"] @ x)
    form = form + keys["gamma"] ** T * last
    form = (form + form.T) / 2
    best = np.append(np.linalg.solve(form[:-1, :-1], -form[:-1, -1]), 1)
    return best[:-1].reshape(T, -1), best @ form @ best


@pytest.mark.parametrize("seed", range(9))
def test_a_varying_game_agrees_with_one_dense_solve(seed):
    n, m1, m2 = 1 + seed % 4, 1 + seed % 2, seed % 3
    keys = varying_keys(seed, 6, n, m1, m2)
    y, z = np.random.default_rng(seed).standard_normal((2, n))
    game = mflq.Game(**keys, init_mean=z, init_cov=np.outer(y, y), init_cov_common=0)
    solution = mflq.solve(game)
    (apart, own), (together, shared) = dense_saddle(keys, y, 0), dense_saddle(keys, z, 1)
    assert solution.cost == pytest.approx(own + shared, rel=1e-9)
    run = mflq.simulate(game, solution.policy, agents=2, start=[z + y, z - y], rollouts=2)
    inputs = np.concatenate([run.u1, run.u2], axis=2) if m2 else run.u1
    assert relative_error(inputs[:, 0], together + apart) < 1e-9
    assert run.cost == pytest.approx(own + shared, rel=1e-9)
    for player, u in ((1, run.u1), (2, run.u2))[: 1 + (m2 > 0)]:
        controller = pickle.loads(pickle.dumps(mflq.Controller(solution.policy, player=player)))
        for t in range(6):
            assert_allclose(controller.step(run.x[t, 0], run.xbar[t], t=t), u[t, 0], atol=1e-12)
            assert_allclose(controller.step_all(run.x[t], t=t), u[t], atol=1e-12)


def test_almgren_and_chriss():
    N, tau, eta, risk, shares = 40, 0.25, 2.5e-6, 1e-6 * 0.95**2, 1e6
    game = mflq.Game(A=1, B=-1, Q=risk * tau, R=eta / tau, Q_final=1e6, horizon=N)
    held = mflq.simulate(game, mflq.solve(game).policy, agents=1, start=shares, rollouts=2).xbar
    kappa = np.arccosh(1 + risk / eta * tau**2 / 2) / tau
    wanted = shares * np.sinh(kappa * tau * np.arange(N, -1, -1)) / np.sinh(kappa * tau * N)
    assert_allclose(held[:, 0], wanted, rtol=0, atol=1e-8 * shares)


def test_carmona_fouque_and_sun():
    def gains(steps):
        dt = 1 / steps
        plant = dict(A=-1, A_bar=1, B=1, continuous=True, dt=dt, horizon=steps)
        cost = dict(Q=dt, Q_bar=-dt, R=dt / 2, S=dt / 2, S1_bar=-dt / 2)
        game = mflq.Game(**plant, **cost, Q_final=0.5, Q_final_bar=-0.5)
        return mflq.solve(game).policy.K1[[0, 9 * steps // 10], 0, 0]

    # The error is of first order in the step.
    assert_allclose(2 * gains(20_000) - gains(10_000), [1.24353, 1.69619], rtol=0, atol=5e-6)


def test_each_step_of_a_continuous_game_is_held_on_its_own():
    rates = np.array([-1.0, 0.5, 2]).reshape(3, 1, 1)
    game = mflq.Game(A=rates, B=1, drift=2, Q=1, R=1, continuous=True, dt=0.1, horizon=3)
    held = game.discrete()
    assert_allclose(held.A, np.exp(0.1 * rates))
    assert_allclose(held.drift, 2 * np.expm1(0.1 * rates[:, 0]) / rates[:, 0])
    assert mflq.solve(held).cost == pytest.approx(mflq.solve(game).cost, rel=1e-13)


def test_responses_and_the_breakdown_level():
    game = mflq.Game(**varying_keys(0, 5, 2, 1, 1))
    best = mflq.solve(game).policy
    plain = mflq.Policy(K1=[[0.1, 0]], L1=[[0, 0.1]])
    worst, answer = (mflq.best_response(game, plain, player=p) for p in (2, 1))
    gap = mflq.cost(game, worst) - mflq.cost(game, answer)
    assert mflq.evaluate(game, plain).exploitability == pytest.approx(gap)
    slopes = mflq.evaluate(game, worst)
    assert slopes.gradient.K2.shape == (5, 1, 2)
    assert abs(slopes.gradient.L2).max() + abs(slopes.offset_gradient[1]).max() < 1e-8
    silent = best.replace(K2=None, L2=None, offset2=None)
    assert_allclose(mflq.best_response(game, silent, player=2).L2, best.L2, atol=1e-12)

    level = mflq.breakdown_level(game)
    above, below = (
        game.replace(R2=game.R2 * f, R2_bar=game.R2_bar * f)
        for f in level * (1 + np.array([1e-6, -1e-6]))
    )
    mflq.solve(above)
    with pytest.raises(mflq.NoSolution, match=r"at step \d of 5: .*H2"):
        mflq.solve(below)


def test_objects_keep_their_time_axes():
    keys = varying_keys(1, 600, 2, 1, 1)
    game = pickle.loads(pickle.dumps(mflq.Game(**keys))).replace(gamma=0.5)
    for name in ("A", "R2", "drift", "Q_final"):
        assert_array_equal(getattr(game, name), keys[name])
    policy = mflq.solve([game] * 8)[7].policy
    again = pickle.loads(pickle.dumps(policy)).replace(u_max=1)
    assert again.horizon == 600 and again.rest_point is None and "states=2" in repr(again)
    assert_array_equal(again.offset1, policy.offset1)
    assert mflq.simulate(game, again, rollouts=2).plot().axes


def test_a_controller_needs_the_step():
    policy = mflq.Policy(horizon=2, K1=[[[1]], [[2]]], L1=[[[3]], [[4]]], offset1=[[5], [6]])
    controller = mflq.Controller(policy.replace(u_min=-20))
    controller.set_reference(x_ref=1, u_ref=10)
    assert controller.step([3], [2], t=1) == 10 + 6 - 2 - 4 and not controller.clamped
    assert controller.step([300], [2], t=np.int64(0)) == -20 and controller.clamped
    for t, words in ((None, "give t"), (2, "steps 0 to 1"), (-1, "from 0"), (0.5, "whole")):
        with pytest.raises(mflq.InputError, match=words):
            controller.step([0], [0], t=t)
        with pytest.raises(mflq.InputError, match=words):
            controller.step_all([[0], [1]], t=t)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (dict(A=1, B=1, Q=0, R=0, Q_final=1, horizon=3), "step 1 of 3: .*H1"),
        (dict(A=1, B=1, Q=0, R=1, Q_final=-0.4, indefinite=True, horizon=4), "step 1 of 4: .*H1"),
        (dict(A=10, B=0, Q=1, R=1, horizon=500), "overflows"),
    ],
)
def test_a_refusal_names_the_step(keys, words):
    with pytest.raises(mflq.NoSolution, match=words):
        mflq.solve(mflq.Game(**keys))
