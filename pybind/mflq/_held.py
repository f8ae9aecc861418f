"""The base of the objects whose contents Go holds."""

from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

from ._errors import InputError
from ._mflq import Handle

T = TypeVar("T")
H = TypeVar("H", bound="Held")


def _as_is(value: Any) -> Any:
    return value


class part(Generic[T]):
    """An attribute that is fetched from Go, by its name, when it is first read."""

    def __init__(self, convert: Callable[[Any], T] = _as_is) -> None:
        self._convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, held: "Held | None", owner: type | None = None) -> T:
        if held is None:
            return self  # type: ignore[return-value]
        value = self._convert(held._handle.read(self._name.lstrip("_")))
        return vars(held).setdefault(self._name, value)


class Held:
    """An immutable view of a Go value. It pickles as the sum of its parts.

    A class that needs its handle after unpickling makes it on first use. In a forked
    worker the refusal then comes inside the task, where a pool reports it; raised while
    unpickling, it would kill the worker and hang the pool.
    """

    _handle: Handle

    @classmethod
    def _of(cls: type[H], handle: Handle) -> H:
        held = object.__new__(cls)
        held.__dict__["_handle"] = handle
        return held

    def __setattr__(self, name: str, value: object) -> NoReturn:
        way_out = "; replace() makes a changed copy" if hasattr(self, "replace") else ""
        raise AttributeError(f"a {type(self).__name__} cannot be changed{way_out}")

    def __getstate__(self) -> dict[str, Any]:
        cls = type(self)
        names = [name for name in dir(cls) if isinstance(getattr(cls, name), part)]
        return {name: getattr(self, name) for name in names}


def handle_of(name: str, value: object, cls: type[Held]) -> Handle:
    """Return the handle of the argument called name, which must be a cls."""
    if not isinstance(value, cls):
        raise InputError(f"{name} must be an mflq.{cls.__name__}, not {type(value).__name__}")
    return value._handle
