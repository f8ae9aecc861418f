"""Resident memory over a million calls, and over a million objects. Fails if it grows."""

import contextlib
import resource
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import mflq

COUNT = 1_000_000
# Go's heap breathes by a few megabytes. A leak of one small block a call would be 12 or more.
SLACK_MB = 6


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main() -> None:
    A, B, x = np.array([[0.9, 0.1], [0, 0.8]]), np.array([[0], [1.0]]), np.ones(2)
    game = mflq.Game(A=A, B1=B, Q=1, R1=1)
    controller = mflq.Controller(mflq.solve(game).policy)

    def refused() -> None:
        with contextlib.suppress(mflq.InputError):
            mflq.Policy(K1=A, L1=B)

    works: dict[str, Callable[[], object]] = {
        "steps": lambda: controller.step(x, x),
        "calls of dare": lambda: mflq.dare(A, B, 1, 1),
        "errors": refused,
        "controllers": lambda: mflq.Controller(mflq.Policy(K1=A, L1=A)),
        "games and solutions": lambda: mflq.solve(mflq.Game(A=A, B1=B, Q=1, R1=1)).policy.K1,
    }
    for name, work in works.items():
        sizes = []
        for _ in range(5):
            for _ in range(COUNT // 5):
                work()
            sizes.append(resident_mb())
        print(f"resident MB after each fifth of a million {name}:", *np.round(sizes, 1), flush=True)
        if sizes[-1] > sizes[0] + SLACK_MB:
            sys.exit(f"memory grows with {name}")


if __name__ == "__main__":
    main()
