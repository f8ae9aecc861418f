"""References that a plant can follow."""

from numpy.typing import ArrayLike

from . import _mflq as go
from ._alignment import by_names
from ._arrays import Array
from ._held import handle_of
from ._warnings import warn
from .game import Game


def feedforward(game: Game, path: ArrayLike) -> tuple[Array, Array]:
    """Return x_ref and u_ref: the plant's own trajectory that is nearest to a wanted path.

    Nearest is in the game's weights, on the states' distance from the path and on the inputs'
    from the game's u_ref. Give each step's rows to `Fleet.step`.

    Args:
        path: The wanted states, as (step, state) or (step, agent, state).

    Warns:
        SetpointWarning: The inputs pass the game's limits.
    """
    handle = handle_of("game", game, Game)
    found = go.call(go.facade_Feedforward, game=handle, path=by_names(game, "states", "path", path))
    x_ref, u_ref, warnings = found.read("")
    warn(warnings)
    return x_ref, u_ref
