"""A graph comes back from its stored form as it was, and a run folder holds only what we wrote."""

import json
from dataclasses import replace

import numpy as np
import onnx_ir as ir
import pytest
from hypothesis import given, settings
from onnx import parser
from random_graphs import networks
from safetensors.numpy import load_file, save_file
from tiny_runs import tiny_forest_run, tiny_run

from radaredge.edge import InputError
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.onnx.reader import from_onnx
from radaredge.graph.onnx.writer import to_onnx
from radaredge.graph.passes.int8 import apply_plan
from radaredge.graph.run import load_run, save_run
from radaredge.graph.stored import dump_graph, load_graph
from radaredge.quantize.calibration import calibrate


def assert_same(found, graph):
    for part in ("input", "outputs", "nodes", "shapes", "scales"):
        assert getattr(found, part) == getattr(graph, part)
    assert list(found.constants) == list(graph.constants)
    for name, array in graph.constants.items():
        np.testing.assert_array_equal(found.constants[name], array, strict=True)


def with_foreign_part(opset=18):
    text = "net (float[1, 4] x) => (float[1, 4] y) { a = Sinh (x) y = Relu (a) }"
    model = ir.from_proto(parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {text}'))
    for node in model.graph:
        node.metadata_props["stack_trace"] = "/home/someone/net.py"
    return from_onnx(model)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(networks())
def test_any_network_comes_back_in_float_and_int8(case):
    graph, samples = case
    for each in (graph, apply_plan(graph, calibrate(graph, samples))):
        assert_same(load_graph(*dump_graph(each)), each)


def test_a_nodes_flags_come_back():
    builder = Builder("samples", (1, 2))
    graph = builder.finish(builder.add("Exp", builder.add("Log", "samples", ieee=True), stays_float=True))
    flags = [(node.ieee, node.stays_float) for node in load_graph(*dump_graph(graph)).nodes]
    assert flags == [(True, False), (False, True)]


def test_foreign_parts_and_forests_come_back():
    trees, foreign = tiny_forest_run(), with_foreign_part()
    for graph in (trees.graph, foreign):
        assert to_onnx(load_graph(*dump_graph(graph))) == to_onnx(graph)
    x = np.float32([[-3, 0, 1, 3]])
    np.testing.assert_allclose(evaluate(load_graph(*dump_graph(foreign)), x), np.sinh([[0, 0, 1, 3]]), 1e-6)


def test_written_onnx_needs_no_newer_runtime_than_its_operators_do():
    for graph in (tiny_run(quantized=False).graph, with_foreign_part(opset=21)):
        model = to_onnx(graph)
        assert (model.ir_version, [entry.version for entry in model.opset_import]) == (8, [18])
        assert b"someone" not in model.SerializeToString()
        assert not any(node.metadata_props for node in model.graph.node)


def test_what_a_later_release_adds_is_ignored(tmp_path):
    save_run(run := tiny_run(), tmp_path / "run")
    header, structure = (json.loads((tmp_path / f"run/{name}.json").read_text()) for name in ("run", "graph"))
    for part in (header, header["input"], header["input"]["reading"], structure, structure["nodes"][0]):
        part["added_later"] = 1
    (tmp_path / "run/run.json").write_text(json.dumps(header))
    (tmp_path / "run/graph.json").write_text(json.dumps(structure))
    samples = tmp_path / "run/samples.safetensors"
    save_file({**load_file(samples), "added_later": np.zeros(1)}, samples)
    found = load_run(tmp_path / "run")
    assert_same(found.graph, run.graph)
    assert (found.input, found.plan) == (run.input, run.plan)


@pytest.mark.parametrize("name", ["model.onnx", "forest.txt"])
def test_a_file_of_the_user_in_a_run_folder_is_neither_read_nor_replaced(tmp_path, name):
    save_run(run := tiny_run(quantized=False), tmp_path / "run")
    (tmp_path / "run" / name).write_text("mine")
    assert_same(load_run(tmp_path / "run").graph, run.graph)
    with pytest.raises(InputError, match=f"holds {name}"):
        save_run(replace(run, classes=("a", "b", "c")), tmp_path / "run")
    assert (tmp_path / "run" / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["graph.json", "graph.safetensors"])
def test_a_cut_off_graph_is_named_as_damage(tmp_path, name):
    save_run(tiny_run(quantized=False), tmp_path / "run")
    file = tmp_path / "run" / name
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged run folder"):
        load_run(tmp_path / "run")
