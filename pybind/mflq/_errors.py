"""The exceptions that mflq raises. The extension finds them here by name."""

from collections.abc import Mapping
from typing import Any

from numpy.linalg import LinAlgError


class Error(Exception):
    """The base of mflq's exceptions.

    Attributes:
        result: What the call achieved, if anything: the `Result` of failed training, or a
            stack's answers with NaN or None for the problems that failed.
        failures: For a stack, the exception of each problem that failed, by index.
    """

    result: Any = None
    failures: Mapping[Any, "Error"] = {}


class InputError(Error, ValueError):
    """An argument or file is malformed."""


class FileError(InputError, OSError):
    """A file cannot be read or written."""


class NoSolution(Error, LinAlgError):
    """A well-formed problem has no answer. Handlers written for SciPy catch it too."""


class NotConverged(Error):
    """Training stopped short of a saddle point. `result` has its history."""


def stack_error(failures: Mapping[Any, Error], count: int, result: object) -> Error:
    """Sum up a stack's failures in an exception of the same class as the first."""
    index, first = next(iter(failures.items()))
    error = type(first)(
        f"problem {index}: {first} ({len(failures)} of {count} failed; "
        "this exception's .failures has them all, and its .result the other answers)"
    )
    error.failures, error.result = failures, result
    return error
