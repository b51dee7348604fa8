"""Amplitude normalisation for raw echoes."""

from typing import Any, Literal

from torch import Tensor, nn

from ...recordings.samples import InputSpec
from ..settings import Settings
from ..survey import Survey
from ..task import Task
from .levels import amplified, gain_to, nonzero
from .signal_input import length_and_parts, signal_spec


class Echo(Settings):
    kind: Literal["echo"]

    def input_spec(self, survey: Survey) -> tuple[InputSpec, list[str]]:
        return signal_spec(survey)

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        return UnitPower(task.spec, gain_to(1, task.training.x)), {}


class UnitPower(nn.Module):
    """(n, *float_shape) -> (n, 2 for a pair or else 1, length), with a mean square of one."""

    def __init__(self, spec: InputSpec, gain: float = 1.0) -> None:
        super().__init__()
        self.gain = gain
        self.length, self.parts = length_and_parts(spec)

    def forward(self, signals: Tensor) -> Tensor:
        values = signals.reshape(-1, self.length * self.parts)
        scaled = amplified(values, self.gain)
        level = amplified(nonzero((scaled * scaled).mean(1, keepdim=True)).sqrt(), 1 / self.gain)
        return (values / level).reshape(-1, self.length, self.parts).transpose(1, 2)
