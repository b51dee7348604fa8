"""Our translation of a .tflite file is held to LiteRT's answers on the file itself."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import NDArray

from ...graph.foreign import plain_session
from ...graph.model import Shape, UnsupportedError
from ...system.errors import CheckError
from ..onnx_quantized import dequantize
from .flatbuffer import File, Tensor

# For each input or output, by its place among the tensors: a row for each run
Rows = Mapping[int, NDArray[Any]]

_PROBES = 12
_TOLERANCE = 1e-4  # both absolute and relative
_NOISE_MARGIN = 3
_PROGRAM, _MOST_SECONDS = Path(__file__).with_name("litert_process.py"), 300


def check_against_litert(file: File, shapes: Mapping[int, Shape], model: onnx.ModelProto) -> None:
    """A quantized file need only be as near as its own rounding leaves it.

    That is measured in two ways: by what rounding does to our answers, and by what half a step of noise on
    the input does to LiteRT's.
    """
    tensors, random = file.main.tensors, np.random.default_rng(0)
    probes = {
        place: _probes(tensors[place], shape, _reach(file, place), random) for place, shape in shapes.items()
    }
    found = _in_onnx_runtime(file, model, probes)
    if not file.is_quantized:
        expected = _in_litert(file, probes)
        is_faithful = all(_is_close(found[place], rows) for place, rows in expected.items())
    else:
        nudged = {place: np.r_[rows, _nudged(rows, tensors[place], random)] for place, rows in probes.items()}
        exact = ir.from_proto(model)
        dequantize(exact)
        unrounded = _in_onnx_runtime(file, ir.to_proto(exact), probes)
        is_faithful = all(
            _is_within_rounding(found[place], unrounded[place], *np.split(rows, 2))
            for place, rows in _in_litert(file, nudged).items()
        )
    if not is_faithful:
        raise CheckError("our reading of it disagrees with LiteRT; nothing was written")


def _is_close(found: NDArray[Any], expected: NDArray[Any]) -> bool:
    """Where both give an answer: runtimes treat NaN differently."""
    if found.shape != expected.shape:
        return False
    defined = np.isfinite(found) & np.isfinite(expected)
    room = _TOLERANCE * (
        1 + np.abs(expected, where=defined, out=np.zeros(found.shape)).max(axis=-1, keepdims=True)
    )
    with np.errstate(invalid="ignore"):
        is_near = np.abs(found - expected) <= room
    return bool(is_near[defined].all() and (defined.any() or not np.isfinite(expected).any()))


def _is_within_rounding(
    found: NDArray[Any], unrounded: NDArray[Any], expected: NDArray[Any], nudged: NDArray[Any]
) -> bool:
    if found.shape != expected.shape:
        return False
    noise = max(_distance(found, unrounded), _distance(nudged, expected))
    return _distance(found, expected) <= _NOISE_MARGIN * noise or _is_close(found, expected)


def _distance(first: NDArray[Any], second: NDArray[Any]) -> float:
    """The root of the mean square, where both are finite."""
    differences = np.ma.masked_invalid(first) - np.ma.masked_invalid(second)
    return float(np.sqrt(np.mean(differences.filled(0).astype(np.float64) ** 2)))


def _reach(file: File, place: int) -> tuple[float, float] | None:
    """The range that an input is quantized to, at once or by the first operator."""
    graph = file.main
    quantized = [op.outputs[0] for op in graph.operators if op.name == "QUANTIZE" and op.inputs[0] == place]
    return next(filter(None, (graph.tensors[each].reach for each in (place, *quantized))), None)


def _probes(
    tensor: Tensor, shape: Shape, reach: tuple[float, float] | None, random: np.random.Generator
) -> NDArray[Any]:
    """Noise of several strengths, about offsets, in real numbers. Half of them have no negative value."""
    strengths = np.geomspace(0.25, 4, _PROBES).reshape(-1, *(1,) * len(shape))
    rows = strengths * (random.normal(size=(_PROBES, *shape)) + random.normal(size=strengths.shape) / 2)
    rows[1::2] = np.abs(rows[1::2])
    if reach:
        low, high = reach
        rows = np.clip((low + high) / 2 + rows * (high - low) / 12, low, high)
    elif tensor.real_dtype.kind != "f":  # they may be indices or a mask
        rows = np.where(rows > strengths / 2, 1.0, 0.0)
    return rows.astype(tensor.real_dtype)


def _nudged(rows: NDArray[Any], tensor: Tensor, random: np.random.Generator) -> NDArray[Any]:
    if tensor.real_dtype.kind != "f":
        return rows
    steps = np.ptp(rows.reshape(len(rows), -1), axis=1).reshape(-1, *(1,) * (rows.ndim - 1)) / 255
    return np.asarray(rows + steps * random.uniform(-0.5, 0.5, rows.shape), rows.dtype)


def _flat(rows: NDArray[Any]) -> NDArray[np.float64]:
    return rows.reshape(len(rows), -1).astype(np.float64)


def _in_onnx_runtime(file: File, model: onnx.ModelProto, inputs: Rows) -> Rows:
    session, names = plain_session(model), list(map(file.name_of, inputs))
    feeds = (
        dict(zip(names, map(np.asarray, row), strict=True)) for row in zip(*inputs.values(), strict=True)
    )
    outputs = zip(*(session.run(None, feed) for feed in feeds), strict=True)
    return {place: _flat(np.stack(rows)) for place, rows in zip(file.main.outputs, outputs, strict=True)}


def _in_litert(file: File, inputs: Rows) -> Rows:
    """Of the outputs that are real numbers, as scores are."""
    tensors = file.main.tensors
    with TemporaryDirectory() as folder:
        Path(folder, "model.tflite").write_bytes(file.content)
        stored: dict[str, Any] = {
            str(place): tensors[place].as_stored(rows) for place, rows in inputs.items()
        }
        np.savez(Path(folder, "inputs.npz"), **stored)
        _run_in_child(folder)
        with np.load(Path(folder, "outputs.npz")) as outputs:
            return {
                int(place): _flat(tensors[int(place)].as_real(rows))
                for place, rows in outputs.items()
                if tensors[int(place)].real_dtype.kind == "f"
            }


def _run_in_child(folder: str) -> None:
    command = [sys.executable, str(_PROGRAM), folder]
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_MOST_SECONDS)
    except subprocess.TimeoutExpired:
        raise UnsupportedError(f"LiteRT does not finish with it in {_MOST_SECONDS} s") from None
    if result.returncode < 0:
        raise UnsupportedError("is damaged: LiteRT crashes on it")
    if result.returncode:
        last = result.stderr.decode(errors="replace").rpartition("Error: ")[2]
        raise UnsupportedError(f"LiteRT cannot run it ({' '.join(last.split())[:200]})")
