"""The failures that users see. The command line prints each as one line."""

from collections.abc import Sequence


class InputError(ValueError):
    """Bad input (exit 2). The message names the file, the cause and the way out."""


class NoAnswerError(InputError):
    """Samples that make NaN or infinity inside the model. `rows` are their places in the batch."""

    def __init__(self, message: str, rows: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)


class CheckError(RuntimeError):
    """A check that ran and failed (exit 1), such as two formats that disagree."""


def brief(error: BaseException) -> str:
    """A library's error as one short line, to quote in a message of ours."""
    return " ".join(str(error).split())[:200] or type(error).__name__
