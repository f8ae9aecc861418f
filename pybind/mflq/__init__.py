"""Solve, learn and run zero-sum mean-field linear-quadratic games.

A `Game` is solved exactly by `solve`, or learned by `train`; `learn` needs only an
environment. Each gives a `Policy`, which `evaluate` and `simulate` judge and a `Controller`
or `Fleet` runs. `dare`, `dlqr` and `dlyap` are the equations beneath, with the arguments of
SciPy and python-control.
"""

from ._errors import Error, FileError, InputError, NoSolution, NotConverged
from ._oracle import BatchedSimulator
from ._signatures import abridge as _abridge
from ._warnings import FreeModeWarning, PolicyWarning, SetpointWarning, UnstableWarning
from .client import Client, NoReply
from .diagnostics import (
    advantage,
    assumptions,
    best_response,
    breakdown_level,
    certify,
    cost_difference,
    margins,
    pl_bounds,
    stability,
)
from .equations import dare, dlqr, dlyap
from .equilibrium import Evaluation, Gradient, Solution, cost, evaluate, solve
from .export import export
from .fleet import Fleet
from .game import Game
from .identification import Fit, fit, identify
from .learning import Learned, learn
from .loops import StateSpace, closed_loop, open_loop
from .paths import feedforward
from .policy import Controller, Policy
from .reports import Certificate, Margins
from .simulation import Run, Simulator, simulate
from .training import GradientSample, History, Result, sampled_gradient, train

__version__ = "0.1.0"

__all__ = [
    "BatchedSimulator",
    "Certificate",
    "Client",
    "Controller",
    "Error",
    "Evaluation",
    "FileError",
    "Fit",
    "Fleet",
    "FreeModeWarning",
    "Game",
    "Gradient",
    "GradientSample",
    "History",
    "InputError",
    "Learned",
    "Margins",
    "NoReply",
    "NoSolution",
    "NotConverged",
    "Policy",
    "PolicyWarning",
    "Result",
    "Run",
    "SetpointWarning",
    "Simulator",
    "Solution",
    "StateSpace",
    "UnstableWarning",
    "advantage",
    "assumptions",
    "best_response",
    "breakdown_level",
    "certify",
    "closed_loop",
    "cost",
    "cost_difference",
    "dare",
    "dlqr",
    "dlyap",
    "evaluate",
    "export",
    "feedforward",
    "fit",
    "identify",
    "learn",
    "margins",
    "open_loop",
    "pl_bounds",
    "sampled_gradient",
    "simulate",
    "solve",
    "stability",
    "train",
]

_abridge(globals()[name] for name in __all__)
