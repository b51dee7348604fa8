"""The int8 plan of a model that came quantized: its own scales and its own weights, with no calibration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..graph.executor import evaluate
from ..graph.model import Graph, Node, Plan, Scale
from ..graph.operators import OPERATORS, WEIGHTED
from ..graph.passes.int8 import apply_plan
from ..graph.passes.saturation import keeps_scale, scale_clipped_to
from ..graph.recurrent import is_projection
from ..recordings.samples import Floats
from .budget import Budget, plan_notes
from .calibration import FIXED, covering, has_int8_form, operands, parameter_scales, sum_unit
from .diagnosis import diagnose
from .singularities import near_singularities

_STEP = "the file's own scales"
_OFF_GRID = 1e-3  # in steps: what float32 leaves of an integer times a step
_SPANS, _PEAKS = range(255, 0, -1), (127, 128, *range(126, 0, -1))  # in steps, the likeliest first
_SUMS = ("Add", "AveragePool", "ReduceMean", "ReduceSum", "Sub")
_REFUSED_RESCALE = 256  # by XNNPACK


def kept_plan(graph: Graph) -> Plan | None:
    """A node is int8 where the file rounds its operands and its result. None if no layer with weights is."""
    if not any(map(scale_clipped_to, graph.nodes)):
        return None
    rounded, fragile = _scales_of_results(graph), _fragile(graph)
    scales: dict[str, Scale] = {}
    constants: dict[str, Floats] = {}
    int8_nodes, noise = [], set[str]()
    for node in graph.nodes:
        computed = [name for name in operands(node) if name not in graph.constants]
        if _is_only_noise(node, scales, rounded) or (_passes_on(node) and noise.issuperset(computed)):
            noise.add(node.name)
            continue
        if scale_clipped_to(node):
            scales[node.name] = rounded[node.name]  # for those that read it, even if it stays float
        if node.name in fragile or node.section != "network":
            continue
        if scale_clipped_to(node):
            own = {node.name: rounded[node.name]}
        elif has_int8_form(graph, node) and not node.stays_float and all(name in scales for name in computed):
            own = _own_scales(graph, node, scales, rounded.get(node.name))
        else:
            continue
        if own:
            int8_nodes.append(node.name)
            scales |= own
        if own and node.op in WEIGHTED:
            constants |= _within_127(graph, node.inputs[1], own[node.inputs[1]])
    has_layer = any(graph.producers[name].op in WEIGHTED for name in int8_nodes)
    return Plan(tuple(int8_nodes), scales, constants) if has_layer else None


def measured(graph: Graph, plan: Plan, budget: Budget) -> Plan:
    """With the notes that quantizing to a budget leaves. Nothing is changed if the budget is missed."""
    drop = budget.drop(evaluate(apply_plan(graph, plan), budget.validation))
    layers = tuple(name for name in plan.int8_nodes if not scale_clipped_to(graph.producers[name]))
    errors = diagnose(graph, replace(plan, int8_nodes=layers), budget.validation, budget.divergence)
    return replace(plan, notes=plan_notes(budget, {_STEP: drop}, _STEP, errors))


def _passes_on(node: Node) -> bool:
    return bool(scale_clipped_to(node)) or keeps_scale(node)


def _fragile(graph: Graph) -> set[str]:
    """What must not round to zero before a root, a logarithm or a division: all from the epsilon on."""

    def adds_epsilon(node: Node) -> bool:
        return node.op == "Add" and any(np.min(graph.constants.get(name, 0)) > 0 for name in node.inputs)

    nodes = tuple(replace(node, inputs=()) if adds_epsilon(node) else node for node in graph.nodes)
    return near_singularities(replace(graph, nodes=nodes))


def _is_only_noise(node: Node, known: dict[str, Scale], rounded: dict[str, Scale]) -> bool:
    """Such as the mean of centred values. Its scale is as fine as float32's errors, on which no two agree."""
    if node.op not in _SUMS or node.name not in rounded:
        return False
    finest = float(rounded[node.name].steps(0)) * _REFUSED_RESCALE
    return any(known[name].steps(0) >= finest for name in node.inputs if name in known)


def _scales_of_results(graph: Graph) -> dict[str, Scale]:
    """Rounding after a move or a maximum is the same as rounding before it."""
    scales: dict[str, Scale] = {}
    for node in reversed(graph.nodes):
        if clipped_to := scale_clipped_to(node):
            scales[node.name] = clipped_to
        if node.name in scales and _passes_on(node):
            scales |= {name: scales[node.name] for name in node.inputs if graph.only_consumer(name)}
    return scales


def _own_scales(graph: Graph, node: Node, known: dict[str, Scale], result: Scale | None) -> dict[str, Scale]:
    """Of the node's result and its constants. Empty if it must compute in float."""
    rule, constants = OPERATORS[node.op].int8, [name for name in node.inputs[:2] if name in graph.constants]
    if keeps_scale(node) and len(set(map(known.get, node.inputs))) == 1:
        return {} if constants else {node.name: known[node.inputs[0]]}
    if not (result or is_projection(graph, node)) or (rule == "fixed" and result != FIXED[node.op]):
        return {}
    if not all(_was_rounded(graph.constants[name], node) for name in constants):
        return {}
    own = {name: _of_constant(graph.constants[name]) for name in operands(node) if name in graph.constants}
    if node.op in WEIGHTED:
        source = own.get(node.inputs[0]) or known[node.inputs[0]]
        own |= zip(node.inputs[1:], _of_parameters(graph, node, source), strict=True)
    if not result:  # a recurrent layer takes the exact sums
        return own
    if rule == "measured" and sum_unit(node, known | own) >= _REFUSED_RESCALE * float(result.steps(0)):
        return {}
    return {**own, node.name: result}


def _was_rounded(constant: Floats, node: Node) -> bool:
    """A file may leave a layer in float between two that it has quantized. One channel tells."""
    rows = constant.reshape(len(constant) if node.op in WEIGHTED else 1, -1)
    values = np.unique(np.r_[rows[np.abs(rows).max(axis=1).argmax()], np.float32(0)])[None]
    return values.size == 1 or bool(_grid_steps(values, np.ptp(values, axis=1), _SPANS).all())


def _grid_steps(rows: Floats, spans: NDArray[np.floating], counts: Sequence[int]) -> NDArray[np.float64]:
    """For each row, the first `span / count` of which its values are multiples; or zero.

    The file's integers have been through any number of transposes and copies, and this finds them again.
    """
    steps, values = np.zeros(len(rows)), rows.astype(np.float64)
    for count in counts:
        (open_rows,) = np.nonzero((steps == 0) & (spans > 0))
        if not len(open_rows):
            break
        multiples = values[open_rows] / (spans[open_rows, None].astype(np.float64) / count)
        integers = np.rint(multiples)
        fits = np.abs(multiples - integers).max(axis=1) < _OFF_GRID
        found, integers = open_rows[fits], integers[fits]
        steps[found] = (values[found] * integers).sum(axis=1) / (integers**2).sum(axis=1)
    return steps


def _of_constant(values: Floats) -> Scale:
    low, high = min(float(values.min()), 0.0), max(float(values.max()), 0.0)
    (step,) = _grid_steps(np.unique(values)[None], np.array([high - low]), _SPANS).astype(np.float32).tolist()
    return Scale(step, round(-low / step) - 128) if step else covering((low, high), 0.0)


def _of_parameters(graph: Graph, node: Node, source: Scale) -> tuple[Scale, Scale]:
    """Weights that are not symmetric, or that are negligible beside their bias, get new steps."""
    weight, bias = (graph.constants[name] for name in node.inputs[1:])
    rows, whole = weight.reshape(len(weight), -1), np.unique(weight)[None]
    steps = np.zeros(len(rows))
    if whole.size <= 256:  # one scale for the whole tensor
        steps += _grid_steps(whole, np.abs(whole).max(axis=1), _PEAKS)
    if not steps.any():
        steps = _grid_steps(rows, np.abs(rows).max(axis=1), _PEAKS)
    is_kept = steps * source.steps(0) > np.abs(bias) * 2**-30
    steps = np.where(is_kept, steps, parameter_scales(graph, node, source)[0].step).astype(np.float32)
    return Scale(tuple(steps.tolist())), Scale(tuple((steps * source.steps(0)).tolist()), bits=32)


def _within_127(graph: Graph, name: str, scale: Scale) -> dict[str, Floats]:
    """Some ARM cores add two products in 16 bits, which -128 times -128 would overflow."""
    weight = graph.constants[name]
    limit = 127 * scale.steps(weight.ndim)
    return {name: weight.clip(-limit, limit)} if (np.abs(weight) > limit * (1 + _OFF_GRID)).any() else {}
