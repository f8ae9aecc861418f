"""Riccati and Lyapunov equations, with the arguments of SciPy and python-control."""

import math
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _mflq as go
from ._alignment import aligned
from ._arrays import Array, Labelled, as_array
from ._errors import InputError, stack_error
from ._labels import is_labelled
from ._models import system_labels
from ._progress import Progress, long_call
from ._warnings import warn


def dare(
    A: ArrayLike,
    B: ArrayLike,
    Q: ArrayLike,
    R: ArrayLike,
    *misplaced: NoReturn,
    S: ArrayLike | None = None,
    s: ArrayLike | None = None,
    workers: int | None = None,
    progress: Progress = None,
) -> Array:
    """Return the stabilising solution X of the discrete algebraic Riccati equation

        A'XA - X - (A'XB + S) (R + B'XB)^-1 (B'XA + S') + Q = 0

    A and Q are (n, n), B and S (n, m), and R (m, m). Q and R are symmetric, and may be
    singular or indefinite; a number means that multiple of the identity. The answer is
    checked by its residual and its closed loop. The cross term is a keyword: S, or SciPy's s.

    DataFrames and Series are put in the order of A's and B's labels, as the answer is.

    A mode on the unit circle that no cost sees is left there, with a `FreeModeWarning`.

    Leading dimensions make a stack of problems, and broadcast. A stack is solved on
    `workers` threads (all cores by default).

    Raises:
        NoSolution: There is no stabilising solution. For a stack, the exception's `failures`
            has each cause by index, and its `result` the other answers, with NaN in the gaps.
    """
    if misplaced:
        raise TypeError(
            "dare takes four arguments by position, as a fifth is e to SciPy but S to "
            "python-control; pass a cross term as S=, and for e, pass inv(e) @ A and inv(e) @ B "
            "and get e'X e"
        )
    if s is not None:
        if S is not None:
            raise InputError("S and s are both given, but they name the same matrix")
        S = s
    try:
        X = go.direct("dare", A=A, B=B, Q=Q, R=R, S=S)
    except Labelled:
        A, B, Q, R, S = aligned(dict(A=A, B=B, Q=Q, R=R, S=S)).values()
        X = go.direct("dare", A=A, B=B, Q=Q, R=R, S=S)
    if X is None:
        return _stack(go.facade_DareStack, workers, progress, A=A, B=B, Q=Q, R=R, S=S)
    if type(X) is list:
        X, found = X
        warn(found)
    return X


def dlyap(
    A: ArrayLike, Q: ArrayLike, *, workers: int | None = None, progress: Progress = None
) -> Array:
    """Return the solution X of A X A' - X + Q = 0, for a stable A and any Q. Both are (n, n).

    Stacks work as in `dare`.

    Raises:
        NoSolution: A has an eigenvalue on or outside the unit circle.
    """
    try:
        X = go.direct("dlyap", A=A, Q=Q)
    except Labelled:
        A, Q = aligned(dict(A=A, Q=Q)).values()
        X = go.direct("dlyap", A=A, Q=Q)
    return _stack(go.facade_DlyapStack, workers, progress, A=A, Q=Q) if X is None else X


def dlqr(
    A: Any,
    B: ArrayLike | None = None,
    Q: ArrayLike | None = None,
    R: ArrayLike | None = None,
    N: ArrayLike | None = None,
) -> tuple[Array, Array, NDArray[np.complex128]]:
    """Return the law u = -K x that minimises the sum of x'Qx + u'Ru + 2 x'Nu for x' = Ax + Bu.

    Call it as dlqr(A, B, Q, R, N=None), or as dlqr(system, Q, R, N=None) with a discrete
    state-space object of python-control or SciPy. Shapes and free modes are as in `dare`.

    Returns:
        K, (m, n); the Riccati solution S, (n, n); and the eigenvalues E of A - BK.

    Raises:
        NoSolution: No stabilising gain minimises the cost.
    """
    system = None
    # A DataFrame may have columns called A and B.
    if type(A) is not np.ndarray and hasattr(A, "A") and hasattr(A, "B") and not is_labelled(A):
        if not _is_discrete(A):
            raise InputError("the system is continuous; discretise it first, as system.sample(dt)")
        # The weights that were given by position are each one place early.
        if B is not None and Q is None:
            Q = B
        elif B is not None:
            if R is not None and N is not None:
                raise InputError("a system is followed by Q, R and N only")
            Q, R, N = B, Q, N if R is None else R
        system, A, B = A, A.A, A.B
    try:
        K, S, closed_loop, found = go.direct("dlqr", A=A, B=B, Q=Q, R=R, N=N)
    except Labelled:
        given: dict[str, Any] = dict(A=A, B=B, Q=Q, R=R, N=N)
        ordered = aligned(given | system_labels(system))
        K, S, closed_loop, found = go.direct("dlqr", **{key: ordered[key] for key in given})
    warn(found)
    return K, S, np.linalg.eigvals(closed_loop).astype(complex)


def _is_discrete(system: Any) -> bool:
    # A dt of None means continuous to SciPy, but either to python-control.
    return system.isdtime() if hasattr(system, "isdtime") else bool(getattr(system, "dt", True))


def _stack(
    function: Any, workers: int | None, progress: Progress, **given: ArrayLike | None
) -> Array:
    """Solve a stack, which Go takes with its leading dimensions broadcast into one."""
    arrays = {name: as_array(name, value) for name, value in given.items() if value is not None}
    stacks = {name: array for name, array in arrays.items() if array.ndim > 2}
    try:
        leading = np.broadcast_shapes(*(array.shape[:-2] for array in stacks.values()))
    except ValueError:
        shapes = ", ".join(f"{name} is {array.shape}" for name, array in stacks.items())
        raise InputError(f"the stacks do not broadcast: {shapes}") from None
    count = math.prod(leading)
    for name, array in stacks.items():
        shape = array.shape[-2:]
        if array.shape[:-2] != leading:
            array = np.broadcast_to(array, leading + shape)
        arrays[name] = array.reshape(count, *shape)
    if "A" not in arrays:
        raise InputError("A is required")
    states = min(np.atleast_2d(arrays["A"]).shape[-2:])  # Go refuses an A that is not square.
    X = np.empty((count, states, states))
    errors, found = long_call(
        "solving", progress, function, **given | arrays, X=X, workers=workers
    ).read("")
    warn(found, depth=2)
    X = X.reshape(*leading, states, states)
    if errors:
        indices = range(count) if len(leading) == 1 else list(np.ndindex(leading))
        raise stack_error({indices[each["Index"]]: each["Err"] for each in errors}, count, X)
    return X
