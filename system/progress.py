"""How long jobs tell their caller where they are. The library itself prints nothing."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Update:
    """A counted job, such as training, sends one before its first step and one after each."""

    task: str  # such as "sar-tiny", "int8 fine-tuning" or "export"
    detail: str = ""  # such as "loss 0.412, validation 93.0%"
    done: int = 0  # of `total` steps; above 0 in the first update of a job that is resumed
    total: int | None = None  # None if the job is not counted
    table: tuple[tuple[str, ...], ...] = ()  # a header and rows, such as the leaderboard of `auto`
    stays: bool = False  # a message that stays on the screen, where other updates replace each other

    def __str__(self) -> str:
        count = "" if self.total is None else f"{self.done} of {self.total}"
        state = ", ".join(filter(None, (count, self.detail)))
        return f"{self.task}: {state}" if state else self.task


Progress = Callable[[Update], object]


def silent(_: Update) -> None:
    """The callback of a caller who does not want to know."""
