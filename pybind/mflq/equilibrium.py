"""The exact equilibrium of a game, and how far a policy is from it."""

from collections.abc import Iterable
from typing import NamedTuple, overload

from . import _mflq as go
from ._arrays import Array
from ._errors import InputError, stack_error
from ._held import Held, handle_of, part
from ._labels import names_or_none
from ._progress import Progress, long_call
from ._warnings import warn
from .game import Game
from .policy import Policy
from .reports import certificate_of


class Solution(Held):
    """A game's saddle point.

    Attributes:
        policy: Both players' equilibrium gains.
        Py, Pz: The value matrices, (n, n), of the deviation x - xbar and of the mean.
            With a horizon, they and Pz_lin are those of step 0.
        Pz_lin: p in the mean's value x'Pz x + 2 p'x + a constant; None without a drift or a
            linear cost.
        cost: The game's value; with no discount, and noise, a drift or a linear cost, its
            average per step.
        certificate: The evidence that this is a saddle point.
        free_states: For each mode on the unit circle that no cost sees, the index of a state
            with a large share in it. The policy leaves these modes where they are.
    """

    policy = part(Policy._of)
    free_states = part[tuple[int, ...]](tuple)
    Py = part[Array]()
    Pz = part[Array]()
    Pz_lin = part[Array | None]()
    cost = part(float)
    certificate = part(certificate_of)

    def __repr__(self) -> str:
        return f"<mflq.Solution: cost={self.cost:.6g}, states={len(self.Py)}>"


class Gradient(NamedTuple):
    """The cost's gradient in each gain. K2 and L2 are None in a game of one player."""

    K1: Array
    L1: Array
    K2: Array | None
    L2: Array | None


class Evaluation(Held):
    """How a policy fares in a game.

    Attributes:
        cost: The expected cost; with noise and no discount, its average per step. It is inf
            unless gamma rho(A - B1 K1 + B2 K2)^2 < 1 in both blocks, and all arrays are then None.
        gradient: The cost's gradient in each gain, 2 E S. With a horizon it has a time axis.
        offset_gradient: That in offset1 and offset2. Like Pz_lin, which is a `Solution`'s, each
            is None unless the policy has offsets, or the game a drift or a linear cost.
        exploitability: The cost under player 2's best response less that under player 1's.
            It is zero at a saddle point, and inf, with a `reason`, if either is unbounded.
        Py, Pz, Sy, Sz: Each block's value matrix and discounted second moment, (n, n).
        certificate: Whether the policy is a saddle point.
        states, inputs: The game's names, or None.
    """

    cost = part(float)
    gradient = part(lambda gains: Gradient(*gains))
    offset_gradient = part[tuple[Array | None, Array | None]](tuple)
    exploitability = part(float)
    reason = part(str)
    Py = part[Array]()
    Pz = part[Array]()
    Pz_lin = part[Array | None]()
    Sy = part[Array]()
    Sz = part[Array]()
    certificate = part(certificate_of)
    states = part(names_or_none)
    inputs = part(names_or_none)

    _UNSHOWN = ("states", "inputs", "offset_gradient", "Py", "Pz", "Pz_lin", "Sy", "Sz")

    def __repr__(self) -> str:
        return f"<mflq.Evaluation: cost={self.cost:.6g}, exploitability={self.exploitability:.3g}>"


@overload
def solve(game: Game, *, workers: int | None = None, progress: Progress = None) -> Solution: ...
@overload
def solve(
    game: Iterable[Game], *, workers: int | None = None, progress: Progress = None
) -> list[Solution]: ...
def solve(
    game: Game | Iterable[Game], *, workers: int | None = None, progress: Progress = None
) -> Solution | list[Solution]:
    """Return a game's certified saddle point, from the Riccati equations of its two blocks.

    Given a list of games, it solves them on `workers` threads (all cores by default).
    A `PolicyWarning` tells of an unstable optimum, a free mode, or an x_ref that needs a u_ref.

    Raises:
        NoSolution: There is no saddle point. For a list, the exception's `failures` has each
            cause by index, and its `result` the other solutions, with None in the gaps.
    """
    if isinstance(game, Game):
        handle = go.call(go.facade_Solve, game=game._handle)
        found = handle.read("warnings")
        if found:
            warn(found)
        return go.held(Solution, handle)
    if isinstance(game, str) or not isinstance(game, Iterable):
        raise InputError(f"game must be an mflq.Game or a list of them, not {type(game).__name__}")
    handles = [
        each._handle if type(each) is Game else handle_of(f"game {i}", each, Game)
        for i, each in enumerate(game)
    ]
    if not handles:
        return []
    answers, found = long_call(
        "solving", progress, go.facade_SolveAll, games=handles, workers=workers
    ).read("")
    warn(found)
    solutions = [go.held(Solution, each) if type(each) is go.Handle else None for each in answers]
    if not all(solutions):
        failures = {i: each for i, each in enumerate(answers) if solutions[i] is None}
        raise stack_error(failures, len(solutions), solutions)
    return solutions  # type: ignore[return-value]


def pair(game: Game, policy: Policy) -> dict[str, go.Handle]:
    return {"game": handle_of("game", game, Game), "policy": handle_of("policy", policy, Policy)}


def evaluate(game: Game, policy: Policy) -> Evaluation:
    """Return a policy's exact cost, gradient and exploitability. A missing K2 or L2 is zero."""
    return Evaluation._of(go.call(go.facade_Evaluate, **pair(game, policy)))


def cost(game: Game, policy: Policy, *, agents: int | None = None) -> float:
    """Return a policy's exact cost in the mean-field limit, or with N like `agents`:

    (1 - 1/N) tr(Py Wy) + tr(Pz (Wz + Wy/N))
    """
    g, p = handle_of("game", game, Game), handle_of("policy", policy, Policy)
    return go.call(go.facade_Cost, game=g, policy=p, agents=agents).read("")
