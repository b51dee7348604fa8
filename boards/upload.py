"""Copying a bundle to a board, with nothing there but a shell."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from ..edge.benchmark import varied_samples
from ..edge.manifest import NAME, RUNNER, Manifest, sha256_of
from ..system.errors import CheckError
from .shell import Shell

VARIED_SAMPLES = "varied.f32"  # beside the copy, for the runner to time

_CHUNK_BYTES = 3 * 2**17  # the board's shell holds a few copies of each in memory
_SPARE_BYTES = 2**20


def stage(shell: Shell, parent: str | PurePosixPath) -> PurePosixPath:
    return PurePosixPath(shell.run("stage", parent).removesuffix("\n"))


@contextmanager
def staged(shell: Shell, parent: str | PurePosixPath) -> Iterator[PurePosixPath]:
    """Yield a new folder under `parent`, which is removed afterwards."""
    session = stage(shell, parent)
    try:
        yield session
    except Exception:
        # After a lost connection or an interrupt, the next session's `stage` removes it instead.
        with suppress(CheckError):
            shell.run("rm", "-rf", session)
        raise
    shell.run("rm", "-rf", session)


def check_space(shell: Shell, session: PurePosixPath, what: str, size_bytes: int) -> None:
    needed = size_bytes + _SPARE_BYTES
    if (free := int(shell.run("free_kb", session)) * 1024) < needed:
        raise CheckError(
            f"{shell.label}: {session.parent} has {free / 1e6:.1f} MB of free disk space, "
            f"and {what} needs {needed / 1e6:.1f} MB"
        )


@contextmanager
def uploaded(shell: Shell, bundle: Path, manifest: Manifest, parent: str) -> Iterator[PurePosixPath]:
    """Yield a checked copy somewhere under `parent`. It is removed afterwards, unless it has been moved."""
    with staged(shell, parent) as session:
        copy, samples = session / "bundle", varied_samples(bundle, manifest).tobytes()
        digests = {**manifest.files, NAME: sha256_of((bundle / NAME).read_bytes())}
        size_bytes = sum((bundle / name).stat().st_size for name in digests) + len(samples)
        check_space(shell, session, "the bundle", size_bytes)
        for name in digests:
            send(shell, copy / name, (bundle / name).read_bytes())
        send(
            shell, copy / "SHA256SUMS", "".join(f"{sha}  {name}\n" for name, sha in digests.items()).encode()
        )
        send(shell, session / VARIED_SAMPLES, samples)
        if RUNNER in digests:
            shell.run("chmod", "+x", copy / RUNNER)
        yield copy


def send(shell: Shell, path: PurePosixPath, content: bytes) -> None:
    """Write a new file, and check what reached the disk."""
    for start in range(0, len(content) or 1, _CHUNK_BYTES):
        shell.run("append", path, base64.b64encode(content[start : start + _CHUNK_BYTES]).decode())
    shell.run("arrived", path, sha256_of(content))
