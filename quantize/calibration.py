"""Measure each value's range on training samples, and turn the ranges into scales."""

import numpy as np
import torch

from ..edge.errors import InputError
from ..edge.samples import Floats
from ..graph.executor import observe
from ..graph.int8 import parameter_scales
from ..graph.model import Graph, Node, Plan, Scale
from ..graph.operators import OPERATORS, WEIGHTED

Range = tuple[float, float]

# TFLite's own kernels accept no other output scales for these.
_FIXED = {"Sigmoid": Scale(1 / 256, -128), "Tanh": Scale(1 / 128, 0)}
# XNNPACK refuses a node whose rescaling factor reaches 256, as that of a (nearly) dead layer would.
_MAX_RESCALE = 128


def calibrate(graph: Graph, samples: Floats) -> Plan:
    """Every network node that has an int8 form gets it, on the min-max range of `samples`."""
    nodes = [node for node in graph.nodes if node.section == "network" and OPERATORS[node.op].int8]
    names = {name for node in nodes for name in (node.name, *_operands(node))}
    return _plan(graph, nodes, _ranges(graph, names, samples))


def _operands(node: Node) -> tuple[str, ...]:
    return node.inputs[:1] if node.op in WEIGHTED else node.inputs


def _ranges(graph: Graph, names: set[str], samples: Floats) -> dict[str, Range]:
    seen = observe(graph, samples, dict.fromkeys(sorted(names), lambda x: torch.stack((x.amin(), x.amax()))))
    for name, extremes in seen.items():
        if not np.isfinite(extremes).all():
            raise InputError(f"layer {name} gives NaN or infinity on the calibration samples")
    return {name: (float(extremes.min()), float(extremes.max())) for name, extremes in seen.items()}


def _plan(graph: Graph, nodes: list[Node], ranges: dict[str, Range]) -> Plan:
    scales: dict[str, Scale] = {}
    for node in nodes:
        for name in _operands(node):
            scales.setdefault(name, _covering(ranges[name], 0.0))
        rule = OPERATORS[node.op].int8
        if rule == "fixed":
            scales[node.name] = _FIXED[node.op]
        elif rule == "inherited":
            scales[node.name] = scales[node.inputs[0]]
        else:
            scales[node.name] = _covering(ranges[node.name], _unit(graph, node, scales))
    return Plan(tuple(node.name for node in nodes), scales)


def _unit(graph: Graph, node: Node, scales: dict[str, Scale]) -> float:
    """The real size of one unit of the node's integer result, before it is rescaled."""
    if node.op in WEIGHTED:
        _, bias = parameter_scales(graph, node, scales[node.inputs[0]])
        return float(np.max(bias.step))
    steps = np.array([scales[name].step for name in node.inputs])
    return float(steps.prod() if node.op == "Mul" else steps.max())


def _covering(extremes: Range, unit: float) -> Scale:
    """The finest scale that holds the range and an exact zero."""
    low, high = min(extremes[0], 0.0), max(extremes[1], 0.0)
    step = max((high - low) / 255, unit / _MAX_RESCALE) if high > low else unit or 1 / 255
    step = float(np.float32(max(step, 1e-12)))
    return Scale(step, round(-low / step) - 128)
