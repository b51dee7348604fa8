"""Ending a sensor's frames between two of them, where an exception could strike in the middle of one."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .frames import Sensor

_PATIENCE_S = 2.0  # one request may come as several signals, as that of `timeout` does


@contextmanager
def stopped_gently(sensor: Sensor, after_s: float | None = None) -> Iterator[None]:
    """Stop the sensor on Ctrl-C, SIGTERM or SIGHUP, or `after_s`. If it hangs, a later signal interrupts."""
    first_signal_s: float | None = None

    def stop(*_: object) -> None:
        nonlocal first_signal_s
        first_signal_s = first_signal_s or time.monotonic()
        if time.monotonic() - first_signal_s > _PATIENCE_S:
            raise KeyboardInterrupt
        sensor.stop()

    with ExitStack() as undoing:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # nohup
            for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
                undoing.callback(signal.signal, number, signal.signal(number, stop))
        if after_s is not None:
            timer = threading.Timer(after_s, sensor.stop)
            undoing.callback(timer.cancel)
            timer.start()
        yield
