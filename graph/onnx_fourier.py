"""ONNX nodes that become a Fourier node."""

from .fourier import Transform
from .onnx_node import OnnxNode, Rule

OWN_DOMAIN = "radaredge"  # of the Fourier node as torch exports it from our front ends


def _traced(node: OnnxNode) -> str:
    attrs = node.attrs
    flags = (bool(attrs[key]) for key in ("power", "less_first", "less_mean"))
    transform = Transform(attrs["size"], range(*attrs["bins"]), *flags, tuple(attrs.get("places", ())))
    return node.add("Fourier", *node.inputs, **vars(transform))


OWN_RULES: dict[str, Rule] = {"Fourier": _traced}
FOURIER_RULES: dict[str, Rule] = {}
