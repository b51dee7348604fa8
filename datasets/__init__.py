"""Labelled collections, their splits, and simulators."""
