"""Run by converters.py in a Python that has TensorFlow: a network -> its converter's two files."""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

folder = Path(sys.argv[1])
nodes, arrays = json.loads((folder / "nodes.json").read_text()), np.load(folder / "arrays.npz")
samples = arrays["calibration"]


def window(op, attrs, x, weight=None, bias=None):
    top, left, bottom, right = attrs["pads"]
    strides = [1, *attrs["strides"], 1]
    same = attrs["strides"] == [1, 1] and (top, left) == (bottom, right) == tuple(
        size // 2 for size in attrs["kernel"]
    )
    if any(attrs["pads"]) and not same:
        x = tf.pad(x, [(0, 0), (top, bottom), (left, right), (0, 0)])
    padding = "SAME" if same and any(attrs["pads"]) else "VALID"
    if op != "Conv":
        return (tf.nn.max_pool2d if op == "MaxPool" else tf.nn.avg_pool2d)(
            x, attrs["kernel"], strides, padding
        )
    if attrs["groups"] > 1:
        return tf.nn.depthwise_conv2d(x, weight.transpose(2, 3, 0, 1), strides, padding) + bias
    return tf.nn.conv2d(x, weight.transpose(2, 3, 1, 0), strides, padding) + bias


OPERATORS = {
    "Add": lambda _, a, b: a + b,
    "Mul": lambda _, a, b: a * b,
    "Dense": lambda _, x, weight, bias: x @ weight.T + bias,
    "Sigmoid": lambda _, x: tf.sigmoid(x),
    "Softmax": lambda _, x: tf.nn.softmax(x),
    "ReduceMean": lambda attrs, x: tf.reduce_mean(x, attrs["axes"], keepdims=True),
    "ReduceMax": lambda attrs, x: tf.reduce_max(x, attrs["axes"], keepdims=True),
    "Reshape": lambda attrs, x: tf.reshape(x, attrs["shape"]),
    "Transpose": lambda attrs, x: tf.transpose(x, attrs["perm"]),
}


@tf.function(input_signature=[tf.TensorSpec((1, *samples.shape[1:]))])
def network(sample):
    values = {**arrays, "samples": sample}
    for name, op, inputs, attrs in nodes:
        operands = [values[source] for source in inputs]
        result = OPERATORS[op](attrs, *operands) if op in OPERATORS else window(op, attrs, *operands)
        values[name] = tf.nn.relu(result) if attrs.get("relu") else result
    return values[name]


for precision in ("fp32", "int8"):
    converter = tf.lite.TFLiteConverter.from_concrete_functions([network.get_concrete_function()], network)
    if precision == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([sample] for sample in samples[:, None])
    (folder / f"tensorflow-{precision}.tflite").write_bytes(converter.convert())
