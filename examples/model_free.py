"""Learning from rollouts alone: the one-point estimator beside mflq's default.

The problem and the first learner's settings are those of Mathieu Laurière's
mfrl-tutorial-code. Each learner runs on the mean-field simulator, and on 2, 10
and 100 agents. One sample is one step of one agent. A second row shows why they
differ: the bias and scatter of single gradients, against the radius, horizon and
batch. Writes model_free.png.
"""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike, NDArray

import mflq

UPDATES, ROLLOUTS, HORIZON = 800, 1000, 40
BUDGETS = [200_000, 600_000, 2_000_000, 6_000_000, 20_000_000]
REPEATS = 100
SWEEPS = {
    "radius": [0.003, 0.01, 0.03, 0.1, 0.3],
    "horizon": [2, 3, 5, 10, 20, 40],
    "batch": [10, 30, 100, 300, 1000, 3000],
}

game = mflq.Game.load(Path(__file__).with_name("mean-field-control.yaml"))
exact = mflq.solve(game).policy
best = np.array([exact.K1.item(), exact.L1.item()])
start = mflq.Policy(K1=[[0]], L1=[[0.1]])
midway = mflq.Policy(K1=[[0.1]], L1=[[0.3]])


def error(K: ArrayLike, L: ArrayLike) -> NDArray[np.float64]:
    """The relative error of both gains together, for each of several policies."""
    gains = np.column_stack([np.ravel(K), np.ravel(L)])
    return np.asarray(np.linalg.norm(gains - best, axis=1) / np.linalg.norm(best))


def bias_and_scatter(**options: Any) -> tuple[float, float]:
    """Of a sampled gradient at midway, over REPEATS seeds and relative to the exact one."""
    slope = np.ravel(mflq.evaluate(game, midway).gradient[:2])
    samples = [mflq.sampled_gradient(game, midway, seed=seed, **options) for seed in range(REPEATS)]
    errors = np.array([np.ravel(s.gradient[:2]) - slope for s in samples]) / np.linalg.norm(slope)
    return float(np.linalg.norm(errors.mean(axis=0))), float(np.linalg.norm(errors.std(axis=0)))


figure = plt.figure(figsize=(14, 8), layout="constrained")
learning, estimates = figure.subfigures(2, 1, squeeze=False).flat
panels = learning.subplots(1, 4, sharex=True, sharey=True)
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
panels[0].legend(loc="upper right")

# Bias grows with the radius and falls with the horizon. Scatter falls as 1/sqrt(batch), and for
# one point as 1/radius too. A mean of REPEATS cannot show a bias below scatter/sqrt(REPEATS).
panels = estimates.subplots(1, 3, sharey=True)
for panel, (option, values) in zip(panels, SWEEPS.items(), strict=True):
    for estimator, colour in [("one-point", "C0"), ("two-point", "C1")]:
        usual = {"estimator": estimator, "radius": 0.03, "horizon": HORIZON, "batch": ROLLOUTS}
        bias, scatter = np.transpose([bias_and_scatter(**usual | {option: v}) for v in values])
        panel.loglog(values, bias, "o-", color=colour, label=f"{estimator}, error of the mean")
        panel.loglog(values, scatter, "--", color=colour, label=f"{estimator}, scatter")
    panel.set(xlabel=option)
    panel.set_xticks(values, map(str, values))
    panel.minorticks_off()
    panel.grid(alpha=0.3)
panels[0].set_ylabel("share of the exact gradient")
panels[-1].legend()
figure.savefig("model_free.png", dpi=120)
