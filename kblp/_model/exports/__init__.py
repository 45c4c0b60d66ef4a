"""A model as C source or as an ONNX graph, for programs that have no Python."""
