"""The variants that a bundle can hold. Nothing else reads anything into their names."""

from typing import Literal, NamedTuple

Format = Literal["native", "treelite", "onnx", "tflite"]
Precision = Literal["fp32", "fp16", "int8"]


class Kind(NamedTuple):
    name: str
    format: Format
    precision: Precision

    @property
    def is_compiled(self) -> bool:
        return self.format in ("native", "treelite")

    @property
    def in_fp32(self) -> "Kind":
        """The same format without rounding."""
        return next(
            kind for kind in VARIANTS.values() if (kind.format, kind.precision) == (self.format, "fp32")
        )


# Until a machine has been measured, the first of these that runs on it is the default.
VARIANTS = {
    kind.name: kind
    for kind in (
        Kind("native-int8", "native", "int8"),
        Kind("native-fp16", "native", "fp16"),
        Kind("native-fp32", "native", "fp32"),
        Kind("treelite", "treelite", "fp32"),
        Kind("tflite-fp32", "tflite", "fp32"),
        Kind("onnx-fp32", "onnx", "fp32"),
        Kind("tflite-int8", "tflite", "int8"),
        Kind("onnx-int8", "onnx", "int8"),
    )
}
GPU_VARIANT = "onnx-fp32"
