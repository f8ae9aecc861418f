"""A user's batched simulator, as Go calls it."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _mflq as go
from ._arrays import Array, as_array
from ._errors import InputError


class BatchedSimulator(Protocol):
    """Runs one rollout for each seed, under u1 = -K1 y - L1 xbar and u2 = K2 y + L2 xbar.

    y is x - xbar. The gains are (rollouts, m, n), with m2 = 0 in a game of one player.
    Equal seeds must give equal noise. It returns the costs, (rollouts,), and the second
    moments Sy of y and Sz of xbar, (rollouts, n, n), all summed over `horizon` steps with
    the discount `gamma`. Sy and Sz may be None under the gradient rule.
    """

    def __call__(
        self,
        K1: Array,
        L1: Array,
        K2: Array,
        L2: Array,
        seeds: NDArray[np.uint64],
        /,
        *,
        gamma: float,
        horizon: int,
    ) -> tuple[ArrayLike, ArrayLike | None, ArrayLike | None]: ...


class Oracle:
    """Calls a simulator for Go, on this thread or in shares over an executor."""

    def __init__(
        self, simulator: BatchedSimulator, executor: Executor | None, workers: int | None
    ) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError("executor must have a submit method, as in concurrent.futures")
        self.simulator, self.executor, self.workers = simulator, executor, workers

    def __call__(self, batch: Sequence[Any], gamma: float, horizon: int) -> go.Args:
        if self.executor is None:
            cost, Sy, Sz = _triple(self.simulator(*batch, gamma=gamma, horizon=horizon))
        else:
            cost, Sy, Sz = self._spread(self.executor, batch, gamma=gamma, horizon=horizon)
        return go.args(cost=cost, Sy=Sy, Sz=Sz)

    def _spread(self, executor: Executor, batch: Sequence[Any], **options: Any) -> list[Any]:
        count = len(batch[0])
        shares = min(count, int(self.workers or os.cpu_count() or 1))
        futures = []
        try:
            for start, end in pairwise(count * i // shares for i in range(shares + 1)):
                share = [stack[start:end] for stack in batch]
                futures.append(executor.submit(self.simulator, *share, **options))
            outcomes = [_triple(future.result()) for future in futures]
        except BaseException:
            for future in futures:
                future.cancel()
            raise
        return list(map(_joined, ("cost", "Sy", "Sz"), zip(*outcomes, strict=True)))


def _triple(outcome: Any) -> Any:
    if not isinstance(outcome, tuple | list) or len(outcome) != 3:
        raise InputError("the simulator must return (cost, Sy, Sz), where Sy and Sz may be None")
    return outcome


def _joined(name: str, shares: Sequence[Any]) -> Array | None:
    if any(share is None for share in shares):
        return None
    arrays = [as_array(name, share) for share in shares]
    try:
        return np.concatenate(arrays)
    except ValueError as cause:
        raise InputError(f"the simulator's {name} must have an entry for each rollout") from cause
