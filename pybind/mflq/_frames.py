"""Histories and runs as pandas DataFrames."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ._labels import Axis, labels
from ._optional import needed

if TYPE_CHECKING:
    from .simulation import Run
    from .training import History


def history_columns(history: "History") -> dict[str, Any]:
    """Return all but the gains, under the names that a history's CSV file has."""
    names = ("iteration", "samples", "cost", "gradient_norm", "mapping_norm", "residual")
    steps = {"step_deviation": history.step[:, 0], "step_mean": history.step[:, 1]}
    return {name: getattr(history, name) for name in names} | steps


def history_frame(history: "History") -> Any:
    columns = history_columns(history)
    for name in ("K1", "L1", "K2", "L2"):
        gains = getattr(history, name)
        for i, j in np.ndindex(gains.shape[1:]):
            columns[f"{name}_{i + 1}_{j + 1}"] = gains[:, i, j]
    return needed("pandas").DataFrame(columns)


def run_frame(run: "Run") -> Any:
    pandas = needed("pandas")
    steps, agents, _ = run.x.shape
    step = np.repeat(np.arange(steps), agents)
    columns: dict[str, Any] = {"step": step} | ({"time": step * run.dt} if run.dt else {})
    columns["agent"] = np.tile(np.arange(agents), steps)
    series: list[tuple[Any, Axis, str]] = [
        (run.x, "states", ""),
        (run.y, "sensors", ""),
        (run.u1, "inputs", ""),
        (run.u2, "inputs2", ""),
        (np.repeat(run.xbar[:, None], agents, axis=1), "means", ""),
        (run.bias, "loads", ""),
        (run.x_hat, "states", "_hat"),
        (run.bias_hat, "loads", "_hat"),
    ]
    for array, axis, suffix in series:
        for i, label in enumerate([] if array is None else labels(run, axis, array.shape[2])):
            title = label + suffix
            while title in columns:  # a state may be named as another's estimate is
                title += "_"
            columns[title] = array[..., i].ravel()
    if run.status is not None:
        columns["status"] = run.status.ravel()
    # As series, the columns that lack the last step are filled out with NaN.
    return pandas.DataFrame({name: pandas.Series(each) for name, each in columns.items()})
