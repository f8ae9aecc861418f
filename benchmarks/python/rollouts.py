"""Noisy rollouts of both simulators beside Numba, JAX and NumPy, and on two cores beside one.

Every rollout has its own gains, as in learning. Times are for one sample: a step of one agent, or
of one (y, z) pair.
"""

import os
import secrets
import sys
from collections.abc import Callable
from functools import partial

import timing

os.environ["XLA_FLAGS"] = (
    os.environ.get("XLA_FLAGS", "")
    + " --xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
).strip()

import jax
import jax.numpy as jnp
import numba
import numpy as np
from numpy.typing import NDArray

import mflq

Array = NDArray[np.float64]
Peer = Callable[[Array, Array], Array]
"""From the stacks of F and of the stage cost, as (block, rollout, n, n), to the costs."""

HORIZON, AGENTS, GAMMA, DEVIATION = 100, 8, 0.99, 0.3
JUDGED = (2, 3, 4, 5, 6, 8, 12, 16)
jax.config.update("jax_enable_x64", True)


def numba_peer(n: int, agents: int) -> Peer:
    """Compile loops whose sizes are constants, on NumPy's fastest generator."""

    @numba.njit(fastmath=True)
    def run(f: Array, stage: Array, rng: np.random.Generator) -> Array:
        costs = np.zeros(f.shape[1])
        x, after = np.empty((agents + 1, n)), np.empty((agents + 1, n))  # the last row is xbar
        for r in range(len(costs)):
            after[:] = 0
            discount, scale, total = 1.0, 1.0, 0.0
            for _ in range(HORIZON):
                for a in range(agents + 1):
                    for i in range(n):
                        x[a, i] = after[a, i] + scale * rng.standard_normal()
                if agents > 1:
                    for i in range(n):
                        shift = 0.0
                        for a in range(agents):
                            shift += x[a, i] / agents
                        for a in range(agents):
                            x[a, i] -= shift
                        x[agents, i] += shift
                for a in range(agents + 1):
                    block, cost = a // agents, 0.0
                    for i in range(n):
                        moved, weighed = 0.0, 0.0
                        for j in range(n):
                            moved += f[block, r, i, j] * x[a, j]
                            weighed += stage[block, r, i, j] * x[a, j]
                        after[a, i] = moved
                        cost += weighed * x[a, i]
                    total += discount * (cost if block else cost / agents)
                discount, scale = discount * GAMMA, DEVIATION
            costs[r] = total
        return costs

    return partial(run, rng=np.random.Generator(np.random.SFC64()))


def step(f: Array, stage: Array, y: Array, z: Array) -> tuple[Array, Array, Array]:
    """Return the stage costs and the next states, before noise. States are (rollout, agent, n)."""
    if y.shape[1] > 1:
        shift = y.mean(axis=1, keepdims=True)
        y, z = y - shift, z + shift
    cost = (y @ stage[0] * y).sum(axis=(1, 2)) / y.shape[1] + (z @ stage[1] * z).sum(axis=(1, 2))
    return cost, y @ f[0].mT, z @ f[1].mT


def numpy_peer(n: int, agents: int) -> Peer:
    rng = np.random.Generator(np.random.SFC64())

    def run(f: Array, stage: Array) -> Array:
        total, y, z = np.zeros(f.shape[1]), np.zeros(1), np.zeros(1)
        for t in range(HORIZON):
            e = rng.standard_normal((len(total), agents + 1, n), dtype=np.float32)
            e *= DEVIATION if t else 1
            cost, y, z = step(f, stage, y + e[:, 1:], z + e[:, :1])
            total += GAMMA**t * cost
        return total

    return run


def jax_peer(n: int, agents: int) -> Peer:
    @jax.jit
    def run(f: Array, stage: Array, seed: int) -> jax.Array:
        shape = (HORIZON, f.shape[1], agents + 1, n)
        noise = jax.random.normal(jax.random.key(seed, impl="rbg"), shape, dtype=jnp.float32)

        def advance(state: tuple[Array, Array], e: Array) -> tuple[tuple[Array, Array], Array]:
            cost, y, z = step(f, stage, state[0] + e[:, 1:], state[1] + e[:, :1])
            return (y, z), cost

        start = jnp.zeros((shape[1], agents, n)), jnp.zeros((shape[1], 1, n))
        _, costs = jax.lax.scan(advance, start, noise.at[1:].multiply(DEVIATION))
        return GAMMA ** jnp.arange(HORIZON) @ costs

    return lambda f, stage: np.asarray(run(f, stage, secrets.randbits(31)))


class Problem:
    def __init__(self, n: int, rollouts: int) -> None:
        rng, m = np.random.default_rng(), (n + 3) // 4

        def random(*shape: int) -> Array:
            return rng.standard_normal(shape) / np.sqrt(n + 3)

        a, a_bar, b1, b2 = 0.4 * random(n, n), 0.1 * random(n, n), random(n, m), random(n, m)
        noise = {"noise_cov": DEVIATION**2, "noise_cov_common": DEVIATION**2}
        self.game = mflq.Game(A=a, A_bar=a_bar, B1=b1, B2=b2, Q=1, R1=1, R2=5, gamma=GAMMA, **noise)
        self.gains = 0.1 * random(4, rollouts, m, n)
        self.seeds = rng.integers(2**63, size=rollouts, dtype=np.uint64)
        # The peers are handed the closed loops, which mflq forms inside the timed call.
        k1, k2 = self.gains[:2], self.gains[2:]
        self.f = np.stack([a, a + a_bar])[:, None] - b1 @ k1 + b2 @ k2
        self.stage = np.eye(n) + k1.mT @ k1 - 5 * k2.mT @ k2

    def ours(self, agents: int) -> Callable[[], Array]:
        run = mflq.Simulator(self.game, agents=agents if agents > 1 else None, workers=1)
        return lambda: run(*self.gains, self.seeds, gamma=GAMMA, horizon=HORIZON, moments=False)[0]


def name(agents: int) -> str:
    return f"rollouts of {agents} agents" if agents > 1 else "mean-field rollouts"


def compare_peers(n: int, agents: int) -> None:
    problem = Problem(n, rollouts=max(32, 2048 // (n * agents) // 8 * 8))
    makers = numba_peer, jax_peer, numpy_peer
    works = [problem.ours(agents)]
    works += [partial(make(n, agents), problem.f, problem.stage) for make in makers]
    ours, *theirs = (work() for work in works)
    for costs in theirs:  # each side draws its own noise
        gaps = costs - ours
        assert abs(gaps.mean()) < 6 * gaps.std() / np.sqrt(len(gaps)), (n, agents)
    samples = len(ours) * HORIZON * agents
    our_time, *their_times = (time / samples for time in timing.best_times(*works, seconds=0.05))
    targets = {"target": 3, "mean_target": 5} if n in JUDGED else {}
    work, peer = f"{name(agents)} from Python", "best of Numba, JAX and NumPy"
    timing.report(work, n, peer, our_time, min(their_times), **targets)


def compare_cores(n: int, agents: int) -> None:
    game, steps, rollouts = Problem(n, rollouts=1).game, 500, 2**15 // (n * agents)
    policy = mflq.Policy(K1=np.zeros(game.B1.T.shape), L1=np.zeros(game.B1.T.shape))
    run = partial(mflq.simulate, game, policy, steps=steps, rollouts=rollouts)
    two, one = (partial(run, agents=agents if agents > 1 else None, workers=w) for w in (2, 1))
    assert two().cost == one().cost
    times = [t / (rollouts * steps * agents) for t in timing.best_times(two, one, seconds=0.3)]
    timing.report(f"{name(agents)} on two cores", n, "one core", *times, mean_target=1.8)


def main() -> None:
    sizes = [int(word) for word in sys.argv[1:]] or [*range(1, 17), 24, 32]
    for agents in (1, AGENTS):
        for n in (1, 4, 16):
            compare_cores(n, agents)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # JAX's threads inherit it
    for agents in (1, AGENTS):
        for n in sizes:
            compare_peers(n, agents)


if __name__ == "__main__":
    main()
