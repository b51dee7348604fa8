"""Opening a file, a pipe or a serial port for raw frames."""

import os
import termios
from contextlib import suppress
from pathlib import Path
from typing import IO

from ...system.errors import InputError
from ...system.spelling import option


def open_raw(path: Path) -> IO[bytes]:
    # Without O_NONBLOCK, opening a port waits for a carrier that a sensor never raises.
    extra_flags = os.O_NOCTTY | (os.O_NONBLOCK if path.is_char_device() else 0)
    try:
        file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | extra_flags))  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    os.set_blocking(file.fileno(), True)
    return file


def set_up_port(file: IO[bytes], name: str, baud: int | None) -> None:
    """After a reboot a port edits lines, turns byte 3 into a signal and echoes to the sensor."""
    if not _is_serial_port(file):
        if baud:
            raise InputError(f"{name}: is no serial port, so {option('baud')} does not apply")
        return
    speed = getattr(termios, f"B{baud}", None)
    if baud and not speed:
        raise InputError(f"{option('baud')} takes a standard rate, such as 115200 or 921600, not {baud}")
    _, _, control, _, input_speed, output_speed, characters = termios.tcgetattr(file)
    control = control & ~(termios.CSIZE | termios.PARENB) | termios.CS8 | termios.CLOCAL | termios.CREAD
    characters[termios.VMIN], characters[termios.VTIME] = 1, 0
    # No processing of input, output or lines. What was received under the old settings is dropped.
    settings = [0, 0, control, 0, speed or input_speed, speed or output_speed, characters]
    termios.tcsetattr(file, termios.TCSAFLUSH, settings)


def _is_serial_port(file: IO[bytes]) -> bool:
    """The user's own terminal is left alone, so that Ctrl-C still works."""
    if not file.isatty():
        return False
    with suppress(OSError):
        os.tcgetpgrp(file.fileno())
        return False
    return True
