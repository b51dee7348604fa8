"""Runs arm64 programs under qemu, with a trace. The first use downloads their Python and its wheels."""

import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radaredge.api.exporting import board_target
from radaredge.export.native.target import Target
from radaredge.export.native.templates import HEADER
from radaredge.export.native.toolchain import cc

HOME = Path("build/arm").resolve()
_SOURCES = Path(__file__).resolve().parent
_PYTHON = "3.11"  # Debian 12's
_WHEELS = (
    "numpy",
    "onnxruntime",
    "ai-edge-litert",
    "ncnn",
    "MNN",
    "flatbuffers",
    "packaging",
    "backports.strenum",
)
_FEATURES = "fp asimd evtstrm crc32 cpuid"


@dataclass(frozen=True)
class Core:
    name: str
    board: str
    model: str  # llvm-mca's nearest detailed model: its A53 is coarse, and its A76 is really the A57
    part: int  # the "CPU part" of /proc/cpuinfo
    features: str = _FEATURES

    @property
    def target(self) -> Target:
        target = board_target(self.board)
        assert target is not None
        return target

    @property
    def precisions(self) -> Sequence[str]:
        return ("fp32", "int8", "fp16") if self.target.computes_in_half else ("fp32", "int8")


CORES = {
    core.name: core
    for core in (
        Core("a53", "pi3", "cortex-a55", 0xD03),
        Core("a72", "pi4", "cortex-a72", 0xD08),
        Core(
            "a76",
            "pi5",
            "neoverse-n1",
            0xD0B,
            f"{_FEATURES} atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp",
        ),
    )
}


@dataclass(frozen=True)
class Stretch:
    """What ran between two of the guest's marks; see trace.c."""

    blocks: NDArray[np.uint32]
    path: NDArray[np.uint32]
    bytes_touched: int

    @property
    def instructions(self) -> int:
        return int(self.blocks[self.path].sum())


def run_native(core: Core, library: Path, sample: bytes, by_step: bool) -> tuple[str, list[Stretch]]:
    """Returns what native_guest.c printed, and the trace."""
    return _traced(core, [_built("native_guest"), library.resolve(), *["steps"] * by_step], sample)


def run_python(core: Core, script: Path, *arguments: str | Path) -> tuple[str, list[Stretch]]:
    settings = ["-E", f"PYTHONHOME={_debian()}/usr", "-E", f"PYTHONPATH={_site()}"]
    return _traced(core, [*settings, _debian() / f"usr/bin/python{_PYTHON}", "-P", script, *arguments], b"")


def set_up() -> None:
    """Call before starting several processes, which would each do this."""
    _built("trace")
    _built("native_guest")
    _site()
    for core in CORES.values():
        _root(core)


def _traced(core: Core, program: Sequence[str | Path], given: bytes) -> tuple[str, list[Stretch]]:
    qemu: list[str | Path] = ["qemu-aarch64", "-L", _root(core), "-cpu", f"cortex-{core.name}"]
    with tempfile.TemporaryDirectory() as scratch:
        guest = subprocess.run(
            [*qemu, "-plugin", _built("trace"), *program],
            input=given,
            env={**os.environ, "TRACE": scratch},
            capture_output=True,
        )
        if guest.returncode:
            raise RuntimeError(f"the guest ended with {guest.returncode}: {guest.stderr.decode()[-1000:]}")
        blocks = np.fromfile(Path(scratch, "blocks"), np.uint32)
        return guest.stdout.decode(), [
            Stretch(blocks, np.fromfile(Path(scratch, f"{number}.path"), np.uint32), int(touched))
            for number, touched in enumerate(Path(scratch, "stretches").read_text().split())
        ]


def _built(name: str) -> Path:
    source, program = _SOURCES / f"{name}.c", HOME / name
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        HOME.mkdir(parents=True, exist_ok=True)
        if name == "trace":
            subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", program], check=True)
        else:
            options = ("-fPIE", "-pie", "-rdynamic", f"-I{HEADER.parent}")
            cc(CORES["a53"].target, HOME, *options, source, "-o", program)
    return program


@cache
def _root(core: Core) -> Path:
    """The guest's files. qemu prefers this /proc/cpuinfo to the host's, on which ONNX Runtime crashes."""
    root = HOME / core.name
    if not root.exists():
        system = _debian()
        (root / "proc").mkdir(parents=True)
        for folder in ("lib", "usr", "etc"):
            (root / folder).symlink_to(f"../{system.name}/{folder}")
        described = (
            f"Features\t: {core.features}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
            f"CPU variant\t: 0x0\nCPU part\t: {core.part:#x}\nCPU revision\t: 3\n\n"
        )
        cpus = range(os.cpu_count() or 1)
        (root / "proc/cpuinfo").write_text("".join(f"processor\t: {cpu}\n{described}" for cpu in cpus))
    return root


def _debian() -> Path:
    if (HOME / "debian").exists():
        return HOME / "debian"
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        apt = Path(scratch)
        for folder in ("lists/partial", "archives/partial"):
            (apt / folder).mkdir(parents=True)
        (apt / "status").touch()
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Dir::State::Lists": apt / "lists",
            "Dir::State::status": apt / "status",
            "Dir::Cache": apt,
        }
        command = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        packages = (f"python{_PYTHON}", "libstdc++6", "libgomp1")
        subprocess.run([*command, "update"], check=True)
        subprocess.run([*command, "install", "-yd", "--no-install-recommends", *packages], check=True)
        for package in (apt / "archives").glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, apt / "debian"], check=True)
        compileall.compile_dir(apt / f"debian/usr/lib/python{_PYTHON}", quiet=2)  # which is slow to emulate
        return (apt / "debian").rename(HOME / "debian")


def _site() -> Path:
    if not (HOME / "site").exists():
        platforms = (f"--platform=manylinux{age}_aarch64" for age in ("_2_28", "_2_27", "_2_24", "2014"))
        options = ("--only-binary=:all:", "--no-deps", f"--python-version={_PYTHON}", *platforms)
        pip = (sys.executable, "-m", "pip", "install", "--quiet", f"--target={HOME / 'site'}")
        subprocess.run([*pip, *options, *_WHEELS], check=True)
    return HOME / "site"
