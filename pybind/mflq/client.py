"""A client of the control daemon, `ctrlrun run`."""

import struct
import time
from contextlib import AbstractContextManager, suppress

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, as_array
from ._errors import Error, InputError
from ._links import Link, SharedLink, connect

_HEADER = struct.Struct("<4sBBHIIQ")
_SEQUENCE = slice(16, 24)
_STATUSES = ("ok", "clamped", "failsafe", "rejected")
_FAILSAFE, _REJECTED = 2, 3


class NoReply(Error, ConnectionError):
    """The daemon cannot be reached, or did not answer in time."""


class Client(AbstractContextManager["Client"]):
    """Exchanges states for inputs with a daemon. It is for one thread at a time.

    Args:
        address: As given to `--listen`: "HOST:PORT" for UDP, or "shm:NAME" for shared memory.
        timeout: Seconds to wait for each reply.

    Attributes:
        swaps: How many times the daemon has swapped its policy.
    """

    def __init__(self, address: str = "127.0.0.1:7410", *, timeout: float = 1.0) -> None:
        if not 0 < timeout < 1e9:
            raise InputError(f"timeout must be a positive number of seconds, not {timeout}")
        self.address, self.timeout = address, timeout
        self._status: int | None = None
        self.swaps = 0
        # Counting from the clock keeps the numbers rising across a restart.
        self._sequence = time.time_ns()
        # The number of the last reply with inputs, or the first to be sent.
        self._answered = self._sequence + 1
        try:
            self._link: Link | None = connect(address)
        except OSError as cause:
            raise NoReply(f"cannot reach a daemon at {address}: {cause}") from cause

    @property
    def status(self) -> str | None:
        """How things stand now.

        It is "failsafe" from when the daemon sends the safe output, asked or not, until a step
        gets the policy's inputs. Otherwise it tells of the last step: "ok", "clamped" (a limit
        was reached), "rejected", or None if there was no reply. A client two ticks behind a
        daemon with a rate waits for the next.
        """
        with suppress(ConnectionError):  # news of a step that has already raised NoReply
            # A full socket drops the newest frames, so a queue of repeats may hide a failsafe.
            if self._link and self._catch_up(self._link) > 1 and self._status != _FAILSAFE:
                if frame := self._link.receive(self.timeout):
                    self._overhear(frame)
                else:
                    self._status = None
        return None if self._status is None else _STATUSES[self._status]

    def step(
        self, x: ArrayLike, xbar: ArrayLike | None = None, *, x_ref: ArrayLike | None = None
    ) -> Array:
        """Return one agent's input. Without xbar, the agent is the whole population.

        x_ref moves the setpoint for this step alone.
        """
        state = as_array("x", x)
        if state.ndim != 1:
            raise InputError(f"x must be one agent's state, but its shape is {state.shape}")
        return self._exchange(state[None], xbar, x_ref)[0]

    def step_all(
        self, X: ArrayLike, xbar: ArrayLike | None = None, *, x_ref: ArrayLike | None = None
    ) -> Array:
        """Return a row of inputs for each row of X. Without xbar, the mean is the rows'."""
        states = as_array("X", X)
        if states.ndim != 2:
            raise InputError(f"X must have a row for each agent, but its shape is {states.shape}")
        return self._exchange(states, xbar, x_ref)

    def close(self) -> None:
        """Release the socket or the shared memory."""
        if self._link:
            self._link.close()
        self._link = None

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exchange(self, states: Array, xbar: ArrayLike | None, x_ref: ArrayLike | None) -> Array:
        if not self._link:
            raise InputError("the client is closed")
        agents, width = states.shape
        if not agents or not 0 < width < 1 << 16:
            raise InputError(f"a frame cannot hold states of shape {states.shape}")
        flags, rows = 0, [states.data]
        for flag, name, given in ((1, "xbar", xbar), (2, "x_ref", x_ref)):
            if given is not None:
                row = as_array(name, given)
                if row.shape != (width,):
                    raise InputError(f"{name} must have shape ({width},), not {row.shape}")
                flags |= flag
                rows.append(row.data)
        self._sequence += 1
        header = _HEADER.pack(b"MFLQ", 1, flags, width, agents, 0, self._sequence)
        try:
            reply = self._request(self._link, b"".join((header, *rows)))
        except OSError as cause:
            # The daemon may have recorded inputs that never arrived; a skipped number marks that.
            self._sequence += 1
            self._fail(None)
            raise NoReply(f"no reply from a daemon at {self.address}: {cause}") from cause
        _, _, status, inputs, _, self.swaps, _ = _HEADER.unpack_from(reply)
        if status >= _REJECTED:
            self._fail(_REJECTED)
            raise InputError(_why_rejected(np.concatenate(rows, axis=None), states))
        self._status, self._answered = status, self._sequence
        return np.ndarray((agents, inputs), np.float64, reply, _HEADER.size)

    def _request(self, link: Link, frame: bytes) -> bytearray:
        """Send a frame, and return the reply that echoes its sequence number."""
        if isinstance(link, SharedLink):
            self._catch_up(link)  # the reply will overwrite what is there
        timeout = self.timeout
        deadline = time.monotonic() + timeout
        link.send(frame)
        while timeout > 0 and (reply := link.receive(timeout)) is not None:
            if reply[_SEQUENCE] == frame[_SEQUENCE]:
                return reply
            self._overhear(reply)
            timeout = deadline - time.monotonic()
        raise TimeoutError("timed out")

    def _catch_up(self, link: Link) -> int:
        """Read the frames that have come unasked, and count the repeats of the last reply."""
        repeats = 0
        while frame := link.receive(0):
            repeats += self._overhear(frame)
            if isinstance(link, SharedLink):
                break  # it holds one frame, whose copying may outlast a tick
        return repeats

    def _overhear(self, frame: bytearray) -> bool:
        """Note a frame that no step awaits, and say whether it repeats the last reply."""
        if len(frame) < _HEADER.size:
            return False
        _, _, status, _, _, _, sequence = _HEADER.unpack_from(frame)
        if status == _FAILSAFE and sequence >= self._answered:
            self._status = _FAILSAFE
        return bool(sequence == self._answered)

    def _fail(self, status: int | None) -> None:
        """Note a failed step, which does not end a failsafe."""
        if self._status != _FAILSAFE:
            self._status = status


def _why_rejected(values: Array, states: Array) -> str:
    if not np.isfinite(values).all():
        return "the daemon rejected the step, as a value is not finite"
    return (
        f"the daemon rejected the step: either the shape {states.shape} does not fit its policy, "
        "or it is serving another client; its log says which"
    )
