"""Learning a game's saddle point by policy gradients."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from . import _mflq as go
from ._arrays import Array, Path, path_text
from ._display import Shown
from ._errors import InputError
from ._frames import history_columns, history_frame
from ._held import Held, handle_of, part
from ._oracle import BatchedSimulator, Oracle
from ._progress import Progress, long_call
from ._tables import grid
from ._warnings import warn
from .equilibrium import Gradient
from .game import Game
from .policy import Policy
from .reports import Certificate, certificate_of
from .simulation import Simulator

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class History(Shown):
    """The course of training as columns. Row 0 is the start, and each iteration adds one.

    Attributes:
        iteration, samples: How many iterations and simulated steps led to the row.
        cost, gradient_norm: At the row's gains; estimates under a sampled oracle.
        mapping_norm: The norm of the gradient mapping of the step that led to the row.
        residual: The distance from stationary gains, relative to their scale.
        step: The size of that step in the deviation and mean blocks, (rows, 2).
        K1, L1, K2, L2: The gains, (rows, m, n). A very long run keeps them for some rows
            only, and the others are NaN. Under a fractional delay, the gains on the last input
            follow as further columns.
    """

    iteration: NDArray[np.int64]
    samples: NDArray[np.int64]
    cost: Array
    gradient_norm: Array
    mapping_norm: Array
    residual: Array
    step: Array
    K1: Array
    L1: Array
    K2: Array
    L2: Array
    _last: Policy

    def __len__(self) -> int:
        return len(self.iteration)

    def policy(self, row: int) -> Policy:
        """Return the gains of a row as a policy, with the setpoint, limits, dt and plant."""
        if np.isnan(self.K1[row]).all():
            raise InputError(f"the gains of row {row} were not kept; those at powers of two were")
        names = ["K1", "L1", "K2", "L2"] if self.K2.size else ["K1", "L1"]
        states = self._last.K1.shape[1]
        changes: dict[str, Any] = {name: getattr(self, name)[row, :, :states] for name in names}
        if self.K1.shape[2] > states:
            last = {name: getattr(self, name)[row, :, states:] for name in names}
            changes["last_input"] = go.args(**last)
        return Policy._of(self._last._make(changes))

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with the columns of `Result.write_csv`."""
        return history_frame(self)

    def _shown(self) -> dict[str, Any]:
        named = history_columns(self)
        rows, columns = named.pop("iteration"), list(named.values())
        return {"": grid("iteration", rows, list(named), lambda i, j: columns[j][i])}

    def __repr__(self) -> str:
        columns = ", ".join(name for name in vars(self) if name != "_last")
        return f"<mflq.History: {len(self)} rows of {columns}>"


def _history_of(columns: dict[str, Any]) -> History:
    columns["_last"] = Policy._of(columns["_last"])
    counts = {name: columns.pop(name).astype(np.int64) for name in ("iteration", "samples")}
    return History(counts["iteration"], counts["samples"], **columns)


class Result(Held):
    """What training reached.

    Attributes:
        policy: The learned gains. Under a user's simulator it carries no plant.
        converged: On the model, whether they are a certified saddle point; on samples,
            whether they pass the statistical test that `reason` states.
        reason: Why training stopped, and the evidence.
        error_bound: On samples, a bound on every gain's relative error, bias included, with
            95% confidence; inf if they give none. NaN on the model, which has the certificate.
        cost: The policy's cost; an estimate under a user's simulator.
        iterations, samples: How many were used. A sample is one time step of one agent.
        method, scheme: The rule and scheme that ran.
        history: The course of training.
        certificate: The model's verdict on the policy; None under a user's simulator.
    """

    policy = part(Policy._of)
    converged = part(bool)
    reason = part(str)
    error_bound = part(float)
    cost = part(float)
    iterations = part(int)
    samples = part(int)
    method = part(str)
    scheme = part(str)
    history = part(_history_of)
    certificate = part[Certificate | None](lambda record: record and certificate_of(record))
    _csv = part(str)
    _gain_errors = part[dict[str, Any]]()  # Go's train.GainErrors

    _UNSHOWN: ClassVar[tuple[str, ...]] = ("history",)

    def write_csv(self, path: Path) -> None:
        """Write the history as CSV, atomically, with a column for each entry of the gains."""
        go.call(go.facade_WriteFile, path=path_text(path), text=self._csv)

    def plot(self, path: Path | None = None) -> "Figure":
        """Draw the gains' error, norms, step and gains, and save the figure if given a path."""
        from ._plots import plot_result

        return plot_result(self, path)

    def __repr__(self) -> str:
        verdict = "converged" if self.converged else "not converged"
        samples = f", samples={self.samples}" if self.samples else ""
        return (
            f"<mflq.Result: {self.scheme} {self.method}, {verdict}, "
            f"iterations={self.iterations}{samples}, cost={self.cost:.6g}>"
        )


def _take_simulator(
    options: dict[str, Any], executor: Executor | None
) -> go.Handle | Oracle | None:
    """Remove an oracle that is a simulator from the options, and return it as Go takes it."""
    oracle = options["oracle"]
    if not callable(oracle):
        if executor is not None:
            raise InputError("an executor needs a simulator to run, such as oracle=Simulator(game)")
        return None
    options["oracle"] = None
    if isinstance(oracle, Simulator) and options["agents"] is None:
        options["agents"] = oracle.agents
    if isinstance(oracle, Simulator) and executor is None:
        return oracle._handle
    return Oracle(oracle, executor, options["workers"])


def train(
    game: Game,
    *,
    method: Literal["gradient", "natural", "gauss-newton", "quasi-newton"] | None = None,
    scheme: Literal["nested", "alternating", "simultaneous"] = "nested",
    leader: Literal[1, 2] = 2,
    project: bool = False,
    oracle: Literal["model", "mkv", "population"] | BatchedSimulator = "model",
    estimator: Literal["two-point", "one-point"] = "two-point",
    seed: int = 0,
    step: float | None = None,
    start: Policy | None = None,
    iterations: int | None = None,
    inner_steps: int | None = None,
    tolerance: float | None = None,
    zeta: float | None = None,
    samples: float | None = None,
    radius: float | None = None,
    horizon: int | None = None,
    batch: int | None = None,
    agents: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = None,
) -> Result:
    """Learn a game's saddle point. Each option overrides only itself.

    With the cost's gradient 2 E S and the curvature O, player 1 steps against, and
    player 2 along: step 2 E S ("gradient"), step 2 E ("natural"), step 2 O^-1 E
    ("gauss-newton") or O^-1 E ("quasi-newton").

    Args:
        method: By default "quasi-newton" when nested on the model, "gauss-newton" under
            the other schemes, and "natural" on samples.
        scheme: Before each step of the `leader`, the follower best-responds ("nested") or
            takes `inner_steps` steps ("alternating"); or both step at once.
        project: Keep Q - K2'R2 K2 >= zeta I. Player 2 must lead.
        oracle: Where gradients come from: the model, the mean-field simulator ("mkv"),
            the simulator of `agents` agents ("population"), or a `BatchedSimulator`, for
            which the game supplies only sizes, weights and discount.
        estimator: Whether a perturbation is run with both signs on shared noise, or once.
        step: A fixed step, with no backtracking.
        start: The first gains, instead of the automatic start.
        iterations, samples: Budgets. Samples are 2e7 by default, and up to 1.8e8
            while the verdict needs more.
        tolerance: The relative residual at which training on the model stops.
        radius, horizon, batch: The size of perturbations, the steps of a rollout, and the
            perturbations behind one gradient.
        agents: The population's size, 10 by default; for a user's simulator, how many
            samples one of its steps counts as.
        workers: Threads, all cores by default; with an executor, the shares of a batch.
        executor: A concurrent.futures executor to spread a simulator's batches over.
        progress: Show a bar (by default on a terminal, after a second), or call
            progress(done, total).

    Raises:
        NotConverged: Training failed, and no budget was given. Given `iterations` or
            `samples`, it returns what it reached, with `converged` set truthfully.
    """
    options = locals().copy()
    # What remains are the keys of Go's train.Options.
    del options["game"], options["start"], options["executor"], options["progress"]
    simulator = _take_simulator(options, executor)
    handle = long_call(
        "training",
        progress,
        go.facade_Train,
        options=go.given(options),
        game=handle_of("game", game, Game),
        start=None if start is None else handle_of("start", start, Policy),
        simulator=simulator,
    )
    result = Result._of(handle)
    error = handle.read("error")
    if error:
        error.result = result
        raise error
    found = handle.read("warnings")
    if found:
        warn(found)
    return result


class GradientSample(Held):
    """One estimate of what `evaluate` works out exactly.

    Attributes:
        gradient: The cost's gradient in each gain.
        cost: The mean over the perturbed rollouts.
        diverged: The share of the perturbations that were left out, as their rollouts diverged.
        horizon, samples: The steps of a rollout, and of all of them together.
    """

    gradient = part(lambda gains: Gradient(*(gains[name] for name in Gradient._fields)))
    cost = part(float)
    diverged = part(float)
    horizon = part(int)
    samples = part(int)

    def __repr__(self) -> str:
        return f"<mflq.GradientSample: cost={self.cost:.6g}, samples={self.samples}>"


def sampled_gradient(
    game: Game,
    policy: Policy,
    *,
    oracle: Literal["mkv", "population"] | BatchedSimulator = "mkv",
    estimator: Literal["two-point", "one-point"] = "two-point",
    seed: int = 0,
    samples: float | None = None,
    radius: float | None = None,
    horizon: int | None = None,
    batch: int | None = None,
    agents: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> GradientSample:
    """Estimate the gradient of a policy's cost from rollouts, as each step of training does.

    Estimates with different seeds are independent. The keywords are those of `train`.

    Args:
        samples: The most to allow, 2e7 by default.
        radius, horizon: By default, further rollouts find those that training would use.
        batch: The perturbations for each player, 1000 by default.
    """
    options = locals().copy()
    # What remains are the keys of Go's train.GradientOptions.
    del options["game"], options["policy"], options["executor"]
    simulator = _take_simulator(options, executor)
    handle = long_call(
        "sampling",
        False,
        go.facade_SampledGradient,
        options=go.given(options),
        game=handle_of("game", game, Game),
        policy=handle_of("policy", policy, Policy),
        simulator=simulator,
    )
    return GradientSample._of(handle)
