import copy
import inspect
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve_discrete_are

import mflq

rng = np.random.default_rng(0)
A, B, C = (
    0.4 * rng.standard_normal((5, 5)),
    rng.standard_normal((5, 2)),
    rng.standard_normal((3, 5)),
)
W, V = 0.1 * np.eye(5), np.diag([0.01, 0.02, 0.03])
GAME = mflq.Game(A=A, B1=B, Q=1, Q_bar=2, R1=1, gamma=1, noise_cov=W, C=C, sensor_cov=V)
POLICY = mflq.solve(GAME).policy
PLAIN = mflq.Policy(K1=POLICY.K1, L1=POLICY.L1, u_min=-1, u_max=1)


@pytest.mark.parametrize("agents", [1, 2, 11])
@pytest.mark.parametrize("delay", [0, 2])
def test_a_fleet_is_a_kalman_filter_a_predictor_and_the_law(agents, delay):
    P = solve_discrete_are(A.T, C.T, W, V)
    M = P @ C.T @ np.linalg.inv(C @ P @ C.T + V)
    policy = mflq.solve(GAME.replace(delay=delay)).policy
    fleet, x, sent = mflq.Fleet(policy, agents), None, [np.zeros((agents, 2))] * delay
    for step in range(12):
        Y, x_ref = rng.standard_normal((agents, 3)), rng.standard_normal((agents, 5)) * (step > 5)
        x = Y @ np.linalg.pinv(C).T if x is None else x + (Y - x @ C.T) @ M.T
        ahead = x
        for u in sent:
            ahead = ahead @ A.T + u @ B.T
        error = ahead - x_ref
        U = -(error - error.mean(0)) @ policy.K1.T - policy.L1 @ error.mean(0)
        assert_allclose(fleet.step(Y, x_ref=x_ref), U, atol=1e-10)
        assert_allclose(fleet.x, x, atol=1e-10)
        if step % 2:
            U = U + 0.1
            fleet.sent(U)
        sent = [*sent, U]
        x = x @ A.T + sent.pop(0) @ B.T


def test_a_steady_load_is_estimated():
    fleet = mflq.Fleet(mflq.solve(GAME.replace(bias=B)).policy)
    x, load = np.zeros((3, 5)), rng.standard_normal((3, 2))
    for _ in range(300):
        x = x @ A.T + (fleet.step(x @ C.T) + load) @ B.T
    assert_allclose(fleet.bias, load, atol=1e-8)
    assert_allclose(x, 0, atol=1e-8)


def test_ids_follow_the_agents_exactly():
    one, other, ids = mflq.Fleet(POLICY), mflq.Fleet(POLICY), 2**62 + np.arange(4)
    for form in (list, np.uint64, lambda v: v.astype(">i8"), lambda v: np.repeat(v, 2)[::2]):
        Y, order = rng.standard_normal((4, 3)), rng.permutation(4)
        assert_allclose(other.step(Y[order], form(ids[order])), one.step(Y)[order])


def test_status_and_estimates_of_bad_rows():
    fleet, Y = mflq.Fleet(POLICY), rng.standard_normal((3, 3))
    assert (fleet.status, fleet.x.shape) == ((), (0, 5))
    fleet.step(Y[:2])
    Y[1:] = np.nan
    assert np.isfinite(fleet.step(Y)).all()
    assert fleet.status == ("ok", "coasting", "failsafe")
    assert list(np.isnan(fleet.x).all(1)) == [False, False, True]
    assert fleet.bias.shape == (3, 0)
    fleet.reset()
    fleet.step(Y)
    assert fleet.status == ("ok", "failsafe", "failsafe")


def test_a_plain_policy_gives_the_controllers_inputs():
    fleet, controller, X = mflq.Fleet(PLAIN), mflq.Controller(PLAIN), rng.standard_normal((6, 5))
    assert_array_equal(fleet.step(X), controller.step_all(X))
    assert_array_equal(fleet.step(X[0], xbar=X[1]), controller.step(X[0], X[1]))
    controller.set_reference(100)
    assert_array_equal(fleet.step(X, x_ref=100), controller.step_all(X))
    assert fleet.status == ("clamped",) * 6
    X[2] = 65535
    fleet.step(X)
    assert fleet.status[2] == "stray"
    assert np.isnan(fleet.x).all()


def test_a_step_with_out_allocates_nothing():
    fleet, Y, U, ids = (
        mflq.Fleet(POLICY, 500),
        np.ones((500, 3)),
        np.empty((500, 2)),
        np.arange(500),
    )
    tracemalloc.start()
    returned = fleet.step(Y, ids, out=U)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert returned is U
    assert peak == 0


def test_wrong_calls_are_refused_and_change_nothing():
    fleet, Y = mflq.Fleet(POLICY, agents=4), rng.standard_normal((4, 3))
    fleet.step(Y)
    before = fleet.x
    for call, cause in [
        (lambda: fleet.step(Y.T), r"Y must have a row of 3 sensors .* \(3, 4\)"),
        (lambda: fleet.step(Y.ravel()), "row of 3 sensors"),
        (lambda: fleet.step(np.ones((5, 3))), "at most 4 agents"),
        (lambda: fleet.step(Y[:0]), "0 entries"),
        (lambda: fleet.step(), "Y is required"),
        (lambda: fleet.step(Y, [1, 2, 3]), "ids has 3"),
        (lambda: fleet.step(Y, [1, 2, 3, 3]), "repeated"),
        (lambda: fleet.step(Y, [1, 2, 3, 3.5]), "ids must be integers"),
        (lambda: fleet.step(Y, np.uint64([1, 2, 3, 2**63])), "ids must be integers"),
        (lambda: fleet.step(Y, [[1, 2], [3, 4]]), "ids must be flat"),
        (lambda: fleet.step(Y, x_ref=np.ones((5, 4))), "x_ref must have a row of 5"),
        (lambda: fleet.step(Y, x_ref=np.ones((0, 5))), "x_ref has 0"),
        (lambda: fleet.step(Y, u_ref=[1, np.nan]), "not finite"),
        (lambda: fleet.step(Y, out=np.zeros((2, 4))), r"must have shape \(4, 2\)"),
        (lambda: fleet.sent(np.zeros((3, 2))), "a row for each agent"),
        (lambda: mflq.Fleet(POLICY, agents=0), "agents"),
        (lambda: mflq.Fleet(GAME), "policy must be an mflq.Policy"),
        (lambda: mflq.Fleet.__new__(mflq.Fleet).step(Y), "no policy"),
    ]:
        with pytest.raises(mflq.InputError, match=cause):
            call()
    assert_array_equal(fleet.x, before)


@pytest.mark.filterwarnings("ignore::mflq.PolicyWarning")
@pytest.mark.parametrize(
    ("keys", "keyword"),
    [
        ({"A": 1.1, "B1": 0.01, "Q": 1, "gamma": 0.5}, "allow_unstable"),
        ({"A": [[1, 0.1], [0, 1]], "B1": [0, 1], "Q": [0, 1], "gamma": 1}, "allow_free_modes"),
    ],
)
def test_a_refusal_names_its_keyword(keys, keyword):
    policy = mflq.solve(mflq.Game(R1=1, **keys)).policy
    with pytest.raises(mflq.InputError, match=f"{keyword}=True"):
        mflq.Fleet(policy)
    copy.deepcopy(mflq.Fleet(policy, **{keyword: True})).step(np.ones(policy.K1.shape[1]))


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))]
)
def test_a_copy_never_loses_the_estimates(clone):
    fleet, Y = mflq.Fleet(POLICY, 9), rng.standard_normal((9, 3))
    assert_array_equal(clone(fleet).step(Y), fleet.step(Y))
    with pytest.raises(mflq.InputError, match="holds estimates"):
        clone(fleet)


def test_threads_may_share_a_fleet():
    fleet = mflq.Fleet(PLAIN, 50_000)
    crowds = [rng.standard_normal((agents, 5)) for agents in (3, 50_000, 7, 40_000)]
    expected = list(map(fleet.step, crowds))
    with ThreadPoolExecutor(4) as threads:
        for found, wanted in zip(threads.map(fleet.step, crowds * 5), expected * 5, strict=True):
            assert_array_equal(found, wanted)


def test_step_has_a_signature():
    signature = inspect.signature(mflq.Fleet(POLICY).step)
    assert str(signature) == "(Y, ids=None, x_ref=None, u_ref=None, out=None, *, xbar=None)"
