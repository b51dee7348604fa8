"""Temperature and the "unknown" score, put into the graph so that no runtime repeats them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import binom
from sklearn.covariance import ledoit_wolf

from ..datasets.scores import Labels
from ..edge.errors import InputError
from ..edge.model import UNKNOWN
from ..edge.samples import Floats
from ..graph.builder import Builder
from ..graph.executor import evaluate
from ..graph.int8 import apply_plan
from ..graph.model import Graph
from ..graph.run import Run

_MOST_DIRECTIONS = 192
_CONFIDENCE = 0.95


def with_temperature(run: Run, temperature: float) -> Run:
    """For a graph that ends in its softmax."""
    *body, last = run.graph.nodes
    builder = Builder.extending(replace(run.graph, nodes=tuple(body)))
    builder.section = "head"
    scaled = builder.add("Mul", last.inputs[0], 1 / temperature, name="head/temperature")
    with np.errstate(divide="ignore"):
        scores = softmax(np.log(run.samples.validation_scores.astype(np.float64)) / temperature, axis=1)
    return replace(
        run,
        graph=builder.finish(builder.copy(last, [scaled], None)),
        samples=replace(run.samples, validation_scores=scores.astype(np.float32)),
        origin={**run.origin, "temperature": temperature},
    )


def check_keep(keep: float, trees: bool) -> None:
    if trees:
        raise InputError("--unknown needs a network; trees have no such score")
    if not 0.5 <= keep < 1:
        raise InputError(f"--keep takes a share from 0.5 to below 1, such as 0.95, not {keep}")


def with_unknown(run: Run, keep: float) -> Run:
    """A second output, above zero for a sample whose features are far from every class.

    It is the squared Mahalanobis distance to the nearest class mean, over a threshold, less one. Each
    precision gets its own statistics and threshold.
    """
    check_keep(keep, run.forest is not None)
    last = next(
        (node for node in reversed(run.graph.nodes) if node.op == "Dense" and node.section == "network"), None
    )
    if not len(run.samples.validation):
        raise InputError("--unknown needs samples; give `radaredge quantize` the option --data first")
    if UNKNOWN in run.classes:
        raise InputError(f"--unknown: a class is already named {UNKNOWN!r}; rename it")
    if last is None or len(run.graph.shapes[last.inputs[0]]) != 2:
        raise InputError("--unknown needs a network that ends in a dense layer")
    builder = Builder.extending(run.graph)
    builder.section = "head"
    # Deep features tell a strange shape; shallow ones a strange scene, which later layers learn to ignore.
    convolutions = [
        node.name
        for node in run.graph.nodes
        if (node.op, node.section, node.attrs.get("groups")) == ("Conv", "network", 1)
    ]
    shallow = dict.fromkeys(convolutions[:1] + convolutions[len(convolutions) // 2 :][:1])
    means = (builder.add("ReduceMean", name, axes=(2, 3), name="head/channels") for name in shallow)
    pieces = [builder.reshape(mean, builder.shapes[mean][:2]) for mean in means]
    features = (
        builder.add("Concat", last.inputs[0], *pieces, axis=1, name="head/features")
        if pieces
        else last.inputs[0]
    )
    tapped, labels = builder.finish(features), evaluate(run.graph, run.samples.calibration).argmax(axis=1)
    names = [builder.constant(array, "head/unknown") for array in _statistics(run, tapped, labels, keep)]
    whitened = builder.add("Dense", features, *names[:2], name="head/whiten")
    offsets = builder.add(
        "Sub", builder.reshape(whitened, (1, 1, builder.shapes[whitened][1])), names[2], name="head/offsets"
    )
    distances = builder.add(
        "ReduceSum", builder.add("Mul", offsets, offsets), axes=(2,), name="head/distances"
    )
    nearest = builder.reshape(builder.add("ReduceMin", distances, axes=(1,), name="head/nearest"), (1, 1))
    graph, plan = (
        builder.finish(run.graph.outputs[0], builder.add("Sub", nearest, 1.0, name="head/unknown")),
        run.plan,
    )
    if plan:
        own = _statistics(run, apply_plan(tapped, plan), labels, keep)
        plan = replace(plan, constants={**plan.constants, **dict(zip(names, own, strict=True))})
    return replace(run, graph=graph, plan=plan, origin={**run.origin, "unknown_keep": keep})


def _statistics(run: Run, features: Graph, labels: Labels, keep: float) -> tuple[Floats, Floats, Floats]:
    """The whitening layer's weight and bias, and the class means after it, with the threshold folded in."""
    training, validation = (
        evaluate(features, x).astype(np.float64) for x in (run.samples.calibration, run.samples.validation)
    )
    centre = training.mean(axis=0)
    spread = training.std(axis=0) + 1e-3 * training.std() + 1e-12
    directions = (
        np.linalg.svd((training - centre) / spread, full_matrices=False)[2][:_MOST_DIRECTIONS] / spread
    )
    projected = (training - centre) @ directions.T
    means = np.stack(
        [
            projected[labels == (label if label in labels else labels[0])].mean(axis=0)
            for label in range(len(run.classes))
        ]
    )
    variances, axes = np.linalg.eigh(ledoit_wolf(projected - means[labels], assume_centered=True)[0])
    whitening = (axes / np.sqrt(np.maximum(variances, variances.max() * 1e-6 + 1e-12))).T
    weight, means = whitening @ directions, means @ whitening.T
    distances = np.square(((validation - centre) @ weight.T)[:, None] - means).sum(axis=2).min(axis=1)
    radius = np.sqrt(max(_threshold(distances, keep), 1e-12))
    weight, means = weight / radius, means / radius
    return weight.astype(np.float32), (-weight @ centre).astype(np.float32), means[None].astype(np.float32)


def _threshold(distances: NDArray[np.float64], keep: float) -> float:
    """The least that, with 95 % confidence, keeps that share of new samples like these."""
    rank = int(binom.ppf(_CONFIDENCE, len(distances), keep))
    if rank >= len(distances):
        needed = int(np.ceil(np.log(1 - _CONFIDENCE) / np.log(keep)))
        raise InputError(
            f"--unknown: keeping {keep:.1%} takes {needed} validation rows, "
            f"and there are {len(distances)}; lower --keep"
        )
    # Just past that row, so that a last bit cannot push it over.
    return float(np.sort(distances)[rank]) * 1.001
