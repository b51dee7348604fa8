"""A bundle's board code on an emulated CPU. That shows whether it is right, not how fast it is."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ..edge.manifest import RUNNER, Build, Manifest
from ..system.errors import CheckError, InputError

# The emulator, where Debian keeps that architecture's C library, its loader there, and its package.
_SYSTEMS = {
    "aarch64": ("qemu-aarch64", "/usr/aarch64-linux-gnu", "lib/ld-linux-aarch64.so.1", "libc6-arm64-cross"),
    "armv7": ("qemu-arm", "/usr/arm-linux-gnueabihf", "lib/ld-linux-armhf.so.3", "libc6-armhf-cross"),
    "x86_64": ("qemu-x86_64", "/", "lib64/ld-linux-x86-64.so.2", "libc6"),
}


class NoEmulatorError(InputError):
    pass


def emulator(arch: str, cpu: str) -> list[str]:
    """The words to put before a program for that CPU."""
    program, root, loader, package = _SYSTEMS[arch]
    root = os.environ.get("QEMU_LD_PREFIX", root)
    if not shutil.which(program) or not Path(root, loader).exists():
        raise NoEmulatorError(
            f"emulation needs {program} and {Path(root, loader)}; install Debian's qemu-user and {package}"
        )
    return [program, "-L", root, "-cpu", cpu]


def board_builds(manifest: Manifest) -> dict[str, Build]:
    """Each compiled variant's build for the bundle's own board."""
    return {name: entry.builds[manifest.board] for name, entry in manifest.variants.items() if entry.builds}


def self_test(bundle: Path, manifest: Manifest, vectors: Path | None = None) -> dict[str, Any]:
    """The emulated `cpu`, the variants that `passed`, and why the others `failed` or were `skipped`.

    `vectors` is a folder with other test vectors than the bundle's, laid out in the same way.
    """
    build = next(iter(board_builds(manifest).values()), None)
    if build is None:
        raise InputError(f"{bundle}: has no compiled variant, so there is nothing to emulate")
    command = [*emulator(build.arch, build.qemu_cpu), str(bundle.resolve() / RUNNER), "self-test"]
    command += [str(vectors.resolve())] if vectors else []
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    lines = {line["variant"]: line for line in map(json.loads, result.stdout.splitlines())}
    if unreported := board_builds(manifest).keys() - lines.keys():
        cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
        raise CheckError(
            f"{', '.join(sorted(unreported))} for {manifest.board} "
            f"did not run on qemu's {build.qemu_cpu}: {cause}"
        )
    return {
        "cpu": build.qemu_cpu,
        "passed": [name for name, line in lines.items() if line.get("passed")],
        "failed": {
            name: f"{line['wrong']} of {line['vectors']} test vectors get wrong scores"
            for name, line in lines.items()
            if line.get("wrong")
        },
        "skipped": {name: line["skipped"] for name, line in lines.items() if "skipped" in line},
    }


def verify_if_possible(bundle: Path, manifest: Manifest, vectors: Path | None = None) -> list[str]:
    """For export: the variants that pass, or none if this machine has no emulator."""
    try:
        report = self_test(bundle, manifest, vectors)
    except NoEmulatorError:
        return []
    if faults := "; ".join(f"{name}: {why}" for name, why in report["failed"].items()):
        raise CheckError(
            f"the code for {manifest.board} is wrong under qemu ({faults}); no bundle was written"
        )
    return report["passed"]
