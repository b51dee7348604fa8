"""What the kernels and the linker need to know about a CPU."""

from dataclasses import dataclass, replace
from typing import Literal, cast

from ...system.machine import architecture, cpu_features, cpuinfo
from .arithmetic import Arithmetic

Arch = Literal["x86_64", "aarch64", "armv7"]
FIRST_CACHE_BYTES = 2**15


@dataclass(frozen=True)
class ISA:
    """A vector instruction set. `needs` are the CPU's features, as Linux names them."""

    arch: Arch
    needs: tuple[str, ...]
    halide: str
    lanes: int  # of 32 bits
    registers: int
    group: int  # int8 products that one instruction sums into a lane
    widened: bool = False  # that instruction wants its int8 operands as int16
    pairs: int = 1  # products that are first added in int16, which two of weights within 127 cannot overflow
    half: bool = False  # the network is computed in float16
    arithmetic: Arithmetic = "float"
    # LLVM's CPU and further feature for the kernels with vpdpbusd, where Halide's target has none
    vnni_cpu: tuple[str, str] | None = None

    @property
    def registers_a_vector(self) -> int:
        """At most, of a tile's results. For wider ones, retargeted code could hold intrinsics of AVX-512."""
        return 2 if self.vnni_cpu and self.lanes < 16 else 4

    @property
    def by_lane(self) -> bool:
        """ARM multiplies by one lane of a register; x86 broadcasts from memory."""
        return self.arch != "x86_64"

    def reading_cost(self, size: int) -> float:
        """Of bringing that many bytes through the caches once more, in multiply-adds of vectors."""
        second_cache, beyond = (2**19, 5) if self.by_lane else (3 * 2**18, 2)
        return (
            0
            if size <= FIRST_CACHE_BYTES
            else size / (self.lanes * 4) * (beyond if size > second_cache else 1)
        )

    @property
    def byte_offset(self) -> int:
        """x86 multiplies unsigned bytes by signed ones, so there int8 values are kept 128 higher."""
        return 128 if self.arch == "x86_64" else 0


HALF_FEATURE = "asimdhp"
_HOST = "host"

# Halide has LLVM compile for a named CPU, and LLVM may then use any instruction of that CPU. So `needs`
# lists all of its arithmetic, not only what we ask for. A profile need not name what comes with a feature.
_COMES_WITH = {
    "sse4_1": ("pni", "ssse3"),  # Penryn; pni is SSE3
    "avx2": ("sse4_1", "pni", "ssse3", "sse4_2", "popcnt", "avx", "abm", "bmi1", "bmi2", "movbe"),  # Haswell
}
_SSE4 = ("sse4_1", *_COMES_WITH["sse4_1"])
_AVX2 = ("avx2", "f16c", "fma", *_COMES_WITH["avx2"])
_AVX512 = ("avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl", *_AVX2)
_LATE_VNNI = (
    *("avx512_vnni", "avx512_bf16", "avx512_bitalg", "avx512_vbmi2", "avx512_vpopcntdq"),
    *("avx512ifma", "avx512vbmi", "gfni", *_AVX512),
)

HALIDE_ZEN_4 = "x86-64-linux-avx512_zen4"
_HALIDE_AVX2, _HALIDE_AVX512 = "x86-64-linux-sse41-avx-avx2-f16c-fma", "x86-64-linux-avx512_skylake"

# The first that a CPU has is the best for it.
ISAS = (
    # Both of Halide's targets with vpdpbusd use instructions that the other maker's CPUs lack.
    ISA("x86_64", ("sse4a", *_LATE_VNNI), HALIDE_ZEN_4, 16, 32, 4),
    ISA("x86_64", ("avx512_fp16", "avx_vnni", *_LATE_VNNI), "x86-64-linux-avx512_sapphirerapids", 16, 32, 4),
    ISA(
        "x86_64",
        ("avx512_vnni", *_AVX512),
        _HALIDE_AVX512,
        16,
        32,
        4,
        vnni_cpu=("skylake-avx512", "+avx512vnni"),
    ),
    ISA("x86_64", _AVX512, _HALIDE_AVX512, 16, 32, 2, widened=True),
    ISA("x86_64", ("avx_vnni", *_AVX2), _HALIDE_AVX2, 8, 16, 4, vnni_cpu=("haswell", "+avxvnni")),
    ISA("x86_64", _AVX2, _HALIDE_AVX2, 8, 16, 2, widened=True),
    ISA("x86_64", _SSE4, "x86-64-linux-sse41", 4, 16, 2, widened=True),
    ISA("aarch64", ("asimd", "asimddp"), "arm-64-linux-arm_dot_prod", 4, 32, 4, arithmetic="fixed_point"),
    ISA("aarch64", ("asimd",), "arm-64-linux", 4, 32, 2, pairs=2, arithmetic="fixed_point"),
    ISA("armv7", ("neon",), "arm-32-linux", 4, 16, 2, pairs=2, arithmetic="fixed_point"),
)


@dataclass(frozen=True)
class Target:
    name: str
    arch: Arch
    features: frozenset[str]
    glibc: str = "2.27"
    qemu_cpu: str = "max"
    half: bool = False
    borrowed_arithmetic: Arithmetic | None = None

    @property
    def needs(self) -> tuple[str, ...]:
        return self.isa.needs

    @property
    def arithmetic(self) -> Arithmetic:
        return self.isa.arithmetic

    def with_arithmetic_of(self, other: "Target") -> "Target":
        """This CPU, made to give the int8 results that `other` gives."""
        return replace(self, borrowed_arithmetic=other.arithmetic)

    @property
    def isa(self) -> ISA:
        isa = next(isa for isa in ISAS if self._has(isa))
        isa = replace(isa, arithmetic=self.borrowed_arithmetic or isa.arithmetic)
        if self.half and self.computes_in_half:
            return replace(isa, needs=(*isa.needs, HALF_FEATURE), halide=f"{isa.halide}-arm_fp16", half=True)
        # Other CPUs round to float16 after each step. That is slow, but gives the same kind of answer.
        return replace(isa, half=self.half)

    @property
    def computes_in_half(self) -> bool:
        """A 32-bit system may list the feature too, but Halide uses it only in 64-bit code."""
        return self.arch == "aarch64" and HALF_FEATURE in self.features

    def runs_code_for(self, other: "Target") -> bool:
        return self._has(other.isa)

    def _has(self, isa: ISA) -> bool:
        features = set(self.features)
        if self.name != _HOST:  # whose list is complete: a virtual machine may offer AVX2 without BMI2
            features.update(*(_COMES_WITH.get(feature, ()) for feature in self.features))
        return isa.arch == self.arch and features >= set(isa.needs)


def host_target() -> Target:
    return Target(_HOST, cast(Arch, architecture()), cpu_features(cpuinfo()))
