"""The outside cases in the folder that MFLQ_CASES names."""

import numpy as np
import pytest
from problems import relative_error

import mflq

CAUSES = {
    "matrixequations-19-asymmetric": (mflq.InputError, "Q is not symmetric"),
    "controlsystems-440-below-level": (mflq.NoSolution, "player 2"),
    "controlsystems-440-no-root": (mflq.NoSolution, "player 2"),
}


def solve_riccati(case):
    A, B, Q, R = (np.array(case[name]) for name in "ABQR")
    if m2 := case.get("maximiser_inputs"):
        players = dict(B1=B[:, :-m2], B2=B[:, -m2:], R1=R[:-m2, :-m2], R2=-R[-m2:, -m2:])
        return mflq.solve(mflq.Game(A=A, Q=Q, **players)).Py
    return mflq.dare(A, B, Q, R, S=case.get("S"))


def test_riccati(riccati_case):
    name = riccati_case["name"]
    if riccati_case["expect"] == "solve":
        error = relative_error(solve_riccati(riccati_case), riccati_case["X"])
        assert error < (1e-8 if name == "darex-2.5" else 1e-11)
    else:
        kind, cause = CAUSES.get(name, (mflq.NoSolution, "mode|pole"))
        with pytest.raises(kind, match=cause):
            solve_riccati(riccati_case)


def test_game(game_case):
    game, expected = mflq.Game(**game_case["game"]), game_case["expect"]
    if expected == "no saddle point":
        with pytest.raises(mflq.NoSolution, match="R2"):
            mflq.solve(game)
        with pytest.raises((mflq.NoSolution, mflq.NotConverged)):
            mflq.train(game)
        return
    solution, learned = mflq.solve(game), mflq.train(game)
    for name, value in expected.items():
        if name in ("Py", "Pz", "cost"):
            assert relative_error(getattr(solution, name), value) < 1e-10
        else:
            assert relative_error(getattr(solution.policy, name), value) < 1e-10
            assert relative_error(getattr(learned.policy, name), value) < 1e-6


@pytest.mark.filterwarnings("ignore::mflq.FreeModeWarning")
def test_report(report_case):
    expected = report_case["expect"]
    if report_case["kind"] == "lyapunov":
        assert relative_error(mflq.dlyap(report_case["A"], report_case["Q"]), expected["X"]) < 1e-13
        return
    keys = dict(report_case["game"])
    if report_case["kind"] == "indefinite":
        with pytest.raises(mflq.InputError, match="set indefinite"):
            mflq.Game(**keys | {"indefinite": False})
        check_indefinite(mflq.Game(**keys), expected)
        return
    if report_case["kind"] == "float32":
        keys["Q"] = np.float32(keys["Q"])
    game = mflq.Game(**keys)
    solution = mflq.solve(game)
    if "Py" in expected:
        assert relative_error(solution.Py, expected["Py"]) < 1e-10
        gain = np.array(expected["K1"])
    else:
        gain = finite_horizon_gain(game.A, game.B1, game.Q, game.R1)
    random = np.random.default_rng(0)
    for error in [0] + [1e-9] * 5 * (report_case["kind"] == "free mode"):
        moved = game.replace(A=game.A + error * random.choice([-1, 1], game.A.shape))
        policies = [mflq.solve(moved).policy, mflq.train(moved).policy]
        assert all(each.free_states == solution.free_states for each in policies)
        for K in [mflq.dlqr(moved.A, game.B1, game.Q, game.R1)[0]] + [p.K1 for p in policies]:
            assert np.linalg.norm(K - gain) <= (1e-9 + 1e5 * error) * max(np.linalg.norm(gain), 1)


def check_indefinite(game, expected):
    with pytest.warns(mflq.UnstableWarning):  # a state is the constant 1
        solution, learned = mflq.solve(game), mflq.train(game)
    assert solution.certificate.saddle and solution.certificate.admissible_only
    assert relative_error(solution.Py, expected["Py"]) < 1e-9
    for name in expected.keys() - {"Py"}:
        assert relative_error(getattr(solution.policy, name), expected[name]) < 1e-9
        assert relative_error(getattr(learned.policy, name), expected[name]) < 1e-6


def finite_horizon_gain(A, B, Q, R):
    """The first gain of 2**20 steps, by doubling the horizon."""
    power, G, X = A, B @ np.linalg.solve(R, B.T), Q
    for _ in range(20):
        W = np.linalg.inv(np.eye(len(A)) + G @ X)
        power, G, X = power @ W @ power, G + power @ W @ G @ power.T, X + power.T @ X @ W @ power
    return np.linalg.solve(R + B.T @ X @ B, B.T @ X @ A)
