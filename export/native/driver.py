"""The C that calls the kernels: a template, filled in."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np

from ...edge.samples import MAX_MAGNITUDE
from .cpu_check import cpu_check
from .memory import ALIGNMENT
from .program import Program
from .target import Unit

HEADER = Path(__file__).with_name("radaredge.h")


def c_string(text: str) -> str:
    """A literal in which no byte of the user's text can mean anything to the compiler."""
    plain = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-."
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in text.encode()) + '"'


def render(template: Path, **fields: object) -> str:
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["c_string"] = c_string
    return environment.from_string(template.read_text(encoding="utf-8")).render(fields)


def render_driver(program: Program, unit: Unit, classes: Sequence[str]) -> str:
    return render(
        Path(__file__).with_name("driver.c.j2"),
        program=program,
        unit=unit,
        classes=classes,
        sample_floats=program.input_floats,
        extra_count=sum(count for _, count in program.outputs[1:]),
        alignment=ALIGNMENT,
        limit_bits=int(np.float32(MAX_MAGNITUDE).view(np.uint32)),
        **cpu_check(unit),
    )
