"""One-dimensional recordings: their input shape, and amplitude normalisation for raw echoes."""

from typing import Any, Literal

from numpy.typing import NDArray
from torch import Tensor, nn

from ...edge.errors import InputError
from ...edge.samples import InputSpec
from ..settings import Settings
from ..task import Task
from .chips import TINY

_SHORTEST, _LONGEST = 8, 65_536


class Echo(Settings):
    kind: Literal["echo"]

    def input_spec(self, sample: NDArray[Any], source: str) -> InputSpec:
        return signal_spec(sample, source)

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        return UnitPower(task.spec), {}


def signal_spec(sample: NDArray[Any], source: str) -> InputSpec:
    """The length comes from the data. A real (length, 2) array is I and Q."""
    pairs = sample.dtype.kind != "c" and sample.ndim > 1 and sample.shape[-1] == 2
    shape = sample.shape[:-1] if pairs else sample.shape
    # MATLAB has no vectors, only matrices of one row or one column.
    if len(shape) not in (1, 2) or (len(shape) == 2 and 1 not in shape):
        raise InputError(
            f"{source}: shape {sample.shape} is not one signal, (length,) or (length, 2) of I and Q"
        )
    if not _SHORTEST <= max(shape) <= _LONGEST:
        raise InputError(f"{source}: holds {max(shape)} values; a signal has {_SHORTEST} to {_LONGEST:,}")
    return InputSpec(shape, "complex64" if pairs or sample.dtype.kind == "c" else "float32")


def length_and_parts(spec: InputSpec) -> tuple[int, int]:
    """Samples in a signal, and floats in each of them."""
    return max(spec.shape), 2 if spec.dtype == "complex64" else 1


class UnitPower(nn.Module):
    """(n, *float_shape) -> (n, 2 for I and Q or else 1, length), with a mean square of one."""

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.length, self.parts = length_and_parts(spec)

    def forward(self, signals: Tensor) -> Tensor:
        values = signals.reshape(-1, self.length * self.parts)
        level = (values * values).mean(1, keepdim=True).clamp(min=TINY).sqrt()
        return (values / level).reshape(-1, self.length, self.parts).transpose(1, 2)
