"""The model as a graph: operators, passes, the run folder and the reference executor."""
