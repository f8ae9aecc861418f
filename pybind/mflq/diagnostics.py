"""The theory behind training, as checks on a game or a policy."""

from typing import Literal

from numpy.typing import ArrayLike

from . import _mflq as go
from ._held import handle_of
from .equilibrium import pair
from .game import Game
from .policy import Policy
from .reports import Assumptions, Certificate, Margins, PLBounds, Stability, report_of


def assumptions(game: Game) -> Assumptions:
    """Test the assumptions under which nested gradient methods are proved to converge.

    A1: the Riccati equation has a root P > 0 with Q - K2'R2 K2 > 0. A2: the excitation and
    both players' curvatures are positive definite there. They suffice, but are not needed.
    """
    found = go.call(go.facade_Assumptions, game=handle_of("game", game, Game))
    return report_of(Assumptions, found.read(""))


def breakdown_level(game: Game) -> float:
    """Return the least factor on R2 and R2_bar that leaves a saddle point.

    Its square root is the H-infinity level. It is above 1 if the game has no saddle point.
    """
    return go.call(go.facade_BreakdownLevel, game=handle_of("game", game, Game)).read("")


def certify(game: Game, policy: Policy) -> Certificate:
    """Test whether a policy is the game's saddle point.

    That is about feedback from the exact state. `margins` judges the sensors and the delay too.
    """
    return report_of(Certificate, go.call(go.facade_Certify, **pair(game, policy)).read(""))


def stability(game: Game, policy: Policy) -> Stability:
    """Test whether a policy's cost is finite, and whether its closed loops decay."""
    return report_of(Stability, go.call(go.facade_Stability, **pair(game, policy)).read(""))


def margins(game: Game, policy: Policy) -> Margins:
    """Return how far the plant may be from the game's before the policy loses it.

    This is about the whole loop: the policy's filter and predictor, round the game's plant,
    sensors and delay. The policy need not have been made for this game.
    """
    return report_of(Margins, go.call(go.facade_Margins, **pair(game, policy)).read(""))


def best_response(game: Game, policy: Policy, *, player: Literal[1, 2]) -> Policy:
    """Return the policy with that player's gains replaced by its best reply to the other's.

    Raises:
        NoSolution: The player can drive the cost without bound.
    """
    return Policy._of(go.call(go.facade_BestResponse, **pair(game, policy), player=player))


def advantage(game: Game, policy: Policy, other: Policy, x: ArrayLike, xbar: ArrayLike) -> float:
    """Return the extra cost of following `other` for one step, and `policy` thereafter.

    The agent is at x and the population's mean at xbar, each of n entries.
    """
    handles = pair(game, policy) | {"other": handle_of("other", other, Policy)}
    return go.call(go.facade_Advantage, **handles, x=x, xbar=xbar).read("")


def cost_difference(game: Game, policy: Policy, other: Policy) -> float:
    """Return other's cost less policy's: the discounted sum of `advantage` along other's runs.

    Unlike a subtraction of the two costs, it keeps its digits when they are close.
    """
    handles = pair(game, policy) | {"other": handle_of("other", other, Policy)}
    return go.call(go.facade_CostDifference, **handles).read("")


def pl_bounds(game: Game, policy: Policy) -> PLBounds:
    """Bound what each player would gain from a best response by its squared gradient."""
    return report_of(PLBounds, go.call(go.facade_PLBounds, **pair(game, policy)).read(""))
