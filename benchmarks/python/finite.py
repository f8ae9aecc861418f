"""A finite solve of 1,000 steps, from the matrices to every step's gain, beside QuantEcon."""

import timing

import numpy as np
from quantecon import LQ

import mflq

STEPS = 1000

rng = np.random.default_rng()


def compare(n: int) -> None:
    m = 1 if n < 4 else 2 if n < 8 else 4 if n < 16 else 8
    A, B, Q, R = rng.standard_normal((n, n)), rng.standard_normal((n, m)), np.eye(n), np.eye(m)
    # QuantEcon does not keep P symmetric, and round-off grows in it unless A is small.
    A *= 0.5 / np.linalg.norm(A, 2)

    def ours() -> np.ndarray:
        return mflq.solve(mflq.Game(A=A, B=B, Q=Q, R=R, Q_final=Q, horizon=STEPS)).policy.K1

    def theirs() -> list[np.ndarray]:
        problem, gains = LQ(R, Q, A, B, T=STEPS, Rf=Q), []
        for _ in range(STEPS):
            problem.update_values()
            gains.append(problem.F)
        return gains[::-1]

    np.testing.assert_allclose(ours(), theirs(), atol=1e-8)
    timing.compare("finite solve from Python", n, "QuantEcon", ours, theirs, mean_target=30)


if __name__ == "__main__":
    for n in (2, 3, 4, 5, 6, 8, 12, 16, 24, 32):
        compare(n)
