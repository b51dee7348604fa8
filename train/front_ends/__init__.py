"""Signal processing from a raw sample to a classifier's input. It is part of the graph, and stays float.

Each file has a recipe table with two methods. `input_spec` says what the model takes, given the shapes of the
training files, and what it assumed of them. `fit` gives the module, and notes on whatever it learned from
the data.
"""
