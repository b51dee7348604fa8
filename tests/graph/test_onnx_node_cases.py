"""ONNX's own backend node tests, through our reader, the executor and the writers."""

import warnings

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from formats import FORMATS, run_in
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

from radaredge.graph.executor import evaluate
from radaredge.graph.onnx.formulas import FORMULAS
from radaredge.graph.onnx.reader import from_onnx
from radaredge.graph.onnx.recurrent import RECURRENT_RULES
from radaredge.graph.onnx.rules import RULES

# Their cases have an opset below 13, or input that is absent, not finite or of a type that we lack.
# Other tests cover them.
WITHOUT_CASES = {"And", "Cast", "Constant", "IsInf", "IsNaN", "Not", "Or", "Xor"}
TYPES = (np.float32, np.float64, np.int32, np.int64, bool)
# Of their many cases, which come to the same few kernels, one in this many is compiled.
COMPILED_EVERY = {"Attention": 9, "LayerNormalization": 5, "RMSNormalization": 5}


@pytest.fixture(scope="module")
def cases():
    """operator -> (name, model, input, expected), with every input but the first made a constant."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        everything = collect_testcases()
    found = {op: [] for op in (*RULES, *FORMULAS, *RECURRENT_RULES)}
    for case in everything:
        model, (inputs, outputs) = case.model, case.data_sets[0]
        op, arrays = model.graph.node[0].op_type, [*inputs, *outputs]
        if (
            len(model.graph.node) != 1
            or op not in found
            or not all(isinstance(a, np.ndarray | np.generic) for a in arrays)
        ):
            continue
        if not inputs or inputs[0].dtype not in TYPES or outputs[0].dtype not in TYPES:
            continue
        usable = all(a.size and np.isfinite(a.astype(np.float64)).all() for a in (inputs[0], outputs[0]))
        if not usable or not inputs[0].ndim or "training" in case.name or model.opset_import[0].version < 13:
            continue
        model = onnx.ModelProto.FromString(model.SerializeToString())
        for value, array in zip(model.graph.input[1:], inputs[1:], strict=True):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), value.name))
        del model.graph.input[1:], model.graph.output[1:]
        flatten_ends(model, inputs[0].shape, outputs[0].size)
        given = inputs[0].reshape(1, -1).astype(np.float32)
        found[op].append((case.name, model, given, outputs[0].astype(np.float32)))
    return found


def flatten_ends(model, shape, size):
    """Our graphs take and give one sample of floats behind a leading axis of one."""
    graph = model.graph
    for name, values in (("inner", shape), ("outer", (1, size))):
        graph.initializer.append(numpy_helper.from_array(np.array(values, np.int64), name))
    source = graph.input[0]
    graph.node.insert(0, helper.make_node("Reshape", ["flat_in", "inner"], ["shaped"]))
    graph.node.insert(
        1, helper.make_node("Cast", ["shaped"], [source.name], to=source.type.tensor_type.elem_type)
    )
    graph.node.append(helper.make_node("Cast", [graph.output[0].name], ["as_float"], to=TensorProto.FLOAT))
    graph.node.append(helper.make_node("Reshape", ["as_float", "outer"], ["flat_out"]))
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info("flat_in", TensorProto.FLOAT, (1, int(np.prod(shape))))
    )
    graph.output[0].CopyFrom(helper.make_tensor_value_info("flat_out", TensorProto.FLOAT, (1, size)))


def translated(cases, op):
    for name, model, given, expected in cases[op]:
        if "Pool" in op and "dilations" in name:
            continue  # left to ONNX Runtime, which pads some of them wrongly
        try:
            graph = from_onnx(ir.from_proto(onnx.ModelProto.FromString(model.SerializeToString())))
        except Exception as error:
            # Untranslated nodes go to ONNX Runtime, which may not know the newest opset yet.
            assert type(error).__module__.startswith("onnxruntime"), name
            continue
        if all(node.op != "Foreign" for node in graph.nodes):
            yield name, graph, given, expected


@pytest.mark.slow
@pytest.mark.parametrize("op", sorted({*RULES, *FORMULAS, *RECURRENT_RULES} - WITHOUT_CASES))
def test_operator(cases, op):
    own = list(translated(cases, op))
    assert own
    for number, (name, graph, given, expected) in enumerate(own):
        np.testing.assert_allclose(evaluate(graph, given).ravel(), expected.ravel(), 1e-3, 1e-5, err_msg=name)
        for kind in FORMATS:
            if kind == "native" and number % COMPILED_EVERY.get(op, 1):
                continue
            found = run_in(kind, graph, given).ravel()
            np.testing.assert_allclose(found, expected.ravel(), 1e-3, 1e-5, err_msg=f"{name} in {kind}")
