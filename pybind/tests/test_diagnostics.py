import control
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mflq


@pytest.fixture
def detuned(policy):
    return policy.replace(K1=0.8 * policy.K1, L2=0.5 * policy.L2)


def test_assumptions_have_margins(game, policy):
    report = mflq.assumptions(game)
    net = game.Q - policy.K2.T @ game.R2 @ policy.K2
    assert (report.A1, report.A2) == (True, True)
    assert report.deviation.net_Q == pytest.approx(np.linalg.eigvalsh(net)[0])
    assert not mflq.assumptions(game.replace(init_cov=0, noise_cov=0)).A2


def test_a_finite_cost_is_not_stability():
    game = mflq.Game(A=1.2, B1=1, Q=1, R1=100, gamma=0.5)
    report = mflq.stability(game, mflq.solve(game).policy)
    assert (report.admissible, report.stable) == (True, False)
    assert report.mean.spectral_radius == pytest.approx(1.1798, abs=1e-4)


def test_the_breakdown_level_divides_games_with_a_saddle_point(game):
    R2 = mflq.breakdown_level(game) * game.R2
    assert mflq.solve(game.replace(R2=1.001 * R2)).certificate
    with pytest.raises(mflq.NoSolution):
        mflq.solve(game.replace(R2=0.999 * R2))


def test_best_responses_span_the_exploitability(game, policy, detuned):
    low, high = (mflq.best_response(game, detuned, player=player) for player in (1, 2))
    assert_array_equal(high.K1, detuned.K1)
    gap = mflq.cost(game, high) - mflq.cost(game, low)
    assert gap == pytest.approx(mflq.evaluate(game, detuned).exploitability)
    assert mflq.certify(game, policy)
    assert "could do better" in mflq.certify(game, detuned).reason

    report = mflq.pl_bounds(game, detuned)
    bounds = [p for block in (report.deviation, report.mean) for p in vars(block).values()]
    assert all(each.gap <= each.bound for each in bounds)
    assert sum(each.gap for each in bounds) == pytest.approx(gap)


def test_advantage_and_cost_difference(game, policy, detuned):
    difference = mflq.cost(game, detuned) - mflq.cost(game, policy)
    assert mflq.cost_difference(game, policy, detuned) == pytest.approx(difference)

    y, P = np.array([1.0, -2, 3]), mflq.solve(game).Py
    u1, u2 = -detuned.K1 @ y, detuned.K2 @ y
    after = game.A @ y + game.B1 @ u1 + game.B2 @ u2
    stage = y @ game.Q @ y + u1 @ game.R1 @ u1 - u2 @ game.R2 @ u2
    expected = stage + game.gamma * after @ P @ after - y @ P @ y
    assert mflq.advantage(game, policy, detuned, y, 0 * y) == pytest.approx(expected)


def test_margins_are_those_of_the_frequency_response():
    game = mflq.Game(A=[[1, 0.01], [0.02, 1]], B1=[0, 0.01], Q=1, R1=1)
    policy = mflq.solve(game).policy
    loop = control.ss(game.A, game.B1, policy.K1, 0, True)
    frequencies = np.geomspace(1e-4, 1, 2000)
    _, phase, _, crossover = control.margin(control.frd(loop, frequencies))
    found = mflq.margins(game, policy)
    assert found.stable and not found.delay_at_least
    assert found.delay == pytest.approx(np.radians(phase) / crossover, rel=1e-3)
    assert found.gain_low == pytest.approx(-1 / loop(1).real, rel=1e-3)
    assert found.gain_high == pytest.approx(-1 / loop(-1).real, rel=1e-3)
    late = mflq.margins(game.replace(delay=found.delay + 1), policy)
    assert not late.stable and np.isnan(late.gain_high)
