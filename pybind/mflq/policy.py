"""A feedback law, and the controller that runs it."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _mflq as go
from ._alignment import aligning, by_names
from ._arrays import Array, Path, frozen, frozen_or_none, path_text
from ._errors import Error, InputError
from ._held import handle_of, part
from ._warnings import warn
from .game import SharedKeys, keys_for_go


class Policy(SharedKeys):
    """A feedback law for both players, which cannot be changed once made.

        u1 = clamp(u_ref + offset1 - K1 (x - xbar) - L1 (xbar - x_ref))    player 1 minimises
        u2 =               offset2 + K2 (x - xbar) + L2 (xbar - x_ref)     player 2 maximises

    Attributes:
        K1, L1: Player 1's gains, (m1, n). For plain feedback u = -K x, K1=K is enough.
        K2, L2: Player 2's gains, (m2, n). None counts as zero.
        offset1, offset2: What a drift or a linear cost adds to each player's input, or None.
        horizon: The steps of a finite game, or None. With one, each gain and offset has a leading
            axis of that length.
        rest_point: The state and input at which the mean rests, with player 2 silent: x_ref and
            u_ref, moved by offset1 and the plant's drift. None if those push it without end.
        dt: The step in seconds that the gains assume, or None.
        states, inputs: Their names, or None. The labels of K1 become them.
        x_ref, u_ref, u_min, u_max: Player 1's setpoint and limits, or None. A number
            given for one of them stands for every entry.
        C, sensor_cov, sensor_limit, bias, bias_bar, bias_cov, delay, coast, stray, lookahead,
            x_min, x_max: As in a `Game`, in discrete time. A policy with any of these needs
            a `Fleet`.
        free_states: The states of the free modes that the gains leave, as in a `Solution`.
    """

    K1 = part(frozen)
    L1 = part(frozen)
    K2 = part(frozen_or_none)
    L2 = part(frozen_or_none)
    offset1 = part(frozen_or_none)
    offset2 = part(frozen_or_none)
    rest_point = part[tuple[Array, Array] | None](lambda pair: pair and tuple(map(frozen, pair)))
    free_states = part[tuple[int, ...]](tuple)
    _free_modes = part[dict[str, Array | None] | None]()
    _filter = part[dict[str, Array | None] | None]()
    _target = part[dict[str, Array | None] | None]()
    _last_input = part[dict[str, Array | None] | None]()
    _curvature = part[dict[str, Any] | None]()
    _plant = part[dict[str, Array | None] | None]()
    _one_gain = False  # L1 was left out, and so follows K1

    _DERIVED = ("rest_point", "free_states")
    _UNSHOWN = ("rest_point", "states", "inputs")

    def __init__(
        self,
        *,
        K1: ArrayLike,
        L1: ArrayLike | None = None,
        K2: ArrayLike | None = None,
        L2: ArrayLike | None = None,
        offset1: ArrayLike | None = None,
        offset2: ArrayLike | None = None,
        horizon: int | None = None,
        dt: float | None = None,
        states: Sequence[str] | None = None,
        inputs: Sequence[str] | None = None,
        x_ref: ArrayLike | None = None,
        u_ref: ArrayLike | None = None,
        u_min: ArrayLike | None = None,
        u_max: ArrayLike | None = None,
        C: ArrayLike | None = None,
        sensor_cov: ArrayLike | None = None,
        sensor_limit: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        bias_bar: ArrayLike | None = None,
        bias_cov: ArrayLike | None = None,
        delay: float | None = None,
        coast: float | None = None,
        stray: float | None = None,
        lookahead: int | bool | None = None,
        x_min: ArrayLike | None = None,
        x_max: ArrayLike | None = None,
    ) -> None:
        keys = locals().copy()
        del keys["self"]
        self.__dict__["_handle"] = go.call(go.facade_NewPolicy, keys=keys_for_go(keys))
        self.__dict__["_one_gain"] = L1 is None

    @cached_property
    def _handle(self) -> go.Handle:  # type: ignore[override]
        return self._make({})

    @classmethod
    def load(cls, path: Path) -> "Policy":
        """Read a policy file."""
        return cls._of(go.call(go.facade_LoadPolicy, path=path_text(path)))

    def replace(self, **changes: Any) -> "Policy":
        """Return a copy with some of the constructor's arguments changed.

        It keeps the plant, filter and free modes that a solved policy carries. An L1 that
        was left out follows K1.
        """
        unknown = changes.keys() - _KEYWORDS
        if unknown:
            raise InputError(f"a policy has no {min(unknown)}; it has {', '.join(_KEYWORDS)}")
        if designed := changes.keys() & _DESIGNED_FROM:
            raise InputError(f"the filter follows from {min(designed)}; change it in the game")
        if self._one_gain and not changes.keys() & {"K2", "L2"}:
            changes.setdefault("L1", None)
        changed = self._of(self._make(changes))
        changed.__dict__["_one_gain"] = "L1" in changes and changes["L1"] is None
        if changes.keys() & {"x_ref", "u_ref", "offset1"}:
            warn(changed._handle.read("rest"))
        return changed

    def _make(self, changes: dict[str, Any]) -> go.Handle:
        kept = {name: getattr(self, name) for name in _KEYWORDS}
        for name in _GROUPS:
            members = getattr(self, f"_{name}")
            kept[name] = members and go.args(**members)
        return go.call(go.facade_NewPolicy, keys=keys_for_go(kept | changes))

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown()
        if self.K2 is None and self.L2 is None and np.array_equal(self.K1, self.L1):
            del shown["L1"]
        return shown

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_one_gain": self._one_gain}

    def __setstate__(self, parts: dict[str, Any]) -> None:
        absent = dict.fromkeys([*_KEYWORDS, *(f"_{name}" for name in _GROUPS)])
        for name, value in (absent | parts).items():
            self.__dict__[name] = frozen(value) if isinstance(value, np.ndarray) else value

    def __repr__(self) -> str:
        inputs, states = self.K1.shape[-2:]
        given = [name for name in _KEYWORDS if getattr(self, name) is not None]
        held = ", ".join(name for name in given if name != "delay" or self.delay)
        return f"<mflq.Policy: states={states}, inputs={inputs}; has {held}>"


_KEYWORDS = tuple(inspect.signature(Policy).parameters)
# The keys that only a file or a solver gives, and those that it designs the filter from.
_GROUPS = ("plant", "free_modes", "filter", "target", "last_input", "curvature")
_DESIGNED_FROM = {"C", "sensor_cov", "bias", "bias_bar", "bias_cov"}


class Controller(go.Stepper):
    """Runs one player's law of a `Policy`, with its setpoint and limits.

    Threads may share a controller. With player=2 it gives the adversary's input,
    u2 = offset2 + K2 (x - xbar) + L2 (xbar - x_ref). A policy with a horizon needs the
    step's number too: `step(x, xbar, t=3)`.
    """

    def __init__(self, policy: Policy, *, player: int = 1) -> None:
        law = handle_of("policy", policy, Policy)
        handle = go.call(go.facade_NewController, policy=law, player=player)
        super().__init__(handle, handle.read("inputs"))
        self._policy, self._player = policy, player
        self._named = bool(policy.states or policy.inputs)
        if policy.states:
            vars(self).update(
                step=aligning(self.step, policy, x="states", xbar="states"),
                step_all=aligning(self.step_all, policy, X="states", xbar="states"),
            )

    @property
    def policy(self) -> Policy:
        """The policy that this was made from."""
        return self._policy

    @property
    def clamped(self) -> bool:
        """Whether the last step brought any input within its limits."""
        return self._handle.read("clamped")

    def set_reference(self, x_ref: ArrayLike | None = None, u_ref: ArrayLike | None = None) -> None:
        """Move the setpoint, as often as every tick. None means the policy's `rest_point`."""
        if self._named:
            x_ref = by_names(self._policy, "states", "x_ref", x_ref)
            u_ref = by_names(self._policy, "inputs", "u_ref", u_ref)
        go.direct("set_reference", controller=self._handle, x_ref=x_ref, u_ref=u_ref)

    def __reduce__(self) -> tuple[Any, ...]:
        return _controller, (self._policy, self._player, *self._handle.read("reference"))

    def __repr__(self) -> str:
        return f"<mflq.Controller: player {self._player} of {self._policy!r}>"


def _controller(
    policy: Policy, player: int, x_ref: Array | None, u_ref: Array | None
) -> Controller:
    controller = Controller.__new__(Controller)
    with suppress(Error):  # In a forked worker the first step raises it again; see Held.
        Controller.__init__(controller, policy, player=player)
        controller.set_reference(x_ref, u_ref)
    return controller
