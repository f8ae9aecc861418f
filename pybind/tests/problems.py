"""Seeded problems, and NumPy twins of the model to test against."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import scipy.linalg

import mflq


def with_radius(rng, n, radius):
    A = rng.standard_normal((n, n))
    return A * radius / max(abs(np.linalg.eigvals(A)))


def weight(rng, n):
    root = rng.standard_normal((n, n))
    return root @ root.T / n + np.eye(n)


def random_lqr(seed, n, m):
    """Return A, B, Q, R and a cross term that leaves the joint weight positive."""
    rng = np.random.default_rng(seed)
    joint = weight(rng, n + m)
    B = rng.standard_normal((n, m))
    return with_radius(rng, n, 1.1), B, joint[:n, :n], joint[n:, n:], joint[:n, n:]


def random_game(seed, n=3, m1=2, m2=1):
    rng = np.random.default_rng(seed)
    return mflq.Game(
        A=with_radius(rng, n, 0.8),
        A_bar=with_radius(rng, n, 0.1),
        B1=rng.standard_normal((n, m1)),
        B1_bar=0.1 * rng.standard_normal((n, m1)),
        B2=rng.standard_normal((n, m2)) / np.sqrt(n),
        Q=weight(rng, n),
        Q_bar=0.5,
        R1=weight(rng, m1),
        R2=40,
        gamma=0.9,
        noise_cov=0.02,
        noise_cov_common=0.01,
    )


def blocks(g):
    """Return (A, B1, B2, Q, R1, R2) of the deviation block and of the mean block."""
    names = ("A", "B1", "B2", "Q", "R1", "R2")
    own = [getattr(g, name) for name in names]
    return own, [getattr(g, name) + getattr(g, name + "_bar") for name in names]


def scipy_equilibrium(gamma, A, B1, B2, Q, R1, R2):
    """Return a block's P, K1 and K2."""
    A, B = np.sqrt(gamma) * A, np.sqrt(gamma) * np.hstack([B1, B2])
    R = scipy.linalg.block_diag(R1, -R2)
    P = scipy.linalg.solve_discrete_are(A, B, Q, R)
    K = np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A)
    return P, K[: len(R1)], -K[len(R1) :]


def gains(policy):
    return np.vstack([K for K in (policy.K1, policy.L1, policy.K2, policy.L2) if K is not None])


def relative_error(found, expected):
    return np.linalg.norm(np.subtract(found, expected)) / (np.linalg.norm(expected) or 1)


class NumpySimulator:
    """The mean-field rollouts of a game without noise, from a random start."""

    def __init__(self, game):
        self.blocks = blocks(game)

    def __call__(self, K1, L1, K2, L2, seeds, *, gamma, horizon):
        n = K1.shape[2]
        # One bit of the seed for each entry of the start, whose covariance is then I.
        bits = (seeds[:, None] >> np.arange(2 * n, dtype=np.uint64)) & np.uint64(1)
        starts = np.split(2.0 * bits - 1, 2, axis=1)
        cost, moments = 0, []
        for (A, B1, B2, Q, R1, R2), x, k1, k2 in zip(
            self.blocks, starts, (K1, L1), (K2, L2), strict=True
        ):
            F, path = np.sqrt(gamma) * (A - B1 @ k1 + B2 @ k2), [x[..., None]]
            for _ in range(horizon - 1):
                path.append(F @ path[-1])
            path = np.concatenate(path, axis=2)
            moments.append(path @ path.swapaxes(1, 2))
            stage = Q + k1.swapaxes(1, 2) @ R1 @ k1 - k2.swapaxes(1, 2) @ R2 @ k2
            cost = cost + (stage * moments[-1]).sum(axis=(1, 2))
        return cost, *moments


def run(*command, timeout=900, **options):
    """Run a command, which must end well, and return its output."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(program, **options):
    """Run a file or source in a new interpreter, which must end well, and return its output."""
    words = [program] if isinstance(program, Path) else ["-c", textwrap.dedent(program)]
    return run(sys.executable, *words, timeout=180, **options)
