"""A graph -> a `Program`: which nodes share a kernel, and where each value lives. No Halide here."""
