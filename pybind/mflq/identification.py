"""Fitting a game's dynamics to recorded runs."""

import os
import re
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _mflq as go
from ._alignment import by_names
from ._arrays import Array, Path, frozen_or_none, path_text
from ._errors import InputError, NoSolution
from ._held import Held, handle_of, part
from ._progress import long_call
from ._warnings import warn
from .game import Game
from .simulation import Run

Episode = Run | Sequence[ArrayLike | None]
Data = ArrayLike | Path | Run | Sequence[Episode]
Names = str | Sequence[str]


class Fit(Held):
    """A game fitted to data, and what it rests on.

    Attributes:
        game: The fitted game, in discrete time.
        steps, transitions: The pairs of consecutive steps, and their rows.
        gaps, outliers: The breaks in the data, and the transitions left out as outliers.
        delay: The delay found, in steps.
        sensor_noise: Each sensor's standard deviation, or None if they are exact.
        u_ref: The game's new u_ref, or None if the data shows no need of one.
        no_rest: Whether no input within the limits holds x_ref, so that u_ref is only the nearest.
        mean_only: Whether K stays as given, since one agent cannot show it under barred dynamics.
        uncertainty: The largest standard error of an entry, as a share of its state's motion.
        lost: The share of the plants drawn from the uncertainty that the game's policy loses.
        refusal: Why the game should not be used, or None.
    """

    game = part(Game._of)
    steps = part(int)
    transitions = part(int)
    gaps = part(int)
    outliers = part(int)
    delay = part(float)
    sensor_noise = part[Array | None](frozen_or_none)
    u_ref = part[Array | None](frozen_or_none)
    no_rest = part(bool)
    mean_only = part(bool)
    uncertainty = part(float)
    lost = part(float)
    refusal = part[str | None](lambda error: None if error is None else str(error))

    def draw(self, seed: int) -> Game:
        """Return the game with dynamics, and any fractional delay, drawn from the uncertainty."""
        if "_handle" not in vars(self):
            raise InputError("a Fit that was pickled or copied cannot draw; draw from the first")
        return Game._of(go.call(go.facade_DrawGame, fit=self._handle, seed=seed))

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown()
        game = shown.pop("game")
        fitted = {name: getattr(game, name) for name in ("A", "B1", "B2", "A_bar", "B1_bar")}
        return shown | {f"game.{name}": each for name, each in fitted.items() if np.any(each)}

    def __repr__(self) -> str:
        verdict = "refused" if self.refusal else "accepted"
        figures = f"transitions={self.transitions}, uncertainty={self.uncertainty:.2g}"
        return f"<mflq.Fit: {verdict}, {figures}, delay={self.delay:.3g}>"


def identify(
    game: Game,
    x: Data,
    u1: ArrayLike | None = None,
    u2: ArrayLike | None = None,
    *,
    states: Names | None = None,
    inputs: Names | None = None,
    adversary_inputs: Names | None = None,
    step: str | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    agent: str | None = None,
) -> Game:
    """Return the game with its dynamics and noise fitted to recorded data, in discrete time.

    It gains `sensor_cov`, `delay` and a new `u_ref` where the data shows them. The weights are
    kept, and so are B2 without u2, and A where C hides states. `fit` also says what this rests on.

    Args:
        x: The states, or the readings if the game has a C: (steps + 1, agents, n), or
            (steps + 1, n) for one agent. Without u1 it is the path of a recording, a pandas
            DataFrame with a recording's columns, a `Run`, or a list of episodes, each of which
            is a `Run`, `(x, u1)` or `(x, u1, u2)`. A `Run` gives its `y` to a game with
            a `sensor_cov`, and otherwise its exact `x`.
        u1, u2: The inputs that were sent, (steps, agents, m); or (steps, m).
        states, inputs, adversary_inputs: The columns of a recording or DataFrame that stand for
            x1, x2, ..., for u1, u2, ... and for w1, w2, ..., in the game's order.
        step, time, agent: The column that counts the steps or else holds their times, and the
            one that tells the agents apart. They are found by themselves under the usual names.
        time_unit: "s", "ms", "us" or "ns".

    Raises:
        NoSolution: The data does not excite the system, or the fit's policy could lose a plant
            that suits the data as well. The message gives the remedy, and `.result` any `Fit`.
    """
    columns = _columns(states, inputs, adversary_inputs, step, time, time_unit, agent)
    return _fit(game, x, u1, u2, columns).game


def fit(
    game: Game,
    x: Data,
    u1: ArrayLike | None = None,
    u2: ArrayLike | None = None,
    *,
    states: Names | None = None,
    inputs: Names | None = None,
    adversary_inputs: Names | None = None,
    step: str | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    agent: str | None = None,
) -> Fit:
    """Do as `identify`, and return the game with its uncertainty and what the data showed."""
    columns = _columns(states, inputs, adversary_inputs, step, time, time_unit, agent)
    return _fit(game, x, u1, u2, columns)


def _columns(*values: object) -> dict[str, object]:
    """Return the keywords that name columns, as Go reads them."""
    lists = ("states", "inputs", "adversary_inputs")
    columns = dict(zip((*lists, "step", "time", "time_unit", "agent"), values, strict=True))
    for key in lists:
        value = columns[key]
        if value is not None:
            names = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
            columns[key] = go.args(**{str(i): str(name) for i, name in enumerate(names)})
    return columns


def _fit(game: Game, x: Any, u1: Any, u2: Any, columns: dict[str, object]) -> Fit:
    given = handle_of("game", game, Game)
    if u1 is None and u2 is not None:
        raise InputError("u2 is given, but u1 is not")
    if u1 is None and isinstance(x, (str, os.PathLike)):
        handle = _read(given, path_text(x), path_text(x), columns)
    elif u1 is None and hasattr(x, "to_csv"):
        handle = _read_frame(given, x, columns)
    else:
        for key, value in columns.items():
            if value is not None:
                raise InputError(f"{key} describes a recording or a DataFrame, but x is neither")
        episodes = {str(i): _arrays(game, e) for i, e in enumerate(_episodes(x, u1, u2))}
        handle = go.call(go.facade_Identify, game=given, episodes=go.args(**episodes))
    fitted = Fit._of(handle)
    if fitted.refusal is not None:
        error = NoSolution(fitted.refusal)
        error.result = fitted
        raise error
    warn(handle.read("warnings"), depth=2)
    return fitted


def _read(game: go.Handle, path: str, name: str, columns: dict[str, object]) -> go.Handle:
    read = go.facade_IdentifyRecording
    return long_call("fitting", False, read, game=game, path=path, name=name, **columns)


def _read_frame(game: go.Handle, frame: Any, columns: dict[str, object]) -> go.Handle:
    """Pass a DataFrame through the one reader of recordings."""
    with TemporaryDirectory() as folder:
        path = os.path.join(folder, "frame.csv")
        frame.to_csv(path)
        try:
            return _read(game, path, "DataFrame", columns)
        except (InputError, NoSolution) as error:
            error.args = (re.sub(r"^DataFrame:(\d+)", _row_of_line, str(error)),)
            raise


def _row_of_line(place: re.Match[str]) -> str:
    row = int(place[1]) - 2  # lines count from 1, and the first is the header
    return f"DataFrame, row {row}" if row >= 0 else "DataFrame"


def _episodes(x: Any, u1: Any, u2: Any) -> Sequence[Any]:
    if u1 is None:
        return x if isinstance(x, (list, tuple)) else [x]
    # One run has more steps of x than of u1, so lists of one length can only hold episodes.
    if isinstance(x, list) and isinstance(u1, list) and len(x) == len(u1):
        if u2 is not None and len(u2) != len(x):
            raise InputError(f"u2 has {len(u2)} episodes, but x has {len(x)}")
        if all(hasattr(states, "__len__") for states in x + u1) and all(
            len(states) == len(inputs) + 1 for states, inputs in zip(x, u1, strict=True)
        ):
            return list(zip(x, u1, [None] * len(x) if u2 is None else u2, strict=True))
    return [(x, u1, u2)]


def _arrays(game: Game, episode: object) -> object:
    if isinstance(episode, Run):
        if game.C is not None and episode.y is None:
            raise InputError("the game has a C, but the Run has no readings; leave C out")
        read = episode.x if game.sensor_cov is None or episode.y is None else episode.y
        return go.args(x=read, u1=episode.u1, u2=episode.u2)
    if isinstance(episode, (list, tuple)) and len(episode) in (2, 3):
        x, u1, u2 = (*episode, None)[:3]
        x, u1 = by_names(game, "states", "x", x), by_names(game, "inputs", "u1", u1)
        return go.args(x=x, u1=u1, u2=u2)
    raise InputError(
        "without u1, x must be a recording's path, a DataFrame, or episodes that are each a Run, "
        f"(x, u1) or (x, u1, u2), not {type(episode).__name__}"
    )
