"""Compiling and linking C for any target, with the zig that pip installs."""

import os
import subprocess
import sys
from pathlib import Path

from ...system.errors import CheckError
from .target import Target

# C is built for the oldest CPU that the system boots on, which for 32-bit Pi OS is the ARMv6 of the
# first Pi Zero: the check of the CPU must run everywhere. Only the kernels use more.
_TRIPLES = {
    "x86_64": ("x86_64-linux-gnu", "baseline"),
    "aarch64": ("aarch64-linux-gnu", "baseline"),
    "armv7": ("arm-linux-gnueabihf", "arm1176jzf_s"),
}


def cc(target: Target, folder: Path, *arguments: str | Path) -> None:
    triple, cpu = _TRIPLES[target.arch]
    options = [
        "-target",
        f"{triple}.{target.glibc}",
        f"-mcpu={cpu}",
        "-O2",
        "-g0",
        "-fPIC",
        "-fvisibility=hidden",
    ]
    zig(folder, "cc", *options, *arguments)


def zig(folder: Path, *arguments: str | Path) -> None:
    # A cache of its own for each build, or every model's weights would pile up in the user's home.
    environment = {**os.environ, "ZIG_LOCAL_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-m", "ziglang", *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise CheckError(f"the C compiler failed: {' '.join(result.stderr.split())[:600]}")
