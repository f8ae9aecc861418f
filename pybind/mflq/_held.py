"""The base of the objects whose contents Go holds."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NoReturn, TypeVar

import numpy as np

from . import _mflq as go
from ._display import Shown
from ._errors import InputError
from ._mflq import Handle

T = TypeVar("T")
H = TypeVar("H", bound="Held")


class part(go.Part, Generic[T]):
    """An attribute that is fetched from Go, by its name, when it is first read."""

    def __init__(self, convert: Callable[[Any], T] | None = None) -> None:
        self._convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self._name, self._key = name, name.lstrip("_")

    if TYPE_CHECKING:

        def __get__(self, held: "Held | None", owner: type | None = None) -> T: ...


class Held(Shown):
    """An immutable view of a Go value. It pickles as the sum of its parts.

    A class that needs its handle after unpickling makes it on first use. In a forked
    worker the refusal then comes inside the task, where a pool reports it; raised while
    unpickling, it would kill the worker and hang the pool.
    """

    _handle: Handle
    _UNSHOWN: ClassVar[tuple[str, ...]] = ()  # parts that its tables leave out

    @classmethod
    def _of(cls: type[H], handle: Handle) -> H:
        return go.held(cls, handle)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        way_out = "; replace() makes a changed copy" if hasattr(self, "replace") else ""
        raise AttributeError(f"a {type(self).__name__} cannot be changed{way_out}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parts()}

    @classmethod
    def _parts(cls) -> list[str]:
        """Return the names of the parts, the class's own first."""
        members = [member for base in cls.__mro__ for member in vars(base).items()]
        return list(dict.fromkeys(name for name, each in members if isinstance(each, part)))

    def _shown(self) -> dict[str, Any]:
        names = [name for name in self._parts() if name[0] != "_" and name not in self._UNSHOWN]
        return {name: getattr(self, name) for name in names}


class Compared(Held):
    """Equals another of its kind whose keys have the same values, with defaults filled in."""

    _DERIVED: ClassVar[tuple[str, ...]] = ()  # parts that follow from the others

    def _content(self) -> object:
        names = [name for name in self._parts() if name not in self._DERIVED]
        return _hashable({name: getattr(self, name) for name in names})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Compared):
            return NotImplemented
        return self is other or self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())


def _hashable(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.shape, (value + 0.0).tobytes()  # the sum clears a negative zero
    if isinstance(value, dict):
        return frozenset((name, _hashable(each)) for name, each in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return isinstance(value, bool), value  # a lookahead of True is not one of 1


def handle_of(name: str, value: object, cls: type[Held]) -> Handle:
    """Return the handle of the argument called name, which must be a cls."""
    if not isinstance(value, cls):
        raise InputError(f"{name} must be an mflq.{cls.__name__}, not {type(value).__name__}")
    return value._handle
