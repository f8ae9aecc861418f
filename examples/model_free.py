"""Learning from rollouts alone: the one-point estimator beside mflq's default.

The problem and the first learner's settings are those of Mathieu Laurière's
mfrl-tutorial-code. Each learner runs on the mean-field simulator, and on 2, 10
and 100 agents. One sample is one step of one agent. Writes model_free.png.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike, NDArray

import mflq

UPDATES, ROLLOUTS, HORIZON = 800, 1000, 40
BUDGETS = [200_000, 600_000, 2_000_000, 6_000_000, 20_000_000]

game = mflq.Game.load(Path(__file__).with_name("mean-field-control.yaml"))
exact = mflq.solve(game).policy
best = np.array([exact.K1.item(), exact.L1.item()])
start = mflq.Policy(K1=[[0]], L1=[[0.1]])


def error(K: ArrayLike, L: ArrayLike) -> NDArray[np.float64]:
    """The relative error of both gains together, for each of several policies."""
    gains = np.column_stack([np.ravel(K), np.ravel(L)])
    return np.asarray(np.linalg.norm(gains - best, axis=1) / np.linalg.norm(best))


figure, panels = plt.subplots(1, 4, figsize=(14, 4), sharex=True, sharey=True, layout="constrained")
for panel, agents in zip(panels, [None, 2, 10, 100], strict=True):
    simulator = mflq.Simulator(game, agents=agents, init="uniform")
    published = mflq.train(
        game,
        oracle=simulator,
        start=start,
        estimator="one-point",
        method="gradient",
        step=0.01,
        radius=0.1,
        batch=ROLLOUTS,
        horizon=HORIZON,
        iterations=UPDATES,
        samples=2 * UPDATES * ROLLOUTS * HORIZON * (agents or 1),  # so that the updates end it
    )
    defaults = [mflq.train(game, oracle=simulator, start=start, samples=b) for b in BUDGETS]

    history = published.history
    panel.loglog(history.samples, error(history.K1, history.L1), label="one-point iterates")
    errors = error([r.policy.K1 for r in defaults], [r.policy.L1 for r in defaults])
    panel.loglog([r.samples for r in defaults], errors, "o-", label="default, by budget")

    title, final = f"{agents} agents" if agents else "mean field", published.policy
    print(
        f"{title:>10}: one-point {error(final.K1, final.L1)[0]:.1%} off after",
        f"{published.samples:.1e} samples; default {errors[-1]:.2%} after {BUDGETS[-1]:.0e}",
    )
    panel.set(title=title, xlabel="samples")
    panel.grid(alpha=0.3)
panels[0].set_ylabel("relative error of (K, L)")
panels[0].legend(loc="lower left")
figure.savefig("model_free.png", dpi=120)
