"""Progress of long calls."""

import time
from collections.abc import Callable
from typing import Any

from . import _mflq as go
from ._callbacks import call_on_new_thread, in_child_greenlet
from ._errors import InputError

Progress = bool | Callable[[int, int | None], object] | None

QUIET_SECONDS = 1.0


class _Reporter:
    """Go calls this some 25 times a second. A call that ends sooner pays for no bar."""

    bar: Any = None
    started: float | None = None

    def __init__(self, label: str, progress: Progress) -> None:
        self.label, self.progress = label, progress

    def __call__(self, done: int, total: int) -> None:
        if callable(self.progress):
            self.progress(done, total or None)
            return
        self.started = self.started or time.monotonic()
        if self.bar is None and (self.progress or time.monotonic() > self.started + QUIET_SECONDS):
            from tqdm import tqdm

            # Unless it was asked for, the bar shows on a terminal only.
            disable = False if self.progress else None
            self.bar = tqdm(desc=self.label, unit="", unit_scale=True, leave=False, disable=disable)
        if self.bar is not None:
            self.bar.total = total or None
            self.bar.update(done - self.bar.n)


def long_call(
    label: str, progress: Progress, function: Callable[..., int], /, **given: object
) -> go.Handle:
    """Call a Go function that takes the keyword progress."""
    call = call_on_new_thread if in_child_greenlet() else go.call
    if progress is False:
        # Ctrl-C reaches another thread only through a callback.
        given["progress"] = None if call is go.call else lambda **_: None
        return call(function, **given)
    if not (progress is None or progress is True or callable(progress)):
        raise InputError("progress must be True, False, None or a function of (done, total)")
    given["progress"] = reporter = _Reporter(label, progress)
    try:
        return call(function, **given)
    finally:
        if reporter.bar is not None:
            reporter.bar.close()
