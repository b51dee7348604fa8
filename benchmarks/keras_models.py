"""Radar networks in Keras, as TensorFlow's converter writes them. Their weights are random.

Run it with a Python that has `tensorflow` and, for Keras 2, `tf-keras`:

    python benchmarks/keras_models.py FOLDER [PATTERN ...]

It writes FOLDER/NAME-kerasN-FORM.tflite for each such name that matches a pattern, or for a usual choice.
"""

import sys
from collections.abc import Callable
from fnmatch import fnmatch
from importlib import import_module
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python.convert_phase import ConverterError

CLASSES = 6
RELEASES = {"keras3": "keras", "keras2": "tf_keras"}
# "anybatch" is float with the batch's size left free, and "int8io" and "uint8io" take and give integers.
FORMS = ("float", "anybatch", "float16", "dynamic", "int8", "int8io", "uint8io")
# The converter crashes when it calibrates a loop, so those networks are not among the int8 ones.
_WITHOUT_LOOPS = (
    "cnn",
    "resnet",
    "inception",
    "decoder",
    "tcn",
    "mlp",
    "transformer",
    "conv3d",
    "mobilenet_*",
)
USUAL = ("*-float", "cnn-keras3-*", "cnn_lstm-keras2-*", *(f"{name}-keras3-int8" for name in _WITHOUT_LOOPS))


def cnn(layers: Any, x: Any) -> Any:
    for width in (16, 32, 64):
        x = layers.Conv2D(width, 3, padding="same")(x)
        x = layers.MaxPooling2D()(layers.ReLU()(layers.BatchNormalization()(x)))
    return layers.Dropout(0.3)(layers.Dense(64, activation="relu")(layers.Flatten()(x)))


def resnet(layers: Any, x: Any) -> Any:
    x = layers.Conv2D(16, 7, strides=2, activation="relu")(layers.ZeroPadding2D(3)(x))
    x = layers.MaxPooling2D(3, 2, padding="same")(x)
    for width, stride in ((16, 1), (32, 2), (64, 2)):
        y = layers.Conv2D(width, 3, stride, padding="same", activation="relu")(x)
        y = layers.BatchNormalization()(layers.Conv2D(width, 3, padding="same")(y))
        x = layers.ReLU()(layers.Add()([y, layers.Conv2D(width, 1, stride)(x) if stride > 1 else x]))
    return layers.GlobalAveragePooling2D()(x)


def inception(layers: Any, x: Any) -> Any:
    x = layers.LeakyReLU(0.1)(layers.Conv2D(16, 3, 2, padding="same")(layers.Rescaling(0.5, 0.1)(x)))
    branches = [
        layers.Conv2D(8, 1, activation="relu")(layers.AveragePooling2D(3, 1, padding="same")(x)),
        layers.SeparableConv2D(16, 3, padding="same", activation="swish")(x),
        layers.Conv2D(8, 3, padding="same", dilation_rate=2, activation="elu")(x),
    ]
    x = layers.BatchNormalization()(layers.AveragePooling2D(2)(layers.Concatenate()(branches)))
    x = layers.PReLU(shared_axes=[1, 2])(layers.DepthwiseConv2D(3, depth_multiplier=2)(x))
    return layers.Concatenate()([layers.GlobalMaxPooling2D()(x), layers.GlobalAveragePooling2D()(x)])


def decoder(layers: Any, x: Any) -> Any:
    x = layers.Conv2D(16, 3, 2, padding="same", activation="relu")(x)
    y = layers.Conv2D(32, 3, 2, padding="same", activation="relu")(x)
    ups = [
        layers.Conv2DTranspose(16, 3, 2, padding="same", activation="relu")(y),
        layers.UpSampling2D(interpolation="bilinear")(y),
        layers.UpSampling2D()(y),
    ]
    x = layers.Conv2D(16, 3, 2, activation="relu")(layers.Cropping2D(1)(layers.Concatenate()([x, *ups])))
    return layers.GlobalAveragePooling2D()(layers.GroupNormalization(4)(x))


def tcn(layers: Any, x: Any) -> Any:
    x = layers.MaxPooling1D()(layers.Conv1D(32, 5, activation="relu")(x))
    for dilation in (1, 2, 4):
        x = x + layers.Conv1D(32, 3, padding="causal", dilation_rate=dilation, activation="relu")(x)
    return layers.GlobalAveragePooling1D()(x)


def mlp(layers: Any, x: Any) -> Any:
    return layers.Dense(64, activation="tanh")(layers.Dense(128, activation="relu")(x))


def _temporal(layers: Any, x: Any) -> Any:
    return layers.MaxPooling1D()(layers.Conv1D(32, 5, padding="same", activation="relu")(x))


def cnn_lstm(layers: Any, x: Any) -> Any:
    return layers.LSTM(48)(layers.LSTM(48, return_sequences=True)(_temporal(layers, x)))


def cnn_gru(layers: Any, x: Any) -> Any:
    return layers.GRU(48)(_temporal(layers, x))


def bilstm(layers: Any, x: Any) -> Any:
    x = layers.Bidirectional(layers.LSTM(32, return_sequences=True))(x)
    weights = layers.Softmax(axis=1)(layers.Dense(1, activation="tanh")(x))
    return layers.GlobalAveragePooling1D()(layers.Multiply()([x, weights]))


def bigru(layers: Any, x: Any) -> Any:
    x = layers.Bidirectional(layers.GRU(24, return_sequences=True))(_temporal(layers, x))
    return layers.Bidirectional(layers.GRU(24, reset_after=False))(x)


def simple_rnn(layers: Any, x: Any) -> Any:
    return layers.SimpleRNN(32)(x)


def unrolled_lstm(layers: Any, x: Any) -> Any:
    return layers.LSTM(32, unroll=True)(_temporal(layers, x))


def transformer(layers: Any, x: Any) -> Any:
    x = layers.Dense(48)(x)
    for is_causal in (False, True):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 12)(x, x, use_causal_mask=is_causal))
        x = layers.LayerNormalization()(x + layers.Dense(48)(layers.Dense(96, activation="gelu")(x)))
    return layers.GlobalAveragePooling1D()(x)


def conv3d(layers: Any, x: Any) -> Any:
    for width in (8, 16):
        x = layers.Conv3D(width, 3, padding="same", activation="relu")(x)
    x = layers.Conv3D(32, 3, 2, activation="relu")(x)
    return layers.GlobalAveragePooling3D()(x)


def pooled_conv3d(layers: Any, x: Any) -> Any:
    """TFLite has no 3-D pooling, so the converter leaves it to TensorFlow's own kernels."""
    x = layers.MaxPooling3D((1, 2, 2))(layers.Conv3D(8, 3, padding="same", activation="relu")(x))
    x = layers.AveragePooling3D(2)(layers.Conv3D(16, 3, padding="same", activation="relu")(x))
    return layers.Flatten()(x)


def framewise_lstm(layers: Any, x: Any) -> Any:
    for width in (8, 16):
        x = layers.TimeDistributed(layers.Conv2D(width, 3, activation="relu"))(x)
        x = layers.TimeDistributed(layers.MaxPooling2D())(x)
    x = layers.TimeDistributed(layers.Dense(32, activation="relu"))(
        layers.TimeDistributed(layers.Flatten())(x)
    )
    return layers.LSTM(32)(x)


def conv_lstm(layers: Any, x: Any) -> Any:
    return layers.GlobalAveragePooling2D()(layers.ConvLSTM2D(8, 3, strides=2, padding="same")(x))


def two_maps(layers: Any, doppler: Any, angle: Any) -> Any:
    branches = (layers.Conv2D(16, 3, 2, activation="relu")(x) for x in (doppler, angle))
    return layers.Concatenate()([layers.GlobalAveragePooling2D()(x) for x in branches])


IMAGE, SEQUENCE, CLIP = (64, 64, 1), (40, 32), (8, 24, 24, 2)
NETWORKS: dict[Callable[..., Any], tuple[tuple[int, ...], ...]] = {
    **dict.fromkeys((cnn, resnet, inception, decoder), (IMAGE,)),
    **dict.fromkeys(
        (tcn, cnn_lstm, cnn_gru, bilstm, bigru, simple_rnn, unrolled_lstm, transformer), (SEQUENCE,)
    ),
    **dict.fromkeys((conv3d, pooled_conv3d, framewise_lstm, conv_lstm), (CLIP,)),
    mlp: ((40,),),
    two_maps: ((32, 32, 1), (32, 16, 2)),
}
APPLICATIONS = {"mobilenet_v2": "MobileNetV2", "mobilenet_v3": "MobileNetV3Small"}


def built(keras: Any, name: str, batch: int | None) -> Any:
    keras.utils.set_random_seed(0)
    if name in APPLICATIONS:
        inputs = [keras.Input((96, 96, 1), batch)]
        network = getattr(keras.applications, APPLICATIONS[name])
        features = network((96, 96, 1), 0.5, include_top=False, weights=None, pooling="avg")(inputs[0])
    else:
        network = next(network for network in NETWORKS if network.__name__ == name)
        inputs = [keras.Input(shape, batch) for shape in NETWORKS[network]]
        features = network(keras.layers, *inputs)
    scores = keras.layers.Dense(CLASSES, activation="softmax")(features)
    model = keras.Model(inputs if len(inputs) > 1 else inputs[0], scores)
    as_if_trained(keras, model)
    return model


def as_if_trained(keras: Any, model: Any) -> None:
    """Biases are not zero, and batch normalisation has the statistics of its input."""
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        if len(weight.shape) == 1 or "bias" in weight.name:
            weight.assign(weight + random.normal(0, 0.1, weight.shape).astype(np.float32))
    norms = [layer for layer in model._flatten_layers() if isinstance(layer, keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(samples(model, 8, random)[0], training=True)


def samples(model: Any, count: int, random: np.random.Generator) -> list[Any]:
    return [random.standard_normal((count, *source.shape[1:]), np.float32) for source in model.inputs]


def save(model: Any, folder: str) -> None:
    if type(model).__module__.startswith("tf_keras"):
        tf.saved_model.save(model, folder)
    else:
        specs = [tf.TensorSpec(source.shape, name=source.name) for source in model.inputs]
        model.export(folder, verbose=False, input_signature=[specs] if len(specs) > 1 else specs)


def converted(model: Any, saved: str, form: str) -> bytes:
    converter, random = tf.lite.TFLiteConverter.from_saved_model(saved), np.random.default_rng(1)
    if form not in ("float", "anybatch"):
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if "int8" in form:
        names = [source.name.split(":")[0] for source in model.inputs]
        converter.representative_dataset = lambda: (
            dict(zip(names, samples(model, 1, random), strict=True)) for _ in range(16)
        )
    if form.endswith("io"):
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = getattr(
            tf, form.removesuffix("io")
        )
    try:
        return bytes(converter.convert())
    except ConverterError:  # which tells the user to do this
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
        converter._experimental_lower_tensor_list_ops = False
        return bytes(converter.convert())


def write(folder: Path, name: str, release: str, forms: list[str], batch: int | None) -> None:
    model = built(import_module(RELEASES[release]), name, batch)
    with TemporaryDirectory() as saved:
        save(model, saved)
        for form in forms:
            (file := folder / f"{name}-{release}-{form}.tflite").write_bytes(converted(model, saved, form))
            print(file, flush=True)


def main(folder: Path, patterns: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = [*(network.__name__ for network in NETWORKS), *APPLICATIONS]
    for name, release, batch in product(names, RELEASES, (1, None)):
        forms = [
            form
            for form in FORMS
            if (form == "anybatch") == (batch is None)
            and any(fnmatch(f"{name}-{release}-{form}", pattern) for pattern in patterns)
            and not (folder / f"{name}-{release}-{form}.tflite").exists()
        ]
        if forms:
            write(folder, name, release, forms, batch)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(USUAL))
