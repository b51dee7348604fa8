"""Ranges -> scales that every runtime accepts."""

from collections.abc import Collection

import numpy as np

from ..graph.kernel_machines import kernel_machines
from ..graph.model import Graph, Node, Plan, Scale
from ..graph.operators import OPERATORS, WEIGHTED
from ..recordings.samples import Floats
from .float_regions import among_floats
from .ranges import Range, Ranges, extremes
from .singularities import near_singularities

# A round range puts round values, such as a mask's ones, exactly between two steps. Runtimes would then
# round all of them differently, so each step is a little wider.
_OFF_TIES = 1 + 2**-14
# TFLite's own kernels accept no other output scales for these.
FIXED = {"Sigmoid": Scale(1 / 256, -128), "Tanh": Scale(1 / 128, 0)}
# XNNPACK refuses a node whose rescaling factor reaches 256, as that of a (nearly) dead layer would.
MAX_RESCALE = 128
_LONG_SIDE, _MOST_PACKED = 32, 2**15  # of a product of two activations; native code packs one on the stack
# A recurrent layer reads all of its weights at each step, so beyond this their size sets its time.
_FIRST_CACHE_BYTES = 2**15


def calibrate(graph: Graph, samples: Floats) -> Plan:
    """Every network node that has an int8 form gets it, on the min-max range of `samples`."""
    return plan_for(graph, measure(graph, samples))


def measure(graph: Graph, samples: Floats) -> Ranges:
    return extremes(
        graph, {name for node in candidates(graph) for name in (node.name, *operands(node))}, samples
    )


def plan_for(graph: Graph, ranges: Ranges, left_float: Collection[str] = ()) -> Plan:
    scales: dict[str, Scale] = {}
    int8_nodes: dict[str, None] = {}
    unrounded = {machine.prototypes.name for machine in kernel_machines(graph)}
    unrounded |= {node.inputs[0] for node in graph.nodes_of("Recurrent")}  # whose gates span a narrow range
    for node in candidates(graph):
        rule = OPERATORS[node.op].int8
        # A node that only moves or picks values keeps the precision that they come in.
        if node.name in left_float or (rule == "inherited" and node.inputs[0] not in int8_nodes):
            continue
        int8_nodes[node.name] = None
        for name in operands(node):
            scales.setdefault(name, covering(ranges[name], 0.0))
        if node.op in WEIGHTED:
            scales.update(
                zip(node.inputs[1:], parameter_scales(graph, node, scales[node.inputs[0]]), strict=True)
            )
        if node.name in unrounded:
            continue
        if rule == "measured":
            scales[node.name] = covering(ranges[node.name], sum_unit(node, scales))
        else:
            scales[node.name] = FIXED[node.op] if rule == "fixed" else scales[node.inputs[0]]
    for node in graph.nodes_of("Recurrent"):
        weight = graph.constants[node.inputs[1]]
        if node.inputs[0] in int8_nodes and weight.nbytes > _FIRST_CACHE_BYTES:
            scales[node.inputs[1]] = Scale(tuple(_weight_steps(weight).tolist()))
    return Plan(tuple(int8_nodes), scales)


def can_quantize(graph: Graph) -> bool:
    """Without a layer that has int8 weights, an int8 variant would be fp32 under another name."""
    return any(node.op in WEIGHTED for node in candidates(graph))


def candidates(graph: Graph) -> list[Node]:
    fragile = near_singularities(graph)
    for machine in kernel_machines(graph):
        fragile |= {*machine.formula, machine.classifier.name}
    able = [
        node
        for node in graph.nodes
        if node.section == "network"
        and has_int8_form(graph, node)
        and not node.stays_float
        and node.name not in fragile
    ]
    floats = among_floats(graph, {node.name for node in able})
    return [node for node in able if node.name not in floats]


def has_int8_form(graph: Graph, node: Node) -> bool:
    if node.op != "MatMul":
        return OPERATORS[node.op].int8 is not None
    # Both matrices must be converted and one packed, which only long rows and columns repay.
    (rows, depth), (_, columns) = (graph.shapes[name][-2:] for name in node.inputs)
    are_computed = graph.constants.keys().isdisjoint(node.inputs)
    return are_computed and min(rows, depth, columns) >= _LONG_SIDE and depth * columns <= _MOST_PACKED


def operands(node: Node) -> tuple[str, ...]:
    return node.inputs[:1] if node.op in WEIGHTED else node.inputs


def parameter_scales(graph: Graph, node: Node, source: Scale) -> tuple[Scale, Scale]:
    """Symmetric weights in [-127, 127] with a step for each output channel, and the int32 bias."""
    weight, bias = (graph.constants[name] for name in node.inputs[1:])
    # The step of a channel of (nearly) zero weights must also fit its bias.
    steps = np.maximum(_weight_steps(weight), np.abs(bias) / source.steps(0) * 2**-24).astype(np.float32)
    return Scale(tuple(steps.tolist())), Scale(tuple((steps * source.steps(0)).tolist()), bits=32)


def _weight_steps(weight: Floats) -> Floats:
    """A channel of (nearly) zero weights still needs a step that runtimes accept."""
    steps: Floats = np.abs(weight).reshape(len(weight), -1).max(axis=1) / 127
    return np.maximum(steps, max(float(steps.max()) * 2**-16, 1e-12))


def sum_unit(node: Node, scales: dict[str, Scale]) -> float:
    """The real size of one unit of the node's integer result, before it is rescaled."""
    if node.op in WEIGHTED:
        return float(np.max(scales[node.inputs[2]].step))
    steps = np.array([scales[name].step for name in node.inputs])
    return float(steps.prod() if node.op in ("Mul", "MatMul") else steps.max())


def covering(span: Range, unit: float) -> Scale:
    """The finest scale that holds the range and an exact zero."""
    low, high = span
    step = max((high - low) / 255, unit / MAX_RESCALE) if high > low else unit or 1 / 255
    step = float(np.float32(max(step * _OFF_TIES, 1e-12)))
    return Scale(step, round(-low / step) - 128)
