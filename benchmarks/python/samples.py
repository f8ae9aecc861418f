"""Prints the gains' error against samples, for the three ways to learn without a model.

Each cell is the median over random mean-field games, half of them unstable. Then come the times
of `learn`, beside those of its environment alone. Given a path, it also saves a plot there.
"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import timing  # noqa: F401

import matplotlib.pyplot as plt
import numpy as np

import mflq

AGENTS, GAMES, STATES = 10, 4, (4, 12, 24)
BUDGETS = (10_000, 100_000, 1_000_000, 10_000_000)
MOST_STEPWISE = 100_000  # the ways that see each step need no more


def random_game(n: int, seed: int) -> mflq.Game:
    """Return a game whose R2 is twice the least that has a saddle point."""
    random, radius = np.random.default_rng([n, seed]), (0.9, 1.1)[seed % 2]
    A, mean = (radius * a / max(abs(np.linalg.eigvals(a))) for a in random.normal(size=(2, n, n)))
    B1, B2 = (random.normal(size=(n, m)) for m in (max(n // 3, 2), max(n // 6, 1)))
    noise = {"noise_cov": 0.01, "noise_cov_common": 0.01}
    game = mflq.Game(A=A, A_bar=mean - A, B1=B1, B2=B2, Q=1, R1=1, R2=1, gamma=0.9, **noise)
    return game.replace(R2=2 * mflq.breakdown_level(game))


class Environment:
    """A game's plant, in NumPy."""

    def __init__(self, game: mflq.Game, agents: int = AGENTS) -> None:
        self.game, self.agents = game, agents
        self.A, self.A_bar, self.B = game.A.T, game.A_bar.T, np.hstack([game.B1, game.B2]).T

    def normals(self) -> np.ndarray:
        """Return each agent's own variates plus common ones."""
        variates = self.random.standard_normal((self.agents + 1, len(self.A)))
        return variates[1:] + variates[0]

    def reset(self, seed: int | None = None) -> tuple[Any, ...]:
        self.random = np.random.default_rng(seed)
        self.x = self.normals()
        return self.x, {}

    def step(self, u: np.ndarray) -> tuple[Any, ...]:
        self.x = self.x @ self.A + self.x.mean(0) @ self.A_bar + u @ self.B + 0.1 * self.normals()
        return self.x, 0.0, False, False, {}


def from_recording(game: mflq.Game, samples: int) -> mflq.Policy:
    """Fit one flight under a stabilising policy, which this way must be given, and unit dither."""
    env, random, (_, m1, m2) = Environment(game), np.random.default_rng(1), game.sizes
    pilot = mflq.Controller(mflq.solve(game.replace(B2=None, R2=None, gamma=1)).policy)
    x, inputs = [env.reset(0)[0]], []
    for _ in range(samples // AGENTS):
        u = 0.6 * random.normal(size=(AGENTS, m1 + m2)) + 0.8 * random.normal(size=m1 + m2)
        u[:, :m1] += pilot.step_all(x[-1])
        inputs.append(u)
        x.append(env.step(u)[0])
    u1, u2 = np.split(np.array(inputs), [m1], axis=2)
    blank = game.replace(A=0 * game.A, B1=0 * game.B1, B2=0 * game.B2)
    return mflq.solve(mflq.identify(blank, x, u1, u2)).policy


def from_environment(game: mflq.Game, samples: int, env: Any = None) -> mflq.Policy:
    costs = {"Q": game.Q, "R1": game.R1, "R2": game.R2, "gamma": game.gamma}
    options = {"adversary_inputs": game.sizes[2], "samples": samples, "progress": False}
    return mflq.learn(env or Environment(game), **costs, **options).policy


def from_total_costs(game: mflq.Game, samples: int) -> mflq.Policy:
    return mflq.train(game, oracle=mflq.Simulator(game), samples=samples, progress=False).policy


Way = Callable[[mflq.Game, int], mflq.Policy]
WAYS: dict[str, tuple[Way, float]] = {
    "recording": (from_recording, MOST_STEPWISE),
    "environment": (from_environment, MOST_STEPWISE),
    "total costs": (from_total_costs, np.inf),
}


def error(way: Way, game: mflq.Game, samples: int) -> float:
    """Return the largest relative error of a gain, or inf if there is no policy."""
    want = mflq.solve(game).policy
    try:
        got = way(game, samples)
    except (mflq.NoSolution, mflq.NotConverged):
        return np.inf
    pairs = [(getattr(got, name), getattr(want, name)) for name in ("K1", "L1", "K2", "L2")]
    return max(np.linalg.norm(ours - exact) / np.linalg.norm(exact) for ours, exact in pairs)


def print_errors(plot: str | None) -> None:
    print("| States | From |", " | ".join(f"{b:,}" for b in BUDGETS), "|")
    print("|--:|---|" + "--:|" * len(BUDGETS))
    figure, panels = plt.subplots(1, len(STATES), figsize=(11, 3.5), sharey=True)
    for n, axes in zip(STATES, panels, strict=True):
        games = [random_game(n, seed) for seed in range(GAMES)]
        for name, (way, most) in WAYS.items():
            budgets = [b for b in BUDGETS if b <= most]
            errors = [np.median([error(way, game, b) for game in games]) for b in budgets]
            cells = [f"{100 * e:.2g}%" if e < 0.995 else "none" for e in errors]
            cells += [""] * (len(BUDGETS) - len(cells))
            print(f"| {n} | {name} |", " | ".join(cells), "|", flush=True)
            axes.loglog(budgets, errors, ".-", label=name)
        axes.set(title=f"{n} states", xlabel="samples")
    panels[0].set_ylabel("relative error of the gains")
    panels[0].legend()
    if plot:
        figure.savefig(plot, bbox_inches="tight")


class Timed(Environment):
    seconds = 0.0

    def reset(self, seed: int | None = None) -> tuple[Any, ...]:
        return self.timed(super().reset, seed)

    def step(self, u: np.ndarray) -> tuple[Any, ...]:
        return self.timed(super().step, u)

    def timed(self, call: Callable[[Any], tuple[Any, ...]], argument: Any) -> tuple[Any, ...]:
        start = time.perf_counter()
        outcome = call(argument)
        self.seconds += time.perf_counter() - start
        return outcome


def print_times() -> None:
    print("\n| States | Agents | Samples | In all | In the environment | The rest, for each step |")
    print("|--:|--:|--:|--:|--:|--:|")
    for n, agents, samples in [(4, 1, 2_000), (4, 1, 100_000), *((n, 10, 100_000) for n in STATES)]:
        game = random_game(n, 1)
        env, start = Timed(game, agents), time.perf_counter()
        from_environment(game, samples, env)
        total = time.perf_counter() - start
        rest = 1e6 * (total - env.seconds) * agents / samples
        times = f"{total:.2f} s | {env.seconds:.2f} s | {rest:.0f} µs"
        print(f"| {n} | {agents} | {samples:,} | {times} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", mflq.PolicyWarning)
    print_errors(sys.argv[1] if len(sys.argv) > 1 else None)
    print_times()
