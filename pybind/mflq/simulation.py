"""Running a game's dynamics."""

from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _mflq as go
from ._alignment import by_names
from ._arrays import Array, Path, refuse_masked
from ._errors import InputError, NoSolution
from ._frames import run_frame
from ._held import Held, handle_of, part
from ._labels import is_labelled, names_or_none
from ._progress import Progress, long_call
from .equilibrium import pair
from .fleet import Status
from .game import Game
from .policy import Policy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Distribution = Literal["gaussian", "uniform"]


def _status_names(codes: Array | None) -> NDArray[np.str_] | None:
    return None if codes is None else np.array(get_args(Status))[codes.astype(np.intp)]


class Run(Held):
    """One simulated trajectory, and an estimate of the policy's cost.

    Attributes:
        x: The states, (steps + 1, agents, n). The mean-field limit records one agent.
        u1, u2: The inputs, (steps, agents, m). u2 is None in a game of one player.
        xbar: The population's mean, (steps + 1, n).
        y: What the game's sensors read, (steps + 1, agents, sensors); None without sensor_cov.
        bias: The true load, (steps, agents, columns); None unless the game has a bias.
        x_hat, bias_hat: The policy's estimates at each step, NaN for an agent that it has
            lost; None if it keeps none.
        status: `Fleet.status` at each step, (steps, agents); None where no fleet was needed.
        clamped: The share of the agents' steps, over all rollouts, with an input at a limit.
        cost, std_err: The mean cost of `rollouts` independent runs, and its standard error.
        costs: Each run's cost, (rollouts,), averaged over the agents; None past a million
            rollouts, or if one diverges.
        per_step: Whether the cost is an average per step, as with noise and no discount.
        dt, states, inputs: The game's time step and names, or None.
    """

    x = part[Array]()
    u1 = part[Array]()
    u2 = part[Array | None]()
    xbar = part[Array]()
    y = part[Array | None]()
    bias = part[Array | None]()
    x_hat = part[Array | None]()
    bias_hat = part[Array | None]()
    status = part(_status_names)
    clamped = part(float)
    cost = part(float)
    std_err = part(float)
    costs = part[Array | None]()
    rollouts = part(int)
    per_step = part(bool)
    dt = part[float | None](lambda dt: dt or None)
    states = part(names_or_none)
    inputs = part(names_or_none)

    _UNSHOWN = ("states", "inputs", "y", "bias", "x_hat", "bias_hat", "status", "costs")

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each agent at each step, as `identify` reads."""
        return run_frame(self)

    def plot(self, path: Path | None = None) -> "Figure":
        """Draw the states and inputs against time, and save the figure if given a path."""
        from ._plots import plot_run

        return plot_run(self, path)

    def __repr__(self) -> str:
        steps, agents, _ = self.u1.shape
        cost = f"{self.cost:.6g} +- {self.std_err:.2g}"
        return f"<mflq.Run: steps={steps}, agents={agents}, cost={cost}>"


# The other arguments of simulate are the keys of Go's sim.Scenario.
_NOT_OPTIONS = frozenset({"game", "policy", "adversary", "start", "bias", "agent_Q", "progress"})


def simulate(
    game: Game,
    policy: Policy,
    *,
    agents: int | None = 100,
    steps: int | None = None,
    seed: int = 0,
    adversary: Literal["policy", "silent", "worst-case"] | ArrayLike = "policy",
    start: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    dither: float | None = None,
    rollouts: int | None = None,
    noise: Distribution = "gaussian",
    init: Distribution | None = None,
    agent_Q: ArrayLike | None = None,
    workers: int | None = None,
    progress: Progress = None,
) -> Run:
    """Run a policy, with its setpoint and limits, on a game's dynamics.

    The game is the true plant, with its sensors, bias and delay. The policy has its own model,
    and runs as it would in a `Fleet`. Player 2 sees the exact state, and acts at once.

    Args:
        agents: The size of the population; None is the mean-field limit.
        steps: 500 by default; in a game with a horizon, that.
        seed: Fixes the result, whatever the number of workers.
        adversary: Player 2 follows the policy's K2 and L2, is silent, or best-responds. An
            array gives its inputs: (steps, m2) for all agents alike, or (steps, agents, m2).
        start: The initial state in place of a random one: (n,) for all agents, or (agents, n).
        bias: The true load along the game's bias columns, likewise; zero by default. It walks
            at random if the game has a bias_cov.
        dither: The standard deviation of random terms added to player 1's inputs, which
            excite the system enough for `identify`.
        rollouts: How many runs the cost is averaged over; by default, to suit their size.
        noise, init: The distribution of the noise and, if it differs, of the initial state.
        agent_Q: Each agent's own state weight, (agents, n, n).

    Raises:
        NoSolution: A rollout diverges. Its `result` is a `Run` of that rollout, with a NaN cost.
    """
    options = {name: value for name, value in locals().items() if name not in _NOT_OPTIONS}
    options["dither"] = dither or None
    handles = pair(game, policy)
    if is_labelled(start):
        start = by_names(game if game.states else policy, "states", "start", start)
    given = dict(
        options=go.args(**options), adversary=adversary, start=start, bias=bias, agent_Q=agent_Q
    )
    handle = long_call("simulating", progress, go.facade_Simulate, **handles, **given)
    run, divergence = Run._of(handle), handle.read("divergence")
    if divergence is not None:
        error = NoSolution(f"{divergence}; this exception's .result holds the trajectory")
        error.result = run
        raise error
    return run


class Simulator:
    """A game's own dynamics as a batched simulator, in the form that `train` takes as `oracle`.

    It pickles, so an executor can run it elsewhere. The options are those of `simulate`.
    Like the exact cost, it works about the setpoint and knows no limits. It refuses a game
    with sensors, a bias, a delay or any other key that needs a `Fleet`.
    """

    def __init__(
        self,
        game: Game,
        *,
        agents: int | None = None,
        noise: Distribution = "gaussian",
        init: Distribution | None = None,
        agent_Q: ArrayLike | None = None,
        workers: int | None = None,
    ) -> None:
        self._game = game
        self._options: dict[str, Any] = dict(
            agents=agents, noise=noise, init=init, agent_Q=deepcopy(agent_Q), workers=workers
        )
        _ = self._handle  # Bad options are refused now.

    @cached_property
    def _handle(self) -> go.Handle:
        game = handle_of("game", self._game, Game)
        options = dict(self._options)
        weights = options.pop("agent_Q")
        return go.call(
            go.facade_NewSimulator, game=game, options=go.args(**options), agent_Q=weights
        )

    @property
    def agents(self) -> int | None:
        """The size of the population; None in the mean-field limit."""
        return self._options["agents"]

    def __call__(
        self,
        K1: ArrayLike,
        L1: ArrayLike,
        K2: ArrayLike | None,
        L2: ArrayLike | None,
        seeds: ArrayLike,
        *,
        gamma: float,
        horizon: int,
        moments: bool = True,
        offset1: ArrayLike | None = None,
        offset2: ArrayLike | None = None,
    ) -> tuple[Array, Array | None, Array | None]:
        """Run one rollout for each seed, under gains (rollouts, m, n) and offsets (rollouts, m).

        Returns:
            The discounted costs, (rollouts,), and the discounted second moments Sy of
            x - xbar and Sz of xbar, (rollouts, n, n), which are None without `moments`.
        """
        outcome = go.call(
            go.facade_Rollouts,
            simulator=self._handle,
            K1=K1,
            L1=L1,
            K2=K2,
            L2=L2,
            seeds=_seed_array(seeds),
            gamma=gamma,
            horizon=horizon,
            moments=moments,
            offset1=offset1,
            offset2=offset2,
        )
        return tuple(outcome.read(""))

    def __getstate__(self) -> dict[str, Any]:
        return {"_game": self._game, "_options": self._options}

    def __repr__(self) -> str:
        return f"<mflq.Simulator: agents={self.agents} of {self._game!r}>"


def _seed_array(seeds: Any) -> NDArray[np.uint64]:
    refuse_masked("seeds", seeds)
    if not (isinstance(seeds, np.ndarray) and seeds.dtype == np.uint64):
        # By way of objects, since NumPy makes floats of large and small ints in one list.
        seeds = np.array(seeds, dtype=object)
        if not all(isinstance(s, int | np.integer) and 0 <= s < 2**64 for s in seeds.flat):
            raise InputError("seeds must be ints from 0 to 2**64 - 1")
    return np.require(seeds, np.uint64, ["C", "ALIGNED", "ENSUREARRAY"])
