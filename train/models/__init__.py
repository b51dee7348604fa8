"""Classifiers that are fitted in one go, without epochs."""
