"""A `Program` -> Halide pipelines and the C that calls them. A kernel is an algorithm, then a schedule."""
