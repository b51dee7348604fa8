"""Models from ONNX files and torch modules, into the graph."""
