"""The two failures that users see. The command line prints either as one line."""


class InputError(ValueError):
    """Bad input (exit 2). The message names the file, the cause and the way out."""


class CheckError(RuntimeError):
    """A check that ran and failed (exit 1), such as two formats that disagree."""
