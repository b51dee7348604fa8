"""The nodes that must stay float because a logarithm, a root or a division comes after them.

On an int8 scale a small value becomes zero. An epsilon that was added to keep a variance or a power away
from zero is then lost, and the layer gives infinity.
"""

from ..graph.model import Graph, Node
from ..graph.operators import OPERATORS, WEIGHTED

_KEEP_ZERO = ("Abs", "Mul", "Neg", "Pow", "Relu", "Sqrt")  # a zero that goes in comes out


def near_singularities(graph: Graph) -> set[str]:
    """All that leads to such an operand, back to the last layers with weights.

    Those layers are among them only if one output rounded to zero would be enough to give infinity.
    """
    feeding: set[str] = set()
    exposed: set[str] = set()  # with nothing on the way that would lift a zero
    for node in reversed(graph.nodes):
        # Our own formulas keep their operands away from zero, in float.
        if not node.stays_float and (operand := _delicate_operand(graph, node)):
            feeding.add(operand)
            if node.op != "Sqrt":
                exposed.add(operand)
        if node.name in feeding and node.op not in (*WEIGHTED, "Foreign"):
            feeding.update(node.inputs)
            if node.name in exposed and (node.op in _KEEP_ZERO or OPERATORS[node.op].kind == "move"):
                exposed.update(node.inputs)
    return exposed | {node.name for node in graph.nodes if node.name in feeding and node.op not in WEIGHTED}


def _delicate_operand(graph: Graph, node: Node) -> str | None:
    if node.op == "Pow":
        exponent = graph.constants.get(node.inputs[1])
        return None if exponent is not None and exponent.min() >= 1 else node.inputs[0]
    return node.inputs[-1] if node.op in ("Div", "Log", "Sqrt") else None
