"""A .tflite file -> an ONNX model that has been held to LiteRT's answers."""
