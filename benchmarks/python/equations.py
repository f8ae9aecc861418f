"""dare, dlqr and dlyap beside SciPy and python-control; with MFLQ_CASES, on a humanoid too."""

import json
import os
import warnings
from functools import partial
from pathlib import Path

import timing

import control
import numpy as np
import scipy.linalg

import mflq

TUNED = range(1, 33)
LARGE = (64, 256, 320)


def problem(rng: np.random.Generator, n: int, radius: float) -> tuple[np.ndarray, ...]:
    A, m = rng.standard_normal((n, n)), max(1, n // 3)
    A *= radius / max(abs(np.linalg.eigvals(A)))
    return A, rng.standard_normal((n, m)), np.eye(n), np.eye(m)


def agree(ours: np.ndarray, theirs: np.ndarray) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-8 * abs(theirs).max())


def humanoid(cases: Path) -> None:
    """MuJoCo's LQR tutorial has 54 states, a slow pole and two free modes."""
    reports = json.loads((cases / "reports.json").read_text())
    game = next(report["game"] for report in reports if report["name"] == "humanoid")
    A, B, Q = (np.array(game[key]) for key in ("A", "B1", "Q"))
    lqr = A, B, Q, game["R1"] * np.eye(B.shape[1])
    ours, theirs = partial(mflq.dare, *lqr), partial(scipy.linalg.solve_discrete_are, *lqr)
    warnings.simplefilter("ignore", mflq.FreeModeWarning)
    agree(ours(), theirs())
    timing.compare("dare of a machine", "humanoid", "SciPy", ours, theirs, seconds=0.5, target=3)


def main() -> None:
    rng = np.random.default_rng()
    for n in (*TUNED, *LARGE):
        lqr = problem(rng, n, 1.05)
        A, _, Q, _ = problem(rng, n, 0.95)
        dare = partial(mflq.dare, *lqr), partial(scipy.linalg.solve_discrete_are, *lqr)
        dlqr = partial(mflq.dlqr, *lqr), partial(control.dlqr, *lqr, method="slycot")
        dlyap = partial(mflq.dlyap, A, Q), partial(scipy.linalg.solve_discrete_lyapunov, A, Q)
        for name, peer, (ours, theirs), target in (
            ("dare", "SciPy", dare, 30),
            ("dlqr", "python-control with Slycot", dlqr, 4),
            ("dlyap", "SciPy", dlyap, 10),
        ):
            found, expected = ours(), theirs()
            agree(*((found[0], expected[0]) if name == "dlqr" else (found, expected)))
            work = f"{name} from Python" if n in TUNED else f"large {name} from Python"
            target = target if n in TUNED else 1
            timing.compare(work, n, peer, ours, theirs, seconds=0.05, target=target)


if __name__ == "__main__":
    main()
    if "MFLQ_CASES" in os.environ:
        humanoid(Path(os.environ["MFLQ_CASES"]))
