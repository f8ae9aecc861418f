import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import gains, relative_error

import mflq


def advance(game, x, u1, u2):
    terms = (x, game.A, game.A_bar), (u1, game.B1, game.B1_bar), (u2, game.B2, game.B2_bar)
    return sum(v @ own.T + v.mean(-2, keepdims=True) @ bar.T for v, own, bar in terms)


def test_a_run_follows_the_law_and_the_dynamics(game, policy):
    quiet = game.replace(noise_cov=0, noise_cov_common=0)
    run = mflq.simulate(quiet, policy, agents=5, steps=7)
    assert (run.x.shape, run.u1.shape, run.u2.shape) == ((8, 5, 3), (7, 5, 2), (7, 5, 1))
    assert_allclose(run.xbar, run.x.mean(1))
    assert_allclose(run.u1, list(map(mflq.Controller(policy).step_all, run.x[:-1])))
    assert_allclose(run.x[1:], advance(game, run.x[:-1], run.u1, run.u2))


@pytest.mark.parametrize("agents", [None, 3])
def test_the_simulated_cost_is_the_exact_one(game, policy, agents):
    run = mflq.simulate(game, policy, agents=agents, steps=150, noise="uniform")
    assert abs(run.cost - mflq.cost(game, policy, agents=agents)) < 4 * run.std_err < run.cost / 10


def test_adversaries(game, policy):
    def u2(adversary):
        return mflq.simulate(game, policy, agents=2, steps=4, adversary=adversary).u2

    signal = np.arange(8.0).reshape(4, 2, 1)
    assert not u2("silent").any()
    assert_allclose(u2("worst-case"), u2("policy"), rtol=1e-6)
    assert_array_equal(u2(signal), signal)
    assert_array_equal(u2(signal[:, 0])[:, 1], signal[:, 0])
    with pytest.raises(mflq.InputError, match=r"must have shape \(4, 2, 1\)"):
        u2(signal.reshape(2, 4, 1))


def test_agents_may_weigh_states_differently(game, policy):
    def cost(agent_Q):
        return mflq.simulate(game, policy, agents=2, steps=9, agent_Q=agent_Q).cost

    assert cost([game.Q, game.Q]) == pytest.approx(cost(None))
    assert cost([game.Q, 2 * game.Q]) > 1.1 * cost(None)


def test_a_run_is_drawn(game, policy):
    run = mflq.simulate(game, policy, agents=4, steps=9)
    figure = run.plot()
    assert [axes.get_ylabel() for axes in figure.axes[2:4]] == ["x3", "u1"]
    assert_array_equal(figure.axes[2].lines[3].get_ydata(), run.x[:, 3, 2])


def test_the_batched_simulator_samples_the_exact_moments(game, policy):
    batch = [np.repeat([K], 20_000, 0) for K in (policy.K1, policy.L1, policy.K2, policy.L2)]
    seeds = [2**64 - 1, *range(19_998), 2**64 - 1]
    cost, Sy, Sz = mflq.Simulator(game)(*batch, seeds, gamma=0.9, horizon=80)
    exact = mflq.evaluate(game, policy)
    assert cost[0] == cost[-1] != cost[1]
    for found, expected in ((cost, exact.cost), (Sy, exact.Sy), (Sz, exact.Sz)):
        assert relative_error(found.mean(0), expected) < 0.04


def test_identify_recovers_the_policy(game, policy):
    rng = np.random.default_rng(0)
    u1, u2 = rng.standard_normal((2000, 5, 2)), rng.standard_normal((2000, 5, 1))
    x = [np.zeros((5, 3))]
    for inputs in zip(u1, u2, strict=True):
        x.append(advance(game, x[-1], *inputs) + 0.01 * rng.standard_normal((5, 3)))
    guess = game.replace(A=np.eye(3), B1=np.ones((3, 2)))
    fitted = mflq.identify(guess, x, u1, u2)
    assert relative_error(gains(mflq.solve(fitted).policy), gains(policy)) < 0.01
    assert relative_error(fitted.noise_cov, 1e-4 * np.eye(3)) < 0.1
    with pytest.raises(mflq.InputError, match=r"u1 has shape \(1999, 5, 2\)"):
        mflq.identify(guess, x, u1[1:], u2)


def test_identify_needs_excitation(game, policy):
    run = mflq.simulate(game, policy, agents=5, steps=2000, rollouts=2, adversary="silent")
    with pytest.raises(mflq.Error, match="excit"):
        mflq.identify(game, run.x, run.u1)
    run = mflq.simulate(
        game, policy, agents=5, steps=2000, rollouts=2, adversary="silent", dither=1
    )
    assert relative_error(mflq.identify(game, run.x, run.u1).B1, game.B1) < 0.01


def test_a_diverging_run_raises_and_can_still_be_drawn():
    weak = mflq.Game(A=1.1, B1=1, Q=1, R1=1, u_min=-0.1, u_max=0.1)
    with pytest.raises(mflq.NoSolution, match=r"diverges.*u_min") as raised:
        mflq.simulate(weak, mflq.solve(weak).policy, agents=3, rollouts=8)
    run = raised.value.result
    assert np.isnan(run.cost)
    assert abs(run.x[500]).max() > 1e15
    assert run.plot().axes


def test_one_agent_warns_that_a_barred_game_keeps_its_K(game, policy):
    run = mflq.simulate(
        game, policy, agents=1, steps=2000, rollouts=2, adversary="silent", dither=1
    )
    with pytest.warns(UserWarning, match="K stays"):
        assert_array_equal(mflq.identify(game, run.x, run.u1).A, game.A)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_ten_million_agents_fit_in_six_gigabytes():
    script = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2)
import mflq, numpy as np
game = mflq.Game(A=0.5 * np.eye(12), B1=np.ones(12), Q=1, R1=1)
print(mflq.simulate(game, mflq.solve(game).policy, agents=10**7, steps=1, rollouts=2).rollouts)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2\n"


CARTS = dict(A=[[1, 0.1], [0, 1]], B1=[0.005, 0.1], Q=[4, 1], R1=1, noise_cov=[0, 1e-6])


def test_a_run_is_what_a_fleet_makes_of_its_readings():
    game = mflq.Game(**CARTS, C=[1, 0], sensor_cov=1e-4, bias=CARTS["B1"], delay=1.5, u_min=-1)
    policy = mflq.solve(game).policy
    start, bias = [[1, 0], [2, 0], [1.5, 0]], [[0.3], [0], [-0.3]]
    run = mflq.simulate(game, policy, agents=3, steps=200, start=start, bias=bias, rollouts=2)
    assert_array_equal(run.x[0], start)
    assert_allclose(run.bias_hat[100:].mean(axis=0), bias, atol=0.02)
    assert_array_equal(run.bias[-1], bias)
    assert run.clamped == pytest.approx(np.mean(run.u1 == -1), rel=0.2)
    fleet = mflq.Fleet(policy, agents=3)
    for y, u, x_hat, status in zip(run.y[:-1], run.u1, run.x_hat, run.status, strict=True):
        assert_array_equal(fleet.step(y), u)
        assert_array_equal(fleet.x, x_hat)
        assert fleet.status == tuple(status)
    assert len(run.plot().axes) == 3


def test_a_plain_run_has_no_readings_and_takes_a_start(game, policy):
    run = mflq.simulate(game, policy, agents=None, steps=3, start=2)
    assert_array_equal(run.x[0], 2)
    assert (run.y, run.bias, run.x_hat, run.bias_hat, run.status) == (None,) * 5
    assert run.clamped == 0
    with pytest.raises(mflq.InputError, match="the key bias"):
        mflq.simulate(game, policy, bias=1)


def test_only_the_built_in_oracles_roll_out_a_game_with_sensors():
    game = mflq.Game(A=0.9, B1=1, Q=1, R1=1, gamma=0.9, noise_cov=0.1, sensor_cov=0.1, delay=2)
    with pytest.raises(mflq.InputError, match="sensor_cov"):
        mflq.Simulator(game)
    learned = mflq.train(game, oracle="mkv").policy
    assert learned.delay == 2
    assert_allclose(learned.K1, mflq.solve(game).policy.K1, rtol=0.05)
