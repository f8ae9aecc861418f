"""A client of the control daemon, `ctrlrun run`."""

import struct
import time
from contextlib import AbstractContextManager, suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, as_array, refuse_masked
from ._errors import Error, InputError
from ._links import Link, SharedLink, connect

_HEADER = struct.Struct("<4sBBHIIQ")
_SEQUENCE = slice(16, 24)
_STATUSES = ("ok", "clamped", "failsafe", "rejected")
_ROW_STATUSES = ("ok", "clamped", "coasting", "stray", "failsafe")
_CLAMPED, _FAILSAFE, _REJECTED = 1, 2, 3
# A request's flags. The flag after that of a reference says that it has a row for each agent.
_XBAR, _X_REF, _U_REF, _IDS, _WANTS_STATUSES, _MISSED_REPLY = 1, 2, 8, 32, 64, 128
_WIDEST = (1 << 16) - 1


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
        self._flags = _WANTS_STATUSES
        self._reply: bytearray | None = None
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
        gets the policy's inputs. Otherwise it tells of the last step: "ok", "clamped" (some
        entry of `statuses` is not "ok"), "rejected", or None if there was no reply. A client two
        ticks behind a daemon with a rate waits for the next.
        """
        with suppress(ConnectionError):  # news of a step that has already raised NoReply
            # A full socket drops the newest frames, so a queue of repeats may hide a failsafe.
            if self._link and self._catch_up(self._link) > 1 and self._status != _FAILSAFE:
                if frame := self._link.receive(self.timeout):
                    self._overhear(frame)
                else:
                    self._status = None
        return None if self._status is None else _STATUSES[self._status]

    @property
    def statuses(self) -> tuple[str, ...] | None:
        """How each row of the last step was served: ok, clamped, coasting, stray or failsafe.

        It is None if that step raised, or if its inputs left no room for them in a datagram.
        """
        if self._reply is None:
            return None
        _, _, status, inputs, agents, _, _ = _HEADER.unpack_from(self._reply)
        if status != _CLAMPED:
            return (_STATUSES[status],) * int(agents)
        codes = self._reply[_HEADER.size + 8 * agents * inputs :]
        return tuple(_ROW_STATUSES[code] for code in codes) or None

    def step(
        self,
        Y: ArrayLike,
        ids_or_xbar: ArrayLike | None = None,
        x_ref: ArrayLike | None = None,
        u_ref: ArrayLike | None = None,
        out: Array | None = None,
        *,
        ids: ArrayLike | None = None,
        xbar: ArrayLike | None = None,
    ) -> Array:
        """Return the inputs for Y, as `Fleet.step` does. A bad row is told of in `statuses`.

        Args:
            Y: A row of sensors for each agent, or one agent's as a vector.
            ids_or_xbar: Stands for ids after rows, and for xbar after a vector.
            x_ref: The setpoint for this step alone: one row, or a row for each agent.
            u_ref: The input that holds it, in the same way.
            out: A float64 array to write the inputs to.
            ids: A whole number for each agent, which tells it apart from step to step.
            xbar: The mean state of a wider population. Without it, the mean is the rows'.
        """
        readings = as_array("Y", Y)
        if readings.ndim not in (1, 2):
            raise InputError(f"Y must have a row for each agent, but its shape is {readings.shape}")
        lone = readings.ndim == 1
        if ids_or_xbar is not None:
            if (xbar if lone else ids) is not None:
                raise InputError(f"{'xbar' if lone else 'ids'} is given twice")
            ids, xbar = (ids, ids_or_xbar) if lone else (ids_or_xbar, xbar)
        if out is not None:
            _check_out(out, readings)
        inputs = self._exchange(readings[None] if lone else readings, xbar, x_ref, u_ref, ids)
        if lone:
            inputs = inputs[0]
        if out is None:
            return inputs
        if out.shape != inputs.shape:
            raise InputError(f"out must have shape {inputs.shape}, not {out.shape}")
        out[...] = inputs
        return out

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

    def _exchange(
        self,
        readings: Array,
        xbar: ArrayLike | None,
        x_ref: ArrayLike | None,
        u_ref: ArrayLike | None = None,
        ids: ArrayLike | None = None,
    ) -> Array:
        self._reply = None
        if not self._link:
            raise InputError("the client is closed")
        agents, width = readings.shape
        if not agents or not 0 < width <= _WIDEST:
            raise InputError(f"a frame cannot hold states of shape {readings.shape}")
        flags, states, inputs, parts = self._flags, 0, 0, {"Y": readings}
        for flag, name, given in (
            (_XBAR, "xbar", xbar),
            (_X_REF, "x_ref", x_ref),
            (_U_REF, "u_ref", u_ref),
        ):
            if given is None:
                continue
            part = parts[name] = _as_rows(name, given, 1 if flag == _XBAR else agents)
            flags |= flag if len(part) == 1 else 2 * flag
            if flag == _U_REF:
                inputs = part.shape[1]
            elif states not in (0, part.shape[1]):
                raise InputError(f"xbar has {states} states, but x_ref has {part.shape[1]}")
            else:
                states = part.shape[1]
        body = [part.data for part in parts.values()]
        if ids is not None:
            flags |= _IDS
            body.append(_as_ids(ids, agents).data)
        widths = states | inputs << 16
        header = _HEADER.pack(b"MFLQ", 1, flags, width, agents, widths, self._sequence + 1)
        try:
            reply = self._request(self._link, b"".join((header, *body)))
        except OSError as cause:
            self._flags |= _MISSED_REPLY
            self._fail(None)
            raise NoReply(f"no reply from a daemon at {self.address}: {cause}") from cause
        finally:
            self._sequence += 1
        self._flags = _WANTS_STATUSES
        _, _, status, inputs, _, self.swaps, _ = _HEADER.unpack_from(reply)
        if status >= _REJECTED:
            self._fail(_REJECTED)
            raise InputError(f"the daemon rejected the step: {_why_rejected(parts, ids)}")
        self._status, self._answered, self._reply = status, self._sequence, reply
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


def _as_rows(name: str, value: ArrayLike, agents: int) -> Array:
    """Return value as one row, or as a row for each agent."""
    given = as_array(name, value)
    rows = given[None] if given.ndim == 1 else given
    if rows.ndim != 2 or len(rows) not in (1, agents) or not 0 < rows.shape[1] <= _WIDEST:
        wanted = "one row" if agents == 1 else f"one row or {agents} rows"
        raise InputError(f"{name} must be {wanted}, but its shape is {given.shape}")
    return rows


def _as_ids(value: ArrayLike, agents: int) -> NDArray[np.int64]:
    refuse_masked("ids", value)
    try:
        ids = np.atleast_1d(value).astype(np.int64, casting="same_kind")
    except (TypeError, ValueError) as cause:
        raise InputError("ids must be whole numbers of at most 64 bits") from cause
    if ids.shape != (agents,):
        raise InputError(f"ids must have shape ({agents},), not {ids.shape}")
    return ids


def _check_out(out: object, readings: Array) -> None:
    """Refuse what can be known to be wrong before the daemon takes the step."""
    if not (isinstance(out, np.ndarray) and out.dtype == np.float64 and out.flags.writeable):
        raise InputError("out must be a writable float64 array")
    if out.ndim != readings.ndim or out.shape[:-1] != readings.shape[:-1]:
        raise InputError(f"out has shape {out.shape}, which does not suit Y's {readings.shape}")


def _why_rejected(parts: dict[str, Array], ids: ArrayLike | None) -> str:
    for name, rows in parts.items():
        if not np.isfinite(rows).all(axis=1).any():
            return f"{name} is not finite" + (" in any row" if len(rows) > 1 else "")
    if ids is not None and len(np.unique(ids)) < len(parts["Y"]):
        return "ids has a repeated entry"
    shapes = " or ".join(f"{name} of shape {rows.shape}" for name, rows in parts.items())
    return (
        f"either {shapes} does not fit its policy, every reading is past sensor_limit, "
        "or it is serving another client; its log says which"
    )
