"""What the kernels and the linker need to know about a CPU."""

import platform
from dataclasses import dataclass, replace
from typing import Literal, cast

from ...edge.machine import cpu_features, cpuinfo

Arch = Literal["x86_64", "aarch64", "armv7"]


@dataclass(frozen=True)
class Unit:
    """A vector unit. `needs` are the CPU's features, as Linux names them."""

    arch: Arch
    needs: tuple[str, ...]
    halide: str
    lanes: int  # of 32 bits
    registers: int
    group: int  # int8 products that one instruction sums into a lane
    widened: bool = False  # that instruction wants its int8 operands as int16
    pairs: int = 1  # products that are first added in int16, which two of weights within 127 cannot overflow
    half: bool = False  # the network is computed in float16

    @property
    def by_lane(self) -> bool:
        """ARM multiplies by one lane of a register; x86 broadcasts from memory."""
        return self.arch != "x86_64"

    @property
    def byte_offset(self) -> int:
        """x86 multiplies unsigned bytes by signed ones, so there int8 values are kept 128 higher."""
        return 128 if self.arch == "x86_64" else 0


HALF_FEATURE = "asimdhp"
_AVX2 = ("avx2", "f16c", "fma")
_AVX512 = (*_AVX2, "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl")
_VNNI = (*_AVX512, "avx512_bf16", "avx512_bitalg", "avx512_vbmi2", "avx512_vnni", "avx512ifma", "avx512vbmi")

# The first that a CPU has is the best for it.
UNITS = (
    Unit("x86_64", _VNNI, "x86-64-linux-avx512_zen4", 16, 32, 4),
    Unit("x86_64", _AVX512, "x86-64-linux-avx512_skylake", 16, 32, 2, widened=True),
    Unit("x86_64", _AVX2, "x86-64-linux-sse41-avx-avx2-f16c-fma", 8, 16, 2, widened=True),
    Unit("x86_64", ("sse4_1",), "x86-64-linux-sse41", 4, 16, 2, widened=True),
    Unit("aarch64", ("asimd", "asimddp"), "arm-64-linux-arm_dot_prod", 4, 32, 4),
    Unit("aarch64", ("asimd",), "arm-64-linux", 4, 32, 2, pairs=2),
    Unit("armv7", ("neon",), "arm-32-linux", 4, 16, 2, pairs=2),
)


@dataclass(frozen=True)
class Target:
    name: str
    arch: Arch
    features: frozenset[str]
    glibc: str = "2.27"
    qemu_cpu: str = "max"
    half: bool = False

    @property
    def unit(self) -> Unit:
        unit = next(unit for unit in UNITS if unit.arch == self.arch and self.features >= set(unit.needs))
        if self.half and HALF_FEATURE in self.features:
            return replace(
                unit, needs=(*unit.needs, HALF_FEATURE), halide=f"{unit.halide}-arm_fp16", half=True
            )
        # Other CPUs round to float16 after each step. That is slow, but gives the same kind of answer.
        return replace(unit, half=self.half)

    def runs_code_for(self, other: "Target") -> bool:
        return self.arch == other.arch and self.features >= set(other.unit.needs)


def host_target() -> Target:
    return Target("host", cast(Arch, platform.machine()), cpu_features(cpuinfo()))
