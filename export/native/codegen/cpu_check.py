"""What the driver asks of the CPU before the first kernel runs."""

from collections import defaultdict

from ..target import ISA

# Where a CPU tells of each feature: (leaf, subleaf, register, bit) of cpuid, or a bit of AT_HWCAP.
_CPUID = {
    "pni": (1, 0, "ecx", 0),
    "ssse3": (1, 0, "ecx", 9),
    "fma": (1, 0, "ecx", 12),
    "sse4_1": (1, 0, "ecx", 19),
    "sse4_2": (1, 0, "ecx", 20),
    "movbe": (1, 0, "ecx", 22),
    "popcnt": (1, 0, "ecx", 23),
    "osxsave": (1, 0, "ecx", 27),
    "avx": (1, 0, "ecx", 28),
    "f16c": (1, 0, "ecx", 29),
    "bmi1": (7, 0, "ebx", 3),
    "avx2": (7, 0, "ebx", 5),
    "bmi2": (7, 0, "ebx", 8),
    "avx512f": (7, 0, "ebx", 16),
    "avx512dq": (7, 0, "ebx", 17),
    "avx512ifma": (7, 0, "ebx", 21),
    "avx512cd": (7, 0, "ebx", 28),
    "avx512bw": (7, 0, "ebx", 30),
    "avx512vl": (7, 0, "ebx", 31),
    "avx512vbmi": (7, 0, "ecx", 1),
    "avx512_vbmi2": (7, 0, "ecx", 6),
    "gfni": (7, 0, "ecx", 8),
    "avx512_vnni": (7, 0, "ecx", 11),
    "avx512_bitalg": (7, 0, "ecx", 12),
    "avx512_vpopcntdq": (7, 0, "ecx", 14),
    "avx512_fp16": (7, 0, "edx", 23),
    "avx_vnni": (7, 1, "eax", 4),
    "avx512_bf16": (7, 1, "eax", 5),
    "abm": (0x80000001, 0, "ecx", 5),
    "sse4a": (0x80000001, 0, "ecx", 6),
}
_HWCAP = {"asimd": 1, "asimdhp": 10, "asimddp": 20, "neon": 12}


def cpu_check(isa: ISA) -> dict[str, object]:
    """The fields of driver.c.j2's `cpu_has_features`."""
    # A feature that the tables lack raises KeyError, so that none can go unchecked.
    if isa.arch != "x86_64":
        return {"hwcap": sum(1 << _HWCAP[feature] for feature in isa.needs)}
    saved_state = 0xE6 if "avx512f" in isa.needs else 0x6 if "avx" in isa.needs else 0
    masks: dict[tuple[int, int, str], int] = defaultdict(int)
    for feature in (*isa.needs, "osxsave") if saved_state else isa.needs:
        leaf, subleaf, register, bit = _CPUID[feature]
        masks[leaf, subleaf, register] |= 1 << bit
    return {"cpuid": sorted((*place, mask) for place, mask in masks.items()), "saved_state": saved_state}
