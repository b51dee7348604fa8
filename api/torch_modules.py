"""A user's torch module, as the ONNX model that they would have exported."""

import inspect
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path

import onnx
import onnx_ir as ir
import torch
from torch import nn

from ..datasets.collection import Dataset, open_dataset
from ..graph.model import UnsupportedError
from ..importers.torch_module import exported
from ..recordings.readers import Reading
from ..system.chatter import errors_only
from ..system.errors import InputError
from ..system.spelling import option
from ..train.networks.own import Fitted, fitted_to, name_of, working_copy

_BATCH_SIZES = (1, -1)  # as people write them at the front of a shape


def sample_shape(data: Path | Dataset | None, reading: Reading, label_column: str | None) -> tuple[int, ...]:
    """Of the first sample, with I and Q as a last axis."""
    if data is None:
        raise InputError(
            f"a torch module does not say what it takes; give {option('data')}, "
            f"or the shape of one sample, such as {option('input_shape', (1, 64, 64))}"
        )
    dataset = open_dataset(data, label_column, labelled=False, reading=reading)
    first = next(dataset.recordings(reading))
    shape = (*first.shape, 2) if first.dtype.kind == "c" else first.shape
    if isinstance(data, Dataset) and len(data.rows) == 1:
        raise InputError(
            f"one sample is too few to calibrate on; give more, or only {option('input_shape', shape)}"
        )
    is_stack_file = reading.stack_axis is not None and dataset.source is None
    return shape[1:] if is_stack_file else shape


def onnx_of(module: nn.Module, input_shape: Sequence[int]) -> onnx.ModelProto:
    """`module` itself is not touched."""
    shape = tuple(input_shape)
    try:
        fitted = _without_batch_axis(working_copy(module), shape)
    except Exception as error:  # the user's code may raise anything
        raise InputError(
            f"{name_of(module)}: fails on samples of shape {shape} ({_gist(error)}); "
            f"give the shape of one sample as {option('input_shape')}"
        ) from None
    with explaining_export(name_of(module)):
        model: onnx.ModelProto = exported(fitted.module, fitted.shape).model_proto
    return model


def several_inputs(module: nn.Module) -> list[str]:
    """The arguments that `forward` needs, if there is more than one."""
    arguments = inspect.signature(module.forward).parameters.values()
    names = [
        each.name
        for each in arguments
        if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
    ]
    return names if len(names) > 1 else []


def onnx_of_several(module: nn.Module, shapes: Mapping[str, tuple[int, ...]]) -> onnx.ModelProto:
    """`shapes` are those of one sample, by the arguments of `forward`."""
    with explaining_export(name_of(module)):
        model = exported(working_copy(module).eval(), *shapes.values()).model
    for value, name in zip(model.graph.inputs, shapes, strict=True):
        value.name = name
    return ir.serde.serialize_model(model)


@contextmanager
def explaining_export(name: str) -> Iterator[None]:
    """One line in place of the pages that torch prints and raises when it cannot export a module."""
    try:
        with errors_only("torch.fx.experimental.symbolic_shapes"), redirect_stderr(io.StringIO()):
            yield
    except UnsupportedError as error:
        raise InputError(f"{name}: {error}") from None
    except torch.onnx.OnnxExporterError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise InputError(
            f"{name}: torch cannot export it ({_gist(cause)}); "
            "it may use only what ONNX can express, and no `if` on its input's values"
        ) from None


def _without_batch_axis(module: nn.Module, shape: tuple[int, ...]) -> Fitted:
    """A leading 1 is a channel if the module then gives a row of scores for each sample, else a batch."""
    if len(shape) < 2 or shape[0] not in _BATCH_SIZES:
        return fitted_to(module, shape)
    with suppress(Exception):
        if (fitted := fitted_to(module, shape)).output.dim() <= 2:
            return fitted
    return fitted_to(module, shape[1:])


def _gist(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"
