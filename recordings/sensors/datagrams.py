"""Listening for UDP."""

import selectors
import socket
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from ...system.machine import is_linux

LOOPBACK = "127.0.0.1"
_WAKE_S = 0.05
_SO_RCVBUFFORCE = 33  # of Linux. Python has no name for it.


def host_and_port(place: str, usual_port: int | None = None) -> tuple[str, int | None]:
    """Parse HOST:PORT, where either may be left out. The port is None if it is invalid."""
    try:
        parts = urlsplit(f"//:{place}" if place.isdigit() else f"//{place}")
        return parts.hostname or "", usual_port if parts.port is None else parts.port
    except ValueError:
        return "", None


def listener(host: str, port: int, buffer_bytes: int) -> socket.socket:
    """A bound socket that times out often, so that its reader can stop.

    net.core.rmem_max caps the buffer, except for root. Memory is taken only while datagrams wait.
    """
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    bound.settimeout(_WAKE_S)
    with suppress(OSError):
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_bytes)
        if is_linux():
            bound.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, buffer_bytes)
    try:
        bound.bind((host, port))
    except OSError:
        bound.close()
        raise
    return bound


def arriving(bound: socket.socket, most_bytes: int) -> Iterator[bytes]:
    """Datagrams, and b"" now and then in a pause. A timeout would cost a second system call for each."""
    bound.setblocking(False)
    with selectors.DefaultSelector() as selector:
        selector.register(bound, selectors.EVENT_READ)
        while True:
            try:
                yield bound.recv(most_bytes)
            except BlockingIOError:
                if not selector.select(_WAKE_S):
                    yield b""
