"""The two ways that a frame reaches the daemon."""

import mmap
import os
import platform
import re
import socket
import struct
import time
from contextlib import ExitStack
from typing import Protocol

from ._errors import InputError

_MAX_DATAGRAM = 65507


class Link(Protocol):
    def send(self, frame: bytes) -> None: ...

    def receive(self, timeout: float) -> bytearray | None:
        """Return the next frame, or None if none comes in time. A timeout of 0 does not wait."""

    def close(self) -> None: ...


def connect(address: str) -> Link:
    if shared := re.fullmatch(r"shm:(?://)?(.+)", str(address)):
        return SharedLink(shared[1] if "/" in shared[1] else f"/dev/shm/{shared[1]}")
    udp = re.fullmatch(r"(?:udp:(?://)?)?(?:(?:\[(.+)\]|([^:]*)):)?([0-9]{1,5})", str(address))
    if not udp or udp[2] == "raw" or int(udp[3]) >= 1 << 16:
        raise InputError(f"address must be HOST:PORT or shm:NAME, not {address!r}")
    return UdpLink(udp[1] or udp[2] or "127.0.0.1", int(udp[3]))


class UdpLink:
    def __init__(self, host: str, port: int) -> None:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        # Like the daemon, take a name's IPv4 address if it has one.
        family, *_, place = min(found, key=lambda choice: choice[0] != socket.AF_INET)
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.connect(place)
        self._buffer = bytearray(_MAX_DATAGRAM)

    def send(self, frame: bytes) -> None:
        if len(frame) > _MAX_DATAGRAM:
            raise InputError(f"{len(frame)} bytes do not fit a datagram; use an shm: address")
        self._socket.send(frame)

    def receive(self, timeout: float) -> bytearray | None:
        if timeout != self._socket.gettimeout():
            self._socket.settimeout(timeout)
        try:
            return self._buffer[: self._socket.recv_into(self._buffer)]
        except (TimeoutError, BlockingIOError):
            return None

    def close(self) -> None:
        self._socket.close()


class SharedLink:
    """Two slots, each a stamp and then a frame.

    A stamp counts in its low half, which is odd during a write, and has the frame's
    length in its high half.
    """

    _REQUEST = 128

    def __init__(self, path: str) -> None:
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            # Python has no memory fence, and only x86 keeps the order of accesses without one.
            raise InputError("Python reaches shared memory only on x86-64 Linux; use UDP")
        import fcntl

        with ExitStack() as opened:
            file = opened.enter_context(open(path, "r+b", buffering=0))
            header = file.read(24)
            if len(header) < 24 or header[:8] != b"MFLQSHM1":
                raise InputError(f"{path} is not a daemon's shared-memory file")
            sensors, _, rows, self._reply = struct.unpack_from("<4I", header, 8)
            self._longest = 24 + 8 * (rows + 2) * sensors
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as cause:
                raise OSError("it already has a client") from cause
            self._memory = opened.enter_context(mmap.mmap(file.fileno(), 0))
            self._bytes = opened.enter_context(memoryview(self._memory))
            self._stamps = opened.enter_context(self._bytes.cast("Q"))
            self._seen = self._stamps[self._reply // 8]
            self._opened = opened.pop_all()

    def send(self, frame: bytes) -> None:
        if len(frame) > self._longest:
            raise InputError(f"{len(frame)} bytes do not fit the daemon's memory; raise --agents")
        memory, stamps, request = self._bytes, self._stamps, self._REQUEST
        writing = stamps[request // 8] & 0xFFFFFFFF | 1
        stamps[request // 8] = writing
        memory[request + 8 : request + 8 + len(frame)] = frame
        stamps[request // 8] = len(frame) << 32 | (writing + 1) & 0xFFFFFFFF

    def receive(self, timeout: float) -> bytearray | None:
        memory, stamps, reply = self._bytes, self._stamps, self._reply
        start = time.monotonic()
        while True:
            stamp = stamps[reply // 8]
            if stamp != self._seen and not stamp & 1:
                self._seen = stamp
                answer = bytearray(memory[reply + 8 : reply + 8 + (stamp >> 32)])
                if stamps[reply // 8] == stamp:
                    return answer
            elif (waited := time.monotonic() - start) >= timeout:
                return None
            elif waited > 2e-3:
                time.sleep(50e-6)
            elif waited > 5e-6:
                os.sched_yield()

    def close(self) -> None:
        self._opened.close()
