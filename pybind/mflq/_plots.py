"""Figures of training and of simulated runs. Importing this imports matplotlib."""

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ._arrays import Array, Path
from ._figures import saved
from ._labels import Axis, labels

if TYPE_CHECKING:
    from .learning import Learned
    from .simulation import Run
    from .training import History, Result

# More lines or panels than these cannot be told apart.
MOST_AGENTS, MOST_ENTRIES, MOST_GAINS = 30, 12, 24
FROM_FINAL = "Relative distance from the final policy"


def plot_result(result: "Result", path: Path | None) -> Figure:
    history = result.history
    figure, grid = plt.subplots(2, 2, figsize=(10, 6.5), sharex=True, layout="constrained")
    error, norms, steps, gains = grid.flat
    at = history.samples if result.samples else history.iteration
    marker = "." if len(at) < 60 else ""

    relative = result._gain_errors
    title = "Relative error of the gains" if relative["Exact"] else FROM_FINAL
    _logarithmic(error, title, at, {"iterates": relative["Iterates"]}, marker)
    if relative["Exact"] and result.samples and relative["Policy"] > 0:
        error.axhline(relative["Policy"], color="C1", linestyle="--", label="final policy")
        error.legend()
    named = {"gradient": history.gradient_norm, "gradient mapping": history.mapping_norm}
    _logarithmic(norms, "Norms", at, named | {"residual": history.residual}, marker)
    named = {"in K": history.step[:, 0], "in L": history.step[:, 1]}
    _logarithmic(steps, "Step", at, named, marker)

    _gains(gains, at, history)

    for axes in grid[-1]:
        axes.set_xlabel("samples" if result.samples else "iteration")
        axes.locator_params(axis="x", integer=True)
    verdict = "converged" if result.converged else "not converged"
    figure.suptitle(f"{result.scheme}, {result.method}: {verdict}")
    return saved(figure, path)


def plot_learned(result: "Learned", path: Path | None) -> Figure:
    history, at = result.history, result.history.samples
    figure, panels = plt.subplots(1, 3, figsize=(12, 3.6), sharex=True, layout="constrained")
    bound, distance, gains = panels
    _logarithmic(bound, "Relative error of the gains", at, {"bound": result.error_bounds}, ".")
    # The last gains are the fitted game's equilibrium, so their distance is round-off.
    earlier = {"earlier fits": result._gain_errors["Iterates"][:-1]}
    _logarithmic(distance, FROM_FINAL, at[:-1], earlier, ".")
    _gains(gains, at, history)
    for axes in panels:
        axes.set(xlabel="samples", xscale="log")
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    figure.suptitle("Converged" if result.converged else "Not converged")
    return saved(figure, path)


def _gains(axes: Axes, at: np.ndarray, history: "History") -> None:
    kept = ~np.isnan(history.K1[:, 0, 0])
    for color, name in enumerate(("K1", "L1", "K2", "L2")):
        entries = getattr(history, name)[kept]
        if entries.size:
            columns = entries.reshape(len(entries), -1)[:, :MOST_GAINS]
            axes.plot(at[kept], columns, color=f"C{color}", linewidth=1)[0].set_label(name)
    axes.set_title("Entries of the gains")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _logarithmic(
    axes: Axes, title: str, at: np.ndarray, lines: dict[str, Array], marker: str
) -> None:
    axes.set_title(title)
    # Dashes let a line show through another that it equals.
    for dashes, (label, values) in zip(("-", "--", ":"), lines.items(), strict=False):
        shown = np.isfinite(values) & (values > 0)
        if shown.any():
            axes.semilogy(at[shown], values[shown], marker + dashes, label=label)
    if axes.lines:
        axes.legend()


def plot_run(run: "Run", path: Path | None) -> Figure:
    states = labels(run, "states", run.x.shape[2])[:MOST_ENTRIES]
    panels = [(name, run.x[..., i], run.xbar[:, i]) for i, name in enumerate(states)]
    inputs: dict[Axis, Array | None] = {"inputs": run.u1, "inputs2": run.u2}
    for axis, u in inputs.items():
        if u is not None:
            names = labels(run, axis, u.shape[2])[: MOST_ENTRIES // 2]
            panels += [(name, u[..., i], u[..., i].mean(axis=1)) for i, name in enumerate(names)]

    columns = 1 + (len(panels) - 1) // 6 if len(panels) > 3 else 1
    rows = -(-len(panels) // columns)
    figure = plt.figure(figsize=(4 + 3 * columns, 1 + 1.4 * rows), layout="constrained")
    time = np.arange(len(run.x)) * (run.dt or 1)
    for index, (name, agents, mean) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1, xlim=(0, time[-1]))
        axes.set_ylabel(name, parse_math=False)
        at = time[: len(agents)]
        faint = 0.3 if agents.shape[1] > 3 else 1
        lines = axes.plot(at, agents[:, :MOST_AGENTS], color="C0", alpha=faint, linewidth=0.7)
        # One agent's input says nothing of the mean input.
        if agents.shape[1] > 1 or index < len(states):
            (bold,) = axes.plot(at, mean, color="C1")
        if index == 0:
            figure.legend([lines[0], bold], ["agents", "mean"], loc="outside lower center", ncols=2)
        if index >= len(panels) - columns:
            axes.set_xlabel("seconds" if run.dt else "step")
    unit = " a step" if run.per_step else ""
    figure.suptitle(f"Cost {run.cost:.5g} ± {run.std_err:.2g}{unit}")
    return saved(figure, path)
