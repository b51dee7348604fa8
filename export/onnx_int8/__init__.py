"""An int8 graph -> one with the same results, in the form for which ONNX Runtime has its fast kernels."""

from ...graph.model import Graph
from .folded_columns import with_folded_columns
from .images import with_images
from .spare_channels import with_spare_channels


def for_onnx_runtime(graph: Graph) -> Graph:
    return with_folded_columns(with_spare_channels(with_images(graph))) if graph.scales else graph
