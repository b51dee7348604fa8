"""The whole way from a .tflite file's bytes to a checked ONNX model."""

from collections.abc import Iterator
from dataclasses import dataclass

import onnx

from ...graph.model import Shape, UnsupportedError
from ...system.errors import CheckError, InputError, brief
from ..onnx_inputs import Settle
from .agreement import check_against_litert
from .flatbuffer import File, Tensor, read_file
from .translation import translated


@dataclass(frozen=True)
class Translation:
    model: onnx.ModelProto
    inputs: tuple[Tensor, ...]
    notes: tuple[str, ...]  # for the user


def read_tflite(content: bytes, settle: Settle) -> Translation:
    try:
        file = read_file(content)
        shapes = _input_shapes(file, settle)
        model = translated(file, shapes)
        onnx.checker.check_model(model)
        if not _flex_operators(file):
            check_against_litert(file, shapes, model)
    except (CheckError, InputError, UnsupportedError):
        raise
    except Exception as error:  # any offset, index, size or type in the file may be wrong
        cause = brief(error)
        raise UnsupportedError(f"is damaged or cut off ({type(error).__name__}: {cause})") from None
    return Translation(model, tuple(file.main.tensors[place] for place in shapes), tuple(_notes(file)))


def _input_shapes(file: File, settle: Settle) -> dict[int, Shape]:
    """A free batch size becomes one, and any other free size is settled."""
    tensors = {place: file.main.tensors[place] for place in file.main.inputs}
    sizes = {
        file.name_of(place): tuple(
            None if axis in tensor.free_axes else size for axis, size in enumerate(tensor.shape)
        )[1:]
        for place, tensor in tensors.items()
    }
    if not any(None in each for each in sizes.values()):
        return {place: tensor.shape for place, tensor in tensors.items()}
    settled = settle({**sizes})
    return {place: (*tensor.shape[:1], *settled[file.name_of(place)]) for place, tensor in tensors.items()}


def _flex_operators(file: File) -> list[str]:
    names = (operator.name for graph in file.subgraphs for operator in graph.operators)
    return sorted({name.removeprefix("Flex") for name in names if name.startswith("Flex")})


def _notes(file: File) -> Iterator[str]:
    if names := _flex_operators(file):
        yield (
            f"LiteRT cannot run TensorFlow's own operators ({', '.join(names)}), so our reading of the file "
            "could not be checked against it."
        )
    for place in file.main.inputs:
        if grid := file.main.tensors[place].quantization:
            yield (
                f"Samples are the real numbers that the input {file.name_of(place)} stands for: "
                f"(integer - {grid.zero.item()}) * {grid.step.item():.6g}."
            )
