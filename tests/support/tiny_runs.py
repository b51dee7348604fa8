"""Small runs made without training or tracing, so that tests of later stages start in a moment."""

import lightgbm
import numpy as np

from radaredge.datasets.hashes import sample_hashes
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.lightgbm_reader import booster_scores
from radaredge.graph.run import Run, Samples
from radaredge.importers.lightgbm_model import checked_forest, forest_alone
from radaredge.quantize.calibration import calibrate
from radaredge.recordings.samples import InputSpec

CLASSES = ("car", "tank", "truck")


def conv(
    builder, x, random, outputs, kernel=(3, 3), strides=(1, 1), groups=1, dilations=(1, 1), pads=None, **attrs
):
    """A convolution with random weights that keep its input's strength."""
    fan_in = builder.shapes[x][1] // groups
    weight = random.normal(size=(outputs, fan_in, *kernel)) * np.sqrt(2 / (fan_in * np.prod(kernel)))
    pads = pads or tuple(size // 2 for size in kernel) * 2
    bias = random.normal(size=outputs) / 10
    return builder.add(
        "Conv",
        x,
        weight,
        bias,
        kernel=kernel,
        strides=strides,
        dilations=dilations,
        pads=pads,
        groups=groups,
        **attrs,
    )


def chips(count, seed=0, size=16):
    """(count, 1, size, size) pixel values and their labels. Each class has stripes of its own."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 3
    rows, columns = np.indices((size, size))
    stripes = np.stack([rows % 4 < 2, columns % 4 < 2, (rows + columns) % 2 == 0])[labels]
    return random.integers(0, 90, (count, 1, size, size)).astype(np.float32) + np.float32(100) * stripes[
        :, None
    ], labels


def tiny_run(classes=CLASSES, seed=0, quantized=True):
    """A separable CNN that classifies `chips`: random features under a fitted last layer."""
    random, builder = np.random.default_rng(seed), Builder("samples", (1, 1, 16, 16))
    builder.section = "front_end"
    x = builder.add("Sqrt", builder.add("Abs", "samples"))
    x = builder.add("Sub", x, builder.add("ReduceMean", x, axes=(2, 3)))
    builder.section = "network"
    x = conv(builder, x, random, 8, strides=(2, 2), relu=True, name="stem")
    x = conv(builder, x, random, 8, groups=8, relu=True, name="depthwise")
    x = conv(builder, x, random, 16, (1, 1), relu=True, name="pointwise")
    pooled = builder.reshape(builder.add("ReduceMean", x, axes=(2, 3)), (1, 16))
    (training, labels), (validation, validation_labels) = chips(96, 1), chips(48, 2)
    features = np.c_[evaluate(builder.finish(pooled), training), np.ones(len(training))]
    fitted = np.linalg.solve(features.T @ features + np.eye(17), features.T @ (np.eye(3)[labels] * 5))
    logits = builder.add("Dense", pooled, fitted[:-1].T, fitted[-1], name="classifier")
    builder.section = "head"
    graph = builder.finish(builder.add("Softmax", logits, axis=1))
    seen = sample_hashes(np.concatenate([training, validation]))
    samples = Samples(training, validation, validation_labels, evaluate(graph, validation), seen)
    plan = calibrate(graph, training) if quantized else None
    return Run(graph, tuple(classes), InputSpec((1, 16, 16), crop=True), samples, plan=plan)


def tiny_forest_run(classes=CLASSES):
    """Boosted trees on five ready-made features."""
    random, labels = np.random.default_rng(0), np.arange(300) % 3
    rows = (random.normal(size=(300, 5)) + 2 * np.eye(5)[labels]).astype(np.float32)
    settings = {"objective": "multiclass", "num_class": 3, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows[:240], labels[:240]), 5)
    samples = Samples(
        rows[:240], rows[240:], labels[240:], booster_scores(booster, rows[240:]), sample_hashes(rows)
    )
    graph = forest_alone(checked_forest(booster))
    return Run(graph, tuple(classes), InputSpec((5,), allow_missing=True), samples)
