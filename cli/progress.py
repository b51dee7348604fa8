"""The library's progress, shown on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from ..api.results.tables import Table, as_text
from ..system.progress import Progress, Update
from .printing import print_progress

if TYPE_CHECKING:
    from rich.live import Live

_LOG_EVERY_S, _LOG_STATUS_EVERY_S = 30, 10
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """A bar or a spinner on a terminal. A log file gets a line now and then."""
    with ExitStack() as live:
        yield _Display(live)


class _Display:
    """One job at a time: the next takes over the screen."""

    def __init__(self, live: ExitStack) -> None:
        from rich.console import Console

        self._live = live
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._counting: str | None = None
        self._table: Live | None = None
        self._logged_at = time.monotonic() - _LOG_EVERY_S / 2

    def __call__(self, update: Update) -> None:
        if update.stays:
            self._stop()
            self._console.print(update.detail)
        elif update.table:
            self._show_table(update)
        elif update.total is None:
            self._spin(update)
        elif update.task == self._counting:
            self._advance(update)
        else:
            self._start_bar(update)

    def _show_table(self, update: Update) -> None:
        from rich.live import Live
        from rich.text import Text

        text = as_text([str(update), Table(update.table[0], update.table[1:])])
        if self._console.is_terminal:
            if not self._table:
                self._stop()
                live = Live(console=self._console, transient=True, auto_refresh=False, redirect_stdout=False)
                self._table = self._live.enter_context(live)
            self._table.update(Text(text), refresh=True)
        self._log(text)

    def _spin(self, update: Update) -> None:
        from rich.text import Text

        self._stop()
        self._live.enter_context(self._console.status(Text(str(update))))
        self._log(str(update))

    def _log(self, text: str) -> None:
        if not self._console.is_terminal and time.monotonic() - self._logged_at >= _LOG_EVERY_S:
            self._console.print(text)
            self._logged_at = time.monotonic()

    def _start_bar(self, update: Update) -> None:
        from rich import progress

        self._stop()
        if update.done:
            self._console.print(f"{update.task}: resuming after epoch {update.done}")
        bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[detail]}", markup=False),
            console=self._console,
            redirect_stdout=False,
        )
        self._bars = self._live.enter_context(bars)
        self._bar = bars.add_task(update.task, total=update.total, completed=update.done, detail="")
        self._counting, self._logged_at = update.task, time.monotonic()

    def _advance(self, update: Update) -> None:
        self._bars.update(self._bar, completed=update.done, detail=update.detail)
        self._log(f"{update.task}: epoch {update.done} of {update.total}, {update.detail}")
        if update.done == update.total:
            self._stop()

    def _stop(self) -> None:
        self._live.close()
        self._counting = self._table = None


class StatusLine:
    """A recording's counts, rewritten in place on a terminal. A log file gets a line now and then."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._due_s = 0.0

    def __call__(self, update: Update) -> None:
        with suppress(OSError):  # the recording outlives its terminal
            if self._is_terminal:
                print(_CLEAR_LINE, update, sep="", end="", file=sys.stderr, flush=True)
            elif time.monotonic() >= self._due_s:
                print_progress(update)
                self._due_s = time.monotonic() + _LOG_STATUS_EVERY_S if update.done else 0.0

    def clear(self) -> None:
        if self._is_terminal:
            print(_CLEAR_LINE, end="", file=sys.stderr)
