"""The way out for a model's file that we do not read."""

from pathlib import Path

from ..system.errors import InputError

_CONVERTER = 'open("model.tflite", "wb").write(tf.lite.TFLiteConverter.{}.convert())'
_KERAS = "is a Keras model; import the .tflite that this writes: " + _CONVERTER.format(
    "from_keras_model(keras.models.load_model(PATH))"
)
_SAVED_MODEL = "is a TensorFlow SavedModel; import the .tflite that this writes: " + _CONVERTER.format(
    "from_saved_model(FOLDER)"
)
_TORCH = (
    "is torch's own file, and opening one can run code; give the module to radaredge.api.import_model, "
    'or import the file of torch.onnx.export(module.eval(), (sample,), "model.onnx")'
)
_PICKLE = (
    "is a pickle, and opening one can run code; load it yourself if you trust it, "
    "and pass the model to radaredge.api.import_model"
)
_ADVICE = {
    **dict.fromkeys((".h5", ".hdf5", ".keras"), _KERAS),
    **dict.fromkeys((".ckpt", ".pt", ".pt2", ".pth"), _TORCH),
    **dict.fromkeys((".joblib", ".pickle", ".pkl", ".sav"), _PICKLE),
}


def is_saved_model(path: Path) -> bool:
    return path.name == "saved_model.pb" or (path / "saved_model.pb").is_file()


def refuse_unread_format(path: Path) -> None:
    if advice := _SAVED_MODEL if is_saved_model(path) else _ADVICE.get(path.suffix.lower()):
        raise InputError(f"{path}: {advice}")
