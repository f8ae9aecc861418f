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
    return mflq.dare(A, B, Q, R, case.get("S"))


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
