"""Solve, learn and run zero-sum mean-field linear-quadratic games.

A `Game` is solved exactly by `solve`, or learned by `train`. Either gives a `Policy`,
which `evaluate` and `simulate` judge and a `Controller` runs. `dare`, `dlqr` and `dlyap`
are the equations beneath, with the arguments of SciPy and python-control.
"""

from ._errors import Error, FileError, InputError, NoSolution, NotConverged
from .client import Client, NoReply
from .equations import dare, dlqr, dlyap
from .policy import Controller, Policy

__all__ = [
    "Client",
    "Controller",
    "Error",
    "FileError",
    "InputError",
    "NoReply",
    "NoSolution",
    "NotConverged",
    "Policy",
    "dare",
    "dlqr",
    "dlyap",
]
