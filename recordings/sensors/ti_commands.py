"""The command port of TI's demos, which takes a .cfg a line at a time and answers each."""

import errno
import os
import re
import termios
import time
from collections.abc import Callable
from contextlib import suppress

import serial

from ...system.errors import InputError
from .frames import DisconnectedError
from .ti_cfg import arguments, is_low_power, numbered_commands, with_frame_count
from .ti_packets import MAGIC

COMMAND_BAUD = 115_200
ANSWER_S = 3.0  # sensorStart calibrates the radio before it answers
POLL_S = 0.1

_DONE = re.compile(rb"\bDone\b")
_REFUSAL = re.compile(rb"(?:Error|Exception|'[^'\n]*' is not recognized)[ -~]*(?=[\r\n])")
_STATISTICS = 6  # its place on the xWRL6432's guiMonitor line


class Port:
    """A serial port that this program alone holds. Whatever fails on it means that it was unplugged."""

    def __init__(self, device: str, baud: int) -> None:
        self.device = device
        try:
            self._serial = serial.Serial(device, baud, timeout=POLL_S, write_timeout=ANSWER_S, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            raise _not_opened(device, error) from None

    def read(self) -> bytes:
        """What has come, after waiting POLL_S at most."""
        try:
            return bytes(self._serial.read(self._serial.in_waiting or 1))
        except OSError:
            raise self._unplugged() from None

    def has_bytes(self) -> bool:
        try:
            return bool(self._serial.in_waiting)
        except OSError:
            raise self._unplugged() from None

    def write(self, content: bytes) -> None:
        try:
            self._serial.write(content)
        except OSError:
            raise self._unplugged() from None

    def discard(self) -> None:
        with suppress(OSError, termios.error):  # the next read says so
            self._serial.reset_input_buffer()

    @property
    def baud(self) -> int:
        return int(self._serial.baudrate)

    def set_baud(self, baud: int) -> None:
        try:
            self._serial.baudrate = baud
        except (OSError, ValueError, termios.error) as error:
            raise _not_opened(self.device, error) from None

    def close(self) -> None:
        self._serial.close()

    def _unplugged(self) -> DisconnectedError:
        return DisconnectedError(f"{self.device}: the sensor was unplugged")


def _not_opened(device: str, error: Exception) -> InputError:
    number = getattr(error, "errno", None)
    if number == errno.EACCES:
        return InputError(f"{device}: permission denied; join the group dialout, and log in again")
    if number in (errno.EAGAIN, errno.EBUSY):
        return DisconnectedError(f"{device}: another program is using it, such as the service; stop that")
    if number in (errno.ENOENT, errno.ENODEV, errno.ENXIO, errno.EIO):
        return DisconnectedError(f"{device}: {os.strerror(number)}; plug the sensor in, or name its port")
    return InputError(f"{device}: cannot be used as a serial port ({error})")


class CommandPort(Port):
    def __init__(self, device: str) -> None:
        super().__init__(device, COMMAND_BAUD)
        self._stop = "sensorStop"

    def send(self, text: str, before_start: Callable[[], object] = lambda: None) -> bytes:
        """Stop the sensor, set it up and start it. Gives what came after that, which may begin a packet."""
        low_power = is_low_power(text)
        self._stop = "sensorStop 0" if low_power else "sensorStop"
        self._interrupt(stated_baud(text, "baudRate"))
        start = 0, ["sensorStart", *["0"] * 4 * low_power]
        for number, words in numbered_commands(text):
            if words[0] == "sensorStart":
                start = number, words
            elif words[0] == "baudRate":
                self._change_baud(stated_baud(text, "baudRate") or COMMAND_BAUD)
            elif words[0] != "sensorStop":
                self._command(number, _for_a_stream(words, low_power))
        before_start()
        return self._command(*start)

    def stop(self) -> None:
        """Stop the sensor, unless it has been unplugged."""
        with suppress(DisconnectedError):
            self._ask(self._stop, ANSWER_S / 3)

    def _interrupt(self, other_baud: int | None) -> None:
        """An earlier run may have left it at the other rate, or with half a line, which spoils the first."""
        for baud in filter(None, (COMMAND_BAUD, other_baud)):
            self.set_baud(baud)
            replies = (self._ask(self._stop, ANSWER_S / 2) for _ in range(2))
            if any(_DONE.search(reply) or b"Ignored" in reply or b"Error" in reply for reply in replies):
                time.sleep(POLL_S)  # the rest of a long answer must not be taken for the next line's
                return
        raise DisconnectedError(
            f"{self.device}: does not answer commands; reset the sensor, "
            "or end its address with ?cli=PORT to name its command port (or ?cli=none to send nothing)"
        )

    def _change_baud(self, baud: int) -> None:
        if baud != self.baud:
            self._ask(f"baudRate {baud}", 3 * POLL_S)  # the answer may come at either rate
            self.set_baud(baud)

    def _command(self, number: int, words: list[str]) -> bytes:
        line, is_start = " ".join(words), words[0] == "sensorStart"
        reply = self._ask(line, ANSWER_S, is_start)
        place = f"line {number} of the .cfg, {line!r}" if number else repr(line)
        if refusal := _REFUSAL.search(reply.partition(MAGIC)[0]):
            raise InputError(
                f"{self.device}: the sensor rejected {place}, with {refusal[0].decode()!r}; "
                "use a .cfg made for its firmware, and reset it if it has run another"
            )
        if not (is_start or _DONE.search(reply)):  # some demos start without a word
            raise DisconnectedError(f"{self.device}: the sensor did not answer {place}; reset it")
        return reply

    def _ask(self, line: str, wait_s: float, is_start: bool = False) -> bytes:
        self.discard()
        content = f"{line}\n".encode()
        if self.baud == COMMAND_BAUD:
            self.write(content)
        else:
            for byte in content:  # at the high rate the firmware misses characters that come together
                self.write(bytes([byte]))
                time.sleep(0.001)
        reply, deadline_s = b"", time.monotonic() + wait_s
        while time.monotonic() < deadline_s:
            reply += self.read()
            if _DONE.search(reply) or _REFUSAL.search(reply) or (is_start and MAGIC in reply):
                break
        return reply


def stated_baud(text: str, command: str) -> int | None:
    """The rate that such a line of the .cfg sets."""
    if not (words := arguments(text, command)):
        return None
    return parse_baud(words[0], f"the .cfg's {command} line")


def parse_baud(word: str, source: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{2,7}", word):
        raise InputError(f"{source}: {word!r} is no baud rate, such as 921600")
    return int(word)


def _for_a_stream(words: list[str], low_power: bool) -> list[str]:
    """The line, changed where the sensor would otherwise leave frames out."""
    if words[0] == "frameCfg":
        return [words[0], *with_frame_count(words[1:], low_power, "0")]  # until it is stopped
    # The xWRL6432 sends no packet that would hold nothing, so an empty frame needs its statistics.
    if low_power and words[0] == "guiMonitor" and len(words) > _STATISTICS:
        return [*words[:_STATISTICS], "1", *words[_STATISTICS + 1 :]]
    return words
