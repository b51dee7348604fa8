"""Seeded random ONNX models of recurrent layers, normalizations and attention."""

import numpy as np
import onnx
import onnx_ir as ir
from onnx import TensorProto, helper, numpy_helper

from radaredge.graph.onnx.reader import from_onnx
from radaredge.graph.onnx.writer import model_of


class Draft:
    """A model in the making, from one flat row of samples to one flat row of results."""

    def __init__(self, seed):
        self.random, self.nodes, self.constants, self.size = np.random.default_rng(seed), [], [], 0

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape, spread=1.0):
        return self.constant(self.random.normal(0, spread, shape).astype(np.float32))

    def add(self, op, *inputs, outputs=1, **attrs):
        names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attrs))
        return names if outputs > 1 else names[0]

    def reshape(self, x, *shape):
        return self.add("Reshape", x, self.constant(shape))

    def computed(self, *shape):
        """A further piece of the sample."""
        first, self.size = self.size, self.size + int(np.prod(shape))
        return self.reshape(
            self.add("Slice", "x", *(self.constant([at]) for at in (first, self.size, 1))), *shape
        )

    def finish(self, *results):
        joined = self.add("Concat", *(self.reshape(result, 1, -1) for result in results), axis=1)
        source = helper.make_tensor_value_info("x", TensorProto.FLOAT, (1, self.size))
        output = helper.make_tensor_value_info(joined, TensorProto.FLOAT, None)
        model = model_of(helper.make_graph(self.nodes, "test", [source], [output], self.constants), {"": 23})
        samples = self.random.normal(0, 1, (3, self.size)).astype(np.float32)
        return onnx.shape_inference.infer_shapes(model), samples


def read(model):
    graph = from_onnx(ir.from_proto(onnx.ModelProto.FromString(model.SerializeToString())))
    assert not graph.nodes_of("Foreign")
    return graph


def recurrent(seed, op=None, steps=None, batch=None, units=None):
    draft = Draft(seed)
    op, direction = op or draft.pick("LSTM", "GRU", "RNN"), draft.pick("forward", "reverse", "bidirectional")
    steps, batch = steps or draft.pick(1, 2, 7, 24, 25, 39), batch or draft.pick(1, 1, 2, 7)
    features, units = draft.pick(1, 5, 16), units or draft.pick(1, 3, 8, 16, 21, 50, 64)
    ways, rows = 1 + (direction == "bidirectional"), {"LSTM": 4, "GRU": 3, "RNN": 1}[op] * units
    attrs = {"linear_before_reset": seed % 2} if op == "GRU" else {}
    if draft.pick(False, False, True):
        names = {"LSTM": ["Sigmoid", "Relu", "Tanh"], "GRU": ["Sigmoid", "Relu"], "RNN": ["Relu"]}
        attrs["activations"] = names[op] * ways
    inputs = [
        draft.computed(steps, batch, features),
        draft.weights(ways, rows, features, spread=features**-0.5),
        draft.weights(ways, rows, units, spread=0.4 * units**-0.5),
        draft.pick("", draft.weights(ways, 2 * rows, spread=0.3)),
        "",
    ]
    for _ in range(1 + (op == "LSTM")):
        inputs.append(draft.pick(lambda *_: "", draft.weights, draft.computed)(ways, batch, units))
    outputs = 2 + (op == "LSTM")
    return draft.finish(
        *draft.add(op, *inputs, outputs=outputs, hidden_size=units, direction=direction, **attrs)
    )


def normalization(seed):
    draft, groups = Draft(seed), 1 + seed % 3
    channels = groups * draft.pick(1, 4, 7)
    shape = (draft.pick(1, 2), channels, *(draft.pick(6, 16, 19) for _ in range(draft.pick(1, 2))))
    x = draft.add("Add", draft.computed(*shape), draft.constant(np.float32(1)))
    axis, by_channel = draft.pick(-1, -2, 1), (draft.weights(channels), draft.weights(channels))
    gain, offset = (draft.weights(*shape[axis:]) for _ in range(2))
    by_group = (draft.weights(groups), draft.weights(groups))
    return draft.finish(
        draft.add("LayerNormalization", x, gain, offset, axis=axis, epsilon=draft.pick(1e-5, 0.1)),
        draft.add("RMSNormalization", x, gain, axis=axis),
        draft.add("GroupNormalization", x, *by_channel, num_groups=groups),
        draft.add("InstanceNormalization", x, *by_channel),
        draft.add("InstanceNormalization", draft.reshape(x, shape[0], groups, -1), *by_group),
        draft.add("LpNormalization", x, axis=axis, p=draft.pick(1, 2)),
    )


def attention(seed):
    """Some queries see no key."""
    draft = Draft(seed)
    batch, heads, sharing = draft.pick(1, 2), draft.pick(1, 2, 3), draft.pick(1, 1, 2)
    queries, keys, depth = draft.pick(1, 6, 17, 32), draft.pick(2, 5, 16, 37, 70), draft.pick(2, 8, 12, 16)
    shapes = [(heads * sharing, queries, depth), (heads, keys, depth), (heads, keys, draft.pick(3, 8, 20))]
    attrs = {"is_causal": draft.pick(0, 1)}
    if draft.pick(False, True):
        attrs |= {"q_num_heads": heads * sharing, "kv_num_heads": heads}
        shapes = [(length, count * width) for count, length, width in shapes]
    inputs = [draft.computed(batch, *shape) for shape in shapes]
    zero, never = (draft.constant(np.float32(value)) for value in (0, -np.inf))
    masks = [
        lambda: "",
        lambda: draft.constant(draft.random.random((queries, keys)) > 0.5),
        lambda: draft.add("Greater", draft.computed(batch, 1, queries, keys), zero),
        lambda: draft.add("Where", masks[2](), draft.weights(keys), never),
    ]
    return draft.finish(draft.add("Attention", *inputs, masks[seed % 4](), **attrs))


def written_out_attention(seed, keys=None):
    """With a bias that is computed, and a causal mask."""
    draft = Draft(seed)
    batch, shared = draft.pick(((), ()), ((3,), (3,)), ((2, 2), (2, 1)))
    queries, keys = draft.pick(16, 21, 50), keys or draft.pick(2, 3, 16, 37)
    depth, width = draft.pick(2, 8, 13), draft.pick(1, 8, 20, 37)
    scores = draft.add("MatMul", draft.computed(*batch, queries, depth), draft.computed(*shared, depth, keys))
    scores = draft.add(draft.pick("Mul", "Div"), scores, draft.constant(np.float32(1.3)))
    scores = draft.add("Add", scores, draft.computed(*draft.pick((keys,), (queries, keys))))
    causal = np.triu(np.full((queries, keys), -np.inf, np.float32), 1)
    weights = draft.add("Softmax", draft.add("Add", scores, draft.constant(causal)))
    return draft.finish(draft.add("MatMul", weights, draft.computed(*shared, keys, width)))
