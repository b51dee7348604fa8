"""Facts about the computer that this runs on."""

import ctypes
import hashlib
import platform
import sys
from pathlib import Path

import numpy as np


def architecture() -> str:
    """The kernel's architecture, such as "aarch64". A 32-bit system may run on a 64-bit kernel."""
    return platform.machine()


def pointer_bits() -> int:
    return sys.maxsize.bit_length() + 1


def is_linux() -> bool:
    return sys.platform == "linux"


def c_library() -> tuple[str, str]:
    """The C library's name and version."""
    return platform.libc_ver()


def description() -> str:
    return f"{platform.machine()} {platform.system()} with Python {platform.python_version()}"


def is_jetson(root: Path = Path("/")) -> bool:
    return (root / "etc/nv_tegra_release").exists()


def has_nvidia_driver(root: Path = Path("/")) -> bool:
    return (root / "dev/nvidiactl").exists() or (root / "dev/dxg").exists()  # the second under WSL


def cpu_has(feature: str) -> bool:
    """`feature` is spelled as NumPy spells it. NumPy asks the CPU, so this holds under an emulator too."""
    return bool(np.frombuffer.__self__.__cpu_features__.get(feature))  # type: ignore[attr-defined]


def has_vnni() -> bool:
    """Whether x86's int8 dot product, AVX-512 VNNI or AVX-VNNI, is there for this CPU's widest vectors."""
    return cpu_has("AVX512VNNI") if cpu_has("AVX512BW") else cpu_has("AVX2") and _has_avx_vnni()


def _has_avx_vnni() -> bool:
    """Asks glibc 2.33 or later. NumPy lacks this feature, and an emulator shows its host's /proc/cpuinfo."""
    read_leaf = getattr(ctypes.CDLL(None), "__x86_get_cpuid_feature_leaf", None) if is_linux() else None
    if read_leaf is None:
        return False
    read_leaf.restype = ctypes.POINTER(ctypes.c_uint)
    leaf_7_1, eax, avx_vnni = 6, 0, 1 << 4  # as in <sys/platform/x86.h>
    return bool(read_leaf(leaf_7_1)[eax] & avx_vnni)


def cpuinfo(text: str | None = None) -> dict[str, str]:
    """The fields of /proc/cpuinfo (this machine's, unless `text` is given), as of the last core."""
    lines = (Path("/proc/cpuinfo").read_text() if text is None else text).splitlines()
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def cpu_features(fields: dict[str, str]) -> frozenset[str]:
    return frozenset(fields.get("flags", fields.get("Features", "")).split())


def identity(fields: dict[str, str]) -> tuple[str, str]:
    """An id and a name for the CPU. Machines with the same id may share their measurements."""
    cpu = fields.get("Model") or fields.get("model name") or f"CPU part {fields.get('CPU part')}"
    return hashlib.sha256(f"{cpu} {sorted(cpu_features(fields))}".encode()).hexdigest()[:12], cpu


def machine_id() -> str:
    return identity(cpuinfo())[0]


def usable_cores() -> int:
    """Within a container's quota. It asks Dask, which the base install lacks."""
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


def usable_memory_bytes() -> int:
    """Within a container's limit. It asks Dask, which the base install lacks."""
    from distributed.system import MEMORY_LIMIT

    return int(MEMORY_LIMIT)


def peak_memory_mb(process: int | str = "self") -> float:
    """The peak resident set size. getrusage would count what its parent held before the exec."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6
