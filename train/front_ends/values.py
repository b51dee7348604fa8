"""Samples that need no signal processing, such as the rows of a table."""

from typing import Any, Literal

from numpy.typing import NDArray
from torch import nn

from ...edge.errors import InputError
from ...edge.samples import InputSpec
from ..settings import Settings
from ..task import Task
from .range_profile import Standardise


class Values(Settings):
    kind: Literal["values"]
    standardise: bool = True  # each value by its own mean and spread in the training rows

    def input_spec(self, sample: NDArray[Any], source: str) -> InputSpec:
        is_complex = sample.dtype.kind == "c"
        if sample.ndim + is_complex > 3:
            raise InputError(f"{source}: shape {sample.shape} has more than three axes, counting I and Q")
        return InputSpec(sample.shape or (1,), "complex64" if is_complex else "float32")

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        return Standardise(task.training.x, exact=True) if self.standardise else nn.Identity(), {}
