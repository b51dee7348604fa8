"""From bytes to samples: file readers, the description of a model's input, stacks and windows."""
