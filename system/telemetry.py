"""ONNX Runtime reports its use to its makers unless it is told not to."""

import os
from types import ModuleType


def without_telemetry(onnxruntime: ModuleType) -> ModuleType:
    # A program that imported it before radaredge was too early for this variable to take effect.
    if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
        onnxruntime.disable_telemetry_events()
    return onnxruntime
