"""The extension: gopy's bindings of pybind/facade, and the C of pybind/_extension."""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from ._arrays import Array

T = TypeVar("T")

class Args:
    def __index__(self) -> int: ...

class Handle:
    def __index__(self) -> int: ...
    def read(self, name: str, /) -> Any: ...

class Part:
    _name: str
    _key: str
    _convert: Callable[[Any], Any] | None

class Stepper:
    _handle: Handle
    def __init__(self, handle: Handle, inputs: int, /) -> None: ...
    def step(
        self, x: ArrayLike, xbar: ArrayLike, out: Array | None = None, *, t: int | None = None
    ) -> Array: ...
    def step_all(
        self,
        X: ArrayLike,
        out: Array | None = None,
        *,
        xbar: ArrayLike | None = None,
        t: int | None = None,
    ) -> Array: ...

class FleetStepper:
    _handle: Handle
    def __init__(self, handle: Handle, inputs: int, /) -> None: ...
    def step(
        self,
        Y: ArrayLike,
        ids: ArrayLike | None = None,
        x_ref: ArrayLike | None = None,
        u_ref: ArrayLike | None = None,
        out: Array | None = None,
        *,
        xbar: ArrayLike | None = None,
    ) -> Array: ...

def args(**values: object) -> Args: ...
def given(keywords: dict[str, Any], /) -> Args: ...
def call(function: Callable[..., int], /, **keywords: object) -> Handle: ...
def direct(name: str, /, **keywords: object) -> Any: ...
def unless_labelled(
    plain: Callable[..., Any], labelled: Callable[..., Any], /
) -> Callable[..., Any]: ...
def held(cls: type[T], handle: Handle, /) -> T: ...
def bypass_init(cls: type, /) -> None: ...
def start_thread(function: Callable[[], None], /) -> None: ...

# facade_X is the Go function facade.X, to be called through call().
def __getattr__(name: str) -> Callable[..., int]: ...
