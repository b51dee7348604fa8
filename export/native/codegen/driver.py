"""The C that calls the kernels, and the block of weights that it embeds."""

from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np

from ....edge.dead_sensor import DEAD, LIVE
from ....recordings.input_spec import InputSpec
from ....recordings.samples import MAX_MAGNITUDE
from ....recordings.windows import Windowing
from ....system.output_names import SCORES, UNKNOWN
from ..lowering.memory import ALIGNMENT, View, aligned
from ..lowering.program import InputCheck
from ..lowering.stages import Stage
from ..templates import render
from .cpu_check import cpu_check
from .kernels import KernelCall


def write_driver(
    folder: Path,
    stages: Sequence[Stage],
    calls: Sequence[Sequence[KernelCall]],
    classes: Sequence[str],
    windowing: Windowing,
    spec: InputSpec | None,
) -> Path:
    """`calls` has those of each stage. The last stage is the window's."""
    programs, all_calls = [stage.program for stage in stages], [call for own in calls for call in own]
    samples = [program.views[program.graph.input].buffer for program in programs]
    outputs = [{name: own.views[value] for name, value in own.graph.outputs.items()} for own in programs]
    weights, offsets = bytearray(), dict.fromkeys(samples, 0)
    for view in (*(view for call in all_calls for view in call.arguments), *outputs[-1].values()):
        if view.buffer.data is not None and view.buffer not in offsets:
            offsets[view.buffer] = len(weights)
            weights += view.buffer.data.tobytes().ljust(aligned(view.buffer.data.nbytes), b"\0")
    (folder / "weights.bin").write_bytes(weights)
    for program in programs:
        offsets |= program.arena_offsets
    # What is left is the memory that a kernel needs for itself. All share one, behind the values.
    value_bytes = max(program.arena_bytes for program in programs)
    own = [view.buffer for call in all_calls for view in call.arguments if view.buffer not in offsets]
    offsets |= dict.fromkeys(own, value_bytes)
    own_bytes = max((aligned(buffer.size * buffer.dtype.itemsize) for buffer in own), default=0)

    def address(view: View) -> str:
        base = "sample" if view.buffer in samples else "arena" if view.buffer.data is None else "weights"
        return f"{base} + {offsets[view.buffer] + view.offset * view.buffer.dtype.itemsize}"

    is_split, dead_sensor = len(stages) > 1, spec and _dead_sensor(spec)
    input_consumers = (
        call
        for step, call in zip(programs[0].steps, calls[0], strict=True)
        if not isinstance(step, InputCheck) and any(view.buffer is samples[0] for view in call.arguments)
    )
    is_passed_on = outputs[0][SCORES].buffer is samples[0]
    source = render(
        Path(__file__).with_name("driver.c.j2"),
        isa=programs[0].isa,
        stages=stages,
        stage_calls=calls,
        calls=all_calls,
        address=address,
        outputs=outputs,
        is_split=is_split,
        reads_int16=is_split and not is_passed_on and all(call.takes_int16 for call in input_consumers),
        checks_input=any(isinstance(step, InputCheck) for step in programs[0].steps),
        int8_input_count=sum(at.count * at.frames for stage in stages for at in stage.int8_inputs),
        int8_output_count=sum(at.count * at.frames for stage in stages for at in stage.int8_outputs),
        classes=classes,
        window=windowing,
        frame_floats=samples[0].size if is_split else samples[0].size // windowing.length,
        feature_floats=samples[-1].size // windowing.length,
        scratch_bytes=value_bytes + own_bytes,
        extra_count=int(UNKNOWN in outputs[-1] or bool(dead_sensor)),
        dead_sensor=dead_sensor,
        alignment=ALIGNMENT,
        limit_bits=int(np.float32(MAX_MAGNITUDE).view(np.uint32)),
        **cpu_check(programs[0].isa),
    )
    (folder / "driver.c").write_text(source, encoding="utf-8")
    return folder / "driver.c"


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
