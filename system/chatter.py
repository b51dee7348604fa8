"""Keep a C library's idle remarks off standard error, where they would bury a one-line message."""

import logging
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def without_chatter(*remarks: bytes) -> Iterator[None]:
    """Whatever else is written meanwhile comes out afterwards."""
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
    """A library's logger, which is as the user set it again afterwards."""
    logger = logging.getLogger(logger_name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
