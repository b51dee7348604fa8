"""Measure a bundle here or on a board, and let it remember the result."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..boards import emulation
from ..boards.probe import Machine, Python, obstacles, probe_machine, probe_python
from ..boards.shell import Shell, open_shell
from ..boards.timing import Bench, time_variants
from ..boards.transports import Local, Ssh
from ..boards.upload import uploaded
from ..edge.errors import CheckError
from ..edge.manifest import GPU_VARIANT, Manifest, read_manifest
from ..edge.measurements import save_measurement
from ..edge.model import check_variant
from ..edge.runtimes.gpu import check_request

COPIES = ".cache/radaredge/bench"  # /tmp is often small, or mounted noexec


def bench_here(
    bundle: Path,
    variants: Sequence[str] = (),
    threads: Sequence[int] = (),
    seconds: float = 1.0,
    provider: str = "cpu",
) -> dict[str, Any]:
    """Every variant is timed through Python, as `load` runs it."""
    manifest = read_manifest(bundle)
    names = _chosen(bundle, manifest, variants, provider)
    with open_shell(Local()) as shell:
        bench = Bench(
            shell, probe_machine(shell), bundle.resolve(), manifest, sys.executable, with_runner=False
        )
        report = time_variants(bench, dict.fromkeys(names), threads or [1], seconds, provider)
    return _remembered(bundle, report, provider)


def bench_on(
    board: Ssh,
    bundle: Path,
    variants: Sequence[str] = (),
    threads: Sequence[int] = (),
    seconds: float = 1.0,
    provider: str = "cpu",
    python: str = "python3",
) -> dict[str, Any]:
    manifest = read_manifest(bundle)
    names = _chosen(bundle, manifest, variants, provider)
    with open_shell(board) as shell:
        machine = probe_machine(shell)
        install = probe_python(shell, machine, python)
        counts = threads or (sorted({1, min(2, machine.cores), machine.cores}) if provider == "cpu" else [1])
        report = time_copy(
            shell, machine, install, bundle, machine.path(COPIES), names, counts, seconds, provider
        )
    return _remembered(bundle, report, provider)


def time_copy(
    shell: Shell,
    machine: Machine,
    python: Python,
    bundle: Path,
    parent: str,
    names: Sequence[str],
    threads: Sequence[int],
    seconds: float,
    provider: str = "cpu",
) -> dict[str, Any]:
    """Copy the bundle to somewhere under `parent`, and time it there: compiled variants in the runner."""
    manifest = read_manifest(bundle)
    found = obstacles(manifest, machine, python, any_build=False)
    wanted = {name: python.obstacles.get(provider) or found[name] for name in names}
    with uploaded(shell, bundle, manifest, parent) as copy:
        bench = Bench(shell, machine, copy, manifest, python.program, with_runner=True)
        return time_variants(bench, wanted, threads, seconds, provider)


def check_under_qemu(bundle: Path, variants: Sequence[str] = (), provider: str = "cpu") -> dict[str, Any]:
    manifest = read_manifest(bundle)
    names = _chosen(bundle, manifest, variants, provider)
    report = emulation.self_test(bundle, manifest)
    report["skipped"] |= {
        name: "only compiled variants are emulated" for name in names if not manifest.variants[name].builds
    }
    return {
        "emulated_cpu": report["cpu"],
        "passed": [name for name in report["passed"] if name in names],
        **{
            key: {name: why for name, why in report[key].items() if name in names}
            for key in ("failed", "skipped")
        },
    }


def require_success(report: dict[str, Any]) -> None:
    """For a report of any of the three, once it has been shown."""
    if report["failed"]:
        raise CheckError("; ".join(f"{name} failed: {why}" for name, why in report["failed"].items()))
    if not report.get("results", report.get("passed")):
        raise CheckError("none of these variants can run there")


def _chosen(bundle: Path, manifest: Manifest, variants: Sequence[str], provider: str) -> list[str]:
    if provider != "cpu":
        check_request(provider, variants)
        variants = [GPU_VARIANT]
    for name in variants:
        check_variant(bundle, manifest, name)
    return list(variants or manifest.variants)


def _remembered(bundle: Path, report: dict[str, Any], provider: str) -> dict[str, Any]:
    if provider == "cpu":  # the GPU is used only on request, so it has no say in the default
        with suppress(OSError):  # a bundle on a read-only disk keeps its fixed order
            save_measurement(bundle, report)
    return report
