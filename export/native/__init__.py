"""Our own code for a graph: Halide kernels under a generated C driver."""
