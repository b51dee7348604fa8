"""Which variants a model will get, before any is written."""

from ..edge.variants import VARIANTS
from ..graph.model import Graph, UnsupportedError
from ..graph.passes.layout import foreign_faults
from .native.target import host_target
from .tflite import to_tflite
from .variants import applies_to


def forecast(graph: Graph, int8_fault: str | None) -> dict[str, list[str]]:
    """Each variant for this machine -> why it would be left out. `int8_fault` says why int8 has no scales."""
    kinds = [kind for kind in VARIANTS.values() if applies_to(kind, graph, host_target())]
    by_format = {name: _faults(name, graph) for name in {kind.format for kind in kinds}}
    return {
        kind.name: by_format[kind.format] or ([int8_fault] if int8_fault and kind.precision == "int8" else [])
        for kind in kinds
    }


def _faults(file_format: str, graph: Graph) -> list[str]:
    if file_format != "onnx" and (faults := foreign_faults(graph)):
        return faults
    try:
        if file_format == "tflite":
            to_tflite(graph)
        elif file_format in ("onnx", "treelite"):
            for node in graph.nodes_of("Forest"):
                node.attrs["forest"].feature_rules()
    except UnsupportedError as error:
        return [str(error)]
    return []
