"""Games from the files and systems of other tools."""

import control
import numpy as np
import pytest
import scipy.io
import scipy.signal
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import mflq

A, B, C = np.array([[0, 1], [-2, -1]]), np.array([[0], [1]]), np.array([[1, 0]])
KEYS = dict(A=A, B=[0, 1], Q=[1, 2], R=3, Q_bar=2, gamma=0.9, dt=0.1, continuous=True, u_max=2)
KEYS |= dict(x_ref=[0, 0], C=[1, 0], sensor_cov=1e-4, noise_cov=1e-3, delay=1, lookahead=5)


@pytest.mark.parametrize("oned_as", ["row", "column"])
@pytest.mark.parametrize("options", [{}, {"squeeze_me": True}, {"mat_dtype": True}])
def test_a_mat_file_loads_as_it_comes(tmp_path, oned_as, options):
    saved = KEYS | {"A": scipy.sparse.csc_matrix(A.astype(float)), "u_min": []}
    scipy.io.savemat(tmp_path / "m.mat", saved, oned_as=oned_as)
    assert mflq.Game(**scipy.io.loadmat(tmp_path / "m.mat", **options)) == mflq.Game(**KEYS)


def test_a_saved_true_is_not_taken_for_one_step(tmp_path):
    keys = KEYS | {"lookahead": True}
    np.savez(tmp_path / "m.npz", **keys)
    scipy.io.savemat(tmp_path / "m.mat", keys)
    assert mflq.Game(**np.load(tmp_path / "m.npz")) == mflq.Game(**keys)
    assert mflq.Game(**scipy.io.loadmat(tmp_path / "m.mat", mat_dtype=True)).lookahead is True
    with pytest.raises(mflq.InputError, match="mat_dtype=True"):
        mflq.Game(**scipy.io.loadmat(tmp_path / "m.mat"))


def test_a_time_axis_survives_a_mat_file(tmp_path):
    keys = dict(A=1, B=1, Q=np.ones((4, 1, 1)), R=1, horizon=4, drift=[[1], [2], [3], [4]])
    scipy.io.savemat(tmp_path / "m.mat", keys)
    assert mflq.Game(**scipy.io.loadmat(tmp_path / "m.mat")) == mflq.Game(**keys)


def test_a_struct_is_named(tmp_path):
    scipy.io.savemat(tmp_path / "m.mat", {"plant": KEYS})
    with pytest.raises(mflq.InputError, match="plant is a MATLAB struct"):
        mflq.Game(**scipy.io.loadmat(tmp_path / "m.mat"))


def test_a_huge_sparse_matrix_is_not_filled_in():
    with pytest.raises(mflq.InputError, match="A is sparse"):
        mflq.Game(A=scipy.sparse.coo_array((10**6, 10**6)), B=1, Q=1, R=1)


@pytest.mark.parametrize("name", ["m.mat", "m.npz"])
@pytest.mark.parametrize("kind", [mflq.Game, mflq.Policy])
def test_the_line_in_the_error_converts_the_file(tmp_path, monkeypatch, name, kind):
    monkeypatch.chdir(tmp_path)
    keys = KEYS if kind is mflq.Game else dict(K1=[[1, 2]], L1=[[3, 4]])
    scipy.io.savemat("m.mat", keys)
    np.savez_compressed("m.npz", **keys)
    with pytest.raises(mflq.InputError, match=f"{name} is a .*{name[1:]}") as caught:
        kind.load(name)
    exec(str(caught.value).partition("with: ")[2], {"mflq": mflq, "numpy": np, "scipy": scipy})
    assert kind.load("game.yaml" if kind is mflq.Game else "policy.json") == kind(**keys)


def test_one_array_is_named(tmp_path):
    np.save(tmp_path / "K.npy", A)
    with pytest.raises(mflq.InputError, match=r"\.npy file of one array.*K1=K"):
        mflq.Policy.load(tmp_path / "K.npy")


@pytest.mark.parametrize("make", [control.ss, scipy.signal.StateSpace])
def test_a_system_gives_python_controls_gain(make):
    sampled = control.ss(A, B, C, 0).sample(0.1)
    K = control.dlqr(sampled, np.eye(2), 1)[0]
    for system, step in (
        (make(A, B, C, 0), {"dt": 0.1}),
        (make(sampled.A, sampled.B, C, 0, dt=0.1), {}),
        (make(sampled.A, sampled.B, C, 0, dt=0.1), {"dt": 0.3 / 3}),
        (make(sampled.A, sampled.B, C, 0, dt=True), {"dt": 0.1}),
    ):
        policy = mflq.solve(mflq.Game.from_system(system, Q=1, R=1, C=None, **step)).policy
        assert_allclose(policy.K1, K)
        assert (policy.dt, policy.C) == (0.1, None)


def test_a_system_gives_its_sensors_and_adversary():
    system = control.ss(A, [[0, 2], [1, 0]], C, 0, True)
    game = mflq.Game.from_system(system, adversary_inputs=1, Q=1, R1=1, R2=9, sensor_cov=1)
    assert game == mflq.Game(A=A, B1=B, B2=[2, 0], C=C, Q=1, R1=1, R2=9, sensor_cov=1)
    either = control.ss(A, B, np.eye(2), 0, None)
    assert mflq.Game.from_system(either, Q=1, R=1, continuous=False) == mflq.Game(
        A=A, B=B, Q=1, R=1
    )
    through = control.ss(A, B, C, 1, True)
    assert_array_equal(mflq.Game.from_system(through, Q=1, R=1, C=C, sensor_cov=1).C, C)


@pytest.mark.parametrize(
    ("system", "keys", "cause"),
    [
        (control.tf(1, [1, 1]), {}, "state-space"),
        (scipy.signal.lti(1, [1, 1]), {}, "state-space"),
        (control.ss(-1, 1, 1, 0), {}, "give dt"),
        (control.ss(-1, 1, 1, 0), {"continuous": False}, "the system is continuous"),
        (control.ss(1, 1, 1, 0, 0.1), {"continuous": True}, "the system is discrete"),
        (control.ss(1, 1, 1, 0, 0.1), {"dt": 0.2}, "sampled at 0.1"),
        (control.ss(1, 1, 1, 0, None), {"dt": 0.2}, "dt is None"),
        (control.ss(1, 1, 1, 1, True), {}, "D is not zero"),
        (control.ss(A, B, C, 0, True), {}, "C=None"),
        (control.ss(1, 1, 1, 0, True), {"B": 2}, "B comes from"),
        (control.ss(1, 1, 1, 0, True), {"adversary_inputs": 1}, "adversary_inputs is 1"),
    ],
)
def test_a_system_that_is_in_doubt_is_refused(system, keys, cause):
    with pytest.raises(mflq.InputError, match=cause):
        mflq.Game.from_system(system, Q=1, R=1, **keys)
