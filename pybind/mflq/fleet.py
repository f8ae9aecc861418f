"""The law with memory, for real agents."""

from contextlib import suppress
from typing import Any, Literal, cast, get_args

from numpy.typing import ArrayLike

from . import _mflq as go
from ._alignment import aligning
from ._arrays import Array, frozen
from ._errors import Error, InputError
from ._held import handle_of
from ._labels import Axis
from .policy import Policy

Status = Literal["ok", "clamped", "coasting", "stray", "failsafe"]
_STATUSES: tuple[Status, ...] = get_args(Status)  # in the order of control.Status
Plan = Literal["unplanned", "converged", "unfinished", "abandoned"]


class Fleet(go.FleetStepper):
    """Runs a `Policy` on real agents, with its filter, bias, delay and look-ahead.

    A step corrects each agent's estimate by its reading, predicts over the delay, and applies
    the law about the mean of the sound agents. A bad agent costs only itself.
    Threads may share a fleet.

    Args:
        agents: The most in one step.
        allow_free_modes: Accept a policy that leaves a mode which no cost sees free to drift.
        allow_unstable: Accept a policy that leaves its plant unstable.
        budget: The most seconds that a step spends looking ahead; by default there is no limit.
        tolerance: A plan has converged when an iteration moves it by this share of the
            distance from the setpoint to the nearest limit. By default it is automatic.
        iterations: The most in one step. By default it is automatic.
    """

    def __init__(
        self,
        policy: Policy,
        agents: int = 6,
        allow_free_modes: bool = False,
        allow_unstable: bool = False,
        budget: float | None = None,
        tolerance: float | None = None,
        iterations: int | None = None,
    ) -> None:
        handle = go.call(
            go.facade_NewFleet,
            policy=handle_of("policy", policy, Policy),
            agents=agents,
            allow_free_modes=allow_free_modes,
            allow_unstable=allow_unstable,
            budget=budget,
            tolerance=tolerance,
            iterations=iterations,
        )
        super().__init__(handle, handle.read("inputs"))
        if policy.states or policy.inputs:
            axes: dict[str, Axis] = {"x_ref": "states", "u_ref": "inputs", "xbar": "states"}
            if policy.C is None:
                axes["Y"] = "states"
            vars(self).update(
                step=aligning(self.step, policy, **axes),
                sent=aligning(self.sent, policy, U="inputs"),
            )
        self._arguments = (
            policy,
            agents,
            allow_free_modes,
            allow_unstable,
            budget,
            tolerance,
            iterations,
        )

    @property
    def policy(self) -> Policy:
        """The policy that this was made from."""
        return self._arguments[0]

    @property
    def status(self) -> tuple[Status, ...]:
        """How each row of the last step was served.

        "ok" is the law's own input, and "clamped" has an input at a limit. "coasting" had no
        good reading and ran on prediction, and "stray" is far from the others; both are left
        out of the mean. "failsafe" got u_ref, within its limits.
        """
        return tuple([_STATUSES[code] for code in self._handle.read("status").tolist()])

    @property
    def plan(self) -> Plan:
        """How looking ahead went in the last step.

        "unplanned" is the plain law, as no limit would bind. "unfinished" ran out of iterations
        or of its budget, and "abandoned" left some agent with the clamped law.
        """
        return cast(Plan, self._handle.read("plan"))

    @property
    def x(self) -> Array:
        """The estimated states, (agents, n), at the time of the last readings.

        A row is NaN for an agent without an estimate. A policy without memory keeps none.
        """
        return frozen(self._handle.read("x"))

    @property
    def bias(self) -> Array:
        """The estimated loads, with a row for each agent as in `x`."""
        return frozen(self._handle.read("bias"))

    def sent(self, U: ArrayLike) -> None:
        """Replace the last step's inputs with those that were really sent, such as after dither."""
        go.direct("sent", fleet=self._handle, U=U)

    def reset(self) -> None:
        """Forget every agent, so that each starts again from its next reading."""
        go.direct("reset", fleet=self._handle)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._handle.read("remembers"):
            raise InputError(
                "this Fleet holds estimates, which a copy or pickle would lose; "
                "reset() it first, or make another from its policy"
            )
        return _fleet, self._arguments

    def __repr__(self) -> str:
        return f"<mflq.Fleet: up to {self._arguments[1]} agents under {self.policy!r}>"


def _fleet(*arguments: Any) -> Fleet:
    fleet = Fleet.__new__(Fleet)
    with suppress(Error):  # In a forked worker the first step raises it again; see Held.
        Fleet.__init__(fleet, *arguments)
    return fleet
