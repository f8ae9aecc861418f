"""The labels of tables, frames and plots."""

from typing import Literal

Axis = Literal["states", "means", "inputs", "inputs2", "sensors", "loads"]

# These are a recording's, so that `identify` reads a run's frame.
_STEMS = dict(states="x", means="xbar", inputs="u", inputs2="w", sensors="y", loads="load")


def labels(owner: object, axis: Axis, count: int) -> list[str]:
    """Return the labels along an axis of the arrays of owner: a game, policy, run or result."""
    return [f"{_STEMS[axis]}{i + 1}" for i in range(count)]
