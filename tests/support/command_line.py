"""The command as users run it."""

import subprocess
import sys


def radaredge(*arguments, **options):
    command = [sys.executable, "-m", "radaredge.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, **{"text": True, **options})


def refusal(result):
    """The one line of an exit for bad input."""
    assert result.returncode == 2, result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    return line
