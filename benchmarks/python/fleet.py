"""A fleet's step, with its Kalman filter and clamped law, beside NumPy."""

from collections.abc import Callable
from functools import partial

import timing

import numpy as np
import scipy.linalg

import mflq

SIZES = ((2, 1), (5, 2), (12, 4), (30, 8))
AGENTS = (1, 8, 100, 1000, 10_000)
TARGET_STATES, TARGET = 12, 3
LIMIT = 5.0
SPREAD = 1e-3  # of the readings, which keeps the inputs within the limit
SETTLING = 400  # steps of a steady reading, in which each side forgets how it started

rng = np.random.default_rng()


def tuned_numpy(
    A: np.ndarray, B: np.ndarray, C: np.ndarray, policy: mflq.Policy, Y: np.ndarray
) -> Callable[[], np.ndarray]:
    """Return a step that allocates nothing, checks no reading and keeps no status.

    One product takes [x; u; y] to the new estimate and its own input. An agent is a column,
    which suits NumPy best, and the inputs are returned that way.
    """
    (n, m), agents, identity = B.shape, len(Y), np.eye(len(A))
    P = scipy.linalg.solve_discrete_are(A.T, C.T, identity, np.eye(len(C)))
    M = P @ C.T @ np.linalg.inv(C @ P @ C.T + np.eye(len(C)))
    gain = np.vstack([identity, -policy.K1]) @ np.hstack([(identity - M @ C) @ np.c_[A, B], M])
    folded, weights = policy.K1 - policy.L1, np.full(agents, 1 / agents)
    xbar, common = np.empty(n), np.empty(m)
    column, low, high = common[:, None], np.array(-LIMIT), np.array(LIMIT)
    pair = np.zeros((2, gain.shape[1], agents))
    turns = [(a, a[n + m :], b[: n + m], b[:n], b[n : n + m]) for a, b in (pair, pair[::-1])]
    readings = Y.T

    def step() -> np.ndarray:
        turns.reverse()
        source, y, result, x, u = turns[0]
        np.copyto(y, readings)
        np.dot(gain, source, result)
        np.dot(folded, np.dot(x, weights, xbar), common)
        np.add(u, column, u)
        np.minimum(np.maximum(u, low, out=u), high, out=u)
        return u

    return step


def compare(n: int, m: int) -> None:
    spread = 1 / np.sqrt(n)
    A = rng.normal(0, 0.6 * spread, (n, n))
    B, C = rng.normal(0, spread, (n, m)), rng.normal(0, spread, ((n + 1) // 2, n))
    game = mflq.Game(
        A=A, B1=B, Q=1, Q_bar=-0.5, R1=1, C=C, noise_cov=1, sensor_cov=1, u_min=-LIMIT, u_max=LIMIT
    )
    policy = mflq.solve(game).policy
    for agents in AGENTS:
        Y, U = rng.normal(0, SPREAD, (agents, len(C))), np.empty((agents, m))
        ours = partial(mflq.Fleet(policy, agents).step, Y, None, None, None, U)
        theirs = tuned_numpy(A, B, C, policy, Y)
        for _ in range(SETTLING):
            ours()
            theirs()
        np.testing.assert_allclose(ours(), theirs().T, atol=1e-6 * SPREAD)
        size, target = f"{n} x {m}, {agents} agents", TARGET if n == TARGET_STATES else 0
        timing.compare("fleet step from Python", size, "tuned NumPy", ours, theirs, target=target)


def main() -> None:
    for n, m in SIZES:
        compare(n, m)


if __name__ == "__main__":
    main()
