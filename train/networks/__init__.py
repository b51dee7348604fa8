"""Classifiers from a front end's output to logits. They are what goes to int8.

Each file has a recipe table whose `build` takes the shape of one input and the number of classes.
Module names become the layer names in every exported format.
"""
