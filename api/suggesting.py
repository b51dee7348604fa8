"""The recipe to start with, and the command that runs it."""

from collections.abc import Mapping
from pathlib import Path
from shlex import join
from typing import Any

from ..datasets.point_clouds import as_points
from ..datasets.splits import Parts
from ..recordings.readers import Reading
from ..recordings.stacks import squeezed
from ..system.errors import InputError
from ..system.spelling import stored_option
from ..train.sample_kind import SampleKind, sample_kind
from ..train.survey import Survey
from .flags import flags_of

_SMALLEST_CHIP = 64  # of the recipe `sar`
_SAMPLES: dict[SampleKind, str] = {
    "table": "rows of features",
    "signal": "1-D signals",
    "sequence": "time by features",
    "image": "images or spectrograms",
    "doppler": "long Doppler recordings",
    "points": "point clouds over time",
    "fmcw": "raw FMCW frames",
}


def suggestion(parts: Parts, data: Path, options: Mapping[str, Any]) -> dict[str, Any] | None:
    """`options` are those that read the data. None if the samples are of no one kind."""
    reading = Reading().changed({name: value for name, value in options.items() if name != "label_column"})
    try:
        survey = Survey.of_some(parts.pool, parts.training.settled(as_points(parts.pool, reading)))
        kind = sample_kind(survey)
    except InputError:
        return None
    if parts.training.is_timed and kind in ("table", "signal", "image"):
        kind = "sequence"
    arguments = [stored_option("data"), str(data), *flags_of(options), stored_option("out"), "bundle"]
    fixed = _fixed_recipe(kind, survey)
    return {
        "kind": kind,
        "samples": _SAMPLES[kind],
        "recipe": "auto",
        "command": join(["radaredge", "build", *arguments]),
        "fixed": fixed and {"recipe": fixed, "command": join(["radaredge", "build", fixed, *arguments])},
    }


def _fixed_recipe(kind: SampleKind, survey: Survey) -> str | None:
    if kind == "image":
        shapes = [squeezed(row.shape[row.is_stack :]) for row in survey.rows]
        are_chips = all(
            len(shape) == 2 and min(shape) >= max(_SMALLEST_CHIP, max(shape) / 2) for shape in shapes
        )
        return "sar" if are_chips else None
    if kind == "signal":
        return "echo" if survey.rows[0].is_complex else "hrrp"
    return "tabular-trees" if kind == "table" else kind
