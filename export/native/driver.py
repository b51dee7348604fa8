"""The C that calls the kernels: a template, filled in."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np

from ...edge.samples import MAX_MAGNITUDE
from .memory import ALIGNMENT
from .program import Program
from .target import Unit

HEADER = Path(__file__).with_name("radaredge.h")

# Where a CPU tells of each feature: (leaf, subleaf, register, bit) of cpuid, or a bit of AT_HWCAP.
_CPUID = {
    "sse4_1": (1, 0, "ecx", 19),
    "osxsave": (1, 0, "ecx", 27),
    "fma": (1, 0, "ecx", 12),
    "f16c": (1, 0, "ecx", 29),
    "avx2": (7, 0, "ebx", 5),
    "avx512f": (7, 0, "ebx", 16),
    "avx512dq": (7, 0, "ebx", 17),
    "avx512ifma": (7, 0, "ebx", 21),
    "avx512cd": (7, 0, "ebx", 28),
    "avx512bw": (7, 0, "ebx", 30),
    "avx512vl": (7, 0, "ebx", 31),
    "avx512vbmi": (7, 0, "ecx", 1),
    "avx512_vbmi2": (7, 0, "ecx", 6),
    "avx512_vnni": (7, 0, "ecx", 11),
    "avx512_bitalg": (7, 0, "ecx", 12),
    "avx512_bf16": (7, 1, "eax", 5),
}
_HWCAP = {"asimd": 1, "asimdhp": 10, "asimddp": 20, "neon": 12}


def c_string(text: str) -> str:
    """A literal in which no byte of the user's text can mean anything to the compiler."""
    plain = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-."
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in text.encode()) + '"'


def render(template: Path, **fields: object) -> str:
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["c_string"] = c_string
    return environment.from_string(template.read_text(encoding="utf-8")).render(fields)


def render_driver(program: Program, unit: Unit, classes: Sequence[str]) -> str:
    saved_state = 0xE6 if "avx512f" in unit.needs else 0x6 if "avx2" in unit.needs else 0
    masks: dict[tuple[int, int, str], int] = defaultdict(int)
    for feature in {*unit.needs, *["osxsave"] * bool(saved_state)} & set(_CPUID):
        leaf, subleaf, register, bit = _CPUID[feature]
        masks[leaf, subleaf, register] |= 1 << bit
    return render(
        Path(__file__).with_name("driver.c.j2"),
        program=program,
        unit=unit,
        classes=classes,
        sample_floats=program.input_floats,
        extra_count=sum(count for _, count in program.outputs[1:]),
        alignment=ALIGNMENT,
        limit_bits=int(np.float32(MAX_MAGNITUDE).view(np.uint32)),
        cpuid=sorted((*place, mask) for place, mask in masks.items()),
        saved_state=saved_state,
        hwcap=sum(1 << _HWCAP.get(feature, 0) for feature in unit.needs),
    )
