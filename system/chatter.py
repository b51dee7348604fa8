"""Keep libraries' log noise off standard error, where it would bury a one-line message."""

import logging
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def without_chatter(*remarks: bytes) -> Iterator[None]:
    """Drop the lines of standard error that contain any of `remarks`. The others come out afterwards."""
    with _ONE_AT_A_TIME, tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as real:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)
            held.seek(0)
            real.writelines(line for line in held if not any(remark in line for remark in remarks))


@contextmanager
def errors_only(logger_name: str) -> Iterator[None]:
    """Have a library's logger report only errors, and restore its level afterwards."""
    logger = logging.getLogger(logger_name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
