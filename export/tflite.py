"""Graph -> a TFLite file, written straight to LiteRT's schema so that our scales go in unchanged."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, NDArray

from ..graph.model import Graph, Node, Scale, Shape, UnsupportedError
from ..graph.operators import COMPARISONS, OPERATORS
from ..graph.passes.fourier import with_matrix_products
from ..graph.passes.layout import channels_last
from ..graph.passes.ranks import MOST_AXES, with_four_axes
from .tflite_emitter import Body, Emitter
from .tflite_forest import forest_margins
from .tflite_recurrent import all_states, with_all_states

_BUILTINS = {
    "Abs": "ABS",
    "AveragePool": "AVERAGE_POOL_2D",
    "Equal": "EQUAL",
    "Exp": "EXP",
    "Floor": "FLOOR",
    "Greater": "GREATER",
    "GreaterOrEqual": "GREATER_EQUAL",
    "Log": "LOG",
    "Max": "MAXIMUM",
    "MaxPool": "MAX_POOL_2D",
    "Min": "MINIMUM",
    "Neg": "NEG",
    "Pow": "POW",
    "ReduceMax": "REDUCE_MAX",
    "ReduceMean": "MEAN",
    "ReduceMin": "REDUCE_MIN",
    "ReduceSum": "SUM",
    "Relu": "RELU",
    "Sigmoid": "LOGISTIC",
    "Sqrt": "SQRT",
    "Tanh": "TANH",
}
# The first version of each operator that takes int8; for the others it is 2. Later ones keep old boards out.
_INT8_VERSIONS = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 4, "RESHAPE": 1}
# Of the operators that walk trees and sequences. Their defaults serve, but runtimes want to find the table.
_DEFAULT_OPTIONS = {
    "ADD": "Add",
    "CONCATENATION": "Concatenation",
    "FULLY_CONNECTED": "FullyConnected",
    "GATHER": "Gather",
    "MUL": "Mul",
    "REDUCE_ANY": "Reducer",
    "SUB": "Sub",
    "SUM": "Reducer",
}
_TYPES = {"bool": "BOOL", "float32": "FLOAT32", "int32": "INT32", "int8": "INT8"}
_DTYPES = {getattr(schema.TensorType, name): dtype for dtype, name in _TYPES.items()}


def to_tflite(graph: Graph) -> bytes:
    writer = _Writer(with_four_axes(with_all_states(channels_last(with_matrix_products(graph)))))
    for node in writer.graph.nodes:
        writer.write(node)
    return writer.serialise()


def _options(kind: str, **fields: Any) -> Any:
    options = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        setattr(options, name, value)
    return options


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self.buffers = [schema.BufferT()]  # buffer 0 is empty by convention
        self.codes: dict[tuple[str, int], int] = {}
        self.indices: dict[str, int] = {}
        self.subgraphs: list[Any] = []  # those after the main one

    def tensor(self, name: str, shape: Shape, dtype: str, scale: Scale | None = None, axis: int = 0) -> int:
        only_reshaped = name == self.graph.input and all(
            node.op == "Reshape" for node in self.graph.consumers[name]
        )
        if len(shape) > MOST_AXES and not only_reshaped:
            raise UnsupportedError(
                f"{name} has {len(shape)} axes, and TFLite runtimes are safe up to {MOST_AXES}"
            )
        tensor = schema.TensorT()
        tensor.name, tensor.shape, tensor.type = name, list(shape), getattr(schema.TensorType, _TYPES[dtype])
        if scale:
            tensor.quantization = quantization = schema.QuantizationParametersT()
            quantization.scale = scale.steps(1).ravel().tolist()
            quantization.zeroPoint = [scale.zero] * len(quantization.scale)
            quantization.quantizedDimension = axis
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, name: str, array: NDArray[Any], scale: Scale | None = None, axis: int = 0) -> int:
        index = self.tensor(name, array.shape, array.dtype.name, scale, axis)
        self.tensors[index].buffer = len(self.buffers)
        self.buffers.append(schema.BufferT())
        self.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def setting(self, values: ArrayLike) -> int:
        """An int32 constant: TFLite takes shapes, axes and bounds as inputs."""
        return self.constant(f"setting{len(self.tensors)}", np.asarray(values, np.int32))

    def stored(self, name: str) -> NDArray[Any]:
        return self.graph.integers(name) if name in self.graph.scales else self.graph.constants[name]

    def like(self, name: str, label: str, shape: Shape) -> int:
        """A new tensor with the type and scale of the value `name`."""
        scale = self.graph.scales.get(name)
        return self.tensor(label, shape, "int8" if scale else "float32", scale)

    def value(self, name: str) -> int:
        if name not in self.indices:
            self.indices[name] = (
                self.constant(name, self.stored(name), self.graph.scales.get(name))
                if name in self.graph.constants
                else self.like(name, name, self.graph.shapes[name])
            )
        return self.indices[name]

    def in_float(self, name: str) -> int:
        scale = self.graph.scales.get(name)
        if scale is None:
            return self.value(name)
        if scale.bits == 32:
            return self.constant(name, (self.stored(name) * scale.steps(1)).astype(np.float32))
        real = self.tensor(f"{name}/real", self.graph.shapes[name], "float32")
        return self.emit("DEQUANTIZE", [self.value(name)], real)

    def emit(self, builtin: str, inputs: list[int], output: int, options: Any = None) -> int:
        int8 = self.tensors[inputs[0]].type == schema.TensorType.INT8
        operator = schema.OperatorT()
        code = (builtin, _INT8_VERSIONS.get(builtin, 2) if int8 else 1)
        operator.opcodeIndex = self.codes.setdefault(code, len(self.codes))
        operator.inputs, operator.outputs = inputs, [output]
        if options:
            operator.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__.removesuffix("T")
            )
            operator.builtinOptions = options
        self.operators.append(operator)
        return output

    def emitter(self, node: Node) -> Emitter:
        def constant(array: NDArray[Any]) -> int:
            return self.constant(f"{node.name}:{len(self.tensors)}", array)

        def operator(builtin: str, inputs: list[int], shape: Shape, dtype: str, **fields: Any) -> int:
            options = _options(_DEFAULT_OPTIONS[builtin], **fields) if builtin in _DEFAULT_OPTIONS else None
            result = self.tensor(f"{node.name}/{len(self.tensors)}", shape, dtype)
            return self.emit(builtin, inputs, result, options)

        return Emitter(constant, operator)

    def repeat(self, first: Sequence[int], condition: Body, body: Body) -> list[int]:
        """A WHILE operator. Its condition and its body are subgraphs, with tensors of their own."""
        carried = [(tuple(self.tensors[i].shape), _DTYPES[self.tensors[i].type]) for i in first]

        def declared() -> list[int]:
            return [self.tensor(f"carried{len(self.tensors)}", *form) for form in carried]

        def subgraph(write: Body) -> int:
            outer, made = (self.tensors, self.operators), schema.SubGraphT()
            self.tensors, self.operators = made.tensors, made.operators = [], []
            made.inputs = declared()
            made.outputs = write(*made.inputs)
            self.tensors, self.operators = outer
            self.subgraphs.append(made)
            return len(self.subgraphs)

        options = _options("While", condSubgraphIndex=subgraph(condition), bodySubgraphIndex=subgraph(body))
        last = declared()
        self.emit("WHILE", list(first), last[0], options)
        self.operators[-1].outputs = last
        return last

    def write(self, node: Node) -> None:
        op, attrs, shape = node.op, node.attrs, self.graph.shapes[node.name]
        fused = "RELU6" if "cap" in attrs else "RELU" if attrs.get("relu") else "NONE"
        activation = {"fusedActivationFunction": getattr(schema.ActivationFunctionType, fused)}
        if OPERATORS[op].kind == "window":
            self.window(node, activation)
            return
        # TFLite has no layer that reads int8 and gives floats, so that one computes in float.
        operand = self.value if op == "Convert" or node.name in self.graph.scales else self.in_float
        if op == "Recurrent":  # whose weights belong to the loop's body
            projected, initial = operand(node.inputs[0]), operand(node.inputs[3])
            self.indices[node.name] = all_states(
                self.emitter(node), self.repeat, self.graph, node, projected, initial
            )
            return
        inputs, output = [operand(name) for name in node.inputs], self.value(node.name)
        match op:
            case "Convert":
                self.emit("QUANTIZE" if node.name in self.graph.scales else "DEQUANTIZE", inputs, output)
            case "Add" | "Sub" | "Mul" | "Div":
                self.emit(op.upper(), inputs, output, _options(op, **activation))
            case "Dense":
                options = _options("FullyConnected", keepNumDims=len(shape) != 2, **activation)
                self.emit("FULLY_CONNECTED", inputs, output, options)
            case "Forest":
                margins = forest_margins(self.emitter(node), attrs["forest"], inputs[0])
                self.emit("RESHAPE", [margins, self.setting(shape)], output)
            case "MatMul" if node.name in self.graph.scales:  # TFLite's int8 kernel is far slower
                reals = list(map(self.in_float, node.inputs))
                product = self.tensor(f"{node.name}/real", shape, "float32")
                self.emit("BATCH_MATMUL", reals, product, _options("BatchMatMul"))
                self.emit("QUANTIZE", [product], output)
            case "MatMul":
                self.emit("BATCH_MATMUL", inputs, output, _options("BatchMatMul"))
            case "Softmax":
                self.emit("SOFTMAX", inputs, output, _options("Softmax", beta=1.0))
            case "Reshape":
                self.emit("RESHAPE", [*inputs, self.setting(shape)], output)
            case "Transpose":
                self.emit("TRANSPOSE", [*inputs, self.setting(attrs["perm"])], output)
            case "Pad":
                self.emit("PAD", [*inputs, self.setting(attrs["widths"])], output)
            case "Concat":
                self.emit("CONCATENATION", inputs, output, _options("Concatenation", axis=attrs["axis"]))
            case "Slice":
                starts, ends, steps = zip(*((r.start, r.stop, r.step) for r in attrs["ranges"]), strict=True)
                if max(steps) == 1:
                    self.emit("SLICE", [*inputs, self.setting(starts), self.setting(shape)], output)
                else:
                    bounds = map(self.setting, (starts, ends, steps))
                    self.emit("STRIDED_SLICE", [*inputs, *bounds], output, _options("StridedSlice"))
            case "Gather":
                self.gather(node, inputs[0], output)
            case "Lookup":
                self.lookup(node, inputs[0], inputs[1], output)
            case "TopK":
                self.top_k(node, inputs[0], output)
            case "Where":
                mask = self.tensor(f"{node.name}/mask", self.graph.shapes[node.inputs[0]], "bool")
                self.emit("SELECT_V2", [self.emit("CAST", inputs[:1], mask), *inputs[1:]], output)
            case _ if op in COMPARISONS:
                mask = self.emit(_BUILTINS[op], inputs, self.tensor(f"{node.name}/mask", shape, "bool"))
                self.emit("CAST", [mask], output)
            case _ if OPERATORS[op].kind == "reduce":
                self.emit(
                    _BUILTINS[op],
                    [*inputs, self.setting(attrs["axes"])],
                    output,
                    _options("Reducer", keepDims=True),
                )
            case _:
                self.emit(_BUILTINS[op], inputs, output)

    def gather(self, node: Node, source: int, output: int) -> None:
        shape = list(self.graph.shapes[node.inputs[0]])
        axes = [axis for axis, indices in enumerate(node.attrs["indices"]) if indices]
        for axis in reversed(axes):
            shape[axis] = self.graph.shapes[node.name][axis]
            result = output if axis == axes[0] else self.like(node.name, f"{node.name}/{axis}", tuple(shape))
            inputs = [source, self.setting(node.attrs["indices"][axis])]
            source = self.emit("GATHER", inputs, result, _options("Gather", axis=axis))

    def lookup(self, node: Node, table: int, floats: int, output: int) -> None:
        axis = node.attrs["axis"]
        row, last = (self.graph.shapes[node.name][axis],), self.graph.shapes[node.inputs[0]][axis] - 1
        places = self.emit(
            "RESHAPE", [floats, self.setting(row)], self.tensor(f"{node.name}/row", row, "float32")
        )
        for builtin, limits in (("CAST", []), ("MAXIMUM", [0]), ("MINIMUM", [last])):
            result = self.tensor(f"{node.name}/{builtin.lower()}", row, "int32")
            places = self.emit(builtin, [places, *map(self.setting, limits)], result)
        self.emit("GATHER", [table, places], output, _options("Gather", axis=axis))

    def top_k(self, node: Node, rows: int, output: int) -> None:
        shape, gives_values = self.graph.shapes[node.name], node.attrs["gives"] == "values"
        values = output if gives_values else self.tensor(f"{node.name}/values", shape, "float32")
        self.emit("TOPK_V2", [rows, self.setting(node.attrs["k"])], values)
        self.operators[-1].outputs.append(indices := self.tensor(f"{node.name}/indices", shape, "int32"))
        if not gives_values:
            self.emit("CAST", [indices], output)

    def window(self, node: Node, activation: dict[str, int]) -> None:
        attrs, output = node.attrs, self.value(node.name)
        source, padding = self.padded(node)
        fields = {
            "padding": padding,
            "strideH": attrs["strides"][0],
            "strideW": attrs["strides"][1],
            **activation,
        }
        if node.op != "Conv" and (node.op == "MaxPool" or node.name not in self.graph.scales):
            options = _options(
                "Pool2D", filterHeight=attrs["kernel"][0], filterWidth=attrs["kernel"][1], **fields
            )
            self.emit(_BUILTINS[node.op], [source], output, options)
            return
        fields |= {"dilationHFactor": attrs["dilations"][0], "dilationWFactor": attrs["dilations"][1]}
        name, (weight, scale, bias) = f"{node.name}:1", self.parameters(node)
        if weight.shape[1] == 1:
            inputs = [
                source,
                self.constant(name, weight.transpose(1, 2, 3, 0), scale, axis=3),
                bias,
            ]
            options = _options(
                "DepthwiseConv2D",
                depthMultiplier=len(weight) // self.graph.shapes[node.inputs[0]][3],
                **fields,
            )
            self.emit("DEPTHWISE_CONV_2D", inputs, output, options)
        else:
            inputs = [source, self.constant(name, weight.transpose(0, 2, 3, 1), scale), bias]
            self.emit("CONV_2D", inputs, output, _options("Conv2D", **fields))

    def parameters(self, node: Node) -> tuple[NDArray[Any], Scale | None, int]:
        """A convolution's weights, their scale, and its bias tensor."""
        if node.op == "Conv":
            _, weight, bias = node.inputs
            return self.stored(weight), self.graph.scales.get(weight), self.value(bias)
        # TFLite's int8 mean pool cannot change scale, and XNNPACK has none. A filter of ones does both.
        channels, kernel = self.graph.shapes[node.name][3], node.attrs["kernel"]
        share = 1 / (kernel[0] * kernel[1])
        sums = Scale((share * float(self.graph.scales[node.inputs[0]].steps(0)),) * channels, bits=32)
        zeros = self.constant(f"{node.name}:2", np.zeros(channels, np.int32), sums)
        return np.ones((channels, 1, *kernel), np.int8), Scale((share,) * channels), zeros

    def padded(self, node: Node) -> tuple[int, int]:
        """TFLite windows know only SAME and VALID, so any other padding is an operator of its own."""
        attrs, name = node.attrs, node.inputs[0]
        shape, pads = self.graph.shapes[name], attrs["pads"]
        if not any(pads):
            return self.value(name), schema.Padding.VALID
        if self.pads_as_same(node):
            return self.value(name), schema.Padding.SAME
        wide = (shape[0], shape[1] + pads[0] + pads[2], shape[2] + pads[1] + pads[3], shape[3])
        inputs = [self.value(name), self.setting([(0, 0), pads[0::2], pads[1::2], (0, 0)])]
        if node.op == "MaxPool":
            scale = self.graph.scales.get(name)
            lowest = np.array(-128, np.int8) if scale else np.array(-np.inf, np.float32)
            inputs.append(self.constant(f"{node.name}/lowest", lowest, scale))
        output = self.like(name, f"{node.name}/padded", wide)
        return self.emit("PAD" if len(inputs) == 2 else "PADV2", inputs, output), schema.Padding.VALID

    def pads_as_same(self, node: Node) -> bool:
        attrs = node.attrs
        sizes = zip(self.graph.shapes[node.inputs[0]][1:3], self.graph.shapes[node.name][1:3], strict=True)
        for i, (size, made) in enumerate(sizes):
            total = (
                (made - 1) * attrs["strides"][i] + (attrs["kernel"][i] - 1) * attrs["dilations"][i] + 1 - size
            )
            if made != -(-size // attrs["strides"][i]) or attrs["pads"][i] != max(total, 0) // 2:
                return False
        return True

    def serialise(self) -> bytes:
        subgraph, model = schema.SubGraphT(), schema.ModelT()
        subgraph.inputs = [self.value(self.graph.input)]
        subgraph.outputs = [self.value(value) for value in self.graph.outputs.values()]
        for name, index in zip(self.graph.outputs, subgraph.outputs, strict=True):
            if index not in subgraph.inputs:  # a front end may hand its input on as it is
                self.tensors[index].name = name
        subgraph.tensors, subgraph.operators, subgraph.name = self.tensors, self.operators, "main"
        model.version, model.description = 3, "radaredge"
        model.subgraphs, model.buffers, model.operatorCodes = [subgraph, *self.subgraphs], self.buffers, []
        for builtin, version in self.codes:
            code = schema.OperatorCodeT()
            code.builtinCode, code.version = getattr(schema.BuiltinOperator, builtin), version
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            model.operatorCodes.append(code)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
