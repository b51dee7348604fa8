"""Samples that need no signal processing, such as the rows of a table."""

import math
from typing import Any, Literal

import numpy as np
from torch import nn

from ...recordings.samples import InputSpec
from ...recordings.stacks import End
from ...system.errors import InputError
from ...system.spelling import option, setting
from ..settings import Settings
from ..survey import Survey, stack_assumption, varying_end
from ..task import Task
from .standardise import Standardise

_FEW_FILES = 50  # too few to learn from, if each is one large sample


class PlainValues(Settings):
    kind: Literal["values"]
    standardise: bool = True  # each value by its own mean and spread in the training rows
    stacks: bool | None = None  # whether a file's rows are samples; from the data if not given

    def input_spec(self, survey: Survey) -> tuple[InputSpec, list[str]]:
        row = max(survey.rows, key=lambda row: len(row.shape))
        end = None if row.is_stack else self._stack_end(survey)
        shape = row.shape[:-1] if end == "last" else row.shape[row.is_stack or end == "first" :]
        if len(shape) + row.is_complex > 3:
            raise InputError(
                f"{row.source}: shape {row.shape} has more than three axes, counting I and Q; "
                f"give {option('stack_axis')} if one counts samples, or use the recipe doppler for frames"
            )
        spec = InputSpec(shape or (1,), "complex64" if row.is_complex else "float32", stacked=end)
        if end is None or self.stacks:
            return spec, []
        return spec, [
            stack_assumption(row, "samples", end, "for recordings over time, use the recipe sequence")
        ]

    def _stack_end(self, survey: Survey) -> End | None:
        tables = [row for row in survey.rows if row.is_file and len(row.shape) > 1 and not row.is_picture]
        if self.stacks is False or not tables:
            return None
        shape, end = tables[0].shape, varying_end([row.shape for row in tables])
        if self.stacks:
            return end or "first"
        if end and math.prod(shape[1:] if end == "first" else shape[:-1]) > 1:
            return end
        if not end and math.prod(shape[1:]) > 1 and len(tables) < min(shape[0], _FEW_FILES):
            raise InputError(
                f"{tables[0].source}: shape {shape} may be {shape[0]:,} samples, or one; "
                f"say which with {setting('front_end.stacks', True)} or {setting('front_end.stacks', False)}"
            )
        return None

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        if not self.standardise:
            return nn.Identity(), {}
        return Standardise(np.asarray(task.training.x), exact=True), {}
