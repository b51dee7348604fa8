"""The machine on which a search times its models."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..boards.probe import Machine, Python, probe_machine, probe_python
from ..boards.profile import HOST
from ..boards.shell import open_shell
from ..boards.transports import Local, Ssh
from ..edge.manifest import read_manifest
from ..edge.variants import VARIANTS
from ..export.native.target import Target, host_target
from ..system.errors import CheckError, InputError
from ..system.spelling import option
from .benchmarking import COPIES, time_copy
from .exporting import board_target

_SECONDS = 0.5


def usual_variants(*precisions: str) -> list[str]:
    """Native code, where it can be made."""
    usual = "native" if find_spec("halide") else "onnx"
    return [name for name, kind in VARIANTS.items() if kind.format == usual and kind.precision in precisions]


@dataclass(frozen=True)
class Stopwatch:
    """Compiled variants are timed in the runner, here as on a board, so that memory means the same."""

    transport: Local | Ssh
    machine: Machine
    python: Python
    board: str  # the profile, or its file
    variants: Sequence[str]
    copies: str  # the folder on that machine into which bundles go

    @classmethod
    def on(
        cls, remote: Ssh | None, board: str | None, python: str, variants: Sequence[str], scratch: Path
    ) -> "Stopwatch":
        transport = remote or Local()
        with open_shell(transport) as shell:
            machine = probe_machine(shell)
            install = probe_python(shell, machine, python if remote else sys.executable)
        if not (board := board or (machine.best_profile if remote else HOST)):
            raise InputError(f"{transport.label}: {machine.remedy}")
        target = board_target(board)
        if target and not machine.runs(target.arch, target.needs):
            raise InputError(
                f"{transport.label} cannot run code for {board}, and times are measured, not estimated; "
                f"name such a board with {option('on')}"
            )
        for name in variants:
            if why := install.obstacles.get(VARIANTS[name].format):
                raise InputError(f"{transport.label} cannot run {name}: {why}")
        copies = machine.path(COPIES) if remote else str(scratch.resolve())
        return cls(transport, machine, install, board, variants, copies)

    def working_in(self, scratch: Path) -> "Stopwatch":
        return replace(self, copies=str(scratch.resolve())) if isinstance(self.transport, Local) else self

    @property
    def target(self) -> Target:
        """A worker has a "host" of its own."""
        return board_target(self.board) or replace(host_target(), name="searched")

    def time_files(self, files: Mapping[str, bytes]) -> dict[str, Any]:
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            return self.time(Path(folder))

    def time(self, bundle: Path) -> dict[str, Any]:
        """A report like `bench`'s. Variants that the bundle lacks are among the skipped."""
        manifest = read_manifest(bundle)
        names = [name for name in self.variants if name in manifest.variants]
        with open_shell(self.transport) as shell:
            report = time_copy(shell, self.machine, self.python, bundle, self.copies, names, [1], _SECONDS)
        if troubles := [trouble for row in report["results"] for trouble in row["troubles"]]:
            raise CheckError(
                f"{self.transport.label}: {troubles[0]}, so its timings are invalid; "
                "fix its cooling or power supply, and the same command resumes"
            )
        report["skipped"] |= {name: why for name, why in manifest.left_out.items() if name in self.variants}
        return report
