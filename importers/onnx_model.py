"""Anyone's ONNX classifier -> a graph of one sample, with its front end and head marked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
import onnx_ir as ir
from onnx import version_converter
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from ..graph.builder import Builder
from ..graph.foreign import plain_session
from ..graph.model import Graph
from ..graph.onnx.reader import from_onnx
from ..graph.onnx.writer import OPSET
from ..graph.passes.saturation import with_saturation_marked
from ..recordings.samples import Floats
from .fixed_batch import repeat_sample, shrink_batch
from .onnx_half import widen_halves
from .onnx_inputs import Settle, mark_exact_casts, signature_of, take_one_input
from .onnx_outputs import keep_scores, without_map_types
from .onnx_padding import spell_out_same_padding
from .onnx_quantized import dequantize
from .sections import front_end_nodes, last_computed, mark_front_end, with_sections

_ROUNDING = 0.03  # of a sum of probabilities in 8 or 16 bits
_FLOAT_ERROR = 1e-5  # by which one less the sum of some votes may lie below zero


@dataclass(frozen=True)
class Choices:
    """What the user or the data says, where a model leaves it open."""

    settle: Settle
    over_time: bool = False  # a sample's first axis is time
    output: str | None = None
    front_end_until: Sequence[str] = ()


class Original:
    """The user's model in ONNX Runtime, which is what our reading of it is held to."""

    def __init__(self, model: onnx.ModelProto, choices: Choices) -> None:
        plain = ir.from_proto(without_map_types(model))
        plain.opset_imports.setdefault("", OPSET)
        _drop_weights_from_inputs(plain)
        self.was_half = widen_halves(plain)
        spell_out_same_padding(plain)
        self.assumed_output = keep_scores(plain, choices.output)
        RemoveUnusedNodesPass()(plain)
        plain.graph.inputs[:] = [value for value in plain.graph.inputs if value.uses()]
        front_end_nodes(plain, choices.front_end_until)  # so that a wrong name is reported as such
        self._front_end_until = choices.front_end_until
        self.signature = signature_of(plain, choices.settle, choices.over_time)
        if len(self.signature.inputs) > 1:
            plain = ir.from_proto(_upgraded(_serialized(plain)))
        take_one_input(plain, self.signature)
        self._clips = dequantize(plain)
        self.was_quantized = self._clips is not None
        self._model = _serialized(plain)
        self._session = plain_session(self._model)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.signature.shape

    def scores(self, samples: Floats) -> Floats:
        """(n, *sample) -> (n, columns)"""
        size, source = self.signature.batch, self._model.graph.input[0].name
        batches = (sample.repeat(size, axis=0) for sample in samples[:, None])
        outputs = (self._session.run(None, {source: batch})[0] for batch in batches)
        return np.stack([output.reshape(size, -1)[0] for output in outputs])

    def readings(self) -> Iterator[Callable[[], Graph]]:
        """Ways to make a graph of one sample of it, the cheapest to run first. The output is (1, columns)."""
        rewrites = [None, shrink_batch, repeat_sample] if self.signature.batch > 1 else [None]
        return (partial(self._read, rewrite) for rewrite in rewrites)

    def _read(self, rewrite: Callable[[ir.Model, int], None] | None) -> Graph:
        single = ir.from_proto(_upgraded(self._model))
        mark_exact_casts(single)
        mark_front_end(single, self._front_end_until)
        if rewrite:
            rewrite(single, self.signature.batch)
        for node in single.graph:
            for value in node.outputs:
                value.shape = None
        single.graph.inputs[0].shape = ir.Shape((1, *self.shape))
        single.ir_version = max(single.ir_version, 10)  # from which on a node has metadata
        inferred = onnx.shape_inference.infer_shapes(_serialized(single), data_prop=True)
        graph = with_sections(from_onnx(ir.from_proto(inferred)))
        return with_saturation_marked(graph, self._clips) if self._clips else graph


def _drop_weights_from_inputs(model: ir.Model) -> None:
    """Old exporters list the weights as inputs too."""
    model.graph.inputs[:] = [value for value in model.graph.inputs if value.const_value is None]
    model.ir_version = max(model.ir_version, 4)  # before which they had to


def _upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    version = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    return model if version >= OPSET else version_converter.convert_version(model, OPSET)


def _serialized(model: ir.Model) -> onnx.ModelProto:
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)
    return ir.serde.serialize_model(model)


def gives_probabilities(graph: Graph, scores: Floats) -> bool:
    """Going by the graph's end and its `scores` for some probes. Log-probabilities count as logits."""
    last = last_computed(graph)
    if last and last.op == "Sigmoid":
        return True
    scores = scores[np.isfinite(scores).all(axis=1)]
    if not len(scores):
        return last is not None and last.op == "Softmax"
    if scores.min() < -_FLOAT_ERROR or scores.max() > 1 + _ROUNDING:
        return False
    if scores.shape[1] > 1 and np.allclose(scores.sum(axis=1), 1, atol=_ROUNDING):
        return True
    # One column of a softmax, a clipped value or a forest's vote. A logit can lie in this range by chance.
    return last is not None and last.op in ("Softmax", "Min", "Foreign", "Forest")


def takes_missing(graph: Graph) -> bool:
    """Whether the sample goes straight into trees or an imputer, for which NaN is a missing value."""
    consumers = graph.consumers[graph.input]
    return all(node.op == "Forest" or (node.ieee and node.op in ("Equal", "Where")) for node in consumers)


def with_two_columns(graph: Graph, probability: bool) -> Graph:
    """For a model with one output: a probability p becomes (1 - p, p), and a logit z becomes (0, z)."""
    builder = Builder.extending(graph)
    builder.section = "head"
    pair = builder.add("Mul", graph.scores, [-float(probability), 1.0], name="head/pair")
    return builder.finish(builder.add("Add", pair, [1.0, 0.0], name="head/rest") if probability else pair)
