"""torch modules -> Graph, with the modules' names as layer names."""

import ast
import copy
import warnings
from collections import OrderedDict

import torch
from torch import nn

from ..graph.model import Graph, Shape
from ..graph.onnx.reader import SECTION_KEY, from_onnx
from ..graph.onnx.writer import OPSET
from ..system.chatter import errors_only


def trace(front_end: nn.Module, network: nn.Module | None, shape: Shape) -> Graph:
    """Raw sample of `shape` -> probabilities; without a network, -> the front end's features."""
    sections = OrderedDict(front_end=front_end)
    if network is not None:
        sections.update(network=network, head=nn.Softmax(dim=1))
    whole = copy.deepcopy(nn.Sequential(sections)).cpu().eval()
    program = exported(whole, shape)
    for node in program.model.graph:
        # Such as ['', 'network', 'network.stem', 'conv2d']
        scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))
        if len(scopes) > 2:
            section, _, layer = scopes[-2].partition(".")
            node.metadata_props[SECTION_KEY] = section
            path = layer if section == "network" and layer else scopes[-2]
            node.name = path if node.op_type in ("Conv", "Gemm") else f"{path}/{node.op_type.lower()}"
    return from_onnx(program.model)


def exported(module: nn.Module, *shapes: Shape) -> torch.onnx.ONNXProgram:
    """For a batch of one sample, and unoptimised: the optimiser would delete a guard such as `x + 1e-8`."""
    inputs = tuple(torch.zeros(1, *shape) for shape in shapes)
    with errors_only("torch.onnx"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of its own deprecations
        program = torch.onnx.export(
            module, inputs, dynamo=True, optimize=False, verbose=False, opset_version=OPSET
        )
    assert program is not None
    return program
