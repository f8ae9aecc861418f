import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import blocks, random_game, relative_error, scipy_equilibrium

import mflq


@pytest.mark.parametrize(("seed", "n"), list(enumerate([1, 3, 6, 12, 50])))
def test_solve_agrees_with_scipy(seed, n):
    game = random_game(seed, n, m1=n // 2 + 1)
    solution = mflq.solve(game)
    p = solution.policy
    found = (solution.Py, p.K1, p.K2), (solution.Pz, p.L1, p.L2)
    for block, ours in zip(blocks(game), found, strict=True):
        for a, b in zip(ours, scipy_equilibrium(game.gamma, *block), strict=True):
            assert relative_error(a, b) < 1e-9
    assert solution.cost == pytest.approx(1.18 * solution.Py.trace() + 1.09 * solution.Pz.trace())
    assert solution.certificate
    loop = game.A - game.B1 @ p.K1 + game.B2 @ p.K2
    radius = max(abs(np.linalg.eigvals(loop)))
    assert solution.certificate.deviation.spectral_radius == pytest.approx(radius)


def test_the_gradient_matches_finite_differences(game, policy):
    policy = policy.replace(K1=0.9 * policy.K1, L2=0 * policy.L2)
    evaluation = mflq.evaluate(game, policy)
    assert evaluation.exploitability > 0
    assert not evaluation.certificate
    assert evaluation.cost == pytest.approx(mflq.cost(game, policy))
    for name, gradient in evaluation.gradient._asdict().items():
        K = getattr(policy, name)
        change = 1e-6 * np.random.default_rng(0).standard_normal(K.shape)
        up, down = (mflq.cost(game, policy.replace(**{name: K + s * change})) for s in (1, -1))
        assert (up - down) / 2 == pytest.approx(np.sum(gradient * change), rel=1e-4)


def test_a_game_of_one_player_is_lqr():
    game = mflq.Game(A=[[1, 1], [0, 1]], B=[0, 1], Q=1, R=2)
    policy = mflq.solve(game).policy
    assert_allclose(policy.K1, mflq.dlqr(game.A, game.B1, 1, 2)[0])
    assert policy.K2 is None
    assert mflq.evaluate(game, policy).gradient.K2 is None


def test_refusals(game, policy):
    with pytest.raises(mflq.NoSolution, match="R2"):
        mflq.solve(game.replace(R2=0.01))
    unstable = mflq.evaluate(game, policy.replace(K1=100 * policy.K1))
    assert (unstable.cost, unstable.gradient.K1) == (np.inf, None)
    assert "spectral radius" in unstable.reason
    with pytest.raises(mflq.InputError, match=r"game must be an mflq\.Game, not Policy"):
        mflq.evaluate(policy, game)
    with pytest.raises(mflq.InputError, match="game"):
        mflq.solve("game.yaml")


def test_a_list_reports_failures_by_index(game):
    games = [game.replace(R2=R2) for R2 in (30, 0.01, 50)]
    costs = [mflq.solve(game).cost for game in games[::2]]
    assert [each.cost for each in mflq.solve(iter(games[::2]), workers=2)] == pytest.approx(costs)
    assert mflq.solve([]) == []
    with pytest.raises(mflq.NoSolution, match="problem 1") as caught:
        mflq.solve(games)
    error = pickle.loads(pickle.dumps(caught.value))
    assert list(error.failures) == [1]
    assert [each and each.cost for each in error.result] == pytest.approx(
        [costs[0], None, costs[1]]
    )
