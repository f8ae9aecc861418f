"""Policies that are right, but that their maker should hear about."""

import pickle
import warnings

import numpy as np
import pytest

import mflq

CART = dict(A=[[1, 0.1], [0, 1]], B=[0, 0.1], R=1)


@pytest.mark.parametrize("call", [mflq.solve, mflq.train, lambda game: mflq.solve([game, game])[1]])
@pytest.mark.parametrize(
    ("keys", "kind", "says"),
    [
        (dict(A=1.2, B=1, Q=1, R=100, gamma=0.5), mflq.UnstableWarning, "magnitude 1.1"),
        (dict(CART, Q=[0, 1]), mflq.FreeModeWarning, "no cost sees state 0,"),
        (dict(CART, Q=1, Q_bar=[-1, 0]), mflq.FreeModeWarning, "state 0 of the population's mean"),
        (dict(A=0.9, B=0.05, Q=1, R=1, x_ref=45), mflq.SetpointWarning, r"u_ref: \[90\]"),
    ],
)
def test_each_way_to_a_policy_warns_at_the_callers_line(call, keys, kind, says):
    with pytest.warns(kind, match=says) as caught:
        call(mflq.Game(**keys))
    assert [each.filename for each in caught] == [__file__]


def test_a_sound_policy_is_quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        policy = mflq.solve(mflq.Game(**CART, Q=[1, 0], gamma=0.99, x_ref=[3, 0])).policy
    assert policy.free_states == ()
    with pytest.warns(mflq.SetpointWarning, match="no u_ref holds it"):
        policy.replace(x_ref=[0, 1])


@pytest.mark.parametrize("states", [2, 70])
def test_equations_warn_of_free_modes(states):
    eye, weights = np.eye(states), np.arange(states, dtype=float)
    for call in (mflq.dare, lambda *args: mflq.dlqr(*args)[1]):
        with pytest.warns(mflq.FreeModeWarning, match="state 0,") as caught:
            X = call(eye, eye, weights, 1)
        assert caught[0].filename == __file__
        assert np.allclose(X, np.diag(weights / 2 + np.sqrt(weights**2 / 4 + weights)))
    with pytest.warns(mflq.FreeModeWarning, match="problem 1: .*1 of 2") as caught:
        mflq.dare(np.array([0.5 * eye, eye]), eye, weights, 1)
    assert caught[0].filename == __file__


def test_a_policy_keeps_its_free_modes(tmp_path):
    with pytest.warns(mflq.FreeModeWarning):
        solution = mflq.solve(mflq.Game(**CART, Q=[0, 1]))
    assert solution.free_states == solution.certificate.mean.free_states == (0,)
    pickle.loads(pickle.dumps(solution.policy)).replace(u_max=1).save(tmp_path / "policy.json")
    loaded = mflq.Policy.load(tmp_path / "policy.json")
    assert loaded.free_states == (0,)
    assert loaded.replace(K1=[1, 2], L1=[1, 2]).free_states == ()


def test_a_u_ref_outside_the_limits_is_refused():
    with pytest.raises(mflq.InputError, match="u_ref is above u_max"):
        mflq.Game(**CART, Q=1, u_ref=5, u_max=2)
    with pytest.raises(mflq.InputError, match="u_ref is below u_min"):
        mflq.Policy(K1=1, L1=1, u_ref=0, u_min=1)
