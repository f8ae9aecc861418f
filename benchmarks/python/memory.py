"""Resident memory over a million calls, and over a million objects.

A measurement here is in bytes: ours is the process's size at the end, and the
peer's is its size after the first fifth of the work. Flat memory is a ratio of 1.
"""

import contextlib
import resource
from collections.abc import Callable
from pathlib import Path

import timing

import numpy as np

import mflq

COUNT = 1_000_000


def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def main() -> None:
    A, B, x = np.array([[0.9, 0.1], [0, 0.8]]), np.array([[0], [1.0]]), np.ones(2)
    game = mflq.Game(A=A, B1=B, Q=1, R1=1)
    controller = mflq.Controller(mflq.solve(game).policy)

    def refused() -> None:
        with contextlib.suppress(mflq.InputError):
            mflq.Policy(K1=A, L1=B)

    works: dict[str, Callable[[], object]] = {
        "step": lambda: controller.step(x, x),
        "dare": lambda: mflq.dare(A, B, 1, 1),
        "errors": refused,
        "controllers": lambda: mflq.Controller(mflq.Policy(K1=A, L1=A)),
        "games and solutions": lambda: mflq.solve(mflq.Game(A=A, B1=B, Q=1, R1=1)).policy.K1,
    }
    for name, work in works.items():
        sizes = []
        for _ in range(5):
            for _ in range(COUNT // 5):
                work()
            sizes.append(resident())
        # Go's heap breathes by a few megabytes; a leak of one small block a call would be 25.
        timing.report("flat memory (bytes)", name, "its own start", sizes[-1], sizes[0], target=0.9)


if __name__ == "__main__":
    main()
