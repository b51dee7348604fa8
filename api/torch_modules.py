"""A trained torch module, as the ONNX model that its owner would have exported."""

from collections.abc import Sequence
from pathlib import Path

import onnx
from torch import nn

from ..datasets.collection import Dataset, open_dataset
from ..importers.torch_module import exported
from ..recordings.readers import Reading
from ..system.errors import InputError
from ..system.spelling import option
from ..train.networks.own import accepted_shape, name_of, working_copy


def sample_shape(data: Path | Dataset | None, reading: Reading, label_column: str | None) -> tuple[int, ...]:
    """Of the first sample, with I and Q as a last axis."""
    if data is None:
        raise InputError(
            f"a torch module does not say what it takes; give {option('data')}, "
            f"or the shape of one sample, such as {option('input_shape', (1, 64, 64))}"
        )
    first = next(open_dataset(data, label_column, labelled=False, reading=reading).recordings(reading))
    return (*first.shape[reading.stack_axis is not None :], *[2] * (first.dtype.kind == "c"))


def onnx_of(module: nn.Module, input_shape: Sequence[int]) -> onnx.ModelProto:
    """`module` itself is not touched."""
    shape = tuple(input_shape)
    try:
        copied = working_copy(module)
        shape, _ = accepted_shape(copied, shape)
    except Exception as error:  # the user's code may raise anything
        raise InputError(
            f"{name_of(module)}: fails on samples of shape {shape} ({_gist(error)}); "
            f"give the shape of one sample, without the batch axis, as {option('input_shape')}"
        ) from None
    try:
        model: onnx.ModelProto = exported(copied, shape).model_proto
    except Exception as error:  # and so may torch's exporter, which runs it
        raise InputError(
            f"{name_of(module)}: torch cannot export it to ONNX ({_gist(error.__cause__ or error)}); "
            "it must be an ordinary nn.Module that does not branch on its input's values"
        ) from None
    return model


def _gist(error: BaseException) -> str:
    """torch's errors run to pages."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"
