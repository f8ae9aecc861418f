"""A game's keys, from the forms in which other tools keep models."""

import re
from typing import Any

import numpy as np

from ._alignment import adopt
from ._arrays import as_array
from ._errors import InputError
from ._labels import Axis

_MAT_HEADERS = ("__header__", "__version__", "__globals__")
_DEFAULT_LABEL = re.compile(r"(^|_)[xu]\[\d+\]$")  # a joined system prefixes its parts' names


def keys_as_loaded(keys: dict[str, Any]) -> dict[str, Any]:
    """Undo what `scipy.io.loadmat` and `numpy.load` do to a game's keys."""
    if "__header__" in keys:
        timed = keys.get("horizon") is not None
        keys = {k: _from_matlab(k, v, timed) for k, v in keys.items() if k not in _MAT_HEADERS}
        lookahead = keys["lookahead"]
        if isinstance(lookahead, np.uint8) and lookahead == 1:
            raise InputError(
                "lookahead is 1 or true, which loadmat does not tell apart; "
                "call loadmat(path, mat_dtype=True)"
            )
    if isinstance(keys["lookahead"], np.ndarray):
        keys["lookahead"] = keys["lookahead"][()]  # True is not 1 here
    return keys


def _from_matlab(name: str, value: Any, timed: bool) -> Any:
    """MATLAB has only matrices: [] is None, 1 x 1 a number, and a row or column a flat list."""
    if not isinstance(value, np.ndarray) or value.ndim > 2:
        return value
    if value.dtype.names:
        raise InputError(
            f"{name} is a MATLAB struct or object; save its matrices as variables of their own"
        )
    if name in ("states", "inputs") and value.size:
        # A cell array holds an array for each name, and a char matrix pads its rows.
        return ["".join(map(str, np.ravel(each))).rstrip() for each in value.flat]
    if value.size <= 1:
        return value.flat[0] if value.size else None
    # Under a horizon a column may be one entry at each step.
    return value if timed and len(value) > 1 else value.squeeze()


def keys_of_system(system: Any, adversary_inputs: int, keys: dict[str, Any]) -> dict[str, Any]:
    """Return the keys with the dynamics, sensors and time base of a state-space system."""
    if not all(hasattr(system, name) for name in ("A", "B", "C", "D", "dt")):
        raise InputError(
            f"system must be a state-space system, not {type(system).__name__}, as Q weighs its "
            "states; control.ss(system) or system.to_ss() makes one of a transfer function"
        )
    for name in ("A", "B", "B1", "B2"):
        if name in keys:
            raise InputError(f"{name} comes from the system; leave it out")
    A, B, C, D = (as_array(name, getattr(system, name)) for name in "ABCD")
    m2 = adversary_inputs
    if not isinstance(m2, int | np.integer) or not 0 <= m2 < B.shape[1]:
        raise InputError(
            f"adversary_inputs is {m2!r}, but must count the last of the system's "
            f"{B.shape[1]} inputs, and leave player 1 at least one"
        )
    m1 = B.shape[1] - m2
    found = {"A": A, "B1": B[:, :m1], "B2": B[:, m1:] if m2 else None}
    if "C" not in keys:
        way_out = "pass C=None if every state is measured"
        if D.any():
            raise InputError(
                f"the system's D is not zero, but a game's sensors read y = C x; {way_out}, "
                "or pass C=system.C and take D u off each reading yourself"
            )
        if not np.array_equal(C, np.eye(len(A))):
            if keys.get("sensor_cov") is None:
                raise InputError(
                    f"the system's C is not the identity; {way_out}, or give sensor_cov and "
                    "noise_cov for a filter on its outputs"
                )
            found["C"] = C
    names = system_labels(system, m1)
    keys = keys | found | _time_base(system, keys.get("dt"), keys.get("continuous"))
    for axis in names:
        if axis not in keys:
            adopt(keys, axis, names[axis], "the system")
    return keys


def system_labels(system: Any, inputs: int | None = None) -> dict[Axis, list[str]]:
    """Return python-control's labels of the states and first inputs, unless they are defaults."""
    found: dict[Axis, list[str]] = {
        "states": list(getattr(system, "state_labels", ())),
        "inputs": list(getattr(system, "input_labels", ()))[:inputs],
    }
    return {axis: each for axis, each in found.items() if not all(map(_DEFAULT_LABEL.search, each))}


def _time_base(system: Any, dt: Any, continuous: Any) -> dict[str, Any]:
    own = system.dt
    # A dt of None means continuous to SciPy, but either to python-control.
    if own is None and hasattr(system, "isdtime"):
        if continuous is None:
            raise InputError("the system's dt is None, so say continuous=True or continuous=False")
    elif continuous is None or continuous == (not own):
        continuous = not own
    else:
        kind = "discrete" if own else "continuous"
        raise InputError(f"continuous is {continuous}, but the system is {kind}; leave it out")
    if continuous and dt is None:
        raise InputError("the system is continuous, so give dt, the controller's step in seconds")
    if own and own is not True:  # True is a discrete system whose step is unknown
        if dt is not None and not np.allclose(as_array("dt", dt), own, rtol=1e-9, atol=0):
            raise InputError(f"dt is {dt}, but the system was sampled at {own}; leave dt out")
        dt = own
    return {"dt": dt, "continuous": continuous}
