"""Users' array-likes as the float64 arrays that Go reads."""

import math
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._labels import axes_of, is_labelled

Array = NDArray[np.float64]
Path = str | os.PathLike[str]

_PLAIN_NUMBERS = frozenset({float, int, np.float64})
_MOST_SPARSE_ENTRIES = 2**24  # 128 MiB once filled in
_UNMASKABLE = (float, int, np.generic, str, bytes, range, memoryview)


# These keys are also arguments of a step or a run, which goes by position if there are no names.
_POSITIONAL = frozenset({"x_ref", "u_ref", "bias", "xbar"})


class Labelled(InputError):
    """A key has labels. Callers align it when they catch this, so plain arrays pay nothing."""


def as_argument(name: str, value: Any) -> Array:
    """The extension calls this for every argument that is not an array as Go reads it."""
    if is_labelled(value) and axes_of(name) and name not in _POSITIONAL:
        raise Labelled(f"{name} has labels, which mean nothing here; pass {name}.to_numpy()")
    return as_array(name, value)


def as_array(name: str, value: Any) -> Array:
    """Return value as an aligned, C-ordered float64 array, refusing what would lose meaning."""
    try:
        refuse_masked(name, value)
        array = np.asarray(_dense(name, value) if hasattr(value, "toarray") else value)
        if array.dtype.kind == "O":
            # NumPy would turn None into NaN, and parse strings.
            array = np.reshape([1.0 * entry for entry in array.flat], array.shape).astype(float)
        if array.dtype.kind in "biuf":
            array = np.asarray(array, dtype=np.float64, order="C")
            return array if array.flags.aligned else array.copy()
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as cause:
        kind = type(value).__name__
        raise InputError(
            f"{name} must be real numbers in rows of equal length, which this {kind} is not"
        ) from cause
    raise InputError(f"{name} must hold real numbers, not {array.dtype.name}")


def _dense(name: str, sparse: Any) -> Any:
    if math.prod(sparse.shape) > _MOST_SPARSE_ENTRIES:
        raise InputError(f"{name} is sparse, and its shape {sparse.shape} is too large to fill in")
    return sparse.toarray()


def as_ids(value: Any) -> NDArray[np.int64]:
    """Return agents' ids as an aligned, C-ordered int64 array, exactly."""
    refuse_masked("ids", value)
    with suppress(ValueError):  # rows of unequal length
        array = np.asarray(value)
        if array.dtype.kind in "iu" and (array <= np.iinfo(np.int64).max).all():
            return np.require(array, np.int64, ["C", "A"])
    raise InputError("ids must be integers from -2**63 to 2**63 - 1, one for each agent")


def refuse_masked(name: str, value: Any) -> None:
    """Refuse masked entries at any depth, as NumPy would use the numbers beneath the mask."""
    # No mask exists until this module has been imported, which is slow.
    if "numpy.ma" not in sys.modules or _is_plain_row(value):
        return
    pending, seen = [value], {}
    while pending:
        item = pending.pop()
        if isinstance(item, _UNMASKABLE) or _is_plain_row(item) or id(item) in seen:
            continue
        seen[id(item)] = item  # a list may hold itself
        if isinstance(item, np.ndarray):
            if item.dtype.names is None and np.ma.is_masked(item):
                raise InputError(f"{name} has masked entries; fill them in or leave them out")
            if item.dtype.kind == "O":
                pending.extend(item.flat)
        elif isinstance(item, Sequence):
            pending.extend(item)
        elif hasattr(item, "__array__"):
            # A netCDF variable, for one, gives a masked array.
            pending.append(np.asanyarray(item))


def _is_plain_row(value: object) -> bool:
    return isinstance(value, (list, tuple)) and _PLAIN_NUMBERS.issuperset(map(type, value))


def frozen(array: Array) -> Array:
    """Make array read-only, as a write to it would not reach the Go value that it copies."""
    array.flags.writeable = False
    return array


def frozen_or_none(array: Array | None) -> Array | None:
    return None if array is None else frozen(array)


def path_text(path: Path) -> str:
    try:
        return os.fsdecode(path)
    except TypeError as cause:
        raise InputError(f"path must be a str or Path, not {type(path).__name__}") from cause
