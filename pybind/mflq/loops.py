"""A policy's whole loop as a state-space system, for Bode and Nyquist plots."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from . import _mflq as go
from ._arrays import Array
from ._errors import InputError
from ._optional import needed
from .equilibrium import pair
from .game import Game
from .policy import Policy

Block = Literal["deviation", "mean"]


@dataclass(frozen=True, eq=False, repr=False)
class StateSpace:
    """The discrete system s' = A s + B v, with the output C s + D v.

    The state s is the plant's, then any estimates, and then the inputs on their way.

    Attributes:
        dt: The step in seconds, or None.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    dt: float | None

    def to_control(self) -> Any:
        """Return it as python-control's `StateSpace`."""
        return needed("control").ss(self.A, self.B, self.C, self.D, self.dt or True)

    def to_scipy(self) -> Any:
        """Return it as SciPy's `StateSpace`."""
        return needed("scipy.signal").StateSpace(self.A, self.B, self.C, self.D, dt=self.dt or True)

    def __repr__(self) -> str:
        outputs, inputs = self.D.shape
        return f"<mflq.StateSpace: states={len(self.A)}, inputs={inputs}, outputs={outputs}>"


def open_loop(game: Game, policy: Policy, *, block: Block = "mean") -> StateSpace:
    """Return the loop that `margins` judges, cut where the inputs act on the plant.

    It runs through the plant, the sensors, the filter, the gains and the delay. Its sign is that
    of negative feedback: with exact states and no delay it is K (zI - A)^-1 B1.

    Args:
        block: The loop of the population's mean, which is also that of an agent alone, or of an
            agent's deviation from the mean.
    """
    if block not in get_args(Block):
        raise InputError(f"block is {block!r}, but must be 'deviation' or 'mean'")
    loop = go.call(go.facade_OpenLoops, **pair(game, policy)).read("")[get_args(Block).index(block)]
    inputs = len(loop["C"])
    return StateSpace(**loop, D=np.zeros((inputs, inputs)), dt=game.dt or policy.dt)


def closed_loop(game: Game, policy: Policy, *, block: Block = "mean") -> StateSpace:
    """Return the loop that `margins` judges, from a disturbance to the states and inputs.

    The disturbance adds to player 1's inputs at the plant. The outputs are the plant's states, and
    then the policy's inputs as they act, after the delay. `block` is as in `open_loop`.
    """
    loop = open_loop(game, policy, block=block)
    C = np.vstack([np.eye(game.sizes[0], len(loop.A)), -loop.C])
    D = np.zeros((len(C), len(loop.C)))
    return StateSpace(loop.A - loop.B @ loop.C, loop.B, C, D, loop.dt)
