import copy
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mflq

rng = np.random.default_rng(0)
K1, L1, K2, L2 = rng.standard_normal((4, 2, 5))
X_REF, U_REF, X = rng.standard_normal(5), rng.standard_normal(2), rng.standard_normal((9, 5))
POLICY = mflq.Policy(K1=K1, L1=L1, K2=K2, L2=L2, x_ref=X_REF, u_ref=U_REF, u_min=-3, u_max=[3, 2])


def law(x, xbar, x_ref=X_REF):
    return np.clip(U_REF - (x - xbar) @ K1.T - L1 @ (xbar - x_ref), -3, [3, 2])


@pytest.fixture
def controller():
    return mflq.Controller(POLICY)


def test_step_follows_the_law(controller):
    for x in X:
        expected = law(x, X[0])
        assert_allclose(controller.step(x, X[0]), expected)
        assert_allclose(controller.step(xbar=list(X[0]), x=x[:, None]), expected)
        assert controller.clamped == any((expected == -3) | (expected == [3, 2]))


def test_step_all_follows_the_law(controller):
    assert_allclose(controller.step_all(X), law(X, X.mean(0)))
    assert_allclose(controller.step_all(np.asfortranarray(X), xbar=X[0]), law(X, X[0]))


def test_player_2_has_the_opposite_sign():
    u2 = mflq.Controller(POLICY, player=2).step(X[1], X[0])
    assert_allclose(u2, K2 @ (X[1] - X[0]) + L2 @ (X[0] - X_REF))


def test_out_is_filled_and_returned(controller):
    U = np.zeros((9, 2))
    assert controller.step_all(X, out=U) is U
    assert_allclose(U, law(X, X.mean(0)))
    controller.step(X[1], X[0], U[4])
    assert_allclose(U[4], law(X[1], X[0]))


def test_a_moved_reference_survives_a_copy(controller):
    controller.set_reference(x_ref=X[2])
    for twin in (controller, copy.deepcopy(controller), pickle.loads(pickle.dumps(controller))):
        assert_allclose(twin.step(X[1], X[0]), law(X[1], X[0], X[2]))


@pytest.mark.parametrize(
    "out",
    [[0.0, 0.0], np.zeros(2, np.float32), np.zeros(4)[::2], np.zeros(3), np.frombuffer(bytes(16))],
)
def test_an_unfit_out_is_refused(controller, out):
    with pytest.raises(mflq.InputError):
        controller.step(X[1], X[0], out=out)


def test_bad_states_are_refused(controller):
    x = X[1].copy()
    for call, cause in [
        (lambda: controller.step(x, X[0], out=x[3:]), "shares memory"),
        (lambda: controller.step(x[:4], X[0]), "4"),
        (lambda: controller.step(x), "xbar is required"),
        (lambda: controller.step(x * np.inf, X[0]), "finite"),
        (lambda: controller.step(X, X[0]), "x must be a vector"),
        (lambda: controller.step_all(X.T), r"row of 5 states .* \(5, 9\)"),
        (lambda: controller.step_all(X, out=np.zeros((2, 9))), r"must have shape \(9, 2\)"),
        (lambda: controller.set_reference([1, 2]), "x_ref"),
        (lambda: mflq.Controller(K1), "policy must be an mflq.Policy"),
        (lambda: mflq.Controller.__new__(mflq.Controller).step(x, x), "no policy"),
    ]:
        with pytest.raises(mflq.InputError, match=cause):
            call()
    with pytest.raises(TypeError, match="'x'"):
        controller.step(x, x, x=x)


def test_threads_may_share_a_controller(controller):
    crowds = [rng.standard_normal((agents, 5)) + agents for agents in (3, 150_000, 7, 120_000)]
    expected = list(map(controller.step_all, crowds))
    with ThreadPoolExecutor(4) as threads:
        for found, wanted in zip(
            threads.map(controller.step_all, crowds * 10), expected * 10, strict=True
        ):
            assert_array_equal(found, wanted)


def test_step_has_a_signature(controller):
    assert str(inspect.signature(controller.step)) == "(x, xbar, out=None, *, t=None)"
