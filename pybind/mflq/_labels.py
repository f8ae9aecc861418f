"""The labels of tables, frames and plots."""

from typing import Any, Literal

Axis = Literal["states", "means", "inputs", "inputs2", "sensors", "loads"]

# These are a recording's, so that `identify` reads a run's frame.
_STEMS = dict(states="x", means="xbar", inputs="u", inputs2="w", sensors="y", loads="load")

# The axes of each array, which a barred or final term shares. Others are numbered.
_SHAPES: dict[tuple[Axis, ...], str] = {
    ("states",): "x_ref x_min x_max drift Q_lin init_mean Pz_lin xbar",
    ("inputs",): "u_ref u_min u_max R1_lin offset1",
    ("inputs2",): "offset2",
    ("sensors",): "sensor_limit sensor_noise",
    ("states", "states"): "A Q Py Pz Sy Sz init_cov init_cov_common noise_cov noise_cov_common",
    ("states", "inputs"): "B1 S1 B S N",
    ("states", "inputs2"): "B2 S2",
    ("states", "loads"): "bias",
    ("inputs", "inputs"): "R1 R",
    ("inputs", "states"): "K1 L1",
    ("inputs2", "inputs2"): "R2",
    ("inputs2", "states"): "K2 L2",
    ("sensors", "sensors"): "sensor_cov",
    ("sensors", "states"): "C",
    ("loads", "loads"): "bias_cov",
}
_AXES = {name: axes for axes, names in _SHAPES.items() for name in names.split()}


def axes_of(key: str) -> tuple[Axis, ...]:
    return _AXES.get(key.replace("_bar", "").replace("_final", ""), ())


def labels(owner: object, axis: Axis, count: int) -> list[str]:
    """Return the labels along an axis of the arrays of owner: a game, policy, run or result."""
    holders = (getattr(owner, name, None) for name in ("game", "policy"))
    named = next((each for each in holders if each is not None), owner)
    names = getattr(named, axis, None) if axis in ("states", "inputs") else None
    own = list(names) if isinstance(names, tuple) else []
    # Under a fractional delay a value matrix has more states than have names.
    return own + [f"{_STEMS[axis]}{i + 1}" for i in range(len(own), count)]


def names_or_none(names: list[str] | None) -> tuple[str, ...] | None:
    return tuple(names) if names else None


def is_labelled(value: Any) -> bool:
    """Whether value is a DataFrame or a Series."""
    return hasattr(value, "iloc")


def own_labels(index: Any) -> list[str] | None:
    """Return the labels of a pandas index, unless they are its default."""
    if type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1):
        return None
    return list(map(str, index))
