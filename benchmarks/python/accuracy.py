"""Prints the table of docs/accuracy.md: each solver's error on $MFLQ_CASES/riccati.json."""

import json
import os
import sys
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import control
import numpy as np
import quantecon
import scipy.linalg

import mflq

Solver = Callable[..., np.ndarray]

SOLVERS: dict[str, Solver] = {
    "mflq": lambda A, B, Q, R, S: mflq.dare(A, B, Q, R, S=S),
    "SciPy": lambda A, B, Q, R, S: scipy.linalg.solve_discrete_are(A, B, Q, R, s=S),
    "python-control": lambda A, B, Q, R, S: control.dare(A, B, Q, R, S, method="slycot")[0],
    "QuantEcon": lambda A, B, Q, R, S: quantecon.solve_discrete_riccati(
        A, B, Q, R, None if S is None else S.T
    ),
}


def as_game(m2: int) -> Solver:
    """The last m2 inputs maximise, so that only a saddle point will do."""
    return lambda A, B, Q, R, S: (
        mflq.solve(
            mflq.Game(A=A, Q=Q, B1=B[:, :-m2], B2=B[:, -m2:], R1=R[:-m2, :-m2], R2=-R[-m2:, -m2:])
        ).Py
    )


def is_root(X: np.ndarray, A: np.ndarray, B: np.ndarray, Q: np.ndarray, R: np.ndarray) -> bool:
    K = np.linalg.solve(R + B.T @ X @ B, B.T @ X @ A)
    return np.allclose(A.T @ X @ (A - B @ K) + Q, X)


def judge(solver: Solver, case: dict[str, Any]) -> tuple[str, bool]:
    """Return a table cell, and whether the outcome is right."""
    matrices = [np.array(case[name], float) if name in case else None for name in "ABQRS"]
    try:
        X = solver(*matrices)
    except Exception:
        return "refuses", case["expect"] == "refuse"
    if case["expect"] == "refuse":
        # A solver of equations is not asked whether its root is a game's saddle point.
        if "maximiser_inputs" in case and solver in SOLVERS.values() and is_root(X, *matrices[:4]):
            return "a root", True
        return "answers", False
    error = np.linalg.norm(X - case["X"]) / np.linalg.norm(case["X"])
    return f"{error:.0e}" if error else "0", error < (
        1e-8 if case["name"] == "darex-2.5" else 1e-11
    )


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    if "MFLQ_CASES" not in os.environ:
        sys.exit("set MFLQ_CASES to the folder that holds riccati.json")
    cases = json.loads(Path(os.environ["MFLQ_CASES"], "riccati.json").read_text())
    warnings.simplefilter("ignore")
    row("case", "expected", *SOLVERS)
    row("---", "---", *["--:"] * len(SOLVERS))
    verdicts = []
    for case in cases:
        m2 = case.get("maximiser_inputs")
        solvers = SOLVERS | {"mflq": as_game(m2)} if m2 else SOLVERS
        outcomes = [judge(solver, case) for solver in solvers.values()]
        cells = [cell if right else f"**{cell}**" for cell, right in outcomes]
        row(case["name"] + (" (game)" if m2 else ""), case["expect"], *cells)
        verdicts.append([right for _, right in outcomes])
    row(f"met, of {len(cases)}", "", *np.sum(verdicts, axis=0))
    packages = ("scipy", "control", "slycot", "quantecon")
    print("\nVersions:", ", ".join(f"{name} {version(name)}" for name in packages) + ".")


if __name__ == "__main__":
    main()
