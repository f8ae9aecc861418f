"""A game of plain keys is made without Python code, and is the game that __init__ makes."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import mflq

A = np.array([[1.0, 2.0], [0.0, -1.0]])
KEYS: dict[str, Any] = dict(A=A, B1=np.array([0.0, 1.0]), Q=np.eye(2), R1=2)
FORMS = [A, np.asfortranarray(A), A.astype(">f8"), A.astype("f4"), A.astype("i2"), A.tolist()]


class ThroughInit(mflq.Game):
    pass


def python_calls(work: Callable[[], object]) -> list[str]:
    """Return the names of the Python functions that work calls."""
    names: list[str] = []
    before = sys.getprofile()
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        work()
    finally:
        sys.setprofile(before)
    return names[1:]


@pytest.mark.parametrize("form", [*FORMS, ((1, 2.0), [0, -1])])
def test_plain_keys_meet_no_python(form: Any) -> None:
    keys = KEYS | {"A": form, "gamma": None, "states": ["x", "v"]}
    assert python_calls(lambda: mflq.Game(**keys)) == []
    assert "__init__" in python_calls(lambda: ThroughInit(**keys))
    assert mflq.Game(**keys) == ThroughInit(**keys)
    assert np.array_equal(mflq.Game(**keys).A, A)


@pytest.mark.parametrize(
    "change",
    [
        {"A": None},
        {"A": [[1, 2], [3]]},
        {"A": [[1, 2], [3, None]]},
        {"A": [[1, 2], [3, 10**400]]},
        {"B": [0, 1]},
        {"Q": -1},
        {"gama": 0.9},
        {"states": np.arange(2)},
    ],
)
def test_both_ways_refuse_alike(change: dict[str, Any]) -> None:
    messages = set()
    for make in (mflq.Game, ThroughInit):
        with pytest.raises(mflq.InputError) as caught:
            make(**KEYS | change)
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_keys_must_be_named() -> None:
    with pytest.raises(TypeError, match="positional"):
        mflq.Game(A, **KEYS)  # type: ignore[misc]


def test_a_game_keeps_none_of_its_callers_memory() -> None:
    def keys() -> dict[str, Any]:
        vectors = {name: np.full(2, 0.5) for name in ("B1", "drift", "x_ref", "init_mean")}
        return dict(A=A / 2, Q=np.eye(2), R1=np.ones(1), gamma=0.9, u_ref=np.zeros(1), **vectors)

    given = keys()
    game = mflq.Game(**given)
    for value in given.values():
        if isinstance(value, np.ndarray):
            value.fill(np.nan)
    fresh = mflq.Game(**keys())
    assert game == fresh
    assert mflq.solve(game).policy == mflq.solve(fresh).policy
