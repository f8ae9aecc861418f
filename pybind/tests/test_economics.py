"""Cross terms, drifts, linear and indefinite costs, against QuantEcon."""

import pickle

import numpy as np
import pytest
import quantecon
from problems import random_lqr, relative_error, weight, with_radius

import mflq


@pytest.mark.parametrize("seed", range(12))
def test_a_cross_term_agrees_with_lq(seed):
    n, m, beta = 2 + seed % 4, 1 + seed % 2, [0.95, 1][seed // 6]
    A, B, Q, R, S = random_lqr(seed, n, m)
    shocks = np.random.default_rng(seed).standard_normal((n, 2)) * (beta < 1)
    P, F, d = quantecon.LQ(R, Q, A, B, C=shocks, N=S.T, beta=beta).stationary_values()
    noise = dict(noise_cov=shocks @ shocks.T, init_cov=0, init_cov_common=0)
    solution = mflq.solve(mflq.Game(A=A, B=B, Q=Q, R=R, S=S, gamma=beta, **noise))
    assert relative_error(solution.Py, P) < 1e-9
    assert relative_error(solution.policy.K1, F) < 1e-9
    assert solution.cost == pytest.approx(d, rel=1e-9)


@pytest.mark.filterwarnings("ignore::mflq.UnstableWarning")
@pytest.mark.parametrize("seed", range(8))
def test_affine_terms_agree_with_a_constant_state_in_lq(seed):
    n, m = 2 + seed % 3, 1 + seed % 2
    A, B, Q, R, S = random_lqr(seed, n, m)
    rng = np.random.default_rng(seed)
    c, q, start, r = *rng.standard_normal((3, n)), rng.standard_normal(m)
    wide_A = np.block([[A, c[:, None]], [np.zeros(n), 1]])
    wide_Q = np.block([[Q, q[:, None]], [q, 0]])
    wide_B, wide_S = np.vstack([B, np.zeros(m)]), np.vstack([S, r])
    P, F, _ = quantecon.LQ(R, wide_Q, wide_A, wide_B, N=wide_S.T, beta=0.9).stationary_values()

    keys = dict(R=R, gamma=0.9, init_cov=0, init_cov_common=0)
    game = mflq.Game(A=A, B=B, Q=Q, S=S, drift=c, Q_lin=q, R1_lin=r, init_mean=start, **keys)
    solution, at = mflq.solve(game), np.append(start, 1)
    assert relative_error(solution.policy.L1, F[:, :n]) < 1e-9
    assert relative_error(solution.policy.offset1, -F[:, n]) < 1e-9
    assert relative_error(solution.Pz_lin, P[n, :n]) < 1e-9
    assert solution.cost == pytest.approx(at @ P @ at, rel=1e-9)
    assert mflq.Controller(solution.policy).step(start, start) == pytest.approx(-F @ at)

    as_published = mflq.Game(A=wide_A, B=wide_B, Q=wide_Q, S=wide_S, indefinite=True, **keys)
    assert relative_error(mflq.solve(as_published).Py, P) < 1e-9


@pytest.mark.parametrize("seed", range(8))
def test_an_indefinite_game_agrees_with_rblq(seed):
    rng = np.random.default_rng(seed)
    n, beta, theta = 3 + seed % 3, 0.95, 60
    A, B, C = with_radius(rng, n, 0.6), rng.standard_normal((n, 2)), rng.standard_normal((n, 1))
    Q, R = weight(rng, n), 20 * weight(rng, 2)
    Q -= (np.linalg.eigvalsh(Q)[0] + 0.1) * np.eye(n)
    F, K, P = quantecon.RBLQ(R, Q, A, B, C, beta, theta).robust_rule()
    game = mflq.Game(A=A, B1=B, B2=C, Q=Q, R1=R, R2=beta * theta, gamma=beta, indefinite=True)
    solution = mflq.solve(game)
    assert solution.certificate.saddle and solution.certificate.admissible_only
    for ours, theirs in (solution.policy.K1, F), (solution.policy.K2, K), (solution.Py, P):
        assert relative_error(ours, theirs) < 1e-9


@pytest.fixture
def stock():
    keys = dict(A=0.9, B1=1, B2=0.5, Q=1, R1=2, R2=9, S=0.3, S2=0.1, noise_cov=0.1)
    return mflq.Game(**keys, drift=-1, Q_lin=-4, R1_lin=0.5, discount_rate=0.2, dt=0.5)


def test_the_keys_survive_files_pickles_and_replace(stock, tmp_path):
    policy = mflq.solve(stock).policy
    stock.save(tmp_path / "game.yaml")
    policy.save(tmp_path / "policy.json")
    copies = [
        (mflq.Game.load(tmp_path / "game.yaml"), mflq.Policy.load(tmp_path / "policy.json")),
        pickle.loads(pickle.dumps((stock, policy))),
        (stock.replace(S=0.3, gamma=np.exp(-0.1)), policy.replace(dt=0.5)),
    ]
    for game, copy in copies:
        assert game.gamma == pytest.approx(np.exp(-0.1))
        assert mflq.certify(game, copy)
        assert np.array_equal(copy.replace().rest_point, policy.rest_point)


def test_the_offsets_have_a_gradient(stock):
    policy = mflq.solve(stock).policy.replace(offset1=1, offset2=0)
    above, below = (mflq.cost(stock, policy.replace(offset1=each)) for each in (2, 0))
    assert mflq.evaluate(stock, policy).offset_gradient[0] == pytest.approx((above - below) / 2)


def test_simulators_give_each_rollouts_cost(stock):
    solution = mflq.solve(stock)
    policy = solution.policy
    run = mflq.simulate(stock, policy, agents=None, rollouts=2000)
    assert run.costs.shape == (2000,) and run.costs.mean() == pytest.approx(run.cost)
    assert abs(run.cost - solution.cost) < 4 * run.std_err
    K1, L1, K2, L2, offset1, offset2 = (
        np.repeat([getattr(policy, name)], 2000, axis=0)
        for name in ("K1", "L1", "K2", "L2", "offset1", "offset2")
    )
    options = dict(gamma=stock.gamma, horizon=500, offset1=offset1, offset2=offset2)
    costs, _, _ = mflq.Simulator(stock)(K1, L1, K2, L2, range(2000), **options)
    assert abs(costs.mean() - solution.cost) < 4 * run.std_err


@pytest.mark.parametrize(("key", "ours"), dict(beta="gamma", Ts="dt", N="S1", q="Q_lin").items())
def test_a_key_from_elsewhere_gets_ours(key, ours):
    with pytest.raises(mflq.InputError, match=f"is {ours}"):
        mflq.Game(A=1, B=1, Q=1, R=1, **{key: 1})
