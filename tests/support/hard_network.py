"""A network that is built to quantize badly."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from tiny_runs import conv

from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.run import Run, Samples
from radaredge.recordings.samples import InputSpec


def textures(count, seed):
    """Six classes of faint waves in noise, and now and then a hot pixel."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 6
    rows, columns = np.indices((12, 12))
    angle = (labels * np.pi / 6)[:, None, None]
    waves = np.sin(
        1.4 * (rows * np.cos(angle) + columns * np.sin(angle)) + random.uniform(0, 7, (count, 1, 1))
    )
    samples = waves + random.normal(0, 0.6, waves.shape)
    samples[random.random(count) < 0.01, 5, 5] = 40
    return samples[:, None].astype(np.float32), labels


def hard_run():
    """Its depthwise channels have a spread of 100, which the next layer takes out again."""
    random, builder = np.random.default_rng(0), Builder("samples", (1, 1, 12, 12))
    x = conv(builder, "samples", random, 24, relu=True, name="stem")
    x = conv(builder, x, random, 24, groups=24, relu=True, name="depthwise")
    x = conv(builder, x, random, 32, (1, 1), relu=True, name="pointwise")
    spread = np.geomspace(1, 0.01, 24, dtype=np.float32)
    for name, gain in {
        "stem:1": spread[:, None, None, None],
        "stem:2": spread,
        "depthwise:2": spread,
        "pointwise:1": 1 / spread[:, None, None],
    }.items():
        builder.constants[name] = builder.constants[name] * gain
    pooled = builder.reshape(builder.add("ReduceMean", x, axes=(2, 3), name="pool"), (1, 32))
    (training, labels), (validation, validation_labels) = textures(900, 1), textures(600, 2)
    fitted = LogisticRegression(C=100, max_iter=2000).fit(evaluate(builder.finish(pooled), training), labels)
    logits = builder.add("Dense", pooled, fitted.coef_, fitted.intercept_, name="classifier")
    builder.section = "head"
    graph = builder.finish(builder.add("Softmax", logits, axis=1))
    samples = Samples(
        training, validation, validation_labels, evaluate(graph, validation), np.zeros(1, np.uint64)
    )
    return Run(graph, tuple("abcdef"), InputSpec((1, 12, 12)), samples)
