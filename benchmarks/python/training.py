"""Nested quasi-Newton training to 1e-8, beside the same algorithm on NumPy and SciPy.

The peer takes the same steps from the same automatic start. It is timed with SciPy's
Lyapunov solver, and with doubling written in NumPy, which is the faster at these sizes.
"""

from collections.abc import Callable
from functools import partial

import timing

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

import mflq

Array = NDArray[np.float64]
Lyapunov = Callable[[Array, Array], Array | None]
TOLERANCE, GAMMA = 1e-8, 0.95
TARGETS = {4: 100, 12: 30}
BLOCK_KEYS = ("A", "B1", "B2", "Q", "R1", "R2")


def by_scipy(F: Array, stage: Array) -> Array | None:
    if abs(np.linalg.eigvals(F)).max() >= 1:
        return None
    return np.asarray(scipy.linalg.solve_discrete_lyapunov(F.T, stage))


def by_doubling(F: Array, P: Array) -> Array | None:
    while (size := np.vdot(F, F)) < 1e100:
        P = P + F.T.dot(P).dot(F)
        if size < 1e-8:
            return P
        F = F.dot(F)
    return None


def first_gain(solve: Lyapunov, A: Array, B: Array, Q: Array, R: Array) -> tuple[Array, Array]:
    """Raise the discount from where K = 0 is admissible, and return a gain and its value."""
    K, discount = np.zeros(B.T.shape), GAMMA
    while (P := solve(discount**0.5 * A, Q)) is None:
        discount /= 2
    while discount < GAMMA:
        BP = discount * B.T.dot(P)
        K, trial = np.linalg.solve(R + BP.dot(B), BP.dot(A)), GAMMA
        F, stage = A - B.dot(K), Q + K.T.dot(R).dot(K)
        while (P := solve(trial**0.5 * F, stage)) is None:
            trial = (trial + discount) / 2
        discount = trial
    return K, P


def train_block(solve: Lyapunov, block: list[Array]) -> tuple[Array, Array]:
    A, B1, B2, Q, R1, R2 = block
    (K1, P), K2 = first_gain(solve, A, B1, Q, R1), np.zeros(B2.T.shape)
    A, B1, B2 = GAMMA**0.5 * A, GAMMA**0.5 * B1, GAMMA**0.5 * B2
    held_F, held_stage, price = A, Q, np.zeros_like(Q)
    F, stage = A - B1.dot(K1), Q + K1.T.dot(R1).dot(K1)
    while True:
        scale = stage.diagonal() + 2 * price.diagonal() + 1e-4 * (P.diagonal() + Q.diagonal())
        B1P = B1.T.dot(P)
        E1, inverse = R1.dot(K1) - B1P.dot(F), np.linalg.inv(R1 + B1P.dot(B1))
        step = inverse.dot(E1)
        if ((E1 * step).sum(axis=0) / scale).max() <= TOLERANCE**2:
            B2P = B2.T.dot(P)
            E2, H2 = B2P.dot(F) - R2.dot(K2), R2 - B2P.dot(B2)
            if ((E2 * np.linalg.solve(H2, E2)).sum(axis=0) / scale).max() <= TOLERANCE**2:
                return K1, K2
            cross = B1P.dot(B2)
            reaction = inverse.dot(cross)
            change = np.linalg.solve(H2 + cross.T.dot(reaction), E2)
            K2, step = K2 + change, step - reaction.dot(change)
            price = K2.T.dot(R2).dot(K2)
            held_F, held_stage = A + B2.dot(K2), Q - price
        K1 = K1 - step
        F, stage = held_F - B1.dot(K1), held_stage + K1.T.dot(R1).dot(K1)
        value = solve(F, stage)
        assert value is not None
        P = value


def train_blocks(solve: Lyapunov, blocks: list[list[Array]]) -> list[tuple[Array, Array]]:
    return [train_block(solve, block) for block in blocks]


def random_game(rng: np.random.Generator, n: int) -> mflq.Game:
    """Return a mean-field game with an unstable plant, and R2 at twice its least."""
    m = 1 if n < 4 else 2 if n < 8 else 4 if n < 16 else 8

    def block() -> list[Array]:
        A, B1, B2 = (rng.standard_normal((n, columns)) for columns in (n, m, m))
        return [1.05 / abs(np.linalg.eigvals(A)).max() * A, B1, B2, np.eye(n), np.eye(m), np.eye(m)]

    keys = {}
    for key, own, mean in zip(BLOCK_KEYS, block(), block(), strict=True):
        keys |= {key: own, f"{key}_bar": mean - own}
    game = mflq.Game(gamma=GAMMA, **keys)
    return game.replace(R2=2 * mflq.breakdown_level(game))


def main() -> None:
    rng = np.random.default_rng()
    for n in (2, 3, 4, 6, 8, 12, 16, 23, 32, 64):
        game = random_game(rng, n)
        own = [getattr(game, key) for key in BLOCK_KEYS]
        mean = [getattr(game, key) + getattr(game, f"{key}_bar") for key in BLOCK_KEYS]
        ours = partial(mflq.train, game, tolerance=TOLERANCE)
        policy = ours().policy
        for peer, solve in (("NumPy and SciPy", by_scipy), ("NumPy, doubling", by_doubling)):
            theirs = partial(train_blocks, solve, [own, mean])
            gains = np.array([[policy.K1, policy.K2], [policy.L1, policy.L2]])
            np.testing.assert_allclose(theirs(), gains, rtol=0, atol=1e-8 * abs(gains).max())
            work = "nested training from Python"
            timing.compare(work, n, peer, ours, theirs, target=TARGETS.get(n, 1))


if __name__ == "__main__":
    main()
