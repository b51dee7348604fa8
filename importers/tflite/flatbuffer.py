"""A .tflite file as plain data. LiteRT's schema reads it, and nothing here trusts what it says."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from ...graph.model import Shape, UnsupportedError

_PLAIN_TYPES = (
    "BOOL",
    "COMPLEX64",
    "FLOAT16",
    "FLOAT32",
    "FLOAT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "UINT8",
)


def names_in(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if name.isupper()}


_OPERATORS, _TYPES = names_in(schema.BuiltinOperator), names_in(schema.TensorType)


@dataclass(frozen=True)
class Quantization:
    """real = (integer - zero) * step. Both broadcast against the tensor."""

    step: NDArray[np.float32]
    zero: NDArray[np.int64]


@dataclass(frozen=True)
class Tensor:
    name: str
    type: str
    shape: Shape
    free_axes: tuple[int, ...]  # whose size the converter left open
    quantization: Quantization | None
    stored: NDArray[np.uint8] | None  # the bytes of a constant
    is_state: bool  # of a fused recurrent layer; it starts at zero

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.type not in _PLAIN_TYPES:
            raise UnsupportedError(f"values of type {self.type}")
        return np.dtype(self.type.lower())

    @property
    def real_dtype(self) -> np.dtype[Any]:
        """Of what it stands for."""
        return np.dtype(np.float32) if self.quantization or self.dtype.kind == "f" else self.dtype

    @property
    def reach(self) -> tuple[float, float] | None:
        """The least and the largest real number that it can hold, if it has one scale."""
        if not self.quantization:
            return None
        limits = np.iinfo(self.dtype)
        low, high = self.as_real(np.array([limits.min, limits.max])).ravel().tolist()
        return low, high

    def as_real(self, stored: NDArray[Any]) -> NDArray[Any]:
        if not (grid := self.quantization):
            return stored.astype(self.real_dtype)
        return np.asarray((stored - grid.zero) * grid.step.astype(np.float64), np.float32)

    def as_stored(self, real: NDArray[Any]) -> NDArray[Any]:
        if not (grid := self.quantization):
            return real.astype(self.dtype)
        limits = np.iinfo(self.dtype)
        return np.asarray(np.clip(np.rint(real / grid.step) + grid.zero, limits.min, limits.max), self.dtype)

    def constant(self) -> NDArray[Any]:
        """In real numbers."""
        if self.stored is None:
            if prod(self.shape) and not self.is_state:
                raise ValueError(f"{self.name} is read before it is computed")
            return np.broadcast_to(np.zeros((), self.real_dtype), self.shape)
        if self.type == "INT4":  # two to a byte, the lower half first
            halves = np.stack([self.stored << 4, self.stored], axis=1).view(np.int8) >> 4
            values = halves.ravel()[: prod(self.shape)].reshape(self.shape)
        else:
            values = self.stored.view(self.dtype).reshape(self.shape)
        return self.as_real(values)


@dataclass(frozen=True)
class Operator:
    name: str  # of a builtin, or a custom operator's own
    inputs: tuple[int, ...]  # places among the tensors; -1 for one that is left out
    outputs: tuple[int, ...]
    options: Any  # the schema's object, or the bytes of a custom operator


@dataclass(frozen=True)
class Subgraph:
    tensors: tuple[Tensor, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: tuple[Operator, ...]


@dataclass(frozen=True)
class File:
    content: bytes
    subgraphs: tuple[Subgraph, ...]  # the first is the model; the others are the parts of its loops
    names: dict[int, str]  # what the model's signature calls its inputs and outputs

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    @property
    def is_quantized(self) -> bool:
        return any(tensor.quantization for graph in self.subgraphs for tensor in graph.tensors)

    def name_of(self, place: int) -> str:
        return self.names.get(place) or self.main.tensors[place].name or f"tensor{place}"


def read_file(content: bytes) -> File:
    if not schema.Model.ModelBufferHasIdentifier(content, 0):
        raise UnsupportedError("is not a TFLite model, which has TFL3 in its first eight bytes")
    model = schema.ModelT.InitFromPackedBuf(content)
    # A large file keeps its weights after the flatbuffer.
    buffers = [
        np.frombuffer(content, np.uint8, buffer.size, buffer.offset) if buffer.offset > 1 else buffer.data
        for buffer in model.buffers
    ]
    codes = [_operator_name(code) for code in model.operatorCodes or ()]
    subgraphs = tuple(
        Subgraph(
            tuple(_tensor(tensor, buffers[tensor.buffer]) for tensor in graph.tensors),
            _integers(graph.inputs),
            _integers(graph.outputs),
            tuple(_operator(operator, codes) for operator in graph.operators or ()),
        )
        for graph in model.subgraphs
    )
    names = {
        entry.tensorIndex: _text(entry.name)
        for signature in model.signatureDefs or ()
        if signature.subgraphIndex == 0
        for entry in (*(signature.inputs or ()), *(signature.outputs or ()))
    }
    return File(content, subgraphs, names)


def _text(stored: bytes | None) -> str:
    return "".join(filter(str.isprintable, (stored or b"").decode(errors="replace")))


def _integers(stored: Sequence[int] | None) -> tuple[int, ...]:
    return () if stored is None else tuple(map(int, stored))


def _operator_name(code: Any) -> str:
    number = max(code.builtinCode, code.deprecatedBuiltinCode)  # old files have only the second
    return _text(code.customCode) or _OPERATORS.get(number, f"number {number}")


def _operator(operator: Any, codes: Sequence[str]) -> Operator:
    custom = None if operator.customOptions is None else bytes(operator.customOptions)
    options = operator.builtinOptions or operator.builtinOptions2 or custom
    return Operator(
        codes[operator.opcodeIndex], _integers(operator.inputs), _integers(operator.outputs), options
    )


def _tensor(tensor: Any, stored: NDArray[np.uint8] | None) -> Tensor:
    shape, kind = _integers(tensor.shape), _TYPES.get(tensor.type, f"number {tensor.type}")
    if tensor.sparsity:
        raise UnsupportedError("its weights are stored sparse; convert it without EXPERIMENTAL_SPARSITY")
    return Tensor(
        _text(tensor.name).partition(";")[0],  # the converter lists every layer that it has fused
        kind,
        shape,
        tuple(axis for axis, size in enumerate(_integers(tensor.shapeSignature)) if size < 0),
        _quantization(tensor.quantization, len(shape)) if "INT" in kind else None,
        stored if stored is not None and len(stored) else None,
        tensor.isVariable,
    )


def _quantization(stored: Any, rank: int) -> Quantization | None:
    if stored and stored.details:
        raise UnsupportedError(
            "its weights are quantized in blocks; convert it with a scale for each channel"
        )
    if not stored or stored.scale is None or not len(stored.scale):
        return None
    if not (np.isfinite(stored.scale) & (stored.scale >= 0)).all():
        raise ValueError("a scale is not a positive number")
    shape = [1] * rank
    if len(stored.scale) > 1:
        shape[stored.quantizedDimension if rank > 1 else 0] = -1
    zero = np.broadcast_to(_integers(stored.zeroPoint) or 0, stored.scale.shape)
    return Quantization(stored.scale.reshape(shape), zero.reshape(shape).astype(np.int64))
