"""ONNX to and from the graph: the reader, its rules for each family of operators, and the writer."""
