"""Learning a game's saddle point from an environment's steps."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import _mflq as go
from ._arrays import Path, as_array, frozen
from ._environments import Single, Vector
from ._errors import InputError
from ._held import part
from ._progress import Progress, long_call
from ._warnings import warn
from .game import Game
from .identification import Fit
from .training import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Learned(Result):
    """What `learn` reached: a `Result` whose cost and certificate are those of the fitted game.

    Its history has a row for each fit that gave a policy, without norms or steps.

    Attributes:
        game: The fitted game, of which the policy is the equilibrium.
        fit: What that rests on, with `draw(seed)` for other games that suit the data.
        converged: Whether the fit is accepted, every plant drawn from its uncertainty has a
            saddle point, and `error_bound` is within the tolerance.
        error_bounds: The error bound at each row of the history.
    """

    game = part(Game._of)
    fit = part(Fit._of)
    error_bounds = part(frozen)

    _UNSHOWN = ("history", "game", "fit", "error_bounds")

    def plot(self, path: Path | None = None) -> "Figure":
        """Draw the error bound and how the gains settle, and save the figure if given a path."""
        from ._plots import plot_learned

        return plot_learned(self, path)

    def __repr__(self) -> str:
        verdict = "converged" if self.converged else "not converged"
        return (
            f"<mflq.Learned: {verdict}, samples={self.samples}, error_bound={self.error_bound:.2g}>"
        )


def learn(
    env: Any,
    *,
    adversary_inputs: int = 0,
    samples: float | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    dither: ArrayLike | None = None,
    progress: Progress = None,
    **keys: Any,
) -> Learned:
    """Learn the saddle point of an environment's game, with no model and no start.

    It explores, fits the dynamics as `identify` does, solves the fitted game, and explores
    again with that knowledge. The environment's rewards play no part.

    Args:
        env: Has Gymnasium's `reset(seed=)` and `step(action)`, and may be a vector
            environment. An observation is one state, or a row for each agent. An action has
            player 1's inputs and then player 2's, likewise. It stays within the bounds of
            `action_space`, which become the policy's limits.
        keys: Those of `Game`, less the dynamics and their noise. Q and R1 are required.
        adversary_inputs: How many of an action's last inputs are player 2's, who needs R2.
        samples: How many steps of one agent to take. By default it takes what the tolerance
            needs, and at most 1e6.
        tolerance: The bound on the gains' relative error that counts as converged. By
            default it aims for 0.01, and accepts 0.05.
        dither: The standard deviation of each input's random part, in place of one that
            adapts to the plant.
        progress: Show a bar (by default on a terminal, after a second), or call
            progress(done, total).

    Raises:
        NoSolution: The fitted game has no saddle point.
        NotConverged: Learning stopped short; `result` has its last policy, if any. Given
            `samples`, that policy is returned instead, with `converged` false.
    """
    if not (hasattr(env, "reset") and hasattr(env, "step")):
        raise InputError(f"env must have reset and step methods, which {type(env).__name__} lacks")
    for name in ("A", "B", "B1", "B2"):
        if keys.pop(name, None) is not None:
            raise InputError(
                f"{name} belongs to the dynamics, which learn takes from the environment; "
                "leave it out"
            )
    m2 = adversary_inputs
    if not isinstance(m2, int | np.integer) or m2 < 0 or (m2 > 0) != (keys.get("R2") is not None):
        raise InputError(
            f"adversary_inputs is {m2!r}, but must count player 2's inputs: "
            "at least 1 with R2, and 0 without"
        )

    weight = keys.get("R1", keys.get("R"))
    sizes = () if weight is None else as_array("R1", weight).shape
    weighted = sizes[0] + m2 if sizes else None
    adapter = (Vector if hasattr(env, "num_envs") else Single)(env, weighted, m2)
    n, m1 = adapter.states, adapter.inputs - m2
    if m1 < 1 or weighted not in (None, adapter.inputs):
        raise InputError(
            f"an action has {adapter.inputs} inputs, but adversary_inputs is {m2}, "
            + (f"and R1 has {sizes[0]} more" if sizes else "which leaves player 1 none")
        )
    state_weight = keys.get("Q")
    if state_weight is not None and as_array("Q", state_weight).shape[:1] not in ((), (n,)):
        raise InputError(f"Q has {len(state_weight)} states, but the observation has {n}")
    B2 = np.zeros((n, m2)) if m2 else None
    blank = Game(A=np.zeros((n, n)), B1=np.zeros((n, m1)), B2=B2, **keys)

    handle = long_call(
        "learning",
        progress,
        go.facade_Learn,
        options=go.given({"samples": samples, "seed": seed, "tolerance": tolerance}),
        game=blank._handle,
        dither=dither,
        low=adapter.low,
        high=adapter.high,
        copies=adapter.copies,
        reset=adapter.reset,
        step=adapter.step,
    )
    result = Learned._of(handle)
    error = handle.read("error")
    if error:
        error.result = result
        raise error
    warn(handle.read("warnings"))
    return result
