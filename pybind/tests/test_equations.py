import control
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal
from problems import random_lqr, relative_error

import mflq

SIZES = [(1, 1), (2, 1), (3, 5), (5, 2), (12, 4), (31, 7), (60, 20)]


@pytest.mark.parametrize(("n", "m"), SIZES)
def test_dare_agrees_with_scipy(n, m):
    A, B, Q, R, S = random_lqr(n, n, m)
    for cross in (None, S):
        expected = scipy.linalg.solve_discrete_are(A, B, Q, R, s=cross)
        assert relative_error(mflq.dare(A, B, Q, R, S=cross), expected) < 1e-10


@pytest.mark.parametrize(("n", "m"), SIZES)
def test_dlqr_agrees_with_python_control(n, m):
    problem = random_lqr(n, n, m)
    for args in (problem[:4], problem):
        (K, S, E), (K0, S0, E0) = mflq.dlqr(*args), control.dlqr(*args, method="scipy")
        assert relative_error(K, K0) < 1e-9
        assert relative_error(S, S0) < 1e-10
        assert E.shape == E0.shape
        assert_allclose(np.poly(E), np.poly(E0), atol=1e-7)


@pytest.mark.parametrize(("n", "m"), SIZES)
def test_dlyap_agrees_with_scipy(n, m):
    A, _, Q, _, _ = random_lqr(n, n, m)
    expected = scipy.linalg.solve_discrete_lyapunov(0.8 * A, Q)
    assert relative_error(mflq.dlyap(0.8 * A, Q), expected) < 1e-11


def test_dlqr_takes_a_discrete_system():
    A, B, Q, R, N = random_lqr(0, 3, 2)
    matrices = A, B, np.eye(3), np.zeros((3, 2))
    K = mflq.dlqr(A, B, Q, R, N)[0]
    for system in (control.ss(*matrices, 0.1), scipy.signal.StateSpace(*matrices, dt=0.1)):
        assert_array_equal(mflq.dlqr(system, Q, R, N)[0], K)
        assert_array_equal(mflq.dlqr(system, Q, R, N=N)[0], K)
        assert_array_equal(mflq.dlqr(system, Q, R=R, N=N)[0], K)
        assert_array_equal(mflq.dlqr(system, Q=Q, R=R, N=N)[0], K)
        with pytest.raises(mflq.InputError, match="R is required"):
            mflq.dlqr(system, Q, N=N)
    for system in (control.ss(*matrices), scipy.signal.StateSpace(*matrices)):
        with pytest.raises(mflq.InputError, match="continuous"):
            mflq.dlqr(system, Q, R)


def unaligned(array):
    moved = np.ndarray(array.shape, float, bytearray(array.nbytes + 1), offset=1)
    moved[:] = array
    return moved


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.asmatrix,
        np.ma.array,
        unaligned,
        lambda a: a.astype(int),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">f8"),
        lambda a: a.astype(object),
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
    ],
)
def test_every_form_of_array_gives_the_same_answer(form):
    problem = [np.array(a, float) for a in ([[1, 2], [0, 1]], [[0], [1]], [[2, 1], [1, 3]], [[4]])]
    assert_array_equal(mflq.dare(*map(form, problem)), mflq.dare(*problem))


def test_numbers_and_flat_lists_stand_for_matrices():
    A = [[1, 2], [0, 1]]
    assert_array_equal(mflq.dare(A, [0, 1], 2, 3), mflq.dare(A, [[0], [1]], 2 * np.eye(2), [[3]]))
    assert_array_equal(mflq.dare(A, [0, 1], [2, 5], 3), mflq.dare(A, [0, 1], np.diag([2, 5]), 3))
    assert_array_equal(mflq.dare(2, [1, 3], 1, 1), mflq.dare([[2]], [[1, 3]], [[1]], np.eye(2)))
    assert_allclose(mflq.dlyap(0.5, 3), [[4]])


@pytest.mark.parametrize(
    ("Q", "cause"),
    [
        ([[1, 0], [0, np.nan]], "Q is not finite: row 1, column 1"),
        ([[1, 2], [0, 1]], "Q is not symmetric"),
        (np.eye(3), "Q .*3"),
        ([[1, 0], [1]], "Q must be real numbers in rows of equal length"),
        ([[1, 0], [None, 1]], "Q must be real numbers"),
        (10**400, "Q must be real numbers"),
        (np.eye(2) * 1j, "Q must hold real numbers, not complex"),
        ([["1", "0"], ["0", "1"]], "Q must hold real numbers"),
        (np.ma.masked_equal(np.eye(2), 0), "Q has masked entries"),
        ("1", "Q must be numeric"),
        ([], "Q is empty"),
        (None, "Q is required"),
    ],
)
def test_bad_input_is_named(Q, cause):
    for solver in (mflq.dare, mflq.dlqr):
        with pytest.raises(mflq.InputError, match=cause):
            solver(np.eye(2), np.eye(2), Q, np.eye(2))


def test_problems_without_an_answer_are_refused():
    with pytest.raises(mflq.NoSolution, match=r"1\.5"):
        mflq.dare(np.diag([0.5, 1.5]), [1, 0], 1, 1)
    with pytest.raises(mflq.NoSolution):
        mflq.dlyap(1.01, 1)
    with pytest.raises(mflq.NoSolution):
        mflq.dlqr(0.5, 1, 1, -10)


def test_sizes_past_the_limit_are_refused():
    with pytest.raises(mflq.InputError, match="512"):
        mflq.dlyap(np.zeros((513, 513)), 1)
    with pytest.raises(mflq.InputError, match="512"):
        mflq.dare(0.5, np.ones(10**6), 1, 1)


def stack(count, n, m):
    return list(map(np.array, zip(*(random_lqr(i, n, m) for i in range(count)), strict=True)))


@pytest.mark.parametrize(("n", "m"), [(1, 1), (2, 1), (5, 3), (8, 4), (13, 2), (50, 9)])
def test_a_stack_equals_its_problems(n, m):
    A, B, Q, R, S = stack(11, n, m)
    X = mflq.dare(A, B, Q, R, S=S)
    alone = [mflq.dare(*problem, S=s) for *problem, s in zip(A, B, Q, R, S, strict=True)]
    assert relative_error(X, alone) < 1e-11
    assert_array_equal(mflq.dare(A, B, Q, R, S=S, workers=1), X)
    assert relative_error(mflq.dlyap(A / 2, Q), list(map(mflq.dlyap, A / 2, Q))) < 1e-12


def test_stacks_broadcast():
    A, B, _, R, _ = stack(3, 4, 2)
    X = mflq.dare(A[:, None], B[0], 2, R[None, :2])
    assert X.shape == (3, 2, 4, 4)
    assert relative_error(X[2, 1], mflq.dare(A[2], B[0], 2, R[1])) < 1e-11
    assert mflq.dlyap(A[:0], 1).shape == (0, 4, 4)
    with pytest.raises(mflq.InputError, match=r"A is \(3, 4, 4\), B is \(2, 4, 2\)"):
        mflq.dare(A, B[:2], 1, 1)
    with pytest.raises(mflq.InputError, match="B"):
        mflq.dare(A, B.swapaxes(1, 2), 1, 1)


def test_a_failure_in_a_stack_spoils_no_other():
    A, B, Q, R, _ = stack(9, 2, 1)
    whole = mflq.dare(A, B, Q, R)
    B[3], Q[7, 0, 0] = 0, np.inf
    with pytest.raises(mflq.NoSolution, match=r"problem 3: .*2 of 9 failed") as caught:
        mflq.dare(A, B, Q, R)
    failures, X = caught.value.failures, caught.value.result
    assert {i: type(e) for i, e in failures.items()} == {3: mflq.NoSolution, 7: mflq.InputError}
    assert np.isnan(X[[3, 7]]).all()
    assert_allclose(np.delete(X, [3, 7], 0), np.delete(whole, [3, 7], 0), rtol=1e-12)


def test_dare_takes_its_cross_term_by_keyword():
    with pytest.raises(TypeError, match="as S="):
        mflq.dare(0.9, 1, 4, 1, 1.0)
    expected = scipy.linalg.solve_discrete_are(0.9, 1, 4, 1, s=1.0)
    assert np.allclose(mflq.dare(0.9, 1, 4, 1, S=1.0), expected)
    assert np.allclose(mflq.dare(0.9, 1, 4, 1, s=1.0), expected)
    with pytest.raises(np.linalg.LinAlgError, match="not reached"):
        mflq.dare(2, 0, 1, 1)
