"""Games, policies and results as Python values."""

import copy
import gc
import pickle

import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal
from problems import gains

import mflq


def test_a_game_expands_shorthands_and_defaults():
    game = mflq.Game(A=[[1, 1], [0, 1]], B=[0, 1], Q=[1, 2], R=3, u_max=2)
    assert game.sizes == (2, 1, 0)
    assert_array_equal(game.B1, [[0], [1]])
    assert_array_equal(game.Q, [[1, 0], [0, 2]])
    assert_array_equal(game.A_bar, np.zeros((2, 2)))
    assert_array_equal(game.init_cov, np.eye(2))
    assert (game.B2, game.dt, game.gamma, game.continuous) == (None, None, 1, False)
    assert_array_equal(mflq.solve(game).policy.u_max, [2])
    assert game.replace(R=5).R1 == 5
    assert game.replace(u_max=None).u_max is None


def test_a_continuous_game_keeps_its_matrices():
    A, B = np.array([[0, 1], [-2, -1.0]]), np.array([[0], [1.0]])
    game = mflq.Game(A=A, B1=B, Q=1, R1=1, dt=0.1, continuous=True)
    held = scipy.signal.cont2discrete((A, B, np.eye(2), 0 * B), 0.1)
    for twin in (game, pickle.loads(pickle.dumps(game))):
        assert_array_equal(twin.A, A)
        assert_allclose(twin.discrete().A, held[0])
        assert_allclose(twin.discrete().B1, held[1])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"gama": 0.9}, "gamma"),
        ({"A": None}, "A"),
        ({"B1": np.ones((4, 2))}, "B1"),
        ({"gamma": 0}, "gamma"),
        ({"gamma": "0.9"}, "gamma must be numeric"),
        ({"Q": np.ones((3, 3, 3))}, "Q"),
        ({"Q": np.ones((3, 0))}, "Q"),
        ({"continuous": True}, "dt"),
    ],
)
def test_a_bad_game_is_refused(game, changes, cause):
    with pytest.raises(mflq.InputError, match=cause):
        game.replace(**changes)


def test_values_cannot_be_changed(game, policy):
    with pytest.raises(AttributeError, match="replace"):
        game.gamma = 0.5
    for array in (game.A, policy.K1, copy.deepcopy(policy).K1):
        with pytest.raises(ValueError, match="read-only"):
            array[0, 0] = 1


def test_values_own_their_arrays():
    A = np.eye(2) / 2
    game, policy = mflq.Game(A=A, B1=A, Q=A, R1=A), mflq.Policy(K1=A, L1=A, x_ref=A[0])
    A[:] = 7
    assert game.A[0, 0] == game.Q[0, 0] == policy.K1[0, 0] == policy.x_ref[0] == 0.5


def test_files_round_trip_exactly(game, policy, tmp_path):
    game.save(tmp_path / "gáme.yaml")
    policy.save(str(tmp_path / "policy.json"))
    assert_array_equal(gains(mflq.Policy.load(tmp_path / "policy.json")), gains(policy))
    again = mflq.solve(mflq.Game.load(tmp_path / "gáme.yaml"))
    assert_array_equal(gains(again.policy), gains(policy))


def test_file_errors_name_the_file(policy, tmp_path):
    missing = tmp_path / "no" / "file.json"
    for call in (mflq.Game.load, mflq.Policy.load, policy.save):
        with pytest.raises(mflq.FileError, match=r"file\.json"):
            call(missing)
    (tmp_path / "bad.yaml").write_text("A: 1\nB1: 1\nQ: 1\nR1: [[1, 2]]\n")
    with pytest.raises(mflq.InputError, match=r"bad\.yaml:4"):
        mflq.Game.load(tmp_path / "bad.yaml")
    with pytest.raises(mflq.InputError, match="path"):
        mflq.Game.load(3)


def test_a_changed_policy_keeps_its_plant(policy, tmp_path):
    limited = pickle.loads(pickle.dumps(policy.replace(u_min=-1, dt=0.5)))
    assert_array_equal(limited.u_min, [-1, -1])
    assert_array_equal(gains(limited), gains(policy))
    limited.save(tmp_path / "policy.json")
    assert '"plant"' in (tmp_path / "policy.json").read_text()
    with pytest.raises(mflq.InputError, match="no umin"):
        policy.replace(umin=-1)
    with pytest.raises(mflq.InputError, match="L1"):
        policy.replace(L1=[1, 2])


MAKERS = {
    "Game": (lambda game, policy: game.replace(), lambda game: game.A),
    "Policy": (lambda game, policy: policy.replace(), gains),
    "Solution": (lambda game, policy: mflq.solve(game), lambda s: gains(s.policy)),
    "Evaluation": (mflq.evaluate, lambda evaluation: evaluation.gradient.K1),
    "Result": (lambda game, policy: mflq.train(game), lambda result: result.history.cost),
    "Run": (lambda game, policy: mflq.simulate(game, policy, steps=3), lambda run: run.x),
}


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize(
    "twin_of", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_outlives_its_original(game, policy, name, twin_of):
    make, content = MAKERS[name]
    twin = twin_of(twin_of(make(game, policy)))
    gc.collect()
    assert_array_equal(content(twin), content(make(game, policy)))
    assert repr(twin) == repr(make(game, policy))
    assert repr(twin).startswith(f"<mflq.{name}: ")


def test_a_flat_gain_for_one_state_is_a_column():
    assert mflq.Policy(K1=[1, 2], L1=[1, 2], u_max=[3, 4]).K1.shape == (2, 1)
    solved = mflq.solve(mflq.Game(A=0.9, B=[1, 2], Q=1, R=1)).policy
    assert solved.replace(K1=[0.1, 0.2], L1=[0.1, 0.2]).K1.shape == (2, 1)
    assert mflq.Policy(K1=[1, 2], L1=[1, 2]).K1.shape == (1, 2)


def test_a_pickle_without_the_newer_keys_opens():
    policy = mflq.Policy.__new__(mflq.Policy)
    policy.__setstate__({"K1": np.eye(2), "L1": np.eye(2), "_plant": None})
    assert_array_equal(policy.replace(u_max=[2]).u_max, [2, 2])
