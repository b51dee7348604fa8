"""Output that appears whole or not at all, and never at the cost of someone else's files."""

import ctypes
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError
from .spelling import option

# Given a folder, the files in it (relative, with "/") that an earlier run of the same command wrote.
# It raises InputError where the user has edited one of them.
Owned = Callable[[Path], Collection[str]]

_DESKTOP_LITTER = {".DS_Store", "Thumbs.db"}
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def check_replaceable(out: Path, owned: Owned, kind: str) -> None:
    """Refuse an `out` that holds anything but an earlier `kind` of output."""
    _check_contents(out, owned, kind)
    if out.resolve().is_mount():
        raise InputError(
            f"{out}: is a mount point, which cannot be replaced; choose an {option('out')} inside it"
        )


def _check_contents(out: Path, owned: Owned, kind: str) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out}: is a file, not a {kind}; choose another {option('out')}")
    if Path.cwd().is_relative_to(out.resolve()):
        raise InputError(
            f"{out}: holds the working folder, and would be replaced; choose another {option('out')}"
        )
    ours = set(owned(out))
    for path in out.rglob("*"):
        name = path.relative_to(out).as_posix()
        # We write no links, so one in the place of a file of ours is the user's too.
        if path.is_symlink() or not (path.is_dir() or name in ours or path.name in _DESKTOP_LITTER):
            raise InputError(
                f"{out}: holds {name}, which is no part of a {kind}; "
                f"move it or choose another {option('out')}"
            )


@contextmanager
def replacing_folder(out: Path, owned: Owned, kind: str) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `out` once the block ends without an error."""
    check_replaceable(out, owned, kind)
    target = out.resolve()
    staging = target.with_name(partial_name(target.name))
    if staging.is_symlink() or any(path.name not in ("new", "old") for path in staging.glob("*")):
        raise InputError(
            f"{staging}: is not ours, and is in the way of {out}; move it or choose another {option('out')}"
        )
    staging.mkdir(parents=True, exist_ok=True)
    with locked(staging, out):
        fresh = staging / "new"
        try:
            shutil.rmtree(fresh, ignore_errors=True)  # left by a killed run
            fresh.mkdir()
            _keep_mode(target, fresh)
            yield fresh
            check_replaceable(out, owned, kind)
            _keep_empty_folders(target, fresh)
            for path in fresh.rglob("*"):
                _flush(path)
            _swap(fresh, target)
            _flush(target.parent)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def locked(folder: Path, shown_as: Path) -> Iterator[None]:
    """Keep a second command from writing to the same place.

    The lock is on the folder itself, so it leaves no file behind, and it dies with its process.
    """
    from filelock import lock_descriptor  # here, so that `predict` starts without it

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not lock_descriptor(descriptor, blocking=False):
            raise InputError(f"{shown_as}: another command is writing it; wait for that to end")
        yield
    finally:
        os.close(descriptor)


@contextmanager
def resumable(state: Path, kind: str) -> Iterator[None]:
    """Lock `state`, in which a long command keeps its finished steps. Its parent is the command's output."""
    out = state.parent
    if not state.is_dir():
        _check_contents(out, lambda _: (), kind)
    made = [folder for folder in (state, *state.parents) if not folder.exists()]
    state.mkdir(parents=True, exist_ok=True)
    with locked(state, out):
        try:
            yield
        except Exception:
            with suppress(OSError):  # only empty folders go
                for folder in made:
                    folder.rmdir()
            raise


def beside(folder: Path, suffix: str) -> Path:
    """The folder's own name with a suffix, in the same parent."""
    whole = folder.resolve() if folder.name in ("", "..") else folder
    return whole.with_name(whole.name + suffix)


def replace_file(path: Path, content: bytes) -> None:
    """Replace the file atomically. Its permissions stay, and a symbolic link to it is followed."""
    target = path.resolve()
    partial = target.with_name(partial_name(target.name))
    partial.unlink(missing_ok=True)  # left by a killed run
    try:
        with partial.open("xb") as file:
            _keep_mode(target, partial)
            file.write(content)
        _flush(partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def partial_name(name: str) -> str:
    """The temporary name beside a file or folder that is being replaced. A killed command may leave it."""
    return f".{name}.partial"


def _keep_mode(old: Path, fresh: Path) -> None:
    """The user may have made it private: run folders and reports hold recordings."""
    with suppress(OSError):  # there is no old one, or the file system has no modes
        shutil.copymode(old, fresh)


def _keep_empty_folders(old: Path, fresh: Path) -> None:
    """We write no empty folders, so any that exist are the user's."""
    for path in old.rglob("*"):
        if path.is_dir() and not any(path.iterdir()):
            with suppress(FileExistsError, NotADirectoryError):
                (fresh / path.relative_to(old)).mkdir(parents=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _swap(fresh: Path, target: Path) -> None:
    exchange = getattr(ctypes.CDLL(None), "renameat2", None)
    if not target.exists():
        fresh.rename(target)
    elif not exchange or exchange(_AT_FDCWD, bytes(fresh), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE):
        # Network file systems cannot exchange two folders in one step.
        old = fresh.with_name("old")
        shutil.rmtree(old, ignore_errors=True)
        try:
            target.rename(old)
            fresh.rename(target)
        finally:
            if not target.exists():
                old.rename(target)
