"""What a machine is, and which of a bundle's variants it can run."""

import json
import posixpath
import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from ..edge.manifest import Build, Manifest
from ..edge.variants import VARIANTS
from ..system.errors import CheckError
from ..system.machine import cpu_features, cpuinfo, identity
from ..system.spelling import option
from ..system.wheels import (
    OLDEST_PYTHON,
    System,
    install_advice,
    installed_arch,
    runtime_extra,
    version,
    version_text,
)
from .profile import HOST, VECTOR_FEATURE, Profile, built_in_profiles
from .shell import Shell

INSPECTION = "radaredge.edge.inspection"


@dataclass(frozen=True)
class Machine:
    id: str
    cpu: str  # the board's model, where it has one
    arch: str  # of the installed system, which may be narrower than the kernel's
    cores: int
    features: frozenset[str]
    glibc: str | None
    compatible: str
    home: str

    @property
    def profile(self) -> str | None:
        """The built-in profile for this very board."""
        for profile in built_in_profiles():
            named = any(model in f"{self.cpu} {self.compatible}" for model in profile.models)
            if named and self.runs(profile.arch, profile.features):
                return profile.name
        return None

    @property
    def best_profile(self) -> str | None:
        """For an unknown board, the profile whose code uses the most of its CPU."""
        fitting = [p for p in built_in_profiles() if p.name != HOST and self.runs(p.arch, p.features)]
        return self.profile or (max(fitting, key=lambda p: len(p.features)).name if fitting else None)

    @property
    def remedy(self) -> str:
        """For code that does not fit."""
        if profile := self.best_profile:
            return f"export with {option('board', profile)}"
        return f"radaredge has code only for {', '.join(map(' with '.join, VECTOR_FEATURE.items()))}"

    def runs(self, arch: str, features: tuple[str, ...]) -> bool:
        return arch == self.arch and self.features >= set(features)

    def path(self, given: str) -> str:
        """Absolute, so that no program takes it for an option. Relative paths start at the home folder."""
        return posixpath.join(self.home, "" if given == "~" else given.removeprefix("~/"))

    def program(self, given: str) -> str:
        return self.path(given) if "/" in given else given

    def system(self, python: str | None) -> System:
        return System(self.arch, version(python) if python else OLDEST_PYTHON, version(self.glibc or ""))

    def summary(self) -> dict[str, Any]:
        return {"id": self.id, "cpu": self.cpu, "arch": self.arch, "cores": self.cores, "glibc": self.glibc}


@dataclass(frozen=True)
class Python:
    """The base install on a machine, if it has one."""

    program: str
    obstacles: dict[str, str | None]  # "onnx", "tflite" and each GPU provider -> why it cannot run
    newest_format: int | None = None  # of the bundles that it can load
    environment: PurePosixPath | None = None  # that we brought along, in place of an install

    def running(self, module: str) -> list[str]:
        """The command. A brought environment sees none of the board's own packages or settings."""
        if self.environment:
            return [self.program, "-I", "-S", str(self.environment), module]
        return [self.program, "-m", module]

    def too_old_for(self, manifest: Manifest) -> str | None:
        if self.newest_format and self.newest_format < manifest.format:
            return f"the radaredge of {self.program} is too old to load this bundle; upgrade it there"
        return None


def probe_machine(shell: Shell) -> Machine:
    return parse_facts(shell.run("facts"))


def parse_facts(text: str) -> Machine:
    fields = cpuinfo(text)
    arch, features = installed_arch(fields["kernel_arch"], int(fields["bits"] or 0)), cpu_features(fields)
    if arch == "armv7" and "asimd" in features:  # a 64-bit kernel calls NEON by its 64-bit name
        features |= {"neon"}
    machine_id, cpu = identity(fields)
    return Machine(
        machine_id,
        fields["tree_model"] or cpu,
        arch,
        int(fields["cores"] or 1),
        features,
        fields["libc"].removeprefix("glibc ") or None,
        fields["tree_compatible"],
        fields["home"],
    )


def probe_python(shell: Shell, machine: Machine, program: str) -> Python:
    program = machine.program(program)
    try:
        return inspected(shell, Python(program, {}))
    except CheckError:
        return Python(program, without_radaredge(machine, program, python_version(shell, program)))


def inspected(shell: Shell, python: Python) -> Python:
    """With what its radaredge says of itself. Raises CheckError if it has none that works."""
    reply = shell.attempt(*python.running(INSPECTION), "obstacles")
    if reply.status:
        raise CheckError(f"{shell.label}: radaredge does not start under {python.program} ({reply.cause})")
    answer = json.loads(reply.out.splitlines()[-1])
    return replace(python, newest_format=answer.pop("format", 1), obstacles=answer)


def python_version(shell: Shell, program: str) -> str | None:
    number = re.search(r"Python (\d+\.\d+)", shell.attempt(program, "--version").out)
    return number[1] if number else None


def without_radaredge(machine: Machine, program: str, python: str | None) -> dict[str, str | None]:
    """Each runtime and GPU provider -> what it would take. `python` is the program's version, if it runs."""
    system = machine.system(python)
    lack = f"{program} has no working radaredge (name another with {option('python')})"
    for_gpu = f"Python {version_text(OLDEST_PYTHON)} or later, an NVIDIA GPU and onnxruntime-gpu"

    def advice(runtime: str) -> str:
        can_be_brought = python and runtime_extra(runtime, system)
        return install_advice(runtime, system) + (", or let bench bring it" if can_be_brought else "")

    return {
        **{name: f"{lack}; {advice(name)}" for name in ("onnx", "tflite")},
        **dict.fromkeys(("tensorrt", "cuda"), f"{lack}; it needs {for_gpu}"),
    }


def build_obstacle(machine: Machine, board: str, build: Build) -> str | None:
    """Why this compiled code cannot run there."""
    if build.arch != machine.arch:
        return f"{board}'s architecture is {build.arch}, not {machine.arch}; {machine.remedy}"
    if lacking := [feature for feature in build.needs if feature not in machine.features]:
        return f"it is built for {board}, and this CPU lacks {', '.join(lacking)}; {machine.remedy}"
    if not machine.glibc or version(machine.glibc) < version(build.glibc):
        return f"it needs glibc {build.glibc}, and this system has {machine.glibc or 'none'}"
    return None


def export_obstacle(machine: Machine) -> str | None:
    """Why not even the plainest code that could be compiled for it would run there."""
    if not machine.best_profile:
        return machine.remedy
    plainest = Build("", machine.arch, (VECTOR_FEATURE[machine.arch],), Profile.glibc, "")
    return build_obstacle(machine, "any board", plainest)


def obstacles(manifest: Manifest, machine: Machine, python: Python, any_build: bool) -> dict[str, str | None]:
    """Each variant -> why it cannot run there. Python may load `any_build`, the runner only the board's."""
    found: dict[str, str | None] = {}
    for name, variant in manifest.variants.items():
        if not variant.builds:
            found[name] = python.too_old_for(manifest) or python.obstacles[VARIANTS[name].format]
            continue
        boards = variant.builds if any_build else [manifest.board]
        reasons = [build_obstacle(machine, board, variant.builds[board]) for board in boards]
        found[name] = reasons[0] if all(reasons) else None
    return found
