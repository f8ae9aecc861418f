"""Putting labelled arrays, which are pandas' DataFrames and Series, in one order."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _mflq as go
from ._errors import InputError
from ._labels import Axis, axes_of, is_labelled, own_labels
from ._warnings import PolicyWarning

# The labels along each axis, and whose they are.
Orders = dict[Axis, tuple[list[str], str]]

_NAMED: tuple[Axis, ...] = ("states", "inputs")
_LEADING = ("A", "B1", "B", "K1")  # their labels come first, and become the names


def listed(keys: dict[str, Any]) -> None:
    """Make plain lists of names that are an array or an Index."""
    for axis in _NAMED:
        if hasattr(keys.get(axis), "tolist"):
            keys[axis] = keys[axis].tolist()


def aligned(keys: dict[str, Any], *, name: bool = False) -> dict[str, Any]:
    """Return keys with each labelled one as a plain array, in the order of the others.

    With name, the leading keys' labels become any names that are missing.
    """
    keys = dict(keys)
    orders: Orders = {
        axis: (list(map(str, keys[axis])), axis)
        for axis in _NAMED
        if isinstance(keys.get(axis), list | tuple)
    }
    for key in sorted(keys, key=lambda key: key not in _LEADING):
        if is_labelled(keys[key]):
            keys[key] = _in_order(key, keys[key], axes_of(key), orders)
    for axis in _NAMED:
        if name and axis in orders and orders[axis][1] in _LEADING:
            adopt(keys, axis, *orders[axis])
    return keys


def adopt(keys: dict[str, Any], axis: Axis, labels: list[str], source: str) -> None:
    """Make labels the names along an axis, or warn that they cannot be."""
    names = {each: keys.get(each) for each in _NAMED} | {axis: labels}
    try:
        go.call(go.facade_CheckNames, **names)
    except InputError as flaw:
        message = f"the labels of {source} are not kept as names: {flaw}"
        warnings.warn(message, PolicyWarning, stacklevel=4)
    else:
        keys[axis] = labels


def by_names(owner: Any, axis: Axis, key: str, value: Any) -> Any:
    """Return a vector, or rows of them, in the order of a game's or a policy's names."""
    names = getattr(owner, axis) if is_labelled(value) else None
    return _in_order(key, value, (axis,), {axis: (list(names), axis)}) if names else value


def aligning(method: Callable[..., Any], owner: Any, **axes: Axis) -> Callable[..., Any]:
    """Return a method that orders these arguments by owner's names, if they have labels."""

    def labelled(*args: Any, **keywords: Any) -> Any:
        call = inspect.signature(method).bind(*args, **keywords)
        for key in axes.keys() & call.arguments.keys():
            call.arguments[key] = by_names(owner, axes[key], key, call.arguments[key])
        return method(*call.args, **call.kwargs)

    return go.unless_labelled(method, labelled)


def _in_order(key: str, value: Any, axes: Sequence[Axis], orders: Orders) -> Any:
    array = value.to_numpy()
    for side, axis in _sides(array.shape, axes, orders).items():
        labels = own_labels(value.axes[side])
        if labels is None:
            continue
        wanted, source = orders.setdefault(axis, (labels, key))
        if labels == wanted:
            continue
        if sorted(labels) != sorted(wanted) or len(set(labels)) < len(labels):
            part = "entries" if array.ndim == 1 else ("rows", "columns")[side]
            raise InputError(
                f"{key} has {part} labelled {_brief(labels, wanted)}, but {source} has "
                f"{_brief(wanted, labels)}; give both the same labels, once each, or pass "
                f"{key}.to_numpy() to go by position"
            )
        array = np.take(array, [labels.index(label) for label in wanted], axis=side)
    return array


def _sides(shape: tuple[int, ...], axes: Sequence[Axis], orders: Orders) -> dict[int, Axis]:
    """Return what runs along each side of an array that is given for a key with these axes."""
    if len(axes) in (0, len(shape)):
        return dict(enumerate(axes))
    if len(shape) == 1:  # a diagonal, or a matrix written flat
        return {0: "states" if "states" in axes else axes[0]}
    # A vector may be a column, or have a row for each step or agent.
    size = len(orders[axes[0]][0]) if axes[0] in orders else shape[0]
    return {0 if shape[1] == 1 and size > 1 else 1: axes[0]}


def _brief(labels: list[str], others: list[str]) -> str:
    """Return a few of the labels, led by those that the others lack."""
    most = 6
    shown = sorted(labels, key=set(others).__contains__)[:most]
    return ", ".join(map(repr, shown)) + (", ..." if len(labels) > most else "")
