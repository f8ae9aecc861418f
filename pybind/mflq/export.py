"""The law as a C header."""

from typing import cast

from . import _mflq as go
from ._arrays import Path, path_text
from ._held import handle_of
from ._warnings import warn
from .policy import Policy


def export(
    policy: Policy,
    path: Path,
    *,
    name: str | None = None,
    float: bool = False,
    self_test: bool = False,
    tolerance: float | None = None,
    iterations: int | None = None,
    allow_free_modes: bool = False,
    allow_unstable: bool = False,
) -> str:
    """Write all that a `Fleet` does as one C header, and return the prefix of its names.

    Args:
        name: The prefix, which by default is the file's name. It is changed if C cannot use it.
        float: Use float, not double.
        self_test: Add test vectors, and a function that replays them.
        tolerance: When a look-ahead's plan has converged, as in `Fleet`.
        iterations: The most that a look-ahead takes in one step. By default it is automatic.
        allow_free_modes: Accept a policy that leaves a mode which no cost sees free to drift.
        allow_unstable: Accept a policy that leaves its plant unstable.
    """
    handle = handle_of("policy", policy, Policy)
    written = go.call(
        go.facade_Export,
        policy=handle,
        path=path_text(path),
        name=name,
        float=float,
        self_test=self_test,
        tolerance=tolerance,
        iterations=iterations,
        allow_free_modes=allow_free_modes,
        allow_unstable=allow_unstable,
    )
    warn(handle.read("rest"))
    return cast(str, written.read("prefix"))
