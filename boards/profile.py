"""Board profiles: what code for a board may count on. Ours are in profiles/; users bring their own."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli

from ..system.errors import InputError
from ..system.machine import architecture, cpu_features, cpuinfo

HOST = "host"
# Each architecture, and the feature without which there are no kernels for it.
VECTOR_FEATURE = {"x86_64": "sse4_1", "aarch64": "asimd", "armv7": "neon"}

_FOLDER = Path(__file__).with_name("profiles")
_TEXTS, _LISTS = ("description", "arch", "glibc", "qemu_cpu"), ("features", "models")


@dataclass(frozen=True)
class Profile:
    name: str
    arch: str
    features: tuple[str, ...]  # as /proc/cpuinfo names them
    description: str = ""
    glibc: str = "2.27"  # the oldest that the board may have
    qemu_cpu: str = "max"
    models: tuple[str, ...] = ()  # parts of the device tree's model or compatible string


def built_in_profiles() -> list[Profile]:
    return [load_profile(name) for name in _names()]


def load_profile(board: str) -> Profile:
    """`board` is the name of a built-in profile, or a TOML file."""
    if board == HOST:
        features = tuple(sorted(cpu_features(cpuinfo())))
        return Profile(HOST, architecture(), features, **_read(_FOLDER / f"{HOST}.toml"))
    path = _FOLDER / f"{board}.toml" if board in _names() else Path(board)
    if path.suffix != ".toml":
        raise InputError(f"unknown board {board!r}; choose from {', '.join(_names())}, or give a .toml file")
    if path.stem == HOST or not re.fullmatch(r"\w[\w.-]*", path.stem, re.ASCII):
        raise InputError(
            f"{path}: the file's name becomes the board's; "
            f"use letters, digits, '.', '-' and '_', and not {HOST!r}"
        )
    fields = _read(path)
    if fields.get("arch") not in VECTOR_FEATURE:
        raise InputError(f"{path}: arch must be one of {', '.join(VECTOR_FEATURE)}")
    if (needed := VECTOR_FEATURE[fields["arch"]]) not in fields.get("features", ()):
        raise InputError(f"{path}: features must include {needed}, which all {fields['arch']} kernels use")
    profile = Profile(path.stem, **fields)
    if not re.fullmatch(r"2\.\d\d", profile.glibc) or profile.glibc < "2.17":
        raise InputError(f'{path}: glibc must be a version from "2.17" on, not {profile.glibc!r}')
    return profile


def _names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def _read(path: Path) -> dict[str, Any]:
    try:
        fields = tomli.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path}: is not TOML ({error})") from None
    for key, value in fields.items():
        if key not in (*_TEXTS, *_LISTS):
            raise InputError(f"{path}: unknown key {key!r}; a profile has {', '.join((*_TEXTS, *_LISTS))}")
        if key in _TEXTS and not isinstance(value, str):
            raise InputError(f"{path}: {key} must be a string")
        if key in _LISTS and not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
            raise InputError(f"{path}: {key} must be a list of strings")
    return {key: tuple(value) if key in _LISTS else value for key, value in fields.items()}
