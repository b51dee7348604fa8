"""Graph -> ONNX. An int8 graph is written in the QDQ form, with our scales."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, compose, helper, numpy_helper

from ..forest import ZERO, Forest
from ..model import Graph, Node
from ..operators import COMPARISONS, OPERATORS, WEIGHTED
from ..pandas_categories import Levels
from ..passes.fourier import with_matrix_products
from ..passes.names import with_free_names
from ..recurrent import is_projection
from .forest_writer import ensemble_attributes
from .recurrent import write_recurrent

OPSET = 18


def to_onnx(graph: Graph) -> onnx.ModelProto:
    graph = with_free_names(with_matrix_products(graph), graph.outputs)
    writer = _Writer(graph)
    for node in graph.nodes:
        if not is_projection(graph, node):
            writer.write(node)
    outputs = []
    for name, value in graph.outputs.items():
        writer.emit("Identity", [value], name)
        outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, graph.shapes[value]))
    source = helper.make_tensor_value_info(graph.input, TensorProto.FLOAT, graph.shapes[graph.input])
    written = helper.make_graph(writer.nodes, "radaredge", [source], outputs, writer.initializers)
    return model_of(written, writer.opsets)


def model_of(graph: onnx.GraphProto, opsets: Mapping[str, int]) -> onnx.ModelProto:
    """With the oldest IR version that the opsets allow, since a runtime refuses any newer than its own."""
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    ir_version = helper.find_min_ir_version_for(imports, ignore_unknown=True)
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version, producer_name="radaredge")


class _Writer:
    """Each of our values is an ONNX value of the same name: float, or an integer if it has a scale.

    Activations are written as uint8, 128 higher. With int8 ones, ONNX Runtime on x86 runs most
    layers in float.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: list[onnx.NodeProto] = []
        self.parameters = {name for node in graph.nodes if node.op in WEIGHTED for name in node.inputs[1:]}
        self.parameters |= {node.inputs[1] for node in graph.nodes_of("Recurrent")}
        self.initializers = [
            numpy_helper.from_array(
                self.typed(name, graph.integers(name)) if name in graph.scales else array, name
            )
            for name, array in graph.constants.items()
        ]
        self.opsets = {"": OPSET}
        self.taken = set(graph.shapes)

    def typed(self, name: str, integers: NDArray[Any]) -> NDArray[Any]:
        if name in self.parameters:
            return integers.astype(f"int{self.graph.scales[name].bits}")
        return np.asarray(integers.astype(np.int32) + 128, np.uint8)

    def unused(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def constant(self, values: ArrayLike, dtype: Any = np.int64) -> str:
        name = self.unused(f"c{len(self.initializers)}")
        self.initializers.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def emit(self, op: str, inputs: list[str], name: str = "", place: int = 0, **attrs: Any) -> str:
        """`place` is that of the one output that is wanted. A Scan must name the others too."""
        output = name or self.unused(f"v{len(self.nodes)}")
        others = [self.unused(f"{output}/state") if op == "Scan" else "" for _ in range(place)]
        self.nodes.append(helper.make_node(op, inputs, [*others, output], output, **attrs))
        return output

    def rescale(self, op: str, source: str, like: str) -> str:
        scale = self.graph.scales[like]
        step = np.asarray(scale.step, np.float32)
        zero = self.constant(self.typed(like, np.full(step.shape, scale.zero)), None)
        inputs = [source, self.constant(step, np.float32), zero]
        return self.emit(op, inputs, axis=0) if step.ndim else self.emit(op, inputs)

    def real(self, name: str, consumer: Node) -> str:
        if name not in self.graph.scales:
            return name
        if consumer.op == "Recurrent" and name in self.parameters:
            # ONNX Runtime folds these two into a constant, and would run a DequantizeLinear at each call.
            steps = self.constant(self.graph.scales[name].steps(len(self.graph.shapes[name])), np.float32)
            return self.emit("Mul", [self.emit("Cast", [name], to=TensorProto.FLOAT), steps])
        return self.rescale("DequantizeLinear", name, name)

    def write(self, node: Node) -> None:
        scales, operands = self.graph.scales, node.inputs
        if node.op == "Recurrent":
            operands = (*self.graph.producers[operands[0]].inputs, *operands[1:])
        inputs = [self.real(name, node) for name in operands]
        first = len(self.nodes)
        result = self.compute(node, inputs)
        if node.attrs.get("relu"):
            bounds = (
                [self.constant(limit, np.float32) for limit in (0, node.attrs["cap"])]
                if "cap" in node.attrs
                else []
            )
            result = self.emit("Clip" if bounds else "Relu", [result, *bounds])
        if node.name in scales:
            self.rescale("QuantizeLinear", result, node.name)
        self.nodes[-1].output[0] = node.name
        main = (n for n in self.nodes[first:] if n.op_type in (node.op, "Gemm", "MatMul"))
        next(main, self.nodes[-1]).name = node.name

    def compute(self, node: Node, inputs: list[str]) -> str:
        op, attrs, shape = node.op, node.attrs, self.graph.shapes[node.name]
        if OPERATORS[op].kind == "window":
            window = {"kernel_shape": attrs["kernel"], "strides": attrs["strides"], "pads": attrs["pads"]}
            if op == "Conv":
                window |= {"dilations": attrs["dilations"], "group": attrs["groups"]}
            return self.emit(op, inputs, **window)
        if op == "ReduceMean" and len(shape) == 4 and attrs["axes"] == (2, 3):
            return self.emit("GlobalAveragePool", inputs)  # the only form with an int8 kernel in ONNX Runtime
        if OPERATORS[op].kind == "reduce":
            return self.emit(op, [*inputs, self.constant(attrs["axes"])])
        if op in COMPARISONS:
            return self.emit("Cast", [self.emit(op, inputs)], to=TensorProto.FLOAT)
        match op:
            case "Foreign":
                return self.foreign(attrs["part"].model, inputs)
            case "Forest":
                return self.forest(attrs["forest"], inputs[0])
            case "Recurrent":
                return write_recurrent(self.graph, node, inputs, self.emit, self.constant)
            case "Convert":
                return inputs[0]
            case "Dense" if len(shape) == 2:
                return self.emit("Gemm", inputs, transB=1)
            case "Dense":
                flat = self.constant((-1, self.graph.shapes[node.inputs[0]][-1]))
                product = self.emit("Gemm", [self.emit("Reshape", [inputs[0], flat]), *inputs[1:]], transB=1)
                return self.emit("Reshape", [product, self.constant(shape)])
            case "Where":
                return self.emit(op, [self.emit("Cast", inputs[:1], to=TensorProto.BOOL), *inputs[1:]])
            case "Reshape":
                return self.emit(op, [*inputs, self.constant(shape)])
            case "Slice":
                starts, ends, steps = zip(*((r.start, r.stop, r.step) for r in attrs["ranges"]), strict=True)
                return self.emit(op, [*inputs, *map(self.constant, (starts, ends, range(len(shape)), steps))])
            case "Gather":
                return self.gather(node, inputs[0])
            case "Lookup":
                last = self.graph.shapes[node.inputs[0]][attrs["axis"]] - 1
                row = self.emit("Reshape", [inputs[1], self.constant([-1])])
                whole = self.emit("Cast", [row], to=TensorProto.INT64)
                places = self.emit("Clip", [whole, self.constant(0), self.constant(last)])
                return self.emit("Gather", [inputs[0], places], axis=attrs["axis"])
            case "TopK":
                values = self.emit(op, [*inputs, self.constant([attrs["k"]])], axis=attrs["axis"])
                self.nodes[-1].output.append(indices := self.unused(f"{values}/indices"))
                gives_values = attrs["gives"] == "values"
                return values if gives_values else self.emit("Cast", [indices], to=TensorProto.FLOAT)
            case "Pad":
                return self.emit(op, [*inputs, self.constant(np.transpose(attrs["widths"]).ravel())])
        return self.emit(op, inputs, **{key: attrs[key] for key in ("axis", "perm") if key in attrs})

    def gather(self, node: Node, x: str) -> str:
        """The last axis comes first, while the values are few, as ONNX Runtime copies those one by one."""
        for axis, indices in reversed(list(enumerate(node.attrs["indices"]))):
            x = self.emit("Gather", [x, self.constant(indices)], axis=axis) if indices else x
        return x

    def forest(self, forest: Forest, features: str) -> str:
        zero_is_missing, categorical = forest.feature_rules()
        for feature, levels in forest.coded_features.items():
            features = self.coded(features, feature, levels)
        if zero_is_missing.any():
            limits = self.constant(np.where(zero_is_missing, ZERO, -1), np.float32)
            missing = self.emit("LessOrEqual", [self.emit("Abs", [features]), limits])
            features = self.emit("Where", [missing, self.constant(np.nan, np.float32), features])
        if categorical.any():
            negative = self.emit("Less", [features, self.constant(0, np.float32)])
            whole = self.emit(
                "Where", [negative, self.emit("Ceil", [features]), self.emit("Floor", [features])]
            )
            features = self.emit("Where", [self.constant(categorical, bool), whole, features])
        self.opsets["ai.onnx.ml"] = 3
        wide = self.emit("Cast", [features], to=TensorProto.DOUBLE)  # so that the sums are, too
        return self.emit("TreeEnsembleRegressor", [wide], domain="ai.onnx.ml", **ensemble_attributes(forest))

    def coded(self, features: str, feature: int, levels: Levels) -> str:
        """With one feature's value replaced by its code, or by NaN if it has none."""
        value = self.emit("Gather", [features, self.constant([feature])], axis=1)
        lows, highs = (self.constant(ends, np.float32) for ends in zip(*levels, strict=True))
        bounds = [self.emit("LessOrEqual", [lows, value]), self.emit("LessOrEqual", [value, highs])]
        each, none = self.constant(range(len(levels)), np.float32), self.constant(-1, np.float32)
        found = self.emit("ReduceMax", [self.emit("Where", [self.emit("And", bounds), each, none])])
        is_missing = self.emit("Equal", [found, none])
        codes = self.emit("Where", [is_missing, self.constant(np.nan, np.float32), found])
        return self.emit("ScatterElements", [features, self.constant([[feature]]), codes], axis=1)

    def foreign(self, model: onnx.ModelProto, inputs: list[str]) -> str:
        # What we write means the same in every opset from ours on, and imports are raised to that.
        for entry in model.opset_import:
            self.opsets[entry.domain] = max(entry.version, self.opsets.get(entry.domain, 1))
        part = compose.add_prefix_graph(model.graph, self.unused(f"part{len(self.nodes)}") + "/")
        for source, value in zip(inputs, part.input, strict=True):
            self.emit("Identity", [source], value.name)
        self.nodes += part.node
        self.initializers += part.initializer
        return self.emit("Identity", [part.output[0].name])
