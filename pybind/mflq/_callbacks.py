"""Calls into Go that call Python back.

Go's frames on a thread must end in the reverse order of their start, and a callback that
switches greenlets would break that order. So only a thread's main greenlet enters Go itself.
Any other has a new thread do so, and runs the callbacks with no Go frame beneath them.
"""

import sys
from _queue import SimpleQueue  # gevent replaces that of `queue` with one for a single thread
from collections.abc import Callable
from typing import Any

from . import _mflq as go

_ABANDONED = object()


def in_child_greenlet() -> bool:
    greenlet = sys.modules.get("greenlet")
    return greenlet is not None and greenlet.getcurrent().parent is not None


def call_on_new_thread(function: Callable[..., int], /, **given: object) -> go.Handle:
    """As go.call, and the callbacks still run here. If this raises, the next ends Go's work."""
    requests: SimpleQueue[Any] = SimpleQueue()
    replies: SimpleQueue[object] = SimpleQueue()

    def forwarded(callback: Callable[..., object]) -> Callable[..., object]:
        def forward(**keywords: object) -> object:
            requests.put(lambda: callback(**keywords))
            reply = replies.get()
            if reply is _ABANDONED:
                raise InterruptedError
            return reply

        return forward

    for name in ("progress", "simulator", "reset", "step"):
        callback = given.get(name)
        if callable(callback):
            given[name] = forwarded(callback)

    def work() -> None:
        try:
            requests.put(go.call(function, **given))
        except BaseException as error:
            requests.put(error)

    try:
        go.start_thread(work)
        while True:
            request = requests.get()
            if isinstance(request, go.Handle):
                return request
            if isinstance(request, BaseException):
                raise request
            replies.put(request())
    finally:
        replies.put(_ABANDONED)
