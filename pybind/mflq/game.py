"""The game: its dynamics, costs and noise."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from . import _mflq as go
from ._alignment import aligned, listed
from ._arrays import Labelled, Path, frozen, frozen_or_none, path_text
from ._held import Compared, part
from ._labels import is_labelled, names_or_none
from ._models import keys_as_loaded, keys_of_system

# Keys that say the same thing another way.
_DISPLACES = {"B": "B1", "R": "R1", "S": "S1", "gamma": "discount_rate", "discount_rate": "gamma"}


def keys_for_go(keys: dict[str, Any]) -> go.Args:
    """Return the keys of a game or a policy, with any labelled ones in order."""
    if keys["states"] is not None or keys["inputs"] is not None:
        listed(keys)
    for key in ("x_ref", "u_ref", "bias"):  # these do not raise Labelled
        if keys[key] is not None and is_labelled(keys[key]):
            break
    else:
        try:
            return go.given(keys)
        except Labelled:
            pass
    return go.given(aligned(keys, name=True))


class SharedKeys(Compared):
    """What a game and a policy both have."""

    horizon = part[int | None]()
    dt = part[float | None]()
    states = part(names_or_none)
    inputs = part(names_or_none)
    x_ref = part(frozen_or_none)
    u_ref = part(frozen_or_none)
    u_min = part(frozen_or_none)
    u_max = part(frozen_or_none)
    C = part(frozen_or_none)
    sensor_cov = part(frozen_or_none)
    sensor_limit = part(frozen_or_none)
    bias = part(frozen_or_none)
    bias_bar = part(frozen_or_none)
    bias_cov = part(frozen_or_none)
    delay = part(lambda steps: float(steps or 0))
    coast = part[float | None]()
    stray = part[float | None]()
    lookahead = part[int | bool | None]()
    x_min = part(frozen_or_none)
    x_max = part(frozen_or_none)

    def save(self, path: Path) -> None:
        """Write its file, atomically, in numbers that read back exactly."""
        go.call(go.facade_Save, saved=self._handle, path=path_text(path))


class Game(SharedKeys):
    """A zero-sum mean-field LQ game, which cannot be changed once made.

    Each agent moves as

        x' = A x + A_bar xbar + B1 u1 + B1_bar u1bar + B2 u2 + B2_bar u2bar + noise

    where a bar is the population's mean. With y = x - xbar and v = u - ubar, player 1
    minimises, and player 2 maximises, the sum over time of gamma^t times

        y'Q y + xbar'(Q + Q_bar) xbar + v1'R1 v1 + u1bar'(R1 + R1_bar) u1bar
                                      - v2'R2 v2 - u2bar'(R2 + R2_bar) u2bar

    The keywords are the keys of a game file, and all are attributes too.

    Args:
        A, B1, Q, R1: Required: (n, n), (n, m1), (n, n), (m1, m1). B and R also name B1 and R1.
        B2, R2: (n, m2), (m2, m2). Without them there is one player.
        A_bar, B1_bar, B2_bar, Q_bar, R1_bar, R2_bar: Zero by default.
        S1, S2, S1_bar, S2_bar: Cross terms, (n, m1) and (n, m2): a block's cost gains
            2 x'S1 u1 + 2 x'S2 u2. S also names S1.
        drift, Q_lin, R1_lin: x' gains drift, and the cost 2 Q_lin'x + 2 R1_lin'u1.
        horizon: The number of steps after which the game ends. Each matrix or vector above, and
            the noise's covariances, may then have a leading axis of that length, written in full.
        Q_final, Q_final_bar, Q_final_lin: The last state's cost, as Q, Q_bar and Q_lin are.
        indefinite: True allows a cost that is not semi-definite in x and u1.
        gamma: The discount, in (0, 1]; 1 by default.
        discount_rate: For each second, in gamma's place: gamma = exp(-discount_rate dt).
        init_cov, init_cov_common, init_mean: The initial state's own and common
            covariance (identity) and its mean (zero).
        noise_cov, noise_cov_common: The covariance of each step's own and common noise (zero).
        dt, continuous: The step in seconds, and whether A, B and drift are in continuous
            time, to be held over that step. Weights, noise and discount are per step.
        states, inputs: Names for the states and for player 1's inputs. DataFrames and Series
            are put in their order; without them, the labels of A and B1 become the names.
        x_ref, u_ref, u_min, u_max: Player 1's setpoint and limits, passed on to policies.
        C, sensor_cov: An agent measures y = C x + noise of this covariance. With either
            sensor_cov or bias, policies get a Kalman filter and need a `Fleet`.
        sensor_limit: A larger reading counts as not finite.
        bias, bias_bar, bias_cov: The columns along which an unknown, slowly changing load
            pushes the state, as B1's do, and the covariance of its change in a step.
            bias=B1 gives integral action without wind-up.
        delay: Steps from sending an input until it acts; it may be fractional.
        coast: Seconds, or steps without dt, that an agent runs on prediction alone.
        stray: How many times the median agent's demand marks a stray; inf for never.
        lookahead: Steps over which a `Fleet` plans for the limits; True chooses them.
        x_min, x_max: Soft limits on the states themselves. They need lookahead.

    For a weight or covariance, a number means that multiple of the identity and a flat
    list a diagonal. A flat B1 or B2 is a column. `Game(**scipy.io.loadmat(path))` and
    `Game(**numpy.load(path))` take a file whose variables are named as the keys.
    """

    A = part(frozen)
    B1 = part(frozen)
    B2 = part(frozen_or_none)
    Q = part(frozen)
    R1 = part(frozen)
    R2 = part(frozen_or_none)
    A_bar = part(frozen)
    B1_bar = part(frozen)
    B2_bar = part(frozen_or_none)
    Q_bar = part(frozen)
    R1_bar = part(frozen)
    R2_bar = part(frozen_or_none)
    S1 = part(frozen_or_none)
    S2 = part(frozen_or_none)
    S1_bar = part(frozen_or_none)
    S2_bar = part(frozen_or_none)
    drift = part(frozen_or_none)
    Q_lin = part(frozen_or_none)
    R1_lin = part(frozen_or_none)
    Q_final = part(frozen_or_none)
    Q_final_bar = part(frozen_or_none)
    Q_final_lin = part(frozen_or_none)
    indefinite = part(bool)
    gamma = part(float)
    discount_rate = part[float | None]()
    init_cov = part(frozen)
    init_cov_common = part(frozen)
    init_mean = part(frozen)
    noise_cov = part(frozen)
    noise_cov_common = part(frozen)
    continuous = part(bool)
    sizes = part[tuple[int, int, int]](tuple)
    """The number of states, and of each player's inputs."""

    _keys = part[dict[str, Any]]()

    _DERIVED = ("_keys", "sizes")

    def __init__(
        self,
        *,
        A: ArrayLike | None = None,
        B1: ArrayLike | None = None,
        Q: ArrayLike | None = None,
        R1: ArrayLike | None = None,
        B2: ArrayLike | None = None,
        R2: ArrayLike | None = None,
        A_bar: ArrayLike | None = None,
        B1_bar: ArrayLike | None = None,
        B2_bar: ArrayLike | None = None,
        Q_bar: ArrayLike | None = None,
        R1_bar: ArrayLike | None = None,
        R2_bar: ArrayLike | None = None,
        S1: ArrayLike | None = None,
        S2: ArrayLike | None = None,
        S1_bar: ArrayLike | None = None,
        S2_bar: ArrayLike | None = None,
        drift: ArrayLike | None = None,
        Q_lin: ArrayLike | None = None,
        R1_lin: ArrayLike | None = None,
        horizon: int | None = None,
        Q_final: ArrayLike | None = None,
        Q_final_bar: ArrayLike | None = None,
        Q_final_lin: ArrayLike | None = None,
        indefinite: bool | None = None,
        gamma: float | None = None,
        discount_rate: float | None = None,
        init_cov: ArrayLike | None = None,
        init_cov_common: ArrayLike | None = None,
        init_mean: ArrayLike | None = None,
        noise_cov: ArrayLike | None = None,
        noise_cov_common: ArrayLike | None = None,
        dt: float | None = None,
        continuous: bool | None = None,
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
        **aliases: ArrayLike | None,
    ) -> None:
        keys = locals() | aliases
        del keys["self"], keys["aliases"]
        if "__header__" in aliases or lookahead is not None:
            keys = keys_as_loaded(keys)
        self.__dict__["_handle"] = go.direct("game", keys=keys_for_go(keys))

    @cached_property
    def _handle(self) -> go.Handle:  # type: ignore[override]
        return Game(**self._keys)._handle

    @classmethod
    def load(cls, path: Path) -> "Game":
        """Read a game file, in YAML or JSON."""
        return cls._of(go.call(go.facade_LoadGame, path=path_text(path)))

    @classmethod
    def from_system(cls, system: Any, *, adversary_inputs: int = 0, **keys: Any) -> "Game":
        """Make a game of a state-space system of python-control or SciPy.

        Args:
            system: Gives A, B1, C, and dt if it is discrete. Its D must be zero.
            adversary_inputs: How many of its last inputs are player 2's.
            keys: The game's others. A continuous system needs dt. A C that is not the identity
                needs sensor_cov; or C=None sets C and D aside, and feeds back the whole state.
        """
        return cls(**keys_of_system(system, adversary_inputs, keys))

    def replace(self, **changes: Any) -> "Game":
        """Return a copy with some keys changed. None restores a key's default."""
        displaced = {_DISPLACES[key]: None for key in changes.keys() & _DISPLACES.keys()}
        return Game(**self._keys | displaced | changes)

    def discrete(self) -> "Game":
        """Return the same game with its dynamics in discrete time."""
        return self._of(self._handle.read("discrete")) if self.continuous else self

    def _shown(self) -> dict[str, Any]:
        given = self._keys.keys() - {"states", "inputs"}  # which label the others
        return {name: self._keys[name] for name in self._parts() if name in given}

    def __getstate__(self) -> dict[str, Any]:
        return {"_keys": self._keys}

    def __repr__(self) -> str:
        states, inputs1, inputs2 = self.sizes
        inputs = f"{inputs1}+{inputs2}" if inputs2 else inputs1
        step = f", dt={self.dt:g}" if self.dt else ""
        step += f", horizon={self.horizon}" if self.horizon else ""
        return f"<mflq.Game: states={states}, inputs={inputs}, gamma={self.gamma:g}{step}>"


go.bypass_init(Game)
