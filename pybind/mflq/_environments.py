"""Gymnasium's environments, single and vector, as Go calls them."""

import math
from typing import Any

import numpy as np

from . import _mflq as go
from ._arrays import Array, as_array
from ._errors import InputError

# What a step did to a copy of a vector environment, as pybind/facade/learn.go reads it.
RESTARTED, RESTARTED_AFTER_FINAL = 1, 2


class Single:
    """An environment whose observation is one state, or a row for each agent."""

    copies = 1
    batch: tuple[int, ...] = ()  # the leading axis of a vector environment's arrays

    def __init__(self, env: Any, inputs: int | None, adversary_inputs: int) -> None:
        """Reset it, to see its sizes. `inputs` counts both players', if the weights show that."""
        self.env = env
        self.shape = as_array("the observation", self._reset(seed=0)).shape
        *population, self.states = self.shape[len(self.batch) :] or (1,)
        if len(population) > 1 or self.shape[: len(self.batch)] != self.batch or 0 in self.shape:
            raise InputError(
                f"the observation has shape {self.shape}, but must be one state, or a row for "
                "each agent" + (f", in each of {self.copies} copies" if self.batch else "")
            )

        space = getattr(env, "single_action_space" if self.batch else "action_space", None)
        self.low = self.high = None
        if space is None:
            self.inputs, self.dtype = inputs or 1 + adversary_inputs, np.dtype(float)
            self.action_shape = (*self.batch, *population, self.inputs)
        else:
            self._read_space(space, population, inputs)

    def _read_space(self, space: Any, population: list[int], inputs: int | None) -> None:
        if not hasattr(space, "low") or not np.issubdtype(
            getattr(space, "dtype", float), np.floating
        ):
            raise InputError(f"the action space is {space}, but must be a Box of real numbers")
        shape, self.dtype = np.shape(space.low), np.dtype(getattr(space, "dtype", float))
        if not population or len(shape) > 1 or (list(shape) == population and inputs in (None, 1)):
            self.inputs, rest = divmod(math.prod(shape), math.prod(population))
            if rest or (population and shape[0] != population[0]):
                raise InputError(
                    f"the action space has shape {shape}, but must have a row for each of "
                    f"the observation's {population[0]} agents"
                )
        else:  # the space is that of one agent
            self.inputs, shape = math.prod(shape), (*population, *shape)
        self.action_shape = (*self.batch, *shape)
        # All agents share one policy, and so the tightest bounds.
        self.low = np.reshape(space.low, (-1, self.inputs)).max(axis=0)
        self.high = np.reshape(space.high, (-1, self.inputs)).min(axis=0)

    def _reset(self, **keywords: Any) -> Any:
        outcome = self.env.reset(**keywords)
        if not isinstance(outcome, tuple) or len(outcome) != 2:
            raise InputError("the environment's reset must return (observation, info)")
        return outcome[0]

    def _step(self, u: Array) -> Any:
        outcome = self.env.step(u.reshape(self.action_shape).astype(self.dtype, copy=False))
        if not isinstance(outcome, tuple | list) or len(outcome) != 5:
            raise InputError(
                "the environment's step must return "
                "(observation, reward, terminated, truncated, info)"
            )
        return outcome

    def reset(self, seed: int) -> go.Args:
        return go.args(observation=self._reset(seed=seed))

    def step(self, u: Array) -> go.Args:
        x, _, terminated, truncated, _ = self._step(u)
        # A population may have a flag for each agent, and its episode ends with the first.
        done = (terminated is not False and _any(terminated)) or (
            truncated is not False and _any(truncated)
        )
        return go.args(observation=x, done=done, ended=None, final=None)


def _any(flags: Any) -> bool:
    return bool(np.count_nonzero(flags))


class Vector(Single):
    """Copies of an environment, which restart in any of Gymnasium's three autoreset modes."""

    def __init__(self, env: Any, inputs: int | None, adversary_inputs: int) -> None:
        self.copies = int(env.num_envs)
        self.batch = (self.copies,)
        # The copies of one class share their metadata, so it may tell of another vector's mode.
        mode = getattr(getattr(env, "unwrapped", env), "autoreset_mode", None)
        mode = mode or getattr(env, "metadata", {}).get("autoreset_mode")
        self.mode = getattr(mode, "value", mode)
        super().__init__(env, inputs, adversary_inputs)

    def reset(self, seed: int) -> go.Args:
        self.resetting: Any = None  # the copies whose next step is a reset, and no transition
        return super().reset(seed)

    def step(self, u: Array) -> go.Args:
        x, _, terminated, truncated, info = self._step(u)
        ended, final, self.resetting = self.resetting, None, None
        if _any(terminated) or _any(truncated):
            done = np.logical_or(terminated, truncated).reshape(self.copies, -1).any(axis=1)
            if self.mode == "Disabled":
                final = np.array(x, dtype=float)
                x = self._reset(options={"reset_mask": done.copy()})
                ended = RESTARTED_AFTER_FINAL * done
            elif "final_obs" in info:
                final = np.array(x, dtype=float)
                for copy in np.flatnonzero(done):
                    final[copy] = info["final_obs"][copy]
                ended = RESTARTED_AFTER_FINAL * done
            else:
                # Unless the mode is known, either this step or the next may be the reset.
                if self.mode != "NextStep":
                    ended = RESTARTED * (done if ended is None else done | (ended > 0))
                if self.mode != "SameStep":
                    self.resetting = RESTARTED * done
        flat = None if final is None else final.ravel()
        return go.args(observation=x, done=False, ended=ended, final=flat)
