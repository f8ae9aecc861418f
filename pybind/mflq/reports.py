"""What the checks of a game or policy find.

Most have a part for the `deviation` block, x - xbar, and one for the `mean` block. In a block,
F = A - B1 K1 + B2 K2 is the closed loop and P the value matrix, and

    H1 = R1 + gamma B1'P B1        H2 = R2 - gamma B2'P B2
    O1 = H1 + X'H2^-1 X            O2 = H2 + X H1^-1 X'        X = gamma B2'P B1

A margin is a matrix's least eigenvalue, or NaN where there is no such matrix.
"""

from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from ._display import Shown

T = TypeVar("T")


@dataclass(frozen=True)
class BlockStability(Shown):
    """One block's closed loop.

    Attributes:
        spectral_radius, silent_radius: rho(F), and the same with player 2 silent.
        admissible: Whether gamma rho(F)^2 < 1, so that the cost is finite.
        stable: Whether rho(F) < 1, so that the state decays.
        free_states: The states of the free modes that the gains leave on the unit circle.
            These cost nothing, so they bar `stable` but not `admissible`.
        settles: Whether every other mode decays.
    """

    spectral_radius: float
    silent_radius: float
    admissible: bool
    stable: bool
    free_states: tuple[int, ...]
    settles: bool


@dataclass(frozen=True)
class Stability(Shown):
    """Whether both blocks are admissible, and whether both are stable."""

    admissible: bool
    stable: bool
    deviation: BlockStability
    mean: BlockStability


@dataclass(frozen=True)
class Margins(Shown):
    """The whole loop, with its sensors, filter and delay, player 2 silent and no limit reached.

    Each figure is the worse of the two blocks'. The margins are NaN unless the loop is stable.

    Attributes:
        spectral_radius, stable: These leave out the policy's free modes.
        gain_low, gain_high: The loop stays stable while all inputs act between these factors
            as strongly.
        delay: The further steps of delay, unknown to the policy, up to which it stays stable.
        delay_at_least: Whether the search ended at `delay` with the loop still stable.
        states: The loop's: the plant's, the estimates, and the inputs on their way.
    """

    spectral_radius: float
    stable: bool
    gain_low: float
    gain_high: float
    delay: float
    delay_at_least: bool
    states: int


@dataclass(frozen=True)
class BlockCertificate(BlockStability):
    """One block's conditions of a saddle point.

    Attributes:
        residual: The larger of the players' relative distances from a best response.
        H1, H2, P: Margins. The first two must be positive, and the last not negative. Where
            the cost is indefinite, the gains must instead be admissible with player 2 silent.
            With a horizon, each is the worst of any step, P may be negative, and the radii are NaN.
    """

    residual: float
    H1: float
    H2: float
    P: float


@dataclass(frozen=True)
class Certificate(Shown):
    """Whether a policy is a saddle point, and if not the `reason`. True when it is one.

    Attributes:
        admissible_only: Whether the cost is indefinite. A saddle point is then one among
            admissible pairs only: a player might gain by letting the state outgrow the discount.
    """

    saddle: bool
    reason: str
    deviation: BlockCertificate
    mean: BlockCertificate
    admissible_only: bool = False

    def __bool__(self) -> bool:
        return self.saddle


@dataclass(frozen=True)
class BlockAssumptions(Shown):
    """Margins at the stabilising root of one block's Riccati equation.

    Attributes:
        A1: Whether the margins P and net_Q, that of Q - K2'R2 K2, are positive.
        A2: Whether the margins H1, H2, O1, O2 and W, that of the excitation, are positive.
        reason: Why there is no root, if there is none.
    """

    A1: bool
    P: float
    net_Q: float
    A2: bool
    W: float
    H1: float
    H2: float
    O1: float
    O2: float
    reason: str


@dataclass(frozen=True)
class Assumptions(Shown):
    """Whether A1 and A2 hold in both blocks."""

    A1: bool
    A2: bool
    deviation: BlockAssumptions
    mean: BlockAssumptions


@dataclass(frozen=True)
class PLBound(Shown):
    """The inequality gap <= bound. Both are inf if the player has no best response.

    Attributes:
        gap: What the player would gain by its best response.
        bound: |S*| |S^-1|^2 |H^-1| tr(G'G) / 4, for the player's gradient G, the second
            moment S, and that under the best response S*.
    """

    gap: float
    bound: float


@dataclass(frozen=True)
class BlockPLBounds(Shown):
    """Each player's inequality in one block."""

    player1: PLBound
    player2: PLBound


@dataclass(frozen=True)
class PLBounds(Shown):
    """The two-sided Polyak-Lojasiewicz inequalities of both blocks."""

    deviation: BlockPLBounds
    mean: BlockPLBounds


def report_of(cls: type[T], record: dict[str, Any]) -> T:
    """Make a report from Go's record of the same names."""
    kinds = get_type_hints(cls)

    def converted(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return report_of(kinds[name], value)
        return tuple(value) if isinstance(value, list) else value

    return cls(**{name: converted(name, value) for name, value in record.items()})


def certificate_of(record: dict[str, Any]) -> Certificate:
    return report_of(Certificate, record)
