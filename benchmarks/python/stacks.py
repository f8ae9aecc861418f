"""Stacks of Riccati equations beside fixed-size Eigen in a loop; lists of games, and making one."""

import ctypes
import subprocess
import timeit
from collections.abc import Callable
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import timing

import numpy as np
import scipy.linalg

import mflq

ROOT = Path(__file__).resolve().parents[2]
PROBLEMS, GAMES = 4000, 100
Way = ctypes.CFUNCTYPE(None, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)

rng = np.random.default_rng()


def plants(problems: int, n: int, radius: float) -> np.ndarray:
    A = rng.standard_normal((problems, n, n))
    return A * radius / abs(np.linalg.eigvals(A)).max(axis=1)[:, None, None]


def eigen_ways(n: int) -> list[Callable[..., None]]:
    """Build the peer, and return its ways of solving a stack."""
    library = f"../../build/peers/{timing.KERNELS}/eigen_{n}.so"
    folder = ROOT / "benchmarks/native"
    subprocess.run(["make", "--silent", "-C", folder, library], check=True)
    table = ctypes.pointer(ctypes.c_void_p.in_dll(ctypes.CDLL(folder / library), "stack_ways"))
    return [Way(address) for address in takewhile(bool, (table[i] for i in count()))]


def agree(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Eigen does not refine, so it loses digits on the few problems that are near singular."""
    errors = np.linalg.norm(ours - theirs, axis=(1, 2)) / np.linalg.norm(ours, axis=(1, 2))
    if not np.quantile(errors, 0.95) < 1e-8:
        raise AssertionError("the solutions differ")


def riccati(n: int) -> None:
    m = 1 if n < 4 else 2 if n < 8 else 4
    A, B = plants(PROBLEMS, n, 1.05), rng.standard_normal((PROBLEMS, n, m))
    Q, R, X = np.eye(n), np.eye(m), np.empty((PROBLEMS, n, n))
    each = np.hstack([A.reshape(PROBLEMS, -1), B.reshape(PROBLEMS, -1)])
    packed = np.concatenate([Q, R, each], axis=None)
    ways = [partial(way, PROBLEMS, packed.ctypes.data, X.ctypes.data) for way in eigen_ways(n)]
    ours = partial(mflq.dare, A, B, Q, R)
    for way in ways:
        way()
        agree(ours(), X)
    one, every, *theirs = timing.best_times(partial(ours, workers=1), ours, *ways, seconds=0.2)
    work, peer, best = "stack of Riccati solves from Python", "Eigen in a loop", min(theirs)
    timing.report(work, n, peer, one / PROBLEMS, best / PROBLEMS, target=2, mean_target=4)
    timing.report(f"{work}, all cores", n, peer, every / PROBLEMS, best / PROBLEMS, target=1)


def games(n: int) -> None:
    """A sweep of R2, timed from the making of each game to the reading of its value matrix."""
    A, A_bar = plants(2, n, 0.4)
    B, Q = rng.standard_normal((n, 2)) / np.sqrt(n), np.eye(n)
    sweep = np.linspace(50, 100, GAMES)

    def ours() -> list[np.ndarray]:
        given = dict(A=A, A_bar=A_bar, B1=B[:, :1], B2=B[:, 1:], Q=Q, R1=1)
        solutions = mflq.solve([mflq.Game(R2=R2, **given) for R2 in sweep], workers=1)
        return [P for solution in solutions for P in (solution.Py, solution.Pz)]

    def theirs() -> list[np.ndarray]:
        solve = scipy.linalg.solve_discrete_are
        return [solve(a, B, Q, np.diag([1, -R2])) for R2 in sweep for a in (A, A + A_bar)]

    agree(np.array(ours()), np.array(theirs()))
    our_time, their_time = timing.best_times(ours, theirs)
    timing.report("list of games from Python", n, "SciPy", our_time / GAMES, their_time / GAMES)


def making(n: int) -> None:
    """Making a game beside solving it: a regulator, and a mean-field game of two players."""
    m = max(1, n // 4)
    A, A_bar = plants(2, n, 0.4)
    B1, B2 = rng.standard_normal((2, n, m)) / np.sqrt(n)
    Q, R = np.eye(n), np.eye(m)
    players = dict(A=A, A_bar=A_bar, B1=B1, B2=B2, Q=Q, Q_bar=Q / 2, R1=R, R2=100 * R, gamma=0.95)
    kinds: dict[str, dict[str, Any]] = {
        "an LQR game": dict(A=plants(1, n, 1.05)[0], B1=B1, Q=Q, R1=R),
        "a mean-field game": players,
    }
    for kind, keys in kinds.items():
        names = keys | {"mflq": mflq, "game": mflq.Game(**keys)}
        keywords = ", ".join(f"{key}={key}" for key in keys)
        make = timeit.Timer(f"mflq.Game({keywords})", globals=names)
        solve = timeit.Timer("mflq.solve(game)", globals=names)
        timing.compare(f"making {kind} from Python", n, "solving it", make, solve, target=1)


if __name__ == "__main__":
    for n in range(2, 9):
        riccati(n)
    for n in (2, 4, 12):
        games(n)
    for n in (2, 4, 12, 32):
        making(n)
