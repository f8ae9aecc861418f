"""A controller's step, for one agent and for a population, beside NumPy."""

from collections.abc import Callable
from functools import partial
from timeit import Timer

import timing

import numpy as np

import mflq

SIZES = ((2, 1), (3, 1), (4, 2), (5, 2), (6, 2), (8, 4), (12, 4), (16, 8), (24, 8), (32, 8))
AGENTS, MANY_AGENTS = (10, 100, 1000, 10_000), (100_000, 1_000_000)
SUBNORMAL = 1e-310

rng = np.random.default_rng()


def one_agent(n: int, m: int, scale: float, work: str, target: float) -> None:
    K, L = rng.standard_normal((2, m, n))
    x, xbar = scale * rng.standard_normal((2, n))
    controller, u = mflq.Controller(mflq.Policy(K1=K, L1=L)), np.empty(m)
    names = dict(controller=controller, K=K, L=L, x=x, xbar=xbar, u=u)
    ours, theirs = "controller.step(x, xbar, out=u)", "-K @ (x - xbar) - L @ xbar"
    np.testing.assert_allclose(eval(ours, names), eval(theirs, names), atol=1e-9 * scale)
    timers = Timer(ours, globals=names), Timer(theirs, globals=names)
    timing.compare(work, f"{n} x {m}", "NumPy", *timers, target=target)


def tuned_numpy(K: np.ndarray, L: np.ndarray, X: np.ndarray) -> list[Callable[[], np.ndarray]]:
    """Return NumPy's fastest ways, which allocate nothing and take the mean by BLAS.

    They fold K and L together, which saves a pass but loses digits under a large mean,
    and they neither check nor clamp.
    """
    agents, inputs = len(X), len(K)
    weights, gain, folded = np.full(agents, 1 / agents), np.ascontiguousarray(-K.T), K - L
    xbar, common, U = np.empty(X.shape[1]), np.empty(inputs), np.empty((agents, inputs))
    # Adding to rows of many agents at once spares NumPy a loop of a few entries an agent.
    group = min(agents, 100)
    wide, repeated = U.reshape(-1, group * inputs), np.tile(folded, (group, 1))
    wide_common = np.empty(group * inputs)

    def by_rows() -> np.ndarray:
        np.dot(folded, np.dot(weights, X, xbar), common)
        return np.add(np.dot(X, gain, U), common, U)

    def by_groups() -> np.ndarray:
        np.dot(repeated, np.dot(weights, X, xbar), wide_common)
        np.dot(X, gain, U)
        np.add(wide, wide_common, wide)
        return U

    return [by_rows, by_groups]


def population(n: int, m: int, agents: int, scale: float, work: str, **targets: float) -> None:
    K, L = rng.standard_normal((2, m, n))
    X = scale * rng.standard_normal((agents, n))
    controller = mflq.Controller(mflq.Policy(K1=K, L1=L))
    ours, ways = partial(controller.step_all, X, np.empty((agents, m))), tuned_numpy(K, L, X)
    for way in ways:
        np.testing.assert_allclose(ours()[-100:], way()[-100:], atol=1e-9 * scale)
    size = f"{n} x {m}, {agents} agents"
    timing.compare(work, size, "tuned NumPy", ours, *ways, seconds=0.05, **targets)


def main() -> None:
    for n, m in SIZES:
        one_agent(n, m, 1, "step from Python", target=8 if n == 12 else 1)
    one_agent(12, 4, SUBNORMAL, "subnormal step from Python", target=1)
    for n, m in SIZES:
        for agents in AGENTS:
            population(n, m, agents, 1, "population step from Python", target=1.5, mean_target=3)
    for n, m in SIZES[::3]:
        for agents in MANY_AGENTS:
            population(n, m, agents, 1, "population step from Python, past the caches", target=1)
    for agents in AGENTS:
        population(12, 4, agents, SUBNORMAL, "subnormal population step from Python", target=1)


if __name__ == "__main__":
    main()
