"""What a model's outputs are called, in its graph and in every file that is made of it."""

SCORES = "scores"  # every graph has it; in a part of a model it is whatever that part gives
UNKNOWN = "unknown"  # above zero for a sample that is like none of the classes
