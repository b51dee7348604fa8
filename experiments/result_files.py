"""Files that a resumable command writes anew each time, unless the user has edited or replaced them."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from ..system.errors import InputError
from ..system.folders import replace_file

_RECORD = "written.sha256"  # a line for everything that was ever written


def check_result_file(state: Path, name: str) -> None:
    """`state` is the command's folder of finished steps, and the file lies beside it."""
    path, record = state.parent / name, state / _RECORD
    written = record.read_bytes().splitlines(keepends=True) if record.exists() else []
    if path.exists() and not (path.is_file() and _line(name, path.read_bytes()) in written):
        raise InputError(
            f"{path}: was edited or not written by radaredge, and would be replaced; "
            "move it and repeat the command, which keeps the trials that are done"
        )


def write_result_files(state: Path, contents: Mapping[str, bytes]) -> None:
    for name in contents:
        check_result_file(state, name)
    with (state / _RECORD).open("ab") as record:  # first, so that a kill leaves no file unrecorded
        record.writelines(_line(name, content) for name, content in contents.items())
    for name, content in contents.items():
        replace_file(state.parent / name, content)


def _line(name: str, content: bytes) -> bytes:
    return f"{sha256(content).hexdigest()}  {name}\n".encode()
