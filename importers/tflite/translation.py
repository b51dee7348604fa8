"""A .tflite file's operators, one after another, as an ONNX model. Quantized values get the QDQ form."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import onnx

from ...graph.model import Shape, UnsupportedError
from .arithmetic import ARITHMETIC
from .arrays import elementwise, picked, stacked
from .dilation import DILATED, with_dilated_convolutions
from .flatbuffer import File, Operator, Tensor
from .fused_recurrent import FUSED_RECURRENT
from .layers import LAYERS
from .loops import LOOPS
from .moves import MOVES
from .operation import Operation, Rule
from .tracing import Call, Traced, Value, calls_behind, operands_of, placeholder, to_model

RULES: dict[str, Rule] = {**ARITHMETIC, **DILATED, **FUSED_RECURRENT, **LAYERS, **LOOPS, **MOVES}
_DEEPEST_LOOPS = 3
_MOVES = ("Reshape", "Slice", "Transpose")


def translated(file: File, shapes: Mapping[int, Shape]) -> onnx.ModelProto:
    """`shapes` are those of its inputs, by their places among the tensors."""
    names = (operator.name for graph in file.subgraphs for operator in graph.operators)
    translator = _Translator(file)
    translator.faults |= dict.fromkeys(name for name in names if name not in RULES)
    tensors = file.main.tensors
    inputs = {file.name_of(i): placeholder(shapes[i], tensors[i].real_dtype) for i in file.main.inputs}
    try:
        outputs = translator(0, list(inputs.values()))
    except Exception:  # after a fault, the shapes are only those that the file declares
        if not translator.faults:
            raise
    if translator.faults:
        raise UnsupportedError(f"it has operators that are not supported: {', '.join(translator.faults)}")
    return to_model(inputs, dict(zip(map(file.name_of, file.main.outputs), outputs, strict=True)))


class _Translator:
    def __init__(self, file: File) -> None:
        self.faults: dict[str, None] = {}
        self._subgraphs = list(map(with_dilated_convolutions, file.subgraphs))
        self._constants: dict[tuple[int, int], Value] = {}
        self._depth = 0

    def __call__(self, index: int, inputs: Sequence[Value], rounding: bool = True) -> list[Value]:
        if self._depth > _DEEPEST_LOOPS:
            raise UnsupportedError(f"more than {_DEEPEST_LOOPS} loops inside each other")
        graph, values = self._subgraphs[index], dict[int, Value]()

        def keep(places: Sequence[int], results: Sequence[Value]) -> None:
            for place, result in zip(places, results, strict=True):
                values[place] = _rounded(result, graph.tensors[place]) if rounding else result

        def value(place: int) -> Value:
            if place not in values and (index, place) not in self._constants:
                self._constants[index, place] = graph.tensors[place].constant()
            return values[place] if place in values else self._constants[index, place]

        self._depth += 1
        try:
            keep(graph.inputs, inputs)
            for operator in graph.operators:
                operands = [None if place == -1 else value(place) for place in operator.inputs]
                declared = [graph.tensors[place] for place in operator.outputs]
                keep(operator.outputs, self._results(operator, operands, declared))
        finally:
            self._depth -= 1
        return list(map(value, graph.outputs))

    def _results(
        self, operator: Operator, operands: list[Value | None], declared: list[Tensor]
    ) -> list[Value]:
        """One that is not supported is noted, and its results are stand-ins, so that the others are found."""
        start = Call("").serial
        try:
            if operator.name in RULES:
                results = _applied(Operation(operator.name, operands, operator.options, declared, self))
                _name_calls(results, start, declared[0].name)
                return results
        except UnsupportedError as error:
            self.faults[f"{operator.name} with {error}"] = None
        return [placeholder(tensor.shape, tensor.real_dtype) for tensor in declared]


def _applied(op: Operation) -> list[Value]:
    if op.name == "RFFT2D" or op.outputs[0].type != "COMPLEX64":
        made = RULES[op.name](op)
        return made if isinstance(made, list) else [made]
    if op.name not in MOVES:
        raise UnsupportedError("complex values")

    def moved(part: int) -> list[Value]:
        inputs = [picked(x, -1, part) if x is not None and x.dtype.kind == "f" else x for x in op.inputs]
        return _applied(
            replace(op, inputs=inputs, outputs=[replace(each, type="FLOAT32") for each in op.outputs])
        )

    return [stacked(parts, -1) for parts in zip(moved(0), moved(1), strict=True)]


def _name_calls(results: Sequence[Value], since: int, layer: str) -> None:
    """The first that computes anything gets the layer's name itself."""
    calls = [call for call in calls_behind(results, since) if not call.layer]
    main = next((call for call in calls if call.op not in _MOVES), None)
    for call in calls:
        call.layer = layer if call is main else f"{layer}/{call.op}"


def _rounded(x: Value, tensor: Tensor) -> Value:
    """Only rounding to 8 bits is kept."""
    grid = tensor.quantization
    if not grid or tensor.type not in ("INT8", "UINT8"):
        return x
    if not isinstance(x, Traced):
        return tensor.as_real(tensor.as_stored(x))
    step, zero = grid.step.reshape(()), grid.zero.reshape(()).astype(tensor.dtype)
    if not step or zero != grid.zero:
        raise ValueError(f"{tensor.name} has no usable scale")
    if _is_on_grid(x, step, zero):
        return x
    start = Call("").serial
    x = elementwise("DequantizeLinear", elementwise("QuantizeLinear", x, step, zero), step, zero)
    _name_calls([x], start, f"{tensor.name}/rounded")
    return x


def _is_on_grid(x: Value, step: Value, zero: Value) -> bool:
    """Moves keep values on their grid, and a rounding between two would keep them from cancelling."""
    while isinstance(x, Traced) and x.call.op in _MOVES:
        x = operands_of(x, x.call.op)[0]
    grid = operands_of(x, "DequantizeLinear")[1:]
    return bool(grid) and grid[1].dtype == zero.dtype and all(map(_are_equal, grid, (step, zero)))


def _are_equal(first: Value, second: Value) -> bool:
    return isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and np.array_equal(first, second)
