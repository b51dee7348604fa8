"""The C that calls the kernels: a template, filled in."""

from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np

from ...edge.dead_sensor import DEAD, LIVE
from ...recordings.input_spec import InputSpec
from ...recordings.samples import MAX_MAGNITUDE
from .cpu_check import cpu_check
from .memory import ALIGNMENT
from .program import Program
from .target import Unit
from .templates import HEADER, render  # noqa: F401


def render_driver(program: Program, unit: Unit, classes: Sequence[str]) -> str:
    dead_sensor = program.spec and _dead_sensor(program.spec)
    return render(
        Path(__file__).with_name("driver.c.j2"),
        program=program,
        unit=unit,
        classes=classes,
        sample_floats=program.input_floats,
        extra_count=sum(count for _, count in program.outputs[1:]) or int(bool(dead_sensor)),
        dead_sensor=dead_sensor,
        alignment=ALIGNMENT,
        limit_bits=int(np.float32(MAX_MAGNITUDE).view(np.uint32)),
        **cpu_check(unit),
    )


def _dead_sensor(spec: InputSpec) -> dict[str, float] | None:
    """The chosen channel comes in runs of `run` floats, one in every `stride`."""
    if not spec.dead_period:
        return None
    axis, count = spec.channel_axis, prod(spec.trained.float_shape)
    run = count if axis is None else prod(spec.float_shape[axis + 1 :])
    return {
        "period": spec.dead_period,
        "count": count,
        "run": run,
        "stride": run * prod(spec.float_shape) // count,
        "first": 0 if axis is None else run * (spec.reading.channel or 0),
        "dead_score": DEAD,
        "live_score": LIVE,
    }
