"""The typed signatures have the keys of Go's structs, and no others."""

import inspect
import typing
from collections.abc import Sequence

import pytest
from numpy.typing import ArrayLike

import mflq
from mflq import _mflq as go
from mflq._held import part

TABLES = go.call(go.facade_Keys).read("")
TEXT, FLAG, COUNT, SEED, NUMBER, NAMES, VECTOR, MATRIX, GROUP = range(9)  # document.Kind
TYPES = {
    TEXT: [str],
    FLAG: [bool],
    COUNT: [int, float, int | bool],  # so that 2e7, and True for automatic, are well typed
    SEED: [int],
    NUMBER: [float],
    NAMES: [Sequence[str]],
    VECTOR: [ArrayLike],
    MATRIX: [ArrayLike],
}
NOT_KEYS = {"start", "executor", "progress", "adversary", "agent_Q"}


def keys_of(name):
    return {key["Name"]: key for key in TABLES[name] if key["Kind"] != GROUP}


@pytest.mark.parametrize("name", TABLES)
def test_a_signature_matches_its_struct(name):
    parameters = inspect.signature(getattr(mflq, name)).parameters.values()
    typed = {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}
    rows = {"bias"} if name == "simulate" else set()  # a key of the game, but not of a scenario
    assert typed.keys() - NOT_KEYS - rows == keys_of(name).keys()
    for keyword, key in keys_of(name).items():
        hint = typed[keyword]
        options = (hint, *typing.get_args(hint))
        literal = next((h for h in options if typing.get_origin(h) is typing.Literal), None)
        if key["Choices"]:
            assert list(map(str, typing.get_args(literal))) == key["Choices"], keyword
        elif literal:
            assert key["Kind"] == TEXT, keyword
        else:
            assert hint | None in [kind | None for kind in TYPES[key["Kind"]]], keyword


@pytest.mark.parametrize("name", ["Game", "Policy"])
def test_every_key_is_an_attribute(name):
    attributes = dict(inspect.getmembers(getattr(mflq, name)))
    assert [key for key in keys_of(name) if not isinstance(attributes.get(key), part)] == []
