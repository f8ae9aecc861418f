"""Users' array-likes as the float64 arrays that Go reads."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Array = NDArray[np.float64]
Path = str | os.PathLike[str]


def as_array(name: str, value: Any) -> Array:
    """Return value as an aligned, C-ordered float64 array, refusing what would lose meaning.

    The extension calls this for every argument that is not such an array already.
    """
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray and np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries")
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":
            # NumPy would turn None into NaN, and parse strings.
            array = np.reshape([1.0 * entry for entry in array.flat], array.shape).astype(float)
        if array.dtype.kind in "biuf":
            array = np.asarray(array, dtype=np.float64, order="C")
            return array if array.flags.aligned else array.copy()
    except (TypeError, ValueError, OverflowError) as cause:
        kind = type(value).__name__
        raise InputError(
            f"{name} must be real numbers in rows of equal length, which this {kind} is not"
        ) from cause
    raise InputError(f"{name} must hold real numbers, not {array.dtype.name}")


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
